package exec

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// dropRemoved frees a resident cache's empty slots, once they are a third of all. It never reads, so it need
// not remember a removed row.
func (c *KeyedState) dropRemoved() {
	const least = 8
	if c.removed < max(len(c.Slots)/3, least) {
		return
	}
	kept := make([]int32, 0, len(c.Slots))
	for id, slot := range c.Slots {
		if slot.Exists {
			kept = append(kept, int32(id))
		}
	}
	c.KeepOnly(kept)
	c.Complete, c.Survivors = true, kept
}

// Evict keeps the changes after the confirmed batch, and fills up to this many slots with the most recently used.
func (c *KeyedState) Evict(keep int, confirmed int64) {
	ages := make([]uint32, 0, len(c.Slots))
	for _, slot := range c.Slots {
		if slot.batchID <= confirmed {
			ages = append(ages, c.lookups-slot.used)
		}
	}
	room := max(keep-(len(c.Slots)-len(ages)), 0)
	if room >= len(ages) {
		return
	}
	slices.Sort(ages)
	kept := make([]int32, 0, len(c.Slots)-len(ages)+room)
	for id, slot := range c.Slots {
		if slot.batchID > confirmed || c.lookups-slot.used < ages[room] {
			kept = append(kept, int32(id))
		}
	}
	c.KeepOnly(kept)
}

// KeepOnly drops all but these slots, which rise, and numbers them afresh.
func (c *KeyedState) KeepOnly(kept []int32) {
	c.Keys.Keep(kept)
	c.Slots, c.expires = column.Keep(c.Slots, kept), column.Keep(c.expires, kept)
	for _, col := range c.Rows.Cols {
		col.Keep(kept)
	}
	if c.Accumulators != nil {
		c.Accumulators.Keep(kept)
	}
	c.Rows.Len, c.dirty, c.cancelled, c.removed, c.Complete = len(kept), c.dirty[:0], 0, 0, false
	c.Renumbered, c.Survivors = c.Renumbered+1, nil
	for id, slot := range c.Slots {
		if slot.dirty {
			c.dirty = append(c.dirty, int32(id))
		}
	}
}
