package steps

import (
	"context"
	"sort"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// timeWindowOperator is a tumbling or sliding window. A pane is a whole window, unless overlapping windows share it.
// Each pane is a timer for its start.
type timeWindowOperator struct {
	windows
	clock  *clock
	timers *exec.Timers

	kept     column.Selection
	repeated []*column.Vector
	members  []int32
}

func newTimeWindowOperator(s *exec.Context, op *Window) *timeWindowOperator {
	w := &timeWindowOperator{
		windows: newWindows(s, op, s.Emit), clock: clockOf(s), timers: s.Timers(op.Panes, len(op.GroupKey)),
		repeated: column.NewTable(s.InputSchema()).Cols,
	}
	w.clock.partitions = append(w.clock.partitions, w)
	return w
}

func (s *timeWindowOperator) earliestEnd(ctx context.Context) (int64, error) {
	start, err := s.timers.Earliest(ctx, exec.Never)
	return s.firstEnd(start, s.clock.stored().watermark), err
}

func (s *timeWindowOperator) latestEnd(ctx context.Context) (int64, error) {
	start, err := s.timers.Latest(ctx)
	if start == exec.NoWatermark {
		return start, err
	}
	return s.clock.lastEndFor(start), err
}

func floorTo(t, unit int64) int64 { return t - (t%unit+unit)%unit }

func (s *timeWindowOperator) Receive(_ int, rows column.Rows) error {
	op, watermark := s.op, s.clock.before.watermark
	s.prepareBounds(rows.Len)
	s.kept = s.kept[:0]
	// Times cluster, so most tuples are in the pane of the one before, and cost no division.
	pane, paneLength, late := exec.Never, min(op.Unit, op.Slide), false
	for _, row := range s.screen(rows) {
		t := s.timeOf(rows, row)
		if t < pane || t-pane >= paneLength {
			pane, late = floorTo(t, paneLength), floorTo(t, op.Slide)+op.Size <= watermark
		}
		if late {
			s.noteLate(row, t, watermark)
			continue
		}
		s.bounds[0].Ints[row], s.bounds[1].Ints[row], s.kept = pane, pane+op.Unit, append(s.kept, row)
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil {
		return err
	}
	rows.Sel = s.kept
	if op.Unit > op.Slide {
		return s.foldIntoEachWindow(rows, watermark)
	}
	return s.fold(rows)
}

// foldIntoEachWindow repeats each tuple for every open window that it is in.
func (s *timeWindowOperator) foldIntoEachWindow(rows column.Rows, watermark int64) error {
	s.prepareBounds(0)
	s.members = s.members[:0]
	for i, row := range rows.Sel {
		t := s.timeOf(rows, row)
		for start := floorTo(t, s.op.Slide); start+s.op.Size > max(t, watermark); start -= s.op.Slide {
			s.members = append(s.members, row)
			s.bounds[0].AppendInt(start)
			s.bounds[1].AppendInt(start + s.op.Size)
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

// firstEnd returns the end of the first window that has the pane with this start, or a later one, and ends after
// this time. If the start is Never, so is the end.
func (s *timeWindowOperator) firstEnd(paneStart, after int64) int64 {
	if paneStart == exec.Never {
		return exec.Never
	}
	// The first window to hold a pane is the first to end after the pane's last moment.
	after = max(after, paneStart+s.op.Unit-1)
	return floorTo(after-s.op.Size, s.op.Slide) + s.op.Slide + s.op.Size
}

// Finish closes the windows that end by the batch's watermark, in the order of their ends.
func (s *timeWindowOperator) Finish() error {
	if err := s.totals.Finish(); err != nil {
		return err
	}
	watermark := s.clock.closesUpTo()
	for end := s.clock.before.watermark; ; {
		paneStart, err := s.timers.Earliest(s.Ctx(), watermark-s.op.Unit)
		if err != nil {
			return err
		}
		end = s.firstEnd(paneStart, end)
		if end > watermark {
			return s.emitClosed()
		}
		if err := s.closeAt(end-s.op.Size, end); err != nil {
			return err
		}
	}
}

// closeAt closes this window for every group that has a pane of it, in the order of their keys, and removes the panes
// that no later window has. Those of earlier windows are gone by now.
func (s *timeWindowOperator) closeAt(start, end int64) error {
	return s.timers.DueByGroup(s.Ctx(), end-s.op.Unit, func(due exec.DueGroups) error {
		bounds, starts := s.closedBounds(), s.paneBounds(0)
		for range due.Firsts {
			bounds[0].AppendInt(start)
			bounds[1].AppendInt(end)
		}
		if err := s.close(due); err != nil {
			return err
		}
		spent := sort.Search(len(due.Slots), func(i int) bool { return starts[due.Slots[i]] >= start+s.op.Slide })
		return s.remove(due.Slots[:spent])
	})
}
