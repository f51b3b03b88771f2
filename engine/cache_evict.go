package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// dropRemoved frees a resident cache's empty slots, once they are a third of all. It never reads, so it need
// not remember a removed row.
func (c *cache) dropRemoved() {
	const least = 8
	if c.removed < max(len(c.slots)/3, least) {
		return
	}
	kept := make([]int32, 0, len(c.slots))
	for id, slot := range c.slots {
		if slot.exists {
			kept = append(kept, int32(id))
		}
	}
	c.keepOnly(kept)
	c.complete, c.survivors = true, kept
}

// evict keeps the changes after the confirmed batch, and fills up to this many slots with the most recently used.
func (c *cache) evict(keep int, confirmed int64) {
	ages := make([]uint32, 0, len(c.slots))
	for _, slot := range c.slots {
		if slot.batchID <= confirmed {
			ages = append(ages, c.clock-slot.used)
		}
	}
	room := max(keep-(len(c.slots)-len(ages)), 0)
	if room >= len(ages) {
		return
	}
	slices.Sort(ages)
	kept := make([]int32, 0, len(c.slots)-len(ages)+room)
	for id, slot := range c.slots {
		if slot.batchID > confirmed || c.clock-slot.used < ages[room] {
			kept = append(kept, int32(id))
		}
	}
	c.keepOnly(kept)
}

// keepOnly drops all but these slots, which rise, and numbers them afresh.
func (c *cache) keepOnly(kept []int32) {
	c.keys.Keep(kept)
	c.slots, c.expires = column.Keep(c.slots, kept), column.Keep(c.expires, kept)
	for _, col := range c.rows.Cols {
		col.Keep(kept)
	}
	if c.accumulators != nil {
		c.accumulators.Keep(kept)
	}
	c.rows.Len, c.dirty, c.moot, c.removed, c.complete = len(kept), c.dirty[:0], 0, 0, false
	c.renumbered, c.survivors = c.renumbered+1, nil
	for id, slot := range c.slots {
		if slot.dirty {
			c.dirty = append(c.dirty, int32(id))
		}
	}
}
