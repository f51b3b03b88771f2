package engine

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// publishedRows is a cache that any partition can read during a batch, and that is written between batches.
type publishedRows struct {
	*cache
	// mu is held by readers, since a miss adds to the cache.
	mu sync.Mutex
	// failure is a failed read. It leaves slots that wrongly show no row, so every later read fails too.
	failure error
	encoder keyEncoder
}

func newPublishedRows(state *plan.State, reader StateReader) *publishedRows {
	return &publishedRows{cache: newCache(state, reader, nil), encoder: newKeyEncoder(positions(state.KeyCount))}
}

// lookUp copies these fields of each key's row to the row of out that sel has at the key's position.
// A key with no row as of now gives nulls. It passes over columns of out that are nil.
func (p *publishedRows) lookUp(ctx context.Context, now int64, keys *column.Vector, sel column.Selection, fields []int, out []*column.Vector) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var slots []int32
	if p.failure == nil {
		slots, p.failure = p.find(ctx, keys)
	}
	for i, col := range out {
		if col == nil || p.failure != nil {
			continue
		}
		col.SetRows(sel, p.rows.Cols[fields[i]], slots)
		for at := 0; p.expires != nil && at < len(slots); at++ {
			if p.hasExpired(slots[at], now) {
				col.SetNull(int(sel[at]))
			}
		}
	}
	return p.failure
}

// prefetch reads the rows of those keys that are not cached, all at once.
func (p *publishedRows) prefetch(ctx context.Context, keys *column.Vector) error {
	if p.complete {
		return nil
	}
	return p.lookUp(ctx, 0, keys, nil, nil, nil)
}

// share returns these fields of the rows that belong to one of so many partitions, ordered by key.
func (p *publishedRows) share(ctx context.Context, now int64, index, count int, fields []int) (*column.Table, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.complete && p.failure == nil {
		known := len(p.slots)
		p.failure = p.reader.Scan(ctx, p.state, 0, func(piece *column.StateRows) error {
			p.load(piece.Rows(), known)
			return nil
		})
		p.complete = true
	}
	var slots []int32
	for id, slot := range p.slots {
		if slot.exists && !p.hasExpired(int32(id), now) && partitionOf(p.keys.Key(int32(id)), count) == index {
			slots = append(slots, int32(id))
		}
	}
	slices.SortFunc(slots, func(a, b int32) int { return bytes.Compare(p.keys.Key(a), p.keys.Key(b)) })
	share := column.NewTable(column.Pick(p.state.Fields(), fields))
	share.Append(column.Rows{Cols: column.Pick(p.rows.Cols, fields), Sel: slots})
	return share, p.failure
}

// write stores or removes rows. If this is the state's only cache, it must learn which of them Postgres has.
func (p *publishedRows) write(ctx context.Context, rows column.Rows, batch *Batch, exists, only bool) (err error) {
	var slots []int32
	if keys := p.encoder.encode(rows); !only {
		slots = p.claim(keys)
	} else if slots, err = p.find(ctx, keys); err != nil {
		return err
	}
	for _, id := range slots {
		if only {
			p.markChanged(id, batch, exists)
		} else {
			p.stamp(id, batch, exists)
		}
	}
	for i, col := range p.rows.Cols {
		if exists {
			col.SetRows(slots, rows.Cols[i], rows.Sel)
		} else {
			for _, id := range slots {
				col.SetNull(int(id))
			}
		}
		col.Compact()
	}
	return nil
}
