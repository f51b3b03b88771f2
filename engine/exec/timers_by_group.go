package exec

import (
	"bytes"
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// encodedTimeBytes is the length of a timestamp in a key.
const encodedTimeBytes = 9

// DueGroups has all the due rows of some groups.
type DueGroups struct {
	// Firsts has the earliest row of each group, in the order of the groups' keys.
	Firsts []int32
	// Slots has the rows in the order of their times, and Groups has the position in Firsts of each one's group.
	Slots, Groups []int32
}

// DueByGroup calls visit with the rows up to this time, a few groups at a time, in the order of the groups' keys.
// It may remove the rows or leave them, as a sliding window leaves the panes that later windows need, but it may not
// keep their slots.
//
// The timers must have one time. The key's fields before it are the group, and any after it must be timestamps
// that follow from it, so that a group has at most one row for each time.
func (t *Timers) DueByGroup(ctx context.Context, upTo int64, visit func(DueGroups) error) error {
	for reads := 0; t.horizonTime() <= upTo && !t.ranges.Complete; reads++ {
		if reads == 0 {
			if err := t.prepareToRead(ctx); err != nil {
				return err
			}
		} else if t.ranges.IsOverBudget() {
			return t.dueByGroupInPieces(ctx, upTo, visit)
		}
		if err := t.advanceHorizon(ctx); err != nil {
			return err
		}
	}
	return t.visitGroups(t.cachedUpTo(upTo), visit)
}

// dueByGroupInPieces is DueByGroup for more rows than fit in memory. The rows of one time are stored in the order of
// their groups, so it merges those of all times: it reads the next few of each, and visits the groups up to the least
// that it has come to in any.
func (t *Timers) dueByGroupInPieces(ctx context.Context, upTo int64, visit func(DueGroups) error) error {
	times, err := t.timesUpTo(ctx, upTo)
	if err != nil {
		return err
	}
	// keys has the range of keys that the piece covers.
	for keys := (column.Range{}); len(times) > 0; keys.From = keys.To {
		if err := t.ranges.MakeRoom(ctx); err != nil {
			return err
		}
		keys.To, err = t.readGroupsFrom(ctx, times, keys.From)
		if err != nil {
			return err
		}
		due := slices.DeleteFunc(t.cachedUpTo(upTo), func(slot int32) bool { return !keys.Contains(t.ranges.Keys.Key(slot)) })
		if err := t.visitGroups(due, visit); err != nil || keys.To[0] == afterAnyField {
			return err
		}
	}
	return nil
}

// readGroupsFrom caches the rows that the next few groups have at these times, and returns where those groups' keys end.
func (t *Timers) readGroupsFrom(ctx context.Context, times []int64, from []byte) (to []byte, err error) {
	ranges := make([]column.Range, len(times))
	for i, time := range times {
		ranges[i] = column.Range{From: append(column.AppendTime(nil, time), from...), To: column.AppendTime(nil, time+1)}
	}
	// Each piece costs a pass over the cached rows that are due, so it is not much smaller than the cache.
	rows := max(t.ranges.ReadLimit(), len(t.ranges.Slots)/16)
	through, err := t.ranges.readFirst(ctx, ranges, 1+rows/len(times))
	to = []byte{afterAnyField}
	for _, position := range through {
		if position == nil {
			continue
		}
		if end := append(t.groupOf(position[column.TimeBytes:]), afterAnyField); bytes.Compare(end, to) < 0 {
			to = end
		}
	}
	return to, err
}

// timesUpTo returns the distinct times up to this one that rows have. It may add some whose rows have been removed.
func (t *Timers) timesUpTo(ctx context.Context, upTo int64) ([]int64, error) {
	var times []int64
	for _, slot := range t.cachedUpTo(upTo) {
		if len(times) == 0 || times[len(times)-1] != t.timeOf(slot) {
			times = append(times, t.timeOf(slot))
		}
	}
	unread := column.Range{From: t.ranges.plainPart(t.horizon), To: column.AppendTime(nil, upTo+1)}
	for {
		found, err := t.ranges.seek(ctx, []column.Range{unread}, 1, false)
		if err != nil || found.Len == 0 {
			slices.Sort(times)
			return slices.Compact(times), err
		}
		next := found.Cols[t.ranges.times[0]].Ints[0]
		times, unread.From = append(times, next), column.AppendTime(nil, next+1)
	}
}

// groupOf returns the part of a key that is its group.
func (t *Timers) groupOf(key []byte) []byte {
	return slices.Clip(key[:len(key)-encodedTimeBytes*(t.ranges.state.KeyCount-t.ranges.times[0])])
}

// visitGroups visits the groups of these rows, which are in the order of their times.
func (t *Timers) visitGroups(slots []int32, visit func(DueGroups) error) error {
	if len(slots) == 0 {
		return nil
	}
	all := t.groups.arrange(slots, len(t.ranges.Slots), func(slot int32) []byte { return t.groupOf(t.ranges.Keys.Key(slot)) })
	// The operator may copy what it is given, as a window does that it makes of panes.
	most := t.ranges.pieceRows()
	if len(all.Firsts) <= most {
		return visit(all)
	}
	for _, part := range t.groups.divide(all, most) {
		if err := visit(part); err != nil {
			return err
		}
	}
	return nil
}
