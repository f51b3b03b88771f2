package exec

import (
	"bytes"
	"context"
	"sync"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
)

const slotBytes = 24

// KeyedState holds some of a state's keys, each in a numbered slot, with its row or the knowledge that it has none.
//
// It is always at least as new as Postgres, and holds every key for which Postgres may be behind. So a key that it
// lacks can be read from Postgres at any time, even during a commit, and a key that it has is never read again.
type KeyedState struct {
	state *plan.State
	// reader reads what is committed, or what the batch's transaction has once the cache has written to that.
	reader StateReader
	Keys   column.KeySet
	Slots  []slot
	// Rows has the key's fields, and the values unless they follow from the accumulators. They are null for a key that was read and has no row.
	Rows *column.Table
	// aggregation and accumulators are set where a persistent_aggregate or a window writes.
	aggregation  *agg.Aggregation
	Accumulators *agg.Groups
	// lists has the positions of the values that only the accumulators are sure to have.
	lists []int
	// Complete says that a key which is not here has no row.
	Complete bool
	// dirty lists the slots that have changed since the last take, and cancelled counts those of them that have
	// nothing to write, since their rows were made and removed again. It is counted only if there are indexes.
	dirty     []int32
	cancelled int
	// lookups counts the calls of find.
	lookups uint32
	// expires has the time from which each slot's row is gone, if the state has a TTL.
	expires []int64
	// changed lists the slots that the batch has changed, if the state has a history or a follower.
	changed []int32
	// follower, unless nil, takes the rows that each batch has changed, for views.
	follower *Buffer
	// indexes keep the cached rows in order, if the operator has asked for an OrderedState or Timers.
	indexes []index
	// times has the fields that order the state's timers. timesIndexed says that a commit has been asked to index them.
	times        []int
	timesIndexed bool
	// removed counts the rows that have been removed since slots were last dropped.
	removed int
	// deletes has the stored keys of removed rows whose slots were dropped before they were taken. forgotten is the last
	// batch whose removals may have lost their slots, and mustEvict says that no more may. See dropRemoved.
	deletes   *column.Vector
	forgotten column.BatchID
	mustEvict bool

	memory *Memory
	holder spill.Holder
	// storedRowBytes is about the size of the rows that were last read or dropped.
	storedRowBytes int
	// storedKeys comes into use when a complete cache first drops a stored row.
	storedKeys keyFilter
	// shed counts the slots that Shed has dropped, and readBack the rows that Find has read.
	shed, readBack int

	// Numbering changes whenever slots are dropped, and the others get new numbers.
	Numbering int
	// Shared is for a step whose partitions use each other's caches.
	Shared sync.Mutex

	// Asked counts the keys given to find since the last take, and Missed those that it read.
	Asked, Missed int64
	// Revisits counts the rows changed since the last take that had been stored, or left alone for a while. It also counts
	// every timer, since that is sure to change again when it fires.
	Revisits int

	results *agg.Results
	found   []int32
	// The rest is for MoveRows.
	movedKey  []byte
	movedKeys *column.Vector
	vacated   []int32
}

type slot struct {
	// batchID is the last batch that changed the row here; 0 if it is as it was read.
	batchID column.BatchID
	// Group is for the writing step's use within a batch.
	Group int32
	used  uint32
	// stored says that Postgres has a row, or will have once the taken changes are committed.
	Exists, stored, dirty bool
	// wasStored says that it had one before some take. It may still have that, if the commit is in flight.
	wasStored bool
	// revisited says that Revisits counts the row.
	revisited bool
}

func (s *slot) isCancelled() bool { return s.dirty && !s.Exists && !s.stored }

// newKeyedState returns an empty cache. With no aggregation it keeps values.
func newKeyedState(state *plan.State, reader StateReader, m *Memory, aggregation *agg.Aggregation) *KeyedState {
	c := &KeyedState{
		state: state, reader: reader, aggregation: aggregation, Rows: column.NewTable(state.Fields()),
		memory: m, holder: m.NewHolder(), storedKeys: keyFilter{holder: m.NewHolder()}, deletes: column.NewVector(column.Bytes.Type()),
	}
	if aggregation != nil {
		c.Accumulators, c.results = aggregation.NewStateGroups(), aggregation.NewResults(&expr.Context{})
		c.lists, c.results.OmitsLists = aggregation.Lists(), true
		if aggregation.FollowsAccumulators() {
			c.Rows.Cols = c.Rows.Cols[:state.KeyCount]
		}
	}
	return c
}

// KeepsValues reports whether Rows has the values too, and not only the key.
func (c *KeyedState) KeepsValues() bool { return len(c.Rows.Cols) > c.state.KeyCount }

// Size returns about how many bytes are cached.
func (c *KeyedState) Size() int {
	size := c.rowsSize() + c.Keys.Size() + slotBytes*len(c.Slots) + c.deletes.Size()
	for _, index := range c.indexes {
		size += index.size()
	}
	return size
}

// rowsSize is the part of Size that the rows' values take.
func (c *KeyedState) rowsSize() int {
	size := c.Rows.Size() + 8*len(c.expires)
	if c.Accumulators != nil {
		size += c.Accumulators.Size()
	}
	return size
}

// Find returns the slot of each encoded key, valid until the next call. It reads those that are missing, all at once.
func (c *KeyedState) Find(ctx context.Context, keys *column.Vector) ([]int32, error) {
	known := len(c.Slots)
	c.Asked += int64(len(c.addKeys(keys)))
	if c.Complete || len(c.Slots) == known {
		return c.found, nil
	}
	missing := column.NewVector(column.Bytes.Type())
	for id := known; id < len(c.Slots); id++ {
		if key := c.Keys.Key(int32(id)); c.storedKeys.mayHave(key) {
			missing.AppendText(column.StoredKey(key))
		}
	}
	if missing.Len() == 0 {
		return c.found, nil
	}
	c.Missed += int64(missing.Len())
	rows, err := c.reader.Lookup(ctx, c.state, missing)
	if err != nil {
		return nil, err
	}
	c.readBack += rows.Len
	c.addStoredRows(rows.Rows(), known)
	return c.found, nil
}

// Touch is Find for slots that were found under the present Numbering.
func (c *KeyedState) Touch(slots []int32) {
	c.Asked += int64(len(slots))
	c.markUsed(slots)
}

// FindNew is Find for keys that are known to have no row, and so costs no read.
func (c *KeyedState) FindNew(keys *column.Vector) []int32 { return c.addKeys(keys) }

// addKeys is find for keys whose old rows do not matter.
func (c *KeyedState) addKeys(keys *column.Vector) []int32 {
	c.found = c.Keys.AddAll(c.found[:0], keys)
	c.Grow()
	c.markUsed(c.found)
	return c.found
}

func (c *KeyedState) markUsed(slots []int32) {
	c.lookups++
	for _, id := range slots {
		c.Slots[id].used = c.lookups
	}
}

// Grow gives each new key a slot with no row.
func (c *KeyedState) Grow() {
	n := c.Keys.Len() - len(c.Slots)
	if n == 0 {
		return
	}
	c.Slots = append(column.Reserve(c.Slots, n), make([]slot, n)...)
	for _, col := range c.Rows.Cols {
		col.AppendNulls(n)
	}
	c.Rows.Len += n
	if c.state.TTL > 0 {
		c.expires = append(c.expires, make([]int64, n)...)
	}
	if c.Accumulators != nil {
		c.Accumulators.Grow(n)
	}
}

// addStoredRows takes rows from Postgres, but for those whose slot is below known: the cache knows better.
func (c *KeyedState) addStoredRows(rows column.Rows, known int) {
	if rows.Len > 0 {
		c.noteRowSize((&column.Table{Cols: rows.Cols}).Size() / rows.Len)
	}
	keys := column.NewVector(column.Bytes.Type())
	column.EncodeKeys(keys, rows.Cols[:c.state.KeyCount], rows.Sel)
	var slots, from []int32
	for i, id := range c.Keys.AddAll(nil, keys) {
		if int(id) >= known {
			slots, from = append(slots, id), append(from, rows.Sel[i])
		}
	}
	c.Grow()
	for i, id := range slots {
		c.Slots[id].Exists, c.Slots[id].stored = true, true
		if c.state.TTL > 0 {
			c.expires[id] = rows.Cols[len(rows.Cols)-1].Ints[from[i]]
		}
	}
	for i, col := range c.Rows.Cols {
		col.SetRows(slots, rows.Cols[i], from)
	}
	if c.Accumulators != nil {
		c.Accumulators.Load(slots, rows.Cols, from)
	}
	for _, index := range c.indexes {
		for _, id := range slots {
			index.added(id)
		}
	}
}

// SetRow copies a row of cols over the slot's leading fields.
func (c *KeyedState) SetRow(id int32, cols []*column.Vector, row int) {
	for i, col := range cols {
		c.Rows.Cols[i].Set(int(id), col, row)
	}
}

// SetInt sets one of a slot's int values.
func (c *KeyedState) SetInt(id int32, field int, value int64) {
	col := c.Rows.Cols[field]
	col.Ints[id], col.Nulls[id] = value, false
}

// SetBytes sets one of a slot's values of the type Bytes. The caller must compact that field every so often.
func (c *KeyedState) SetBytes(id int32, field int, value []byte) {
	col := c.Rows.Cols[field]
	col.SetText(int(id), value)
	if col.IsNull(int(id)) {
		col.Nulls[id] = false
	}
}

// Remove deletes the rows that have these encoded keys.
func (c *KeyedState) Remove(ctx context.Context, keys *column.Vector, batch *Batch) error {
	slots, err := c.Find(ctx, keys)
	for _, id := range slots {
		c.MarkChanged(id, batch, false)
	}
	return err
}

// SeekStored seeks among the rows that Postgres has, which may be older than the cache's.
func (c *KeyedState) SeekStored(ctx context.Context, seek column.Seek) (column.Found, error) {
	return c.reader.Seek(ctx, c.state, seek)
}

// EachStored yields the rows that Postgres has, a few at a time. It holds no connection meanwhile, so yield may write.
func (c *KeyedState) EachStored(ctx context.Context, yield func(column.Rows) error) error {
	rest := column.Range{From: []byte{}, To: []byte{0xff}} // No key starts with that byte.
	for {
		found, err := c.SeekStored(ctx, column.Seek{Ranges: []column.Range{rest}, Limit: c.ReadLimit()})
		if err != nil || found.Len == 0 {
			return err
		}
		c.noteRowSize(found.Size() / found.Len)
		for row := range found.Len {
			if key := found.Keys.Text(row); bytes.Compare(key, rest.From) >= 0 {
				rest.From = column.NextKey(key)
			}
		}
		if err := yield(found.Rows()); err != nil {
			return err
		}
	}
}

// Expiry returns the time from which a slot's row is gone, in a state with a TTL.
func (c *KeyedState) Expiry(id int32) int64 { return c.expires[id] }

// HasExpired reports whether a slot's row has outlived the state's TTL.
func (c *KeyedState) HasExpired(id int32, now int64) bool {
	return c.expires != nil && c.expires[id] <= now
}

// MarkChanged notes that a batch has written or removed a row, which is therefore to be committed.
// The key's fields of a new row must have been set.
func (c *KeyedState) MarkChanged(id int32, batch *Batch, exists bool) {
	slot := &c.Slots[id]
	if c.indexes != nil && slot.Exists != exists {
		c.updateIndexes(id, exists)
	}
	if !slot.revisited && (c.times != nil || slot.Exists && (slot.stored || slot.batchID <= c.memory.settled)) {
		slot.revisited = true
		c.Revisits++
	}
	if !slot.dirty {
		c.dirty, slot.dirty = append(c.dirty, id), true
	}
	if c.tracksChanges() {
		c.changed = append(c.changed, id)
	}
	c.markCopied(id, batch, exists)
}

// MarkAmended is MarkChanged for a row that exists and that no tuple has changed, so that it expires when it would have.
func (c *KeyedState) MarkAmended(id int32, batch *Batch) {
	if c.expires != nil {
		defer func(expiry int64) { c.expires[id] = expiry }(c.expires[id])
	}
	c.MarkChanged(id, batch, true)
}

// updateIndexes comes just before a row is made or removed.
func (c *KeyedState) updateIndexes(id int32, exists bool) {
	switch slot := &c.Slots[id]; {
	case slot.isCancelled():
		c.cancelled--
	case !exists && !slot.stored:
		c.cancelled++
	}
	for _, index := range c.indexes {
		if exists {
			index.added(id)
		} else {
			index.removed(id)
		}
	}
}

// markCopied is MarkChanged for a cache that only copies what another commits.
func (c *KeyedState) markCopied(id int32, batch *Batch, exists bool) {
	c.Slots[id].batchID, c.Slots[id].Exists = batch.ID, exists
	if c.expires != nil {
		c.expires[id] = batch.Now + c.state.TTL.Microseconds()
	}
	if !exists {
		c.removed++
	}
}
