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

func newExpander(c *exec.Context) expander {
	return expander{
		Context: c, cols: exec.NewLiveTable(c.Node.Schema, c.LiveOutput()).Cols, width: len(c.InputSchema()),
		order: column.NewVector(column.Bytes.Type()),
	}
}

// added returns the columns of the added fields, nil for one that nothing reads.
func (e *expander) added() []*column.Vector { return e.cols[e.width:] }

func (e *expander) room() int { return e.VectorSize() - len(e.parents) }

// flush emits the waiting tuples, whose added fields the caller has filled in.
func (e *expander) flush(input column.Rows) error {
	n := len(e.parents)
	if err := e.CountFanOut(n); err != nil {
		return err
	}
	exec.ViewRows(e.cols[:e.width], input.Cols, e.parents)
	out := column.Rows{Cols: e.cols, Len: n, Sel: column.All(n)}
	if input.Order != nil {
		e.order.View(input.Order, e.parents)
		out.Order = e.order
	}
	e.parents = e.parents[:0]
	return e.Emit(out)
}

// rowExpander is an expander whose added fields are rows of other vectors.
type rowExpander struct {
	expander
	addedRows []int32
}

// expandRow emits the input's row once for each of the rows [start, end) of from.
func (e *rowExpander) expandRow(input column.Rows, row int32, from []*column.Vector, start, end int32) error {
	for start < end {
		for stop := min(end, start+int32(e.room())); start < stop; start++ {
			e.parents, e.addedRows = append(e.parents, row), append(e.addedRows, start)
		}
		if e.room() == 0 {
			if err := e.flushRows(input, from); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *rowExpander) flushRows(input column.Rows, from []*column.Vector) error {
	exec.ViewRows(e.added(), from, e.addedRows)
	e.addedRows = e.addedRows[:0]
	return e.flush(input)
}

// expandByTable emits the input's row once for each row of a table, and keeps nothing of the table.
func (e *rowExpander) expandByTable(input column.Rows, row int32, table *column.Table) error {
	if err := e.expandRow(input, row, table.Cols, 0, int32(table.Len)); err != nil {
		return err
	}
	return e.flushRows(input, table.Cols)
}
