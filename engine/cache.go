package engine

import (
	"context"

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
	// dirty lists the slots that have changed since the last take, and moot counts those of them with nothing to write.
	dirty []int32
	moot  int
	// clock counts the calls of find.
	clock uint32
	// expires has the time from which each slot's row is gone, if the state has a TTL.
	expires []int64
	// changed lists the slots that the batch has changed, if the state has a history.
	changed []int32
	// deletes has the stored keys of removed rows that are yet to be taken.
	deletes *column.Vector
	// removed counts a resident cache's empty slots, and renumbered the times that slots got new numbers other than by find.
	removed, renumbered int
	// survivors has the old number of each slot, if the last renumbering only dropped removed rows.
	survivors []int32

	// asked counts the keys given to find since the last take, and missed those that it read.
	asked, missed int64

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
	c := &cache{state: state, reader: reader, aggregation: aggregation, rows: column.NewTable(state.Fields()), deletes: column.NewVector(column.Bytes.Type())}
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
	size := c.keys.Size() + slotBytes*len(c.slots) + c.rows.Size() + 8*len(c.expires)
	if c.accumulators != nil {
		size += c.accumulators.Size()
	}
	return size
}

// find returns the slot of each encoded key, valid until the next call. It reads those that are missing, all at once.
func (c *cache) find(ctx context.Context, keys *column.Vector) ([]int32, error) {
	known := len(c.slots)
	c.asked += int64(len(c.claim(keys)))
	if c.complete || len(c.slots) == known {
		return c.found, nil
	}
	c.missed += int64(len(c.slots) - known)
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
	switch slot := &c.slots[id]; {
	case c.state.Resident && !exists:
		// A closed window never comes back, so its slot can go before the next take.
		if slot.stored {
			c.deletes.AppendText(column.StoredKey(c.keys.Key(id)))
		}
		if slot.stored = false; slot.dirty {
			c.moot++
		}
	case !slot.dirty:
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
	if !exists {
		c.removed++
	}
}
