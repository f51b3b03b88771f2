package exec

import (
	"errors"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Liveness says which fields anything can observe, so that steps need not compute, copy or keep the others.
// A step that can fail observes its whole input, which goes into the dead letter.
type Liveness struct {
	// Output is by node, then field; Input is by node, input, then field.
	Output [][]bool
	Input  [][][]bool
}

// NewLiveTable returns a table with a column for each live field only.
func NewLiveTable(schema column.Schema, live []bool) *column.Table {
	table := &column.Table{Cols: make([]*column.Vector, len(schema))}
	for i, field := range schema {
		if live[i] {
			table.Cols[i] = column.NewVector(field.Type)
		}
	}
	return table
}

// ViewRows makes each column of dst that is not nil a view of these rows of the same column of src.
func ViewRows(dst, src []*column.Vector, rows []int32) {
	for i, col := range dst {
		if col != nil {
			col.View(src[i], rows)
		}
	}
}

// Positions returns the numbers from 0 to n-1.
func Positions(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// CountFrom returns the n numbers from start on, in the memory of dst.
func CountFrom(dst []int32, start, n int) []int32 {
	dst = dst[:0]
	for i := range n {
		dst = append(dst, int32(start+i))
	}
	return dst
}

// EmitTable passes on the table's rows [start, end), in vectors.
func EmitTable(table *column.Table, start, end, vectorSize int, to Receiver) error {
	if start == 0 && end == table.Len && end <= vectorSize {
		return to(table.Rows())
	}
	for ; start < end; start += vectorSize {
		if err := to(table.Slice(start, min(start+vectorSize, end)).Rows()); err != nil {
			return err
		}
	}
	return nil
}

// PassToEach gives tuples to one receiver after another.
func PassToEach(receivers []Receiver, rows column.Rows) error {
	for _, receive := range receivers {
		if err := receive(rows); err != nil {
			return err
		}
	}
	return nil
}

// ReceiveInHalves gives tuples to a receiver, and gives each half again for as long as that returns expr.ErrVectorFull.
// It is for a caller that can no longer ask its own sender for smaller parts.
func ReceiveInHalves(rows column.Rows, to Receiver) error {
	err := to(rows)
	if !errors.Is(err, expr.ErrVectorFull) || len(rows.Sel) == 1 {
		return err
	}
	first, second := rows, rows
	first.Sel, second.Sel = rows.Sel[:len(rows.Sel)/2], rows.Sel[len(rows.Sel)/2:]
	if err := ReceiveInHalves(first, to); err != nil {
		return err
	}
	return ReceiveInHalves(second, to)
}

// OnlyLive returns the columns with nil in place of those that are not live, in the memory of dst.
func OnlyLive(dst, cols []*column.Vector, live []bool) []*column.Vector {
	dst = dst[:0]
	for i, isLive := range live {
		if isLive {
			dst = append(dst, cols[i])
		} else {
			dst = append(dst, nil)
		}
	}
	return dst
}
