package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// countWindowOperator numbers each group's tuples, and keeps a piece for each run of Unit of them. It finds pieces by
// their keys, so unlike those of a time window they need not all be in memory.
type countWindowOperator struct {
	windows
	counters *exec.KeyedState
	keys     exec.KeyEncoder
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

func newCountWindowOperator(s *exec.Context, op *plan.Window) *countWindowOperator {
	withoutNumber := func(rows column.Rows) error {
		rows.Cols = slices.Concat(rows.Cols[:len(op.GroupKey)], rows.Cols[len(op.GroupKey)+1:])
		return s.Emit(rows)
	}
	w := &countWindowOperator{
		windows: newWindows(s, op, withoutNumber), counters: s.KeyedState(op.Progress),
		keys: exec.NewKeyEncoder(op.GroupKey), partKeys: column.NewVector(column.Bytes.Type()), number: column.NewVector(column.Int.Type()),
	}
	w.number.Prepare(1)
	return w
}

func (s *countWindowOperator) Receive(_ int, rows column.Rows) error {
	rows.Sel = s.screen(rows)
	if err := s.Reject(exec.CodeExpression, rows, s.failures); err != nil {
		return err
	}
	counters, err := s.counters.Find(s.Ctx(), s.keys.Encode(rows))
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
func (s *countWindowOperator) count(counter, row int32) (before int64) {
	field := len(s.op.GroupKey)
	if s.counters.Slots[counter].Exists {
		before = s.counters.Rows.Cols[field].Ints[counter]
	} else {
		s.counters.SetRow(counter, s.keys.Fields, int(row))
	}
	s.counters.SetInt(counter, field, before+1)
	s.counters.MarkChanged(counter, s.Batch(), true)
	return before
}

func (s *countWindowOperator) Finish() error {
	if err := s.totals.Finish(); err != nil {
		return err
	}
	perWindow := int(s.op.Size / s.op.Unit)
	for run := range slices.Chunk(s.ended, max(exec.DefaultVectorSize/perWindow, 1)) {
		if err := s.closeRun(run); err != nil {
			return err
		}
	}
	s.ended = s.ended[:0]
	return s.emitClosed()
}

// partsOf returns the numbers [first, last) of a window's pieces.
func (s *countWindowOperator) partsOf(window countWindow) (first, last int64) {
	return max(window.end-s.op.Size, 0) / s.op.Unit, window.end / s.op.Unit
}

// closeRun looks up the pieces of several windows at once, closes those, and removes what no later one needs.
func (s *countWindowOperator) closeRun(run []countWindow) error {
	keys := s.partKeys
	keys.Reset()
	for _, window := range run {
		for part, last := s.partsOf(window); part < last; part++ {
			start := len(keys.Data)
			s.number.Ints[0] = part
			keys.Data = column.AppendKey(append(keys.Data, s.counters.Keys.Key(window.counter)...), s.number, 0)
			keys.AppendSpan(start, len(keys.Data))
		}
	}
	slots, err := s.pieces.Find(s.Ctx(), keys)
	if err != nil {
		return err
	}
	for _, window := range run {
		first, last := s.partsOf(window)
		parts := slices.DeleteFunc(slots[:last-first], func(slot int32) bool { return !s.pieces.Slots[slot].Exists })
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
