package steps

import (
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// peekStep logs tuples.
type peekStep struct{ Label string }

func (s *peekStep) Form() topology.Form { return topology.FreeText(&s.Label) }

func (s *peekStep) Check(c *plan.Checker) plan.Tuples {
	return c.PassOn(&Peek{Label: s.Label}, plan.Edge{})
}

// Peek logs tuples and passes them on.
type Peek struct {
	plan.Defaults
	Label string
}

// NewOperator implements exec.Op.
func (op *Peek) NewOperator(c *exec.Context) exec.Operator {
	return &peekOperator{Context: c, label: op.Label}
}

const peeksPerBatch = 10

type peekOperator struct {
	*exec.Context
	label string
	left  int
}

func (s *peekOperator) Start() error {
	if s.Options().Peek != nil {
		s.left = peeksPerBatch
	}
	return nil
}

func (s *peekOperator) Receive(_ int, rows column.Rows) error {
	for _, row := range rows.Sel[:min(s.left, len(rows.Sel))] {
		s.Options().Peek(s.label, codec.AppendTuple(nil, s.Node.Schema, rows.Cols, int(row)))
		s.left--
	}
	return s.Emit(rows)
}
