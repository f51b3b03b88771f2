package steps

import (
	"context"
	"sort"

	"github.com/tine-stream/tine/engine/exec"
)

// timeWindowOperator is a tumbling or sliding window. A pane is a whole window, unless overlapping windows share it.
// Each pane is a timer for its start. Stored bounds and watermarks are instants, and the arithmetic on them is done in the
// calendar's positions.
type timeWindowOperator struct {
	paneFiller
	timers *exec.Timers
}

func newTimeWindowOperator(s *exec.Context, op *Window) *timeWindowOperator {
	w := &timeWindowOperator{paneFiller: newPaneFiller(s, op), timers: s.Timers(op.Panes, len(op.GroupKey))}
	w.clock.partitions = append(w.clock.partitions, w)
	return w
}

func (s *timeWindowOperator) earliestEnd(ctx context.Context) (int64, error) {
	start, err := s.timers.Earliest(ctx, exec.Never)
	if start == exec.Never {
		return start, err
	}
	calendar := s.op.calendar
	return calendar.instantOf(s.firstEnd(start, calendar.positionOf(s.clock.stored().watermark))), err
}

func (s *timeWindowOperator) latestEnd(ctx context.Context) (int64, error) {
	start, err := s.timers.Latest(ctx)
	if start == exec.NoWatermark {
		return start, err
	}
	return s.clock.lastEndFor(start), err
}

// firstEnd returns the position at which the first window ends that has the pane with this start, or a later one, and ends
// after this position. If the start is Never, so is the end.
func (s *timeWindowOperator) firstEnd(paneStart, after int64) int64 {
	if paneStart == exec.Never {
		return exec.Never
	}
	// The first window to hold a pane is the first to end after the pane's last moment.
	after = max(after, s.op.paneOf(paneStart)+s.op.Unit-1)
	return s.op.firstEndingAfter(after) + s.op.Size
}

// Finish closes the windows that end by the batch's watermark, in the order of their ends.
func (s *timeWindowOperator) Finish() error {
	if err := s.totals.Finish(); err != nil {
		return err
	}
	op := s.op
	watermark := op.calendar.positionOf(s.clock.closesUpTo())
	for end := op.calendar.positionOf(s.clock.before.watermark); ; {
		paneStart, err := s.timers.Earliest(s.Ctx(), op.calendar.instantOf(watermark-op.Unit))
		if err != nil {
			return err
		}
		end = s.firstEnd(paneStart, end)
		if end > watermark {
			return s.emitClosed()
		}
		if err := s.closeWindow(end - op.Size); err != nil {
			return err
		}
	}
}

// closeWindow closes the window at this position for every group that has a pane of it, in the order of their keys, and
// removes the panes that no later window has. Those of earlier windows are gone by now.
func (s *timeWindowOperator) closeWindow(position int64) error {
	op, instantOf := s.op, s.op.calendar.instantOf
	start, end, next := instantOf(position), instantOf(position+op.Size), instantOf(position+op.Slide)
	if start == next {
		return nil // The clocks have jumped over this window's start, to that of the next.
	}
	afterLastPane := instantOf(position + op.Size - op.Unit + op.paneStep())
	return s.timers.DueByGroup(s.Ctx(), afterLastPane-1, func(due exec.DueGroups) error {
		bounds, starts := s.closedBounds(), s.paneBounds(0)
		for range due.Firsts {
			bounds[0].AppendInt(start)
			bounds[1].AppendInt(end)
		}
		if err := s.close(due); err != nil {
			return err
		}
		spent := sort.Search(len(due.Slots), func(i int) bool { return starts[due.Slots[i]] >= next })
		return s.remove(due.Slots[:spent])
	})
}

// calendarWindowOperator is a window on a calendar whose panes are whole windows. It closes each by its stored end, since
// a zone's rules can change while a window is open, and the bounds that they give are then no longer those of the pane.
type calendarWindowOperator struct {
	paneFiller
	timers *exec.Timers
}

func newCalendarWindowOperator(s *exec.Context, op *Window) *calendarWindowOperator {
	start, end := len(op.GroupKey), len(op.GroupKey)+1
	w := &calendarWindowOperator{paneFiller: newPaneFiller(s, op), timers: s.Timers(op.Panes, end, start)}
	w.clock.partitions = append(w.clock.partitions, timersForEnds{w.timers})
	return w
}

func (s *calendarWindowOperator) Finish() error {
	if err := s.totals.Finish(); err != nil {
		return err
	}
	return s.closeWhole(s.timers, s.clock.closesUpTo())
}
