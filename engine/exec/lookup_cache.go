package exec

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// LookupCache is a cache that any partition can read during a batch, and that is written between batches.
type LookupCache struct {
	*KeyedState
	// mu is held by readers, since a miss adds to the cache.
	mu sync.Mutex
	// failure is a failed read. It leaves slots that wrongly show no row, so every later read fails too.
	failure error
	encoder KeyEncoder
	// baseBytes is the size that the cache had after the last batch, or after it last evicted within this one.
	baseBytes int
}

func newLookupCache(state *plan.State, reader StateReader, m *Memory) *LookupCache {
	return &LookupCache{KeyedState: newKeyedState(state, reader, m, nil), encoder: NewKeyEncoder(Positions(state.KeyCount))}
}

// Lookup asks for the rows of some keys, and says where to put them.
type Lookup struct {
	// Keys has encoded keys, and Sel has for each the row of Out and of Found that gets its answer.
	Keys *column.Vector
	Sel  column.Selection
	// Out has a column for each of these Fields of the state, or nil for one that is not wanted. A key with no row gives nulls.
	Fields []int
	Out    []*column.Vector
	// Found, unless nil, is told whether each key has a row.
	Found []bool
}

// LookUp answers with the rows that have not expired by now.
func (p *LookupCache) LookUp(ctx context.Context, now int64, l Lookup) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var slots []int32
	if p.failure == nil {
		slots, p.failure = p.Find(ctx, l.Keys)
	}
	if p.failure != nil {
		return p.failure
	}
	for i, col := range l.Out {
		if col == nil {
			continue
		}
		col.SetRows(l.Sel, p.Rows.Cols[l.Fields[i]], slots)
		for at := 0; p.expires != nil && at < len(slots); at++ {
			if p.HasExpired(slots[at], now) {
				col.SetNull(int(l.Sel[at]))
			}
		}
	}
	if l.Found != nil {
		for at, slot := range slots {
			l.Found[l.Sel[at]] = p.Slots[slot].Exists && !p.HasExpired(slot, now)
		}
	}
	p.evictIfOverBudget()
	return nil
}

// evictIfOverBudget drops the rows that can be read again. Lookups must see the state as the previous batch left it, so
// they never read through the batch's transaction, and the rows that earlier batches have yet to commit must stay.
func (p *LookupCache) evictIfOverBudget() {
	if p.shouldEvict() {
		p.Evict(0, p.memory.Confirmed)
		p.baseBytes = p.Size()
		p.Charge()
	}
}

// shouldEvict is true only of a cache that has grown, which would otherwise try after every vector to drop what it cannot.
func (p *LookupCache) shouldEvict() bool {
	return p.IsOverBudget() && p.Size() > p.baseBytes+p.baseBytes/4
}

// Prefetch reads the rows of those keys that are not cached, all at once.
func (p *LookupCache) Prefetch(ctx context.Context, keys *column.Vector) error {
	if p.Complete {
		return nil
	}
	return p.LookUp(ctx, 0, Lookup{Keys: keys})
}

// ScanPartition passes on these fields of the rows that belong to the step's partition, in the order of their keys.
// The receiver must not use the cache.
//
// It reads stored rows into the cache, where they meet the changes that are not yet committed. If the state does not fit,
// it does so for one range of keys after another, and evicts in between.
func (p *LookupCache) ScanPartition(c *Context, fields []int, to Receiver) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for keys := (column.Range{}); p.failure == nil; keys.From = keys.To {
		keys.To, p.failure = p.readFrom(c, keys.From)
		if p.failure != nil {
			break
		}
		cols := column.Pick(p.Rows.Cols, fields)
		for slots := range slices.Chunk(p.partitionSlots(c, keys), p.ReadLimit()) {
			if err := to(column.Rows{Cols: cols, Len: p.Rows.Len, Sel: slots}); err != nil {
				return err
			}
		}
		if bytes.Equal(keys.To, afterAllSuffixes) {
			break
		}
		p.evictIfOverBudget()
	}
	return p.failure
}

// readFrom caches the rows from a key on, as many as fit, and returns the key before which the cache now has them all.
func (p *LookupCache) readFrom(c *Context, from []byte) (to []byte, err error) {
	stored := storedRanges{KeyedState: p.KeyedState, partitions: 1, keys: p.encoder}
	for to = from; !p.Complete; {
		through, err := stored.readFirst(c.Ctx(), []column.Range{{From: to, To: afterAllSuffixes}}, p.ReadLimit())
		if err != nil {
			return nil, err
		}
		full := p.shouldEvict()
		if !p.memory.CanSpill() {
			if err := c.CheckHeld(p.Size()); err != nil {
				return nil, err
			}
		}
		if through[0] == nil {
			p.Complete = len(from) == 0
			break
		}
		to = column.NextKey(through[0])
		if full {
			return to, nil
		}
	}
	return afterAllSuffixes, nil
}

// partitionSlots returns the cached rows in a range that belong to the step's partition, in the order of their keys.
func (p *LookupCache) partitionSlots(c *Context, keys column.Range) (slots []int32) {
	now, partitions := c.ExpiryTime(), c.Node.Stage.Parallelism
	for id := range int32(len(p.Slots)) {
		key := p.Keys.Key(id)
		if p.Slots[id].Exists && !p.HasExpired(id, now) && keys.Contains(key) && PartitionOf(key, partitions) == c.Partition.Index {
			slots = append(slots, id)
		}
	}
	column.SortByKey(slots, p.Keys.Key)
	return slots
}

// write stores or removes rows, once no stream can look them up any more in this batch.
// If this is the state's only cache, it must learn which of them Postgres has.
func (p *LookupCache) write(ctx context.Context, rows column.Rows, batch *Batch, exists, only bool) (err error) {
	var slots []int32
	if only {
		slots, err = p.Find(ctx, p.encoder.Encode(rows))
	} else {
		slots = p.addKeys(p.encoder.Encode(rows))
	}
	if err != nil {
		return err
	}
	for _, id := range slots {
		if only {
			p.MarkChanged(id, batch, exists)
		} else {
			p.markCopied(id, batch, exists)
		}
	}
	for i, col := range p.Rows.Cols {
		// A removed row keeps its key, by which the views that read the state withdraw it.
		if exists || i < p.state.KeyCount {
			col.SetRows(slots, rows.Cols[i], rows.Sel)
		} else {
			for _, id := range slots {
				col.SetNull(int(id))
			}
		}
		col.Compact()
	}
	return p.MakeRoom(ctx)
}
