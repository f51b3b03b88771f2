package steps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/box"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// callStep runs a filter or function written in Go.
type callStep struct {
	Function topology.Name
	Input    []topology.Name
	Output   []topology.Named[column.Type]
	Config   operator.Config
}

func (s *callStep) Form() topology.Form {
	return topology.Object(
		topology.Required("function", "The name under which it is registered.", topology.Reference(&s.Function)),
		topology.Optional("input", "The fields that it sees.", topology.References(&s.Input)),
		topology.Optional("output", "The fields that a function appends, and their types.", topology.MapOf(&s.Output, topology.FieldName, topology.ValueType)),
		topology.Optional("config", "Settings for it.", topology.JSONObject(&s.Config)),
	)
}

func (s *callStep) Check(c *plan.Checker) plan.Tuples {
	name := s.Function
	operators := c.GoOperators()
	definition, registered := operators[name.Text]
	input, _ := c.Pick(s.Input)
	var op plan.Op = &plan.Pass{}
	switch {
	case name.Text == "":
	case !registered && len(operators) == 0:
		c.Report(name.At, "unknown function %q: this server has no operators written in Go", name.Text)
	case !registered:
		c.Report(name.At, "unknown function %q%s", name.Text, c.Hint(name.Text, slices.Collect(maps.Keys(operators))))
	case definition.NewFilter == nil && definition.NewFunction == nil:
		c.Report(name.At, "%q is an aggregator; use it in an aggregation step, as in aggregate: {v: %[1]s(x)}", name.Text)
	case definition.NewFilter != nil && len(s.Output) > 0:
		c.Report(s.Output[0].Name.At, "%q is a filter, which has no output", name.Text)
	case !c.Incomplete:
		op = &Call{Name: name.Text, Operator: definition, Config: s.Config, Input: input}
	}
	return c.Append(op, s.Output, plan.Edge{})
}

// Call runs a filter or function written in Go. What a function emits is appended.
type Call struct {
	Name     string
	Operator operator.Definition
	Config   operator.Config
	Input    []int
}

// Traits implements plan.Op.
func (op *Call) Traits(node *plan.Node) plan.Traits {
	traits := plan.Traits{MayDrop: true, Lineage: plan.Appended(node, op.Input)}
	if op.Operator.NewFunction != nil {
		traits.Kind = plan.ExpandsTuples
	}
	return traits
}

// Reads implements plan.Op.
func (op *Call) Reads(r *plan.Reads) {
	r.All()
}

// CheckStage implements plan.StageChecker.
func (op *Call) CheckStage(stage *plan.Stage) error {
	if err := op.try(stage.Parallelism); err != nil {
		return fmt.Errorf("the function %q refuses this step: %w", op.Name, err)
	}
	return nil
}

// try prepares the operator for the first partition, so that a bad config refuses the topology and fails no job.
func (op *Call) try(partitions int) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v", cause)
		}
	}()
	first := operator.Partition{Count: partitions}
	var prepared bool
	if op.Operator.NewFilter != nil {
		var filter operator.Filter
		filter, err = op.Operator.NewFilter(first, op.Config)
		prepared = filter != nil
	} else {
		var function operator.Function
		function, err = op.Operator.NewFunction(first, op.Config)
		prepared = function != nil
	}
	if err == nil && !prepared {
		return errors.New("preparing it gave neither an operator nor an error")
	}
	return err
}

// callOperator runs a filter or function written in Go. A filter is a function that emits no field, once or not at all.
type callOperator struct {
	rowExpander
	op       *Call
	function operator.Function
	emitted  *column.Table
}

// NewOperator implements exec.Op.
func (op *Call) NewOperator(c *exec.Context) exec.Operator {
	return &callOperator{rowExpander: rowExpander{expander: newExpander(c)}, op: op, emitted: column.NewTable(c.Node.Schema[len(c.InputSchema()):])}
}

// Start prepares the operator before its first batch, where a failure or a panic can be blamed on the step.
func (s *callOperator) Start() (err error) {
	if s.function != nil {
		return nil
	}
	partition := operator.Partition{Index: s.Partition.Index, Count: s.Node.Stage.Parallelism}
	if s.op.Operator.NewFunction != nil {
		s.function, err = s.op.Operator.NewFunction(partition, s.op.Config)
	} else {
		var filter operator.Filter
		filter, err = s.op.Operator.NewFilter(partition, s.op.Config)
		s.function = func(input operator.Tuple, emit operator.Emit) error {
			keep, err := filter(input)
			if keep {
				emit()
			}
			return err
		}
	}
	if err != nil {
		return s.Fail(fmt.Sprintf("%s: %v", s.op.Name, err))
	}
	return nil
}

func (s *callOperator) Receive(_ int, rows column.Rows) error {
	var badValue error
	emit, input := box.Emitter(s.emitted, &badValue), column.Pick(rows.Cols, s.op.Input)
	s.emitted.Reset()
	for _, row := range rows.Sel {
		if len(s.addedRows) == 0 {
			s.emitted.Reset()
		}
		before := s.emitted.Len
		badValue = nil
		err := s.function(box.Tuple(input, int(row)), emit)
		err = cmp.Or(err, badValue)
		if err == nil && s.ExceedsFanOut(uint64(s.emitted.Len-before)) {
			err = s.FanOutError()
		}
		if err != nil {
			err = s.Reject(exec.CodeOperator, rows, []expr.Failure{{Row: row, Err: fmt.Errorf("%s: %w", s.op.Name, err)}})
		} else {
			err = s.expandRow(rows, row, s.emitted.Cols, int32(before), int32(s.emitted.Len))
		}
		if err != nil {
			return err
		}
	}
	return s.flushRows(rows, s.emitted.Cols)
}
