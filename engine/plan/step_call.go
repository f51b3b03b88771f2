package plan

import (
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
)

func (s *step) call(body *topology.Call) tuples {
	name := body.Function
	definition, registered := s.operators[name.Text]
	input, _ := s.pick(body.Input)
	var op Op = &Pass{}
	switch {
	case name.Text == "":
	case !registered && len(s.operators) == 0:
		s.faults.Add(name.At, "unknown function %q: this server has no operators written in Go", name.Text)
	case !registered:
		s.faults.Add(name.At, "unknown function %q%s", name.Text, s.hint(name.Text, keysOf(s.operators)))
	case definition.NewFilter == nil && definition.NewFunction == nil:
		s.faults.Add(name.At, "%q is an aggregator; use it in an aggregation step, as in aggregate: {v: %[1]s(x)}", name.Text)
	case definition.NewFilter != nil && len(body.Output) > 0:
		s.faults.Add(body.Output[0].Name.At, "%q is a filter, which has no output", name.Text)
	case !s.Incomplete:
		op = &Call{Name: name.Text, Operator: definition, Config: body.Config, Input: input}
	}
	return s.extend(op, body.Output)
}

// try prepares the operator for the first partition, so that a bad config refuses the topology and fails no job.
func (c *Call) try(partitions int) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v", cause)
		}
	}()
	first := operator.Partition{Count: partitions}
	var prepared bool
	if c.Operator.NewFilter != nil {
		var filter operator.Filter
		filter, err = c.Operator.NewFilter(first, c.Config)
		prepared = filter != nil
	} else {
		var function operator.Function
		function, err = c.Operator.NewFunction(first, c.Config)
		prepared = function != nil
	}
	if err == nil && !prepared {
		return errors.New("preparing it gave neither an operator nor an error")
	}
	return err
}
