package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// erase removes the view's rows that have the value. Every copy of a row is a row of the state, and leaves by itself.
func (s *resultOperator) erase() error {
	search, state := newSearch(s.Context, 0), s.op.State
	var searched []int
	for field, from := range s.op.Fields {
		if slices.Contains(search.removesBy, from) {
			searched = append(searched, state.Shown[field])
		}
	}
	if len(searched) == 0 {
		return nil
	}
	choose := func(rows column.Rows) column.Selection { return search.value.Select(rows, searched) }
	return eachChosen(s.Context, s.cache, state.Columns[:state.KeyCount], choose, func(keys column.Rows) error {
		slots, err := s.cache.Find(s.Ctx(), s.keys.Encode(keys))
		if err != nil {
			return err
		}
		return s.remove(slices.DeleteFunc(slices.Clone(slots), func(slot int32) bool {
			return !s.cache.Slots[slot].Exists || !search.value.IsInRow(s.cache.Rows.Cols, searched, int(slot))
		}))
	})
}

// remove removes the rows in some slots, and withdraws them if the view can.
func (s *resultOperator) remove(slots []int32) error {
	for some := range slices.Chunk(slots, s.VectorSize()) {
		s.decoded.Reset()
		for _, slot := range some {
			s.cache.MarkChanged(slot, s.Batch(), false)
		}
		if !s.op.IsWeighted {
			continue
		}
		for field, position := range s.op.State.Shown {
			s.decoded.Cols[field].AppendRows(s.cache.Rows.Cols[position], some)
		}
		for range some {
			s.decoded.Cols[len(s.op.Fields)].AppendInt(-1)
		}
		s.decoded.Len = len(some)
		if err := s.Emit(s.decoded.Rows()); err != nil {
			return err
		}
	}
	return s.release(slots)
}
