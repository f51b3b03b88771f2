package exec

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// The first and the last position in an order by time.
var (
	beforeAllTimes = column.AppendTime(nil, math.MinInt64)
	afterAllTimes  = column.AppendTime(nil, Never)
)

// Timers tells an operator which rows of its state are due when the watermark or the clock has come to some time.
//
// A timer is a row that has its time in its key. Writing the row sets the timer, and removing the row cancels it. So
// timers are committed, restored and evicted just as other rows are, and there can be more of them than fit in memory.
// To have ticks come for them, an operator's Clock returns Earliest from Due.
//
// The cache has every row that comes before the horizon. While the state fits in memory the horizon is after all times,
// and nothing is read. An eviction moves it back to the first row that goes, and reading moves it forward again.
//
// While a batch runs, all methods but Latest may call MakeRoom, so the operator must hold no slots when it calls them.
type Timers struct {
	ranges  storedRanges
	context *Context
	// horizon is a position, which counts only while the cache is not complete.
	horizon []byte

	// list has the cached rows. A removed row stays in it until it is in the way, and stale counts those.
	list   timeList
	listed []bool
	stale  int
	// A row that has moved to a later time keeps its place in the list too, until that is in the way, so that a timer can be
	// put off many times at no cost. lastMoved is the slot with the latest time of such rows, or noSlot if there are none.
	lastMoved int32

	groups   groupOrder
	due      []int32
	position []byte
}

// Timers returns timers for this partition's rows of a state that the step writes, and that has no TTL. The times are
// timestamp fields of the key, which are never null. The first says when a row is due, and the others break ties.
// It must be called while the operator is being made, and at most once for a state.
func (c *Context) Timers(definition *plan.State, times ...int) *Timers {
	state := c.KeyedState(definition)
	t := &Timers{ranges: newStoredRanges(c, state, times), context: c, horizon: beforeAllTimes, lastMoved: noSlot}
	state.indexes, state.times = append(state.indexes, t), times
	return t
}

func (t *Timers) timeOf(slot int32) int64 { return t.ranges.Rows.Cols[t.ranges.times[0]].Ints[slot] }

// positionOf returns a row's position, which is valid until the next call.
func (t *Timers) positionOf(slot int32) []byte {
	t.position = column.AppendPosition(t.position[:0], t.ranges.times, t.ranges.Rows.Cols, int(slot), t.ranges.Keys.Key(slot))
	return t.position
}

// horizonTime returns the earliest time that a row which is not cached can have.
func (t *Timers) horizonTime() int64 {
	if t.ranges.Complete {
		return Never
	}
	return column.FirstTime(t.horizon)
}

// Earliest returns the time of the first timer if that is no later than upTo, and otherwise Never.
func (t *Timers) Earliest(ctx context.Context, upTo int64) (int64, error) {
	for reads := 0; ; reads++ {
		first, horizon := t.firstCached(), t.horizonTime()
		if first <= horizon || upTo < horizon {
			if first > upTo {
				return Never, nil
			}
			return first, nil
		}
		if reads == 0 && t.context.Batch() != nil {
			if err := t.prepareToRead(ctx); err != nil {
				return 0, err
			}
		}
		if err := t.advanceHorizon(ctx); err != nil {
			return 0, err
		}
	}
}

// Latest returns the time of the last timer, or NoWatermark if there is none.
func (t *Timers) Latest(ctx context.Context) (int64, error) {
	s := &t.ranges
	for unread := (column.Range{From: s.plainPart(t.horizon), To: afterAllTimes}); !s.Complete; {
		limit := s.ReadLimit()
		found, err := s.seek(ctx, []column.Range{unread}, limit, true)
		if err != nil {
			return 0, err
		}
		s.cache(s.own(found))
		if _, live := s.countLive(found, 1); live[0] > 0 || found.Len < limit {
			break
		}
		for row := range found.Len {
			if position := column.AppendPosition(nil, s.times, found.Cols, row, found.Keys.Text(row)); bytes.Compare(position, unread.To) < 0 {
				unread.To = position
			}
		}
	}
	return t.lastCached(), nil
}

// lastCached returns the latest time in the cache, or NoWatermark.
func (t *Timers) lastCached() int64 {
	if t.lastMoved != noSlot && !t.ranges.Slots[t.lastMoved].Exists {
		t.tidy(Never)
	}
	latest := NoWatermark
	if t.lastMoved != noSlot {
		latest = t.timeOf(t.lastMoved)
	}
	for _, block := range slices.Backward(t.list.blocks) {
		for i, slot := range slices.Backward(block.slots) {
			if t.ranges.Slots[slot].Exists {
				return max(block.times[i], latest)
			}
		}
	}
	return latest
}

// Fire calls fire with the rows that are due at this time, a few at a time, in the order of their times and then of
// their keys. It must remove each of them, and may not keep their slots.
func (t *Timers) Fire(ctx context.Context, upTo int64, fire func(slots []int32) error) error {
	for {
		horizon := t.horizonTime()
		due := t.cachedUpTo(min(upTo, horizon))
		if horizon <= upTo {
			due = slices.DeleteFunc(due, func(slot int32) bool {
				return t.timeOf(slot) == horizon && bytes.Compare(t.positionOf(slot), t.horizon) >= 0
			})
		}
		slices.SortFunc(due, t.compare)
		for slots := range slices.Chunk(due, t.ranges.ReadLimit()) {
			if err := fire(slots); err != nil {
				return err
			}
		}
		if horizon > upTo || horizon == Never {
			return nil
		}
		if err := t.prepareToRead(ctx); err != nil {
			return err
		}
		if err := t.advanceHorizon(ctx); err != nil {
			return err
		}
	}
}

func (t *Timers) compare(a, b int32) int {
	for _, field := range t.ranges.times {
		if times := t.ranges.Rows.Cols[field].Ints; times[a] != times[b] {
			return cmp.Compare(times[a], times[b])
		}
	}
	return bytes.Compare(t.ranges.Keys.Key(a), t.ranges.Keys.Key(b))
}

// prepareToRead comes before a batch reads rows by time. The index for that is asked for when the state outgrows its
// cache, but an engine can also start on a state that is too large already, and then each page would cost a pass over it.
func (t *Timers) prepareToRead(ctx context.Context) error {
	if state := t.ranges.KeyedState; !state.timesIndexed && state.memory.CanSpill() {
		if err := state.writeChanges(ctx, false); err != nil {
			return err
		}
	}
	return t.ranges.MakeRoom(ctx)
}

// advanceHorizon reads a page of rows from the horizon on.
func (t *Timers) advanceHorizon(ctx context.Context) error {
	through, err := t.ranges.readFirst(ctx, []column.Range{{From: t.horizon, To: afterAllTimes}}, t.ranges.ReadLimit())
	switch {
	case err != nil:
		return err
	case through[0] == nil:
		t.ranges.Complete = true
	default:
		t.horizon = column.NextKey(through[0])
	}
	return nil
}

// firstCached returns the earliest time in the cache, or Never.
func (t *Timers) firstCached() int64 {
	for t.list.len > 0 {
		time, slot := t.list.blocks[0].times[0], t.list.blocks[0].slots[0]
		switch {
		case !t.ranges.Slots[slot].Exists:
			t.unlist(slot)
		case t.timeOf(slot) == time:
			return time
		default:
			t.list.add(t.timeOf(slot), slot)
		}
		t.list.dropFirst()
	}
	return Never
}

// cachedUpTo returns the cached rows up to this time, by time. They are valid until the next call.
func (t *Timers) cachedUpTo(upTo int64) []int32 {
	if t.firstCached() <= upTo && (t.stale > 0 || t.lastMoved != noSlot) {
		t.tidy(upTo)
	}
	t.due = t.list.appendUpTo(t.due[:0], upTo)
	return t.due
}

// tidy drops the removed rows from the list up to this time, and puts those that have moved in their places.
func (t *Timers) tidy(upTo int64) {
	var moved []int32
	t.list.rewrite(upTo, func(time int64, slot int32) int32 {
		switch {
		case !t.ranges.Slots[slot].Exists:
			t.unlist(slot)
		case t.lastMoved == noSlot || t.timeOf(slot) == time:
			return slot
		default:
			moved = append(moved, slot)
		}
		return noSlot
	})
	for _, slot := range moved {
		t.list.add(t.timeOf(slot), slot)
	}
	if upTo == Never {
		t.lastMoved = noSlot
	}
}

func (t *Timers) unlist(slot int32) {
	t.listed[slot] = false
	t.stale--
}

func (t *Timers) added(slot int32) {
	t.listed = lengthen(t.listed, len(t.ranges.Slots))
	if t.listed[slot] {
		t.stale--
		return
	}
	t.listed[slot] = true
	t.list.add(t.timeOf(slot), slot)
}

func (t *Timers) removed(int32) { t.stale++ }

func (t *Timers) moved(slots []int32) {
	for _, slot := range slots {
		if t.lastMoved == noSlot || t.timeOf(slot) > t.timeOf(t.lastMoved) {
			t.lastMoved = slot
		}
	}
}

func (t *Timers) renumbering(kept, numbers []int32) {
	if t.ranges.Complete {
		t.horizon = afterAllTimes
	}
	t.listed, t.stale, t.due = make([]bool, len(kept)), 0, nil
	anyMoved := t.lastMoved != noSlot
	t.lastMoved = noSlot
	t.list.rewrite(Never, func(time int64, slot int32) int32 {
		switch {
		case !t.ranges.Slots[slot].Exists:
			return noSlot
		case numbers[slot] != noSlot:
			t.listed[numbers[slot]] = true
			if anyMoved && t.timeOf(slot) != time {
				t.moved([]int32{slot})
			}
		case t.timeOf(slot) <= column.FirstTime(t.horizon) && bytes.Compare(t.positionOf(slot), t.horizon) < 0:
			t.horizon = bytes.Clone(t.position)
		}
		return numbers[slot]
	})
	if t.lastMoved != noSlot {
		t.lastMoved = numbers[t.lastMoved]
	}
	t.groups.renumber(kept)
}

func (t *Timers) forget() { t.horizon = beforeAllTimes }

func (t *Timers) size() int { return timeEntryBytes*t.list.len + len(t.listed) + t.groups.size() }

// lengthen returns values with zeros appended, so that it has at least n.
func lengthen[T any](values []T, n int) []T {
	if len(values) >= n {
		return values
	}
	return append(values, make([]T, n-len(values))...)
}
