package steps

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// clock is a time window's watermark, which all of its partitions share. It moves only between batches.
type clock struct {
	ctx *exec.Context
	op  *Window
	row *exec.KeyedState
	// partitions has the open windows of each partition.
	partitions []openWindows

	// earliestEnd is when the first open window ends, as of the last Refresh. It is set only if a tick could close it.
	earliestEnd int64
	// before has the marks that the batch started with.
	before marks
	// latestEnd is when the last of the windows ends that were open before the batch. It is set only if the batch needs it.
	latestEnd int64
	mu        sync.Mutex
	// greatest is the greatest time in the batch. It is final before any partition of the window finishes.
	greatest int64
}

// openWindows are one partition's. They can be asked only while none of the step's operators is at work.
type openWindows interface {
	// earliestEnd returns when the first of them ends, or Never.
	earliestEnd(context.Context) (int64, error)
	// latestEnd returns when the last of them ends, or NoWatermark.
	latestEnd(context.Context) (int64, error)
}

// marks are the values of a clock's row. The last two are kept only for idle.
type marks struct{ watermark, atLastPush, lastPush int64 }

// clockOf returns the clock that all partitions of a window share.
func clockOf(s *exec.Context) *clock {
	op := s.Node.Op.(*Window)
	return s.Clock(func() exec.Clock {
		return &clock{ctx: s, op: op, row: s.State(op.Progress).Partitions[0], earliestEnd: exec.Never}
	}).(*clock)
}

func (c *clock) Watermark() int64 {
	if watermark := c.stored().watermark; c.op.Time >= 0 && watermark >= column.MinTimestamp {
		return watermark
	}
	return exec.Never
}

func (c *clock) SilentSince() int64 {
	if c.op.Idle > 0 && c.earliestEnd != exec.Never {
		return c.stored().lastPush
	}
	return exec.Never
}

func (c *clock) stored() marks {
	if len(c.row.Slots) == 0 {
		return marks{exec.NoWatermark, exec.NoWatermark, 0}
	}
	cols := c.row.Rows.Cols
	return marks{cols[0].Ints[0], cols[1].Ints[0], cols[2].Ints[0]}
}

func (c *clock) Refresh(ctx context.Context) error {
	c.earliestEnd = exec.Never
	if c.op.Time >= 0 && c.op.Idle == 0 {
		return nil
	}
	for _, windows := range c.partitions {
		end, err := windows.earliestEnd(ctx)
		if err != nil {
			return err
		}
		c.earliestEnd = min(c.earliestEnd, end)
	}
	return nil
}

func (c *clock) StartBatch() error {
	c.before, c.greatest, c.latestEnd = c.stored(), exec.NoWatermark, exec.NoWatermark
	if batch := c.ctx.Batch(); batch.Watermark == nil || *batch.Watermark <= c.op.TimeAt(batch.Now) {
		return nil
	}
	for _, windows := range c.partitions {
		end, err := windows.latestEnd(c.ctx.Ctx())
		if err != nil {
			return err
		}
		c.latestEnd = max(c.latestEnd, end)
	}
	return nil
}

func (c *clock) see(t int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.greatest = max(c.greatest, t)
}

// lastEndFor returns the end of the last window that a tuple with this time is in.
func (c *clock) lastEndFor(t int64) int64 {
	if c.op.Kind == BySession {
		return t + c.op.Size
	}
	return floorTo(t, c.op.Slide) + c.op.Size
}

// advanced returns the marks that the batch's tuples, its ?watermark= and the passing of time lead to.
func (c *clock) advanced() marks {
	batch, m := c.ctx.Batch(), c.before
	if c.op.Time < 0 {
		m.watermark = batch.Now
		return m
	}
	reached := c.greatest - c.op.Lateness.Microseconds()
	if batch.Tick && c.op.Idle > 0 {
		if silence := batch.Uptime.OrAlways(batch.Now).SilenceSince(m.lastPush, c.op.Idle.Microseconds()); silence.UntilIdle == 0 {
			reached = max(reached, m.atLastPush+silence.Length)
		}
	}
	if !c.op.AheadSet {
		// A tuple from a fast clock closes no more than one from a right clock would.
		reached = min(reached, c.op.TimeAt(batch.Now)-c.op.Lateness.Microseconds())
	}
	m.watermark = max(m.watermark, reached)
	if batch.Watermark != nil {
		m.watermark = max(m.watermark, min(*batch.Watermark, c.furthestByRequest()))
	}
	// A tick can bring tuples too, from a window upstream.
	if c.op.Idle > 0 && (!batch.Tick || c.greatest != exec.NoWatermark) {
		m.atLastPush, m.lastPush = m.watermark, batch.Now
	}
	return m
}

// furthestByRequest returns how far the batch's ?watermark= can move the watermark. Past now(), every step makes tuples
// late that are yet to be sent, so it goes only as far as it takes to close the windows that have begun and have tuples.
func (c *clock) furthestByRequest() int64 {
	now := c.ctx.Batch().Now
	if c.op.AheadSet {
		return now + c.op.Ahead.Microseconds()
	}
	now = c.op.TimeAt(now)
	return max(now, min(c.lastEndFor(now), max(c.latestEnd, c.lastEndFor(c.greatest))))
}

// closesUpTo returns the end of the last window that the batch closes.
func (c *clock) closesUpTo() int64 {
	m := c.advanced()
	if to := c.ctx.Batch().SetBackTo; to != nil && c.startsOver(m, *to) {
		return exec.Never - 1
	}
	return m.watermark
}

func (c *clock) FinishBatch() {
	m := c.advanced()
	if to := c.ctx.Batch().SetBackTo; to != nil {
		m = c.setBack(m, *to)
	}
	if m == c.before {
		return
	}
	c.row.Keys.Add(nil)
	c.row.Grow()
	for field, value := range []int64{m.watermark, m.atLastPush, m.lastPush} {
		c.row.SetInt(0, field, value)
	}
	c.row.MarkChanged(0, c.ctx.Batch(), true)
}

// Due returns when the clock alone would close a window. While a tick runs, it goes by what the tick says.
func (c *clock) Due() int64 {
	batch := c.ctx.Batch()
	switch {
	case batch == nil:
		return c.DueAfter(nil)
	case batch.SetBackTo != nil && c.setBack(c.stored(), *batch.SetBackTo) != c.stored():
		return batch.Now
	case batch.SetBackTo != nil:
		return exec.Never
	case c.op.Time >= 0 && batch.Uptime != nil && c.idleDue(c.earliestEnd, batch.Uptime) > batch.Uptime.End():
		return exec.Never
	}
	return c.DueAfter(batch.Uptime)
}

// DueAfter returns when the clock alone would close a window, if no outage follows the uptime.
func (c *clock) DueAfter(uptime exec.Uptime) int64 {
	if c.op.Time >= 0 && c.op.Idle == 0 {
		return exec.Never
	}
	end := c.earliestEnd
	if c.op.Time < 0 || end == exec.Never {
		return end
	}
	if c.op.AheadSet {
		return c.idleDue(end, uptime)
	}
	return max(c.idleDue(end, uptime), c.op.InstantOf(end+c.op.Lateness.Microseconds()))
}

// idleDue returns when there will have been silence enough to move the watermark to end, if no outage follows the uptime.
func (c *clock) idleDue(end int64, uptime exec.Uptime) int64 {
	m := c.stored()
	if uptime = uptime.OrAlways(m.lastPush); len(uptime) == 0 || c.op.Idle == 0 || end == exec.Never {
		return exec.Never
	}
	silence := uptime.SilenceSince(m.lastPush, c.op.Idle.Microseconds())
	return max(uptime.End(), m.lastPush) + max(silence.UntilIdle, end-m.atLastPush-silence.Length)
}

func formatTime(t int64) string { return time.UnixMicro(t).UTC().Format(time.RFC3339Nano) }

// timeCheckOperator stands before tuples move to an event-time window. It drops those whose time cannot be used, and
// shows the clock the others, so that every partition closes its windows by the same watermark.
type timeCheckOperator struct {
	*exec.Context
	clock    *clock
	kept     column.Selection
	failures []expr.Failure
}

func newTimeCheck(s *exec.Context) exec.Operator {
	return &timeCheckOperator{Context: s, clock: clockOf(s)}
}

func (s *timeCheckOperator) Receive(_ int, rows column.Rows) error {
	op := s.clock.op
	times, greatest := rows.Cols[op.Time], exec.NoWatermark
	earliest, latest := column.MinTimestamp+op.Size, s.Batch().Now+op.Ahead.Microseconds()
	s.kept, s.failures = s.kept[:0], s.failures[:0]
	for _, row := range rows.Sel {
		if t := times.Ints[row]; times.IsNull(int(row)) || t < earliest || t > latest {
			s.failures = append(s.failures, expr.Failure{Row: row, Err: s.explain(times, int(row))})
		} else {
			s.kept, greatest = append(s.kept, row), max(greatest, t)
		}
	}
	s.clock.see(greatest)
	if err := s.Reject(exec.CodeInvalid, rows, s.failures); err != nil {
		return err
	}
	rows.Sel = s.kept
	return s.Emit(rows)
}

func (s *timeCheckOperator) explain(times *column.Vector, row int) error {
	name, now := s.InputSchema()[s.clock.op.Time].Name, s.Batch().Now
	switch {
	case times.IsNull(row):
		return fmt.Errorf("the time %q is null", name)
	case times.Ints[row] > now:
		return &exec.CodedError{Code: exec.CodeAhead, Message: fmt.Sprintf("the time %s is more than %v ahead of now(), which is %s",
			formatTime(times.Ints[row]), s.clock.op.Ahead, formatTime(now))}
	default:
		return fmt.Errorf("the time %s would have a window that starts before the year 1", formatTime(times.Ints[row]))
	}
}
