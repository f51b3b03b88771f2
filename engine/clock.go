package engine

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

const (
	// Never is a time that does not come.
	Never int64 = math.MaxInt64
	// noWatermark is before any time, with room to subtract from it.
	noWatermark int64 = math.MinInt64 / 2
)

// clock is a time window's watermark, which all of its partitions share. It moves only between batches.
type clock struct {
	flow *flow
	node *plan.Node
	op   *plan.Window
	row  *cache
	// firstEnds has, for each partition, a way to ask when its earliest open window ends.
	firstEnds []func() int64

	before marks
	mu     sync.Mutex
	// greatest is the greatest time in the batch. It is final before any partition of the window finishes.
	greatest int64
}

// marks are the values of a clock's row. The last two are kept only for idle.
type marks struct{ watermark, atLastPush, lastPush int64 }

func (f *flow) clockOf(node *plan.Node) *clock {
	if i := slices.IndexFunc(f.clocks, func(c *clock) bool { return c.node == node }); i >= 0 {
		return f.clocks[i]
	}
	op := node.Op.(*plan.Window)
	c := &clock{flow: f, node: node, op: op, row: f.stateOf(op.Progress).shards[0]}
	f.clocks = append(f.clocks, c)
	return c
}

func (c *clock) stored() marks {
	if len(c.row.slots) == 0 {
		return marks{noWatermark, noWatermark, 0}
	}
	cols := c.row.rows.Cols
	return marks{cols[0].Ints[0], cols[1].Ints[0], cols[2].Ints[0]}
}

func (c *clock) start() { c.before, c.greatest = c.stored(), noWatermark }

func (c *clock) see(t int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.greatest = max(c.greatest, t)
}

// after returns the marks that the batch leaves.
func (c *clock) after() marks {
	batch, m := c.flow.batch.Batch, c.before
	if c.op.Time < 0 {
		m.watermark = batch.Now
		return m
	}
	if silence := batch.Now - m.lastPush; batch.Tick && c.op.Idle > 0 && silence >= c.op.Idle.Microseconds() {
		m.watermark = max(m.watermark, m.atLastPush+silence)
	}
	m.watermark = max(m.watermark, c.greatest-c.op.Lateness.Microseconds())
	if batch.Watermark != nil {
		m.watermark = max(m.watermark, min(*batch.Watermark, batch.Now+c.op.Ahead.Microseconds()))
	}
	// A tick can bring tuples too, from a window upstream.
	if c.op.Idle > 0 && (!batch.Tick || c.greatest != noWatermark) {
		m.atLastPush, m.lastPush = m.watermark, batch.Now
	}
	return m
}

func (c *clock) finish() {
	m := c.after()
	if m == c.before {
		return
	}
	c.row.keys.Add(nil)
	c.row.grow()
	for field, value := range []int64{m.watermark, m.atLastPush, m.lastPush} {
		c.row.setInt(0, field, value)
	}
	c.row.markChanged(0, c.flow.batch.Batch, true)
}

// due returns when the clock alone would close a window.
func (c *clock) due() int64 {
	if c.op.Time >= 0 && c.op.Idle == 0 {
		return Never
	}
	end := Never
	for _, firstEnd := range c.firstEnds {
		end = min(end, firstEnd())
	}
	if m := c.stored(); c.op.Time >= 0 && end != Never {
		return m.lastPush + max(c.op.Idle.Microseconds(), end-m.atLastPush)
	}
	return end
}

func formatTime(t int64) string { return time.UnixMicro(t).UTC().Format(time.RFC3339Nano) }

// timeCheckStep stands before tuples move to an event-time window. It drops those whose time cannot be used, and
// shows the clock the others, so that every partition closes its windows by the same watermark.
type timeCheckStep struct {
	*site
	clock    *clock
	kept     column.Selection
	failures []expr.Failure
}

func newTimeCheckStep(s *site) step { return &timeCheckStep{site: s, clock: s.flow.clockOf(s.node)} }

func (s *timeCheckStep) receive(_ int, rows column.Rows) error {
	op := s.clock.op
	times, greatest := rows.Cols[op.Time], noWatermark
	earliest, latest := column.MinTimestamp+op.Size, s.flow.batch.Now+op.Ahead.Microseconds()
	s.kept, s.failures = s.kept[:0], s.failures[:0]
	for _, row := range rows.Sel {
		if t := times.Ints[row]; times.IsNull(int(row)) || t < earliest || t > latest {
			s.failures = append(s.failures, expr.Failure{Row: row, Err: s.explain(times, int(row))})
		} else {
			s.kept, greatest = append(s.kept, row), max(greatest, t)
		}
	}
	s.clock.see(greatest)
	if err := s.reject(CodeInvalid, rows, s.failures); err != nil {
		return err
	}
	rows.Sel = s.kept
	return s.emit(rows)
}

func (s *timeCheckStep) explain(times *column.Vector, row int) error {
	name, now := s.inputSchema()[s.clock.op.Time].Name, s.flow.batch.Now
	switch {
	case times.IsNull(row):
		return fmt.Errorf("the time %q is null", name)
	case times.Ints[row] > now:
		return &codedError{CodeAhead, fmt.Sprintf("the time %s is more than %v ahead of now(), which is %s",
			formatTime(times.Ints[row]), s.clock.op.Ahead, formatTime(now))}
	default:
		return fmt.Errorf("the time %s would have a window that starts before the year 1", formatTime(times.Ints[row]))
	}
}
