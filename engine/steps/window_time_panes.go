package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// paneFiller is the part of a tumbling or sliding window that adds tuples to their panes.
type paneFiller struct {
	windows
	clock *clock

	kept     column.Selection
	repeated []*column.Vector
	members  []int32
	// latest has a calendar's windows for the last tuple, which are costly to find, and most likely those of the next.
	latest windowList
}

func newPaneFiller(s *exec.Context, op *Window) paneFiller {
	return paneFiller{windows: newWindows(s, op, s.Emit), clock: clockOf(s), repeated: column.NewTable(s.InputSchema()).Cols}
}

func floorTo(t, unit int64) int64 {
	rest := t % unit
	if rest < 0 {
		rest += unit
	}
	return t - rest
}

// paneStep returns how far it is from one pane's start to the next. That is less than Unit if panes are whole windows that overlap.
func (op *Window) paneStep() int64 { return min(op.Unit, op.Slide) }

// paneOf returns the position of the last pane that starts by this instant.
func (op *Window) paneOf(t int64) int64 { return floorTo(op.calendar.positionOf(t), op.paneStep()) }

// firstEndingAfter returns the position of the first window that ends after a position.
func (op *Window) firstEndingAfter(position int64) int64 {
	return floorTo(position-op.Size, op.Slide) + op.Slide
}

func (s *paneFiller) Receive(_ int, rows column.Rows) error {
	op, calendar, step, watermark := s.op, s.op.calendar, s.op.paneStep(), s.clock.before.watermark
	firstOpen := op.firstEndingAfter(calendar.positionOf(watermark))
	lateBefore := calendar.instantOf(firstOpen)
	s.prepareBounds(rows.Len)
	s.kept = s.kept[:0]
	// Times cluster, so most tuples are in the pane of the one before, and cost no division.
	start, end := exec.Never, exec.Never
	for _, row := range s.screen(rows) {
		t := s.timeOf(rows, row)
		if t < lateBefore {
			s.noteLate(row, t, watermark)
			continue
		}
		if t < start || t >= end {
			pane := floorTo(calendar.positionOf(t), step)
			start, end = calendar.instantOf(pane), calendar.instantOf(pane+step)
		}
		s.bounds[0].Ints[row], s.bounds[1].Ints[row], s.kept = start, end, append(s.kept, row)
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil {
		return err
	}
	rows.Sel = s.kept
	if op.Unit > op.Slide {
		return s.foldIntoEachWindow(rows, firstOpen)
	}
	return s.fold(rows)
}

// foldIntoEachWindow repeats each tuple for every window that it is in, from the one at this position on.
func (s *paneFiller) foldIntoEachWindow(rows column.Rows, firstOpen int64) error {
	s.prepareBounds(0)
	s.members = s.members[:0]
	for i, row := range rows.Sel {
		position := s.op.calendar.positionOf(s.timeOf(rows, row))
		if s.op.calendar == nil {
			for start := floorTo(position, s.op.Slide); start+s.op.Size > position && start >= firstOpen; start -= s.op.Slide {
				s.repeat(row, start, start+s.op.Size)
			}
		} else {
			for _, window := range s.latest.between(s.op, max(firstOpen, s.op.firstEndingAfter(position)), floorTo(position, s.op.Slide)) {
				s.repeat(row, window.start, window.end)
			}
		}
		if n := len(s.members); n >= s.VectorSize() || i == len(rows.Sel)-1 {
			exec.ViewRows(s.repeated, rows.Cols, s.members)
			if err := s.fold(column.Rows{Cols: s.repeated, Len: n, Sel: column.All(n)}); err != nil {
				return err
			}
			s.prepareBounds(0)
			s.members = s.members[:0]
		}
	}
	return nil
}

func (s *paneFiller) repeat(row int32, start, end int64) {
	s.members = append(s.members, row)
	s.bounds[0].AppendInt(start)
	s.bounds[1].AppendInt(end)
}

// windowList has the bounds of the windows that start from one position to another, the last one first.
type windowList struct {
	first, last int64
	bounds      []windowBounds
}

type windowBounds struct{ start, end int64 }

// between returns the windows from one position to another. They are valid until the next call.
func (list *windowList) between(op *Window, first, last int64) []windowBounds {
	if len(list.bounds) > 0 && list.first == first && list.last == last {
		return list.bounds
	}
	*list = windowList{first, last, list.bounds[:0]}
	for at, next := last, exec.Never; at >= first; at -= op.Slide {
		// A window is left out if the clocks have jumped over its start, to that of the next.
		if start := op.calendar.instantOf(at); start < next {
			list.bounds, next = append(list.bounds, windowBounds{start, op.calendar.instantOf(at + op.Size)}), start
		}
	}
	return list.bounds
}
