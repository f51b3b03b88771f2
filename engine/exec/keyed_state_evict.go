package exec

import (
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// dropRemoved frees the slots of removed rows, once they are a third of all.
//
// A removed row's slot must stay for as long as Postgres may have the row, or a read could bring it back. But a complete
// cache never reads, and keeping those slots would make tumbling windows a quarter slower. So it drops them all, and in
// return evicts nothing until those removals are confirmed. Once it has had to refuse an eviction, it keeps the slots.
func (c *KeyedState) dropRemoved(confirmed column.BatchID) {
	const least = 8
	if c.removed < max(len(c.Slots)/3, least) {
		return
	}
	forgets := c.forgetsRemovals()
	kept := make([]int32, 0, len(c.Slots))
	for id, slot := range c.Slots {
		switch neverStored := slot.isCancelled() && !slot.wasStored; {
		case slot.Exists:
			kept = append(kept, int32(id))
		case slot.batchID <= confirmed || neverStored:
		case !forgets:
			kept = append(kept, int32(id))
		default:
			c.forgetRemoval(slot, c.Keys.Key(int32(id)))
		}
	}
	c.compact(kept)
}

func (c *KeyedState) forgetsRemovals() bool { return c.Complete && c.indexes != nil && !c.mustEvict }

// forgetRemoval keeps what the commit needs of a removed row whose key is about to lose its slot.
func (c *KeyedState) forgetRemoval(s slot, key []byte) {
	c.forgotten = max(c.forgotten, s.batchID)
	if s.stored {
		c.deletes.AppendText(column.StoredKey(key))
	}
}

// age returns how many lookups ago a slot was used. Where rows are kept in order, a removed row is not looked up again.
func (c *KeyedState) age(s slot) uint32 {
	if c.indexes != nil && !s.Exists {
		return math.MaxUint32
	}
	return c.lookups - s.used
}

// Evict keeps the changes after the confirmed batch, and fills up to this many slots with the most recently used.
func (c *KeyedState) Evict(keep int, confirmed column.BatchID) {
	if c.Complete && c.forgotten > confirmed {
		c.mustEvict = true
		return
	}
	ages := make([]uint32, 0, len(c.Slots))
	for _, slot := range c.Slots {
		if slot.batchID <= confirmed {
			ages = append(ages, c.age(slot))
		}
	}
	room := max(keep-(len(c.Slots)-len(ages)), 0)
	if room >= len(ages) {
		return
	}
	slices.Sort(ages)
	kept := make([]int32, 0, len(c.Slots)-len(ages)+room)
	for id, slot := range c.Slots {
		if slot.batchID > confirmed || c.age(slot) < ages[room] {
			kept = append(kept, int32(id))
		}
	}
	c.evictAllBut(kept)
}

// Trim evicts down to this part of the slots. Each eviction copies all that stays, so where old rows are of no use, it
// keeps far fewer.
func (c *KeyedState) Trim(part float64) {
	if c.indexes == nil && c.rowsOnlyPassThrough() {
		part /= 4
	}
	c.Evict(int(float64(len(c.Slots))*part), c.memory.Confirmed)
}

// Shed drops the committed rows of a view's table, if they are seldom used again. Filling the job's share of memory with
// them would cost more, in page faults and in copies, than the few reads that it spared.
func (c *KeyedState) Shed() {
	const smallBytes = 8 << 20
	if c.state.View != nil && c.Size() > smallBytes && c.readBack <= c.shed/16 && c.rowsOnlyPassThrough() {
		before := len(c.Slots)
		c.Evict(before/8, c.memory.Confirmed)
		c.shed += before - len(c.Slots)
		c.Charge()
	}
}

// rowsOnlyPassThrough reports whether few of the first third of the slots have been used since the last third was added.
func (c *KeyedState) rowsOnlyPassThrough() bool {
	third, usedAgain := len(c.Slots)/3, 0
	var lastThirdAge uint32
	for _, slot := range c.Slots[2*third:] {
		lastThirdAge = max(lastThirdAge, c.age(slot))
	}
	for _, slot := range c.Slots[:third] {
		if c.age(slot) <= lastThirdAge {
			usedAgain++
		}
	}
	return usedAgain < third/16
}

// evictAllBut keeps only these slots. The cache stays complete if it loses only empty ones. An expired row is no such
// slot, since Postgres still has it.
func (c *KeyedState) evictAllBut(kept []int32) {
	complete, next := c.Complete, 0
	for id := 0; id < len(c.Slots) && (complete || c.storedKeys.isInUse()); id++ {
		switch {
		case next < len(kept) && int(kept[next]) == id:
			next++
		case c.Slots[id].Exists || c.Slots[id].stored:
			if complete {
				c.storedKeys.reset(c)
				complete = false
			}
			c.storedKeys.add(c.Keys.Key(int32(id)))
		}
	}
	c.compact(kept)
	c.Complete = complete
}

// forget empties the cache of a table that something else has written. It must have no change that Postgres lacks.
func (c *KeyedState) forget() {
	c.compact(nil)
	c.Complete = false
	c.storedKeys.release()
}

// compact drops all but these slots, which rise, and numbers them afresh.
func (c *KeyedState) compact(kept []int32) {
	c.noteRowSize(c.slotSize())
	c.Numbering++
	if c.indexes != nil {
		numbers := slices.Repeat([]int32{noSlot}, len(c.Slots))
		for number, old := range kept {
			numbers[old] = int32(number)
		}
		for _, index := range c.indexes {
			index.renumbering(kept, numbers)
		}
	}
	c.Keys.Keep(kept)
	c.Slots, c.expires = column.Keep(c.Slots, kept), column.Keep(c.expires, kept)
	for _, col := range c.Rows.Cols {
		col.Keep(kept)
	}
	if c.Accumulators != nil {
		c.Accumulators.Keep(kept)
	}
	c.Rows.Len, c.dirty, c.cancelled, c.removed = len(kept), c.dirty[:0], 0, 0
	for id, slot := range c.Slots {
		if slot.dirty {
			c.dirty = append(c.dirty, int32(id))
		}
		if c.indexes != nil && slot.isCancelled() {
			c.cancelled++
		}
	}
}
