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

// LookUp copies these fields of each key's row to the row of out that sel has at the key's position.
// A key with no row as of now gives nulls. It passes over columns of out that are nil.
func (p *LookupCache) LookUp(ctx context.Context, now int64, keys *column.Vector, sel column.Selection, fields []int, out []*column.Vector) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var slots []int32
	if p.failure == nil {
		slots, p.failure = p.Find(ctx, keys)
	}
	for i, col := range out {
		if col == nil || p.failure != nil {
			continue
		}
		col.SetRows(sel, p.Rows.Cols[fields[i]], slots)
		for at := 0; p.expires != nil && at < len(slots); at++ {
			if p.HasExpired(slots[at], now) {
				col.SetNull(int(sel[at]))
			}
		}
	}
	p.evictIfOverBudget()
	return p.failure
}

// evictIfOverBudget drops the rows that can be read again. Lookups must see the state as the previous batch left it, so
// they never read through the batch's transaction, and the rows that earlier batches have yet to commit must stay.
// Only a cache that has grown evicts: it would otherwise try after every vector to drop what it cannot.
func (p *LookupCache) evictIfOverBudget() {
	if p.IsOverBudget() && p.Size() > p.baseBytes+p.baseBytes/4 {
		p.Evict(0, p.memory.Confirmed)
		p.baseBytes = p.Size()
		p.Charge()
	}
}

// Prefetch reads the rows of those keys that are not cached, all at once.
func (p *LookupCache) Prefetch(ctx context.Context, keys *column.Vector) error {
	if p.Complete {
		return nil
	}
	return p.LookUp(ctx, 0, keys, nil, nil, nil)
}

// PartitionRows returns these fields of the rows that belong to one of so many partitions, ordered by key.
// It needs the whole state in memory, which counts as held by the step.
func (p *LookupCache) PartitionRows(c *Context, fields []int) (*column.Table, error) {
	ctx, now, index, count := c.Ctx(), c.ExpiryTime(), c.Partition.Index, c.Node.Stage.Parallelism
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.Complete && p.failure == nil {
		known := len(p.Slots)
		p.failure = p.reader.Scan(ctx, p.state, 0, func(page *column.StateRows) error {
			p.addStoredRows(page.Rows(), known)
			p.Charge()
			return c.CheckHeld(p.Size())
		})
		p.Complete = true
	}
	var slots []int32
	for id, slot := range p.Slots {
		if slot.Exists && !p.HasExpired(int32(id), now) && PartitionOf(p.Keys.Key(int32(id)), count) == index {
			slots = append(slots, int32(id))
		}
	}
	slices.SortFunc(slots, func(a, b int32) int { return bytes.Compare(p.Keys.Key(a), p.Keys.Key(b)) })
	share := column.NewTable(column.Pick(p.state.Fields(), fields))
	share.Append(column.Rows{Cols: column.Pick(p.Rows.Cols, fields), Sel: slots})
	return share, p.failure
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
		if exists {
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
