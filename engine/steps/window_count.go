package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// countWindowOperator numbers each group's tuples, and keeps a pane for each Unit of them. A counter says which panes
// a window has, so it finds them by their keys.
type countWindowOperator struct {
	windows
	counters *exec.KeyedState
	keys     exec.KeyEncoder
	kept     column.Selection
	// ended lists the run's windows in the order of their last tuples.
	ended []countWindow

	paneKeys, number *column.Vector
	due              exec.DueGroups
	spent            []int32
}

type countWindow struct {
	counter int32
	// end counts the group's tuples up to the window's last.
	end int64
}

func newCountWindowOperator(s *exec.Context, op *Window) *countWindowOperator {
	withoutNumber := func(rows column.Rows) error {
		rows.Cols = slices.Concat(rows.Cols[:len(op.GroupKey)], rows.Cols[len(op.GroupKey)+1:])
		return s.Emit(rows)
	}
	w := &countWindowOperator{
		windows: newWindows(s, op, withoutNumber), counters: s.KeyedState(op.Progress),
		keys: exec.NewKeyEncoder(op.GroupKey), paneKeys: column.NewVector(column.Bytes.Type()), number: column.NewVector(column.Int.Type()),
	}
	w.number.Prepare(1)
	return w
}

func (s *countWindowOperator) Receive(_ int, rows column.Rows) error {
	return s.inRuns(rows, s.take, s.Finish)
}

func (s *countWindowOperator) take(rows column.Rows) error {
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

// Finish ends a run, and closes the windows that its tuples have completed.
func (s *countWindowOperator) Finish() error {
	if err := s.totals.Finish(); err != nil {
		return err
	}
	panesEach := int(s.op.Size / s.op.Unit)
	for ended := range slices.Chunk(s.ended, max(s.panes.ReadLimit()/panesEach, 1)) {
		if err := s.closeEnded(ended); err != nil {
			return err
		}
	}
	s.ended = s.ended[:0]
	if err := s.emitClosed(); err != nil {
		return err
	}
	return s.counters.MakeRoom(s.Ctx())
}

// panesOf returns the numbers [first, last) of a window's panes.
func (s *countWindowOperator) panesOf(window countWindow) (first, last int64) {
	return max(window.end-s.op.Size, 0) / s.op.Unit, window.end / s.op.Unit
}

// findPanes returns the slots of each window's panes, one window after another.
func (s *countWindowOperator) findPanes(ended []countWindow) ([]int32, error) {
	keys := s.paneKeys
	keys.Reset()
	for _, window := range ended {
		for pane, last := s.panesOf(window); pane < last; pane++ {
			start := len(keys.Data)
			s.number.Ints[0] = pane
			keys.Data = column.AppendKey(append(keys.Data, s.counters.Keys.Key(window.counter)...), s.number, 0)
			keys.AppendSpan(start, len(keys.Data))
		}
	}
	return s.panes.Find(s.Ctx(), keys)
}

// closeEnded closes some windows, and removes the panes that no later one needs.
func (s *countWindowOperator) closeEnded(ended []countWindow) error {
	slots, err := s.findPanes(ended)
	if err != nil {
		return err
	}
	due, spent, numbers := exec.DueGroups{Firsts: s.due.Firsts[:0], Slots: s.due.Slots[:0], Groups: s.due.Groups[:0]}, s.spent[:0], s.paneBounds(0)
	for _, window := range ended {
		first, last := s.panesOf(window)
		// A pane has no row if an aggregator failed on it.
		panes := slices.DeleteFunc(slots[:last-first], func(slot int32) bool { return !s.panes.Slots[slot].Exists })
		slots = slots[last-first:]
		if len(panes) == 0 {
			continue
		}
		needed, _ := s.panesOf(countWindow{end: window.end + s.op.Slide})
		for _, slot := range panes {
			due.Slots, due.Groups = append(due.Slots, slot), append(due.Groups, int32(len(due.Firsts)))
			if numbers[slot] < needed {
				spent = append(spent, slot)
			}
		}
		due.Firsts = append(due.Firsts, panes[0])
		s.closedBounds()[0].AppendInt(last - 1)
	}
	s.due, s.spent = due, spent
	if err := s.close(due); err != nil {
		return err
	}
	if err := s.remove(spent); err != nil {
		return err
	}
	return s.panes.MakeRoom(s.Ctx())
}
