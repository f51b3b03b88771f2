package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// outputStep appends tuples to a feed.
type outputStep struct{ Name topology.Name }

func (s *outputStep) Form() topology.Form { return topology.Identifier(&s.Name) }

func (s *outputStep) Declare() plan.Declaration {
	return plan.Declaration{WritesOutput: s.Name}
}

func (s *outputStep) Check(c *plan.Checker) plan.Tuples {
	out := c.PassOn(&Output{Name: s.Name.Text}, plan.Edge{})
	c.WriteOutput(s.Name, out)
	return out
}

// Output appends tuples to an output and passes them on.
type Output struct {
	plan.Defaults
	Name string
}

// NewOperator implements exec.Op.
func (op *Output) NewOperator(c *exec.Context) exec.Operator {
	return &outputOperator{c, op.Name}
}

type outputOperator struct {
	*exec.Context
	name string
}

func (s *outputOperator) Receive(_ int, rows column.Rows) error {
	if err := s.AppendOutput(s.name, rows); err != nil {
		return err
	}
	return s.Emit(rows)
}
