package engine

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

const slotBytes = 24

// cache holds some of a state's keys, each in a numbered slot, with its row or the knowledge that it has none.
//
// It is always at least as new as Postgres, and holds every key for which Postgres may be behind. So a key that it
// lacks can be read from Postgres at any time, even during a commit, and a key that it has is never read again.
type cache struct {
	state  *plan.State
	reader StateReader
	keys   column.KeySet
	slots  []slot
	// rows has the key's fields, and the values unless they follow from the accumulators. They are null for no row.
	rows *column.Table
	// aggregation and accumulators are set where a persistent_aggregate or a window writes.
	aggregation  *agg.Aggregation
	accumulators *agg.Groups
	// complete says that a key which is not here has no row.
	complete bool
	// dirty lists the slots that have changed since the last take.
	dirty []int32
	// clock counts the calls of find.
	clock uint32
	// expires has the time from which each slot's row is gone, if the state has a TTL.
	expires []int64
	// changed lists the slots that the batch has changed, if the state has a history.
	changed []int32
	// removed counts the slots whose rows are gone from Postgres too, and renumbered the times that slots got new numbers other than by find.
	removed, renumbered int

	results *agg.Results
	found   []int32
}

type slot struct {
	// batchID is the last batch that changed the row here; 0 if it is as it was read.
	batchID int64
	// group is for the writing step's use within a batch.
	group int32
	used  uint32
	// stored says that Postgres has a row, or will have once the taken changes are committed.
	exists, stored, dirty bool
}

// newCache returns an empty cache. With no aggregation it keeps values.
func newCache(state *plan.State, reader StateReader, aggregation *agg.Aggregation) *cache {
	c := &cache{state: state, reader: reader, aggregation: aggregation, rows: column.NewTable(state.Fields())}
	if aggregation != nil {
		c.accumulators, c.results = aggregation.NewStateGroups(), aggregation.NewResults(&expr.Context{})
		if aggregation.FollowsAccumulators() {
			c.rows.Cols = c.rows.Cols[:state.KeyCount]
		}
	}
	return c
}

func (c *cache) keepsValues() bool { return len(c.rows.Cols) > c.state.KeyCount }

func (c *cache) size() int {
	size := c.keys.Size() + slotBytes*cap(c.slots) + c.rows.Size() + 8*len(c.expires)
	if c.accumulators != nil {
		size += c.accumulators.Size()
	}
	return size
}

// find returns the slot of each encoded key, valid until the next call. It reads those that are missing, all at once.
func (c *cache) find(ctx context.Context, keys *column.Vector) ([]int32, error) {
	known := len(c.slots)
	c.claim(keys)
	if c.complete || len(c.slots) == known {
		return c.found, nil
	}
	missing := column.NewVector(column.Bytes.Type())
	for id := known; id < len(c.slots); id++ {
		missing.AppendText(column.StoredKey(c.keys.Key(int32(id))))
	}
	rows, err := c.reader.Lookup(ctx, c.state, missing)
	if err != nil {
		return nil, err
	}
	c.load(rows.Rows(), known)
	return c.found, nil
}

// claim is find for keys whose old rows do not matter.
func (c *cache) claim(keys *column.Vector) []int32 {
	c.found = c.keys.AddAll(c.found[:0], keys)
	c.grow()
	c.clock++
	for _, id := range c.found {
		c.slots[id].used = c.clock
	}
	return c.found
}

// grow gives each new key a slot with no row.
func (c *cache) grow() {
	n := c.keys.Len() - len(c.slots)
	if n == 0 {
		return
	}
	c.slots = append(c.slots, make([]slot, n)...)
	for _, col := range c.rows.Cols {
		col.AppendNulls(n)
	}
	c.rows.Len += n
	if c.state.TTL > 0 {
		c.expires = append(c.expires, make([]int64, n)...)
	}
	if c.accumulators != nil {
		c.accumulators.Grow(n)
	}
}

// load takes rows from Postgres, but for those whose slot is below known: the cache knows better.
func (c *cache) load(rows column.Rows, known int) {
	keys := column.NewVector(column.Bytes.Type())
	column.EncodeKeys(keys, rows.Cols[:c.state.KeyCount], rows.Sel)
	var slots, from []int32
	for i, id := range c.keys.AddAll(nil, keys) {
		if int(id) >= known {
			slots, from = append(slots, id), append(from, rows.Sel[i])
		}
	}
	c.grow()
	for i, id := range slots {
		c.slots[id].exists, c.slots[id].stored = true, true
		if c.state.TTL > 0 {
			c.expires[id] = rows.Cols[len(rows.Cols)-1].Ints[from[i]]
		}
	}
	for i, col := range c.rows.Cols {
		col.SetRows(slots, rows.Cols[i], from)
	}
	if c.accumulators != nil {
		c.accumulators.Load(slots, rows.Cols, from)
	}
}

// setRow copies a row of cols over the slot's leading fields.
func (c *cache) setRow(id int32, cols []*column.Vector, row int) {
	for i, col := range cols {
		c.rows.Cols[i].Set(int(id), col, row)
	}
}

// setInt sets one of a slot's int values.
func (c *cache) setInt(id int32, field int, value int64) {
	col := c.rows.Cols[field]
	col.Ints[id], col.Nulls[id] = value, false
}

func (c *cache) hasExpired(id int32, now int64) bool { return c.expires != nil && c.expires[id] <= now }

// markChanged notes that a batch has written or removed a row, which is therefore to be committed.
func (c *cache) markChanged(id int32, batch *Batch, exists bool) {
	if slot := &c.slots[id]; !slot.dirty {
		c.dirty, slot.dirty = append(c.dirty, id), true
	}
	if c.state.History > 0 {
		c.changed = append(c.changed, id)
	}
	c.stamp(id, batch, exists)
}

// stamp is markChanged for a cache that only copies what another commits.
func (c *cache) stamp(id int32, batch *Batch, exists bool) {
	c.slots[id].batchID, c.slots[id].exists = batch.ID, exists
	if c.expires != nil {
		c.expires[id] = batch.Now + c.state.TTL.Microseconds()
	}
	if !exists && !c.slots[id].stored {
		c.removed++
	}
}

// dropRemoved frees a resident cache's empty slots, once they are a third of all. It never reads, so it need
// remember a removed row only until that is taken.
func (c *cache) dropRemoved() {
	const least = 64
	if c.removed < max(len(c.slots)/3, least) {
		return
	}
	var kept []int32
	for id, slot := range c.slots {
		if slot.exists || slot.stored {
			kept = append(kept, int32(id))
		}
	}
	c.keepOnly(kept)
	c.complete = true
}

// evict keeps the changes after the confirmed batch, and fills up to this many slots with the most recently used.
// Arrays with no pointers cannot drop a row, so it copies the survivors.
func (c *cache) evict(keep int, confirmed int64) {
	var kept, evictable []int32
	for id, slot := range c.slots {
		if slot.batchID > confirmed {
			kept = append(kept, int32(id))
		} else {
			evictable = append(evictable, int32(id))
		}
	}
	room := max(keep-len(kept), 0)
	if room >= len(evictable) {
		return
	}
	// An age in the high half and a slot in the low one sort faster than slots with a comparison function.
	byAge := make([]uint64, len(evictable))
	for i, id := range evictable {
		byAge[i] = uint64(c.clock-c.slots[id].used)<<32 | uint64(id)
	}
	slices.Sort(byAge)
	for _, entry := range byAge[:room] {
		kept = append(kept, int32(uint32(entry)))
	}
	slices.Sort(kept)
	c.keepOnly(kept)
}

func (c *cache) keepOnly(kept []int32) {
	fresh := newCache(c.state, c.reader, c.aggregation)
	fresh.clock, fresh.renumbered = c.clock, c.renumbered+1
	fresh.keys.Reserve(len(kept))
	for _, id := range kept {
		fresh.keys.Add(c.keys.Key(id))
	}
	fresh.grow()
	slots := column.All(len(kept))
	for i, id := range kept {
		if fresh.slots[i] = c.slots[id]; c.slots[id].dirty {
			fresh.dirty = append(fresh.dirty, int32(i))
		}
		if c.expires != nil {
			fresh.expires[i] = c.expires[id]
		}
	}
	for i, col := range fresh.rows.Cols {
		col.SetRows(slots, c.rows.Cols[i], kept)
	}
	if c.accumulators != nil {
		fresh.accumulators.Copy(slots, c.accumulators, kept)
	}
	*c = *fresh
}
