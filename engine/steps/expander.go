package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// expander emits input tuples, any number of times each, with more fields, in vectors of bounded size.
type expander struct {
	*exec.Context
	// cols has views of the input's live fields, then the added ones.
	cols  []*column.Vector
	width int
	// parents has the input row of each tuple that is yet to be emitted.
	parents []int32
	order   *column.Vector
}

func newExpander(s *exec.Context) expander {
	return expander{
		Context: s, cols: exec.NewLiveTable(s.Node.Schema, s.LiveOutput()).Cols, width: len(s.InputSchema()),
		order: column.NewVector(column.Bytes.Type()),
	}
}

// added returns the columns of the added fields, nil for one that nothing reads.
func (w *expander) added() []*column.Vector { return w.cols[w.width:] }

func (w *expander) room() int { return w.VectorSize() - len(w.parents) }

// flush emits the waiting tuples, whose added fields the caller has filled in.
func (w *expander) flush(input column.Rows) error {
	n := len(w.parents)
	if err := w.CountFanOut(n); err != nil {
		return err
	}
	exec.ViewRows(w.cols[:w.width], input.Cols, w.parents)
	out := column.Rows{Cols: w.cols, Len: n, Sel: column.All(n)}
	if input.Order != nil {
		w.order.View(input.Order, w.parents)
		out.Order = w.order
	}
	w.parents = w.parents[:0]
	return w.Emit(out)
}

// rowExpander is a widener whose added fields are rows of other vectors.
type rowExpander struct {
	expander
	addedRows []int32
}

// expandRow emits the input's row once for each of the rows [start, end) of from.
func (p *rowExpander) expandRow(input column.Rows, row int32, from []*column.Vector, start, end int32) error {
	for start < end {
		for stop := min(end, start+int32(p.room())); start < stop; start++ {
			p.parents, p.addedRows = append(p.parents, row), append(p.addedRows, start)
		}
		if p.room() == 0 {
			if err := p.flushRows(input, from); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *rowExpander) flushRows(input column.Rows, from []*column.Vector) error {
	exec.ViewRows(p.added(), from, p.addedRows)
	p.addedRows = p.addedRows[:0]
	return p.flush(input)
}
