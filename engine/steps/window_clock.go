package steps

import (
	"context"
	"sync"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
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
	// before has the progress that the batch started with.
	before progress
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

// timersForEnds are open windows that each have a timer for their end.
type timersForEnds struct{ *exec.Timers }

func (t timersForEnds) earliestEnd(ctx context.Context) (int64, error) {
	return t.Earliest(ctx, exec.Never)
}

func (t timersForEnds) latestEnd(ctx context.Context) (int64, error) { return t.Latest(ctx) }

// progress is the row of a clock. For idle, it also has when the last tuples came, and where they left the watermark.
type progress struct {
	watermark, atLastPush, lastPush int64
	// backlog is an encoded backlog, or empty if the window waits for no partition.
	backlog string
}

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

func (c *clock) stored() progress {
	if len(c.row.Slots) == 0 {
		return progress{exec.NoWatermark, exec.NoWatermark, 0, ""}
	}
	cols := c.row.Rows.Cols
	return progress{cols[0].Ints[0], cols[1].Ints[0], cols[2].Ints[0], c.storedBacklog()}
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
	if c.before.backlog != "" {
		if _, err := parseBacklog(c.before.backlog, c.op.Awaits); err != nil {
			return c.ctx.Fail(err.Error())
		}
	}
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

// see notes the greatest time of some tuples, from any partition that sends them.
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
	return c.op.calendar.instantOf(floorTo(c.op.calendar.positionOf(t), c.op.Slide) + c.op.Size)
}

// advanced returns the progress that the batch's tuples, its ?watermark= and the passing of time lead to.
func (c *clock) advanced() progress {
	batch, p := c.ctx.Batch(), c.before
	if c.op.Time < 0 {
		p.watermark = batch.Now
		return p
	}
	reached := c.greatest - c.op.Lateness.Microseconds()
	if batch.Tick && c.op.Idle > 0 && p.backlog == "" {
		silence := batch.Uptime.OrAlways(batch.Now).SilenceSince(p.lastPush, c.op.Idle.Microseconds())
		if silence.UntilIdle == 0 {
			reached = max(reached, p.atLastPush+silence.Length)
		}
	}
	reached, p.backlog = c.awaitPartitions(reached)
	if !c.op.AheadSet {
		// A tuple from a fast clock closes no more than one from a right clock would.
		reached = min(reached, c.op.TimeAt(batch.Now)-c.op.Lateness.Microseconds())
	}
	p.watermark = max(p.watermark, reached)
	if batch.Watermark != nil {
		p.watermark = max(p.watermark, min(*batch.Watermark, c.furthestByRequest()))
	}
	// A tick can bring tuples too, from a window upstream.
	if c.op.Idle > 0 && (!batch.Tick || c.greatest != exec.NoWatermark) {
		p.atLastPush, p.lastPush = p.watermark, batch.Now
	}
	return p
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
	p := c.advanced()
	if to := c.ctx.Batch().SetBackTo; to != nil && c.startsOver(p, *to) {
		return exec.Never - 1
	}
	return p.watermark
}

func (c *clock) FinishBatch() {
	p := c.advanced()
	if to := c.ctx.Batch().SetBackTo; to != nil {
		p = c.setBack(p, *to)
	}
	if p == c.before {
		return
	}
	c.row.Keys.Add(nil)
	c.row.Grow()
	for field, value := range []int64{p.watermark, p.atLastPush, p.lastPush} {
		c.row.SetInt(0, field, value)
	}
	c.storeBacklog(p.backlog)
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
	p := c.stored()
	uptime = uptime.OrAlways(p.lastPush)
	if len(uptime) == 0 || c.op.Idle == 0 || end == exec.Never || p.backlog != "" {
		return exec.Never
	}
	silence := uptime.SilenceSince(p.lastPush, c.op.Idle.Microseconds())
	return max(uptime.End(), p.lastPush) + max(silence.UntilIdle, end-p.atLastPush-silence.Length)
}

func formatTime(t int64) string { return time.UnixMicro(t).UTC().Format(time.RFC3339Nano) }
