package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// countWindowStep numbers each group's tuples, and keeps a piece for each run of Unit of them. It finds pieces by
// their keys, so unlike those of a time window they need not all be in memory.
type countWindowStep struct {
	windows
	counters *cache
	keys     keyEncoder
	kept     column.Selection
	// ended lists the batch's windows in the order of their last tuples.
	ended []countWindow

	partKeys, number *column.Vector
}

type countWindow struct {
	counter int32
	// end counts the group's tuples up to the window's last.
	end int64
}

func newCountWindowStep(s *site, op *plan.Window) *countWindowStep {
	withoutNumber := func(rows column.Rows) error {
		rows.Cols = slices.Concat(rows.Cols[:len(op.GroupKey)], rows.Cols[len(op.GroupKey)+1:])
		return s.emit(rows)
	}
	w := &countWindowStep{
		windows: newWindows(s, op, withoutNumber), counters: s.flow.stateOf(op.Progress).shards[s.partition.index],
		keys: newKeyEncoder(op.GroupKey), partKeys: column.NewVector(column.Bytes.Type()), number: column.NewVector(column.Int.Type()),
	}
	w.number.Prepare(1)
	return w
}

func (s *countWindowStep) receive(_ int, rows column.Rows) error {
	rows.Sel = s.screen(rows)
	if err := s.reject(CodeExpression, rows, s.failures); err != nil {
		return err
	}
	counters, err := s.counters.find(s.flow.batch.ctx, s.keys.encode(rows))
	if err != nil {
		return err
	}
	s.prepareBounds(rows.Len)
	s.kept = s.kept[:0]
	for i, row := range rows.Sel {
		before := s.count(counters[i], row)
		// With a slide longer than the window, some tuples are in none.
		if before%s.op.Slide >= s.op.Slide-s.op.Size {
			s.bounds[0].Ints[row], s.kept = before/s.op.Unit, append(s.kept, row)
		}
		if (before+1)%s.op.Slide == 0 {
			s.ended = append(s.ended, countWindow{counters[i], before + 1})
		}
	}
	rows.Sel = s.kept
	return s.fold(rows)
}

// count adds a tuple to its group's counter, and returns how many came before it.
func (s *countWindowStep) count(counter, row int32) (before int64) {
	field := len(s.op.GroupKey)
	if s.counters.slots[counter].exists {
		before = s.counters.rows.Cols[field].Ints[counter]
	} else {
		s.counters.setRow(counter, s.keys.fields, int(row))
	}
	s.counters.setInt(counter, field, before+1)
	s.counters.markChanged(counter, s.flow.batch.Batch, true)
	return before
}

func (s *countWindowStep) finish() error {
	if err := s.totals.finish(); err != nil {
		return err
	}
	perWindow := int(s.op.Size / s.op.Unit)
	for run := range slices.Chunk(s.ended, max(defaultVectorSize/perWindow, 1)) {
		if err := s.closeRun(run); err != nil {
			return err
		}
	}
	s.ended = s.ended[:0]
	return s.emitClosed()
}

// partsOf returns the numbers [first, last) of a window's pieces.
func (s *countWindowStep) partsOf(window countWindow) (first, last int64) {
	return max(window.end-s.op.Size, 0) / s.op.Unit, window.end / s.op.Unit
}

// closeRun looks up the pieces of several windows at once, closes those, and removes what no later one needs.
func (s *countWindowStep) closeRun(run []countWindow) error {
	keys := s.partKeys
	keys.Reset()
	for _, window := range run {
		for part, last := s.partsOf(window); part < last; part++ {
			start := len(keys.Data)
			s.number.Ints[0] = part
			keys.Data = column.AppendKey(append(keys.Data, s.counters.keys.Key(window.counter)...), s.number, 0)
			keys.AppendSpan(start, len(keys.Data))
		}
	}
	slots, err := s.pieces.find(s.flow.batch.ctx, keys)
	if err != nil {
		return err
	}
	for _, window := range run {
		first, last := s.partsOf(window)
		parts := slices.DeleteFunc(slots[:last-first], func(slot int32) bool { return !s.pieces.slots[slot].exists })
		if slots = slots[last-first:]; len(parts) == 0 {
			continue
		}
		if err := s.close(parts, last-1); err != nil {
			return err
		}
		needed, _ := s.partsOf(countWindow{end: window.end + s.op.Slide})
		for ; len(parts) > 0 && s.bound(parts[0], 0) < needed; parts = parts[1:] {
			s.remove(parts[0])
		}
	}
	return nil
}
