// Package spill lets a batch work on more data than fits in memory. A Space knows how much a job holds and says who
// should give memory back. A Sorter and a Regrouper then move rows out to a Store, and bring them back in order.
//
// Nothing here may change a result: what comes back is the same, in the same order, whatever was spilled and when.
package spill

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
)

// Store keeps blocks of data until the batch has been committed. It must be safe for concurrent use.
type Store interface {
	Spill(ctx context.Context, data []byte) (block int64, err error)
	ReadSpilled(ctx context.Context, block int64) ([]byte, error)
}

// Space is the memory of one job, shared by all that hold some of it, and the store for what does not fit.
//
// Between batches a job keeps within its account's limit by evicting. A running batch may go past that limit by some
// headroom, so that a full cache does not make every batch spill. The sum is the ceiling.
type Space struct {
	account     *memory.Account
	minHeadroom int64
	// holders counts those that hold anything.
	holders atomic.Int64

	ctx   context.Context
	store Store
}

// NewSpace returns a space that charges the account. Its headroom is two thirds of the account's limit, or
// minHeadroom if that is more.
func NewSpace(account *memory.Account, minHeadroom int64) *Space {
	return &Space{account: account, minHeadroom: minHeadroom}
}

// Use gives the space the context and the store of the batch that is about to run. With no store, nothing is spilled.
func (s *Space) Use(ctx context.Context, store Store) { s.ctx, s.store = ctx, store }

// CanSpill reports whether a batch is running that has a store.
func (s *Space) CanSpill() bool { return s.store != nil }

// Limit returns how many bytes the job may hold between batches.
func (s *Space) Limit() int64 { return s.account.Limit() }

// Ceiling returns how many bytes the job may hold while a batch runs.
func (s *Space) Ceiling() int64 {
	const unlimited = 1 << 60 // It leaves room to add.
	limit := min(s.account.Limit(), unlimited)
	return limit + max(limit/3*2, s.minHeadroom)
}

// Room returns how many more bytes the job may hold before it reaches the ceiling.
func (s *Space) Room() int64 { return max(s.Ceiling()-s.account.Held(), 0) }

// Holder reports what one cache, buffer or table of groups holds. It is for one goroutine at a time.
type Holder struct {
	space *Space
	bytes int
	// Most, unless 0, is a size above which the holder is too large, however much room the job has.
	Most int
}

// NewHolder returns a holder that holds nothing yet.
func (s *Space) NewHolder() Holder { return Holder{space: s} }

// Set records how many bytes the holder has.
func (h *Holder) Set(bytes int) {
	switch {
	case bytes == h.bytes:
		return
	case h.bytes == 0:
		h.space.holders.Add(1)
	case bytes == 0:
		h.space.holders.Add(-1)
	}
	h.space.account.Charge(int64(bytes - h.bytes))
	h.bytes = bytes
}

// TooLarge is Set, and reports whether the holder should now give its memory back.
//
// Only the goroutine that works on a holder can empty it, so one that lies idle keeps what it has. The others would then
// spill after every vector, if they could not each keep a little. Together they keep at most a quarter of the ceiling.
func (h *Holder) TooLarge(bytes int) bool {
	h.Set(bytes)
	s := h.space
	if s.store == nil || bytes == 0 {
		return false
	}
	ceiling := s.Ceiling()
	return h.Most > 0 && bytes > h.Most || s.account.Held() > ceiling && int64(bytes) >= ceiling/(4*max(s.holders.Load(), 1))
}

// SpillData moves encoded data to the store, and returns the number to read it by.
func (s *Space) SpillData(data []byte) (id int64, err error) { return s.store.Spill(s.ctx, data) }

// ReadData returns what SpillData was given.
func (s *Space) ReadData(id int64) ([]byte, error) { return s.store.ReadSpilled(s.ctx, id) }

// CompressedTable is a table in the form in which it is spilled.
type CompressedTable struct {
	data []byte
	// present says which of the table's columns are not nil. Only those are in data.
	present []bool
}

// Compress returns a compressed copy of a table, whose columns may be nil.
func Compress(table *column.Table) CompressedTable {
	var c CompressedTable
	var schema column.Schema
	stored := &column.Table{Len: table.Len}
	for _, col := range table.Cols {
		c.present = append(c.present, col != nil)
		if col != nil {
			schema, stored.Cols = append(schema, column.Field{Type: col.Type}), append(stored.Cols, col)
		}
	}
	c.data = bytes.Clone(codec.AppendChunk(nil, schema, stored)) // The encoder leaves room for data that does not compress.
	return c
}

// Size returns how many bytes the compressed table takes.
func (c CompressedTable) Size() int { return len(c.data) }

// Table returns a new copy of the table that was compressed.
func (c CompressedTable) Table() (*column.Table, error) {
	_, table, err := codec.DecodeChunk(c.data)
	if err != nil {
		return nil, fmt.Errorf("decompressing a block of tuples: %w", err)
	}
	stored := table.Cols
	table.Cols = make([]*column.Vector, len(c.present))
	for i, isPresent := range c.present {
		if isPresent {
			table.Cols[i], stored = stored[0], stored[1:]
		}
	}
	return table, nil
}

// Block is a table that is either in memory or has been spilled.
type Block struct {
	// Table is nil once the block has been spilled.
	Table *column.Table
	// id and present are then the place of its CompressedTable's data, and the rest of that.
	id      int64
	present []bool
}

// Spill moves the block's table to the store, unless it is there already.
func (s *Space) Spill(b *Block) (err error) {
	if b.Table == nil {
		return nil
	}
	compressed := Compress(b.Table)
	b.Table, b.present = nil, compressed.present
	b.id, err = s.SpillData(compressed.data)
	return err
}

// Read returns the block's table, from the store if it has been spilled.
func (s *Space) Read(b Block) (*column.Table, error) {
	if b.Table != nil {
		return b.Table, nil
	}
	data, err := s.ReadData(b.id)
	if err != nil {
		return nil, err
	}
	return CompressedTable{data, b.present}.Table()
}

// emptyLike returns a table with no rows, and a column for each of these that is not nil.
func emptyLike(cols []*column.Vector) *column.Table {
	table := &column.Table{Cols: make([]*column.Vector, len(cols))}
	for i, col := range cols {
		if col != nil {
			table.Cols[i] = column.NewVector(col.Type)
		}
	}
	return table
}
