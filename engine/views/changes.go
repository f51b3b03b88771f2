package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// Changes gives the changes of a state to all the views that read it.
//
// Those of a view come from the node's input, and have the fields that the view shows. Those of a keyed source have all
// its fields. Any other state gives only the rows that it has written or removed, with their expiry, for a Mirror.
type Changes struct {
	input
	State *plan.State
	Kind  plan.InputKind
	// From has, for a view, the position in the input of each field that leaves.
	From []int
}

// Reads implements plan.Op.
func (op *Changes) Reads(r *plan.Reads) {
	for field, from := range op.From {
		if r.Output[field] {
			r.Fields(from)
		}
	}
}

// NewOperator implements exec.Op.
func (op *Changes) NewOperator(c *exec.Context) exec.Operator {
	backfill := c.Options().Backfill
	s := &changesOperator{Context: c, op: op, isCopied: backfill.Copies(op.State)}
	if op.Kind != plan.ViewRows && !s.isCopied && !backfill.Skips(c.Node) {
		s.waiting = c.Follow(op.State, op.Kind == plan.SourceRows)
	}
	return s
}

type changesOperator struct {
	*exec.Context
	op *Changes
	// isCopied says that only amendments count. The state's own writer may still run, for a stream that looks it up.
	isCopied bool
	waiting  []*exec.Buffer
}

func (s *changesOperator) Receive(_ int, rows column.Rows) error {
	if s.isCopied {
		return nil
	}
	rows.Cols = column.Pick(rows.Cols, s.op.From)
	return s.Emit(rows)
}

// Amend implements exec.Amendable.
func (s *changesOperator) Amend(a exec.Amendment) error {
	rows, weights := a.Rows, EqualWeights{Weight: 1}
	if a.IsRemoval {
		weights.Weight = -1
	}
	_, shown := a.State.Visible()
	rows.Cols = column.Pick(a.Rows.Cols, shown)
	switch {
	case s.op.Kind == plan.StepRows:
		rows.Cols = exec.FieldsAndExpiry(a.State, a.Rows.Cols)
	case !s.op.IsWeighted && a.IsRemoval && s.Batch().Erasure != nil:
		return nil // The readers of rows that only grow find the value's by themselves.
	case !s.op.IsWeighted && a.IsRemoval:
		return broken(s.Context)
	}
	if s.op.IsWeighted {
		rows.Cols = append(rows.Cols, weights.For(rows.Len))
	}
	return s.Emit(rows)
}

func (s *changesOperator) Finish() error {
	for _, buffer := range s.waiting {
		if err := buffer.Drain(s.VectorSize(), s.Emit); err != nil {
			return err
		}
	}
	// This node comes after all of its view's operators, which have therefore given their seeds.
	if view := s.op.State.View; view != nil && view.HasSeeds && !s.Options().Backfill.Skips(view.State.Writer) && s.ProgressOf(view, plan.Seeded) == 0 {
		s.AddProgress(view, plan.Seeded, 1)
	}
	return nil
}

// Feed appends a view's changes to its output.
type Feed struct {
	input
	Name string
}

// changeField is the last field of a view's output.
var changeField = column.Field{Name: "_change", Type: column.Text.Type()}

// Reads implements plan.Op.
func (*Feed) Reads(r *plan.Reads) { r.All() }

// NewOperator implements exec.Op.
func (op *Feed) NewOperator(c *exec.Context) exec.Operator {
	return &feedOperator{Context: c, op: op, out: column.NewTable(c.Node.Schema)}
}

type feedOperator struct {
	*exec.Context
	op   *Feed
	out  *column.Table
	rows []int32
}

func (s *feedOperator) Receive(_ int, rows column.Rows) error {
	weights := weightsOf(rows, s.op.IsWeighted)
	for _, row := range withoutErased(s.Context, rows) {
		weight := weights.of(row)
		for range max(weight, -weight) {
			s.rows = append(s.rows, row)
			s.out.Cols[s.op.Width].AppendText(changeWord(weight < 0))
			if len(s.rows) < s.VectorSize() {
				continue
			}
			if err := s.flush(rows); err != nil {
				return err
			}
		}
	}
	return s.flush(rows)
}

// EncodeChanges returns the chunk of a view's output that removes or adds these rows.
func EncodeChanges(fields column.Schema, rows *column.Table, isRemoval bool) []byte {
	words := column.NewVector(changeField.Type)
	for range rows.Len {
		words.AppendText(changeWord(isRemoval))
	}
	return codec.AppendChunk(nil, append(slices.Clip(fields), changeField), &column.Table{Cols: append(slices.Clip(rows.Cols), words), Len: rows.Len})
}

// changeWord returns the last field of a tuple in a view's output.
func changeWord(isRemoval bool) []byte {
	if isRemoval {
		return []byte("delete")
	}
	return []byte("insert")
}

func (s *feedOperator) flush(input column.Rows) error {
	defer s.out.Reset()
	exec.ViewRows(s.out.Cols[:s.op.Width], input.Cols, s.rows)
	s.out.Len, s.rows = len(s.rows), slices.Delete(s.rows, 0, len(s.rows))
	return s.AppendOutput(s.op.Name, s.out.Rows())
}
