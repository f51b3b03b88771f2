package steps

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
)

// ErasedTail finds a value in the last field of a dedupe's keys, which is stored as a stem and a tail.
type ErasedTail struct {
	erasure     *exec.Erasure
	seen        *plan.State
	value, stem *column.Vector
	tail        byte
}

// NewErasedTail returns nil unless the state is a dedupe's, and the last field of its key can be the value.
func NewErasedTail(e *exec.Erasure, seen *plan.State) *ErasedTail {
	last := seen.KeyCount - 1
	if seen.Role != layout.Dedupe || !slices.Contains(e.InState(seen), last) || slices.Contains(e.OwnersIn(seen), last) {
		return nil
	}
	value := e.Value.As(seen.Columns[last].Type.Kind)
	if value == nil {
		return nil
	}
	stem, tails := cutTails(column.NewVector(value.Type), value, column.Rows{Len: 1, Sel: column.All(1)}, nil)
	return &ErasedTail{e, seen, value, stem, tails[0]}
}

// Select returns those of the stored rows that have the value there, and in no other field.
func (t *ErasedTail) Select(rows column.Rows) column.Selection {
	last, owners := t.seen.KeyCount-1, t.erasure.OwnersIn(t.seen)
	return slices.DeleteFunc(slices.Clone(rows.Sel), func(selected int32) bool {
		row, lists := int(selected), rows.Cols[last+1]
		switch {
		case t.erasure.Value.IsInRow(rows.Cols, owners, row):
			return true
		case lists.IsNull(row): // In the first format, a row has a whole key.
			return column.Compare(rows.Cols[last], row, t.value, 0) != 0
		default:
			list := tailList(lists.Text(row))
			return column.Compare(rows.Cols[last], row, t.stem, 0) != 0 || len(list.without(t.tail)) == len(list)
		}
	})
}

// Erase implements exec.Eraser. The first partition does it for all.
func (s *dedupeOperator) Erase(e *exec.Erasure) error {
	erased, listAt := NewErasedTail(e, s.op.Seen), s.op.Seen.KeyCount
	if erased == nil || s.Partition.Index > 0 {
		return nil
	}
	forget := func(cache *exec.KeyedState, rows column.Rows) error {
		slots, err := cache.Find(s.Ctx(), s.seen.stems.Encode(rows))
		for _, slot := range slots {
			var rest tailList
			if lists := cache.Rows.Cols[listAt]; !lists.IsNull(int(slot)) {
				rest = tailList(lists.Text(int(slot))).without(erased.tail)
			}
			if hasOthers := len(rest) > 1; hasOthers {
				cache.SetBytes(slot, listAt, rest)
				cache.MarkAmended(slot, s.Batch())
			} else {
				cache.MarkChanged(slot, s.Batch(), false)
			}
		}
		e.Count(s.op.Seen, int64(len(slots)))
		return err
	}
	return s.seen.state.Partitions[0].EachStored(s.Ctx(), func(rows column.Rows) error {
		rows.Sel = erased.Select(rows)
		return s.seen.forEachCache(rows, forget)
	})
}

// without returns a copy of the list that lacks a tail.
func (l tailList) without(tail byte) tailList {
	rest := tailList{}.emptied()
	for start := 1; start < len(l); {
		_, tails, end := l.runAt(start)
		if others := bytes.ReplaceAll(tails, []byte{tail}, nil); len(others) > 0 {
			rest = append(append(append(rest, l[start:start+runHeaderBytes-1]...), byte(len(others)-1)), others...)
		}
		start = end
	}
	return rest
}
