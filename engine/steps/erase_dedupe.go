package steps

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// Erase implements exec.Eraser. It forgets the keys whose last field is the value, which is stored as a stem and a tail.
func (s *dedupeOperator) Erase(e *exec.Erasure) error {
	last := s.op.Seen.KeyCount - 1
	keyType := s.op.Seen.Columns[last].Type
	value := e.Value.As(keyType.Kind)
	if s.Partition.Index > 0 || !slices.Contains(e.InState(s.op.Seen), last) || keyType.IsArray || keyType.Is(column.JSON) || value == nil {
		return nil
	}
	stem, tails := cutTails(column.NewVector(keyType), value, column.Rows{Len: 1, Sel: column.All(1)}, nil)
	owners := e.OwnersIn(s.op.Seen)
	return s.seen.state.Partitions[0].EachStored(s.Ctx(), func(rows column.Rows) error {
		rows.Sel = slices.DeleteFunc(slices.Clone(rows.Sel), func(row int32) bool {
			wanted := stem
			if rows.Cols[last+1].IsNull(int(row)) {
				wanted = value // In the first format, a row has a whole key.
			}
			return column.Compare(rows.Cols[last], int(row), wanted, 0) != 0 || e.Value.IsInRow(rows.Cols, owners, int(row))
		})
		return s.seen.forEachCache(rows, func(cache *exec.KeyedState, rows column.Rows) error {
			slots, err := cache.Find(s.Ctx(), s.seen.stems.Encode(rows))
			for _, slot := range slots {
				if cache.Slots[slot].Exists && s.forgetTail(cache, slot, tails[0]) {
					e.Count(s.op.Seen, 1)
				}
			}
			return err
		})
	})
}

// forgetTail reports whether the row had the tail.
func (s *dedupeOperator) forgetTail(cache *exec.KeyedState, slot int32, tail byte) bool {
	listAt, rest := s.op.Seen.KeyCount, tailList{}.emptied()
	if lists := cache.Rows.Cols[listAt]; !lists.IsNull(int(slot)) {
		list := tailList(lists.Text(int(slot)))
		if rest = list.without(tail); len(rest) == len(list) {
			return false
		}
	}
	if len(rest) == 1 {
		cache.MarkChanged(slot, s.Batch(), false)
		return true
	}
	cache.SetBytes(slot, listAt, rest)
	cache.MarkAmended(slot, s.Batch())
	return true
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
