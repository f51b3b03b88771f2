package exec

import (
	"context"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// SnapshotReader reads states as one batch left them, for a query. Rows have all of their state's columns.
// One goroutine at a time is in it, but it may be called again while a scan's yield runs.
type SnapshotReader interface {
	// Lookup returns the rows that exist for these stored keys, in any order. If there are several keys and their rows
	// are too large to hold together, it may return expr.ErrVectorFull instead.
	Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error)
	// ScanInKeyOrder yields all the rows, a few at a time, in the order of their whole encoded keys.
	ScanInKeyOrder(ctx context.Context, state *plan.State, yield func(*column.StateRows) error) error
}

// Query is what the operators of one run of a query share: its snapshot, and its memory. It is safe for concurrent use.
type Query struct {
	// readerMutex lets the partitions share one connection.
	readerMutex sync.Mutex
	reader      SnapshotReader

	memoryMutex sync.Mutex
	held        int
	reserve     func(bytes int) error

	// shared is filled while the operators are made, by one goroutine.
	shared map[*plan.Node]any
}

// NewQuery takes Options.Reserve, which may be nil.
func NewQuery(reader SnapshotReader, reserve func(bytes int) error) *Query {
	return &Query{reader: reader, reserve: reserve, shared: map[*plan.Node]any{}}
}

// Lookup is the SnapshotReader's.
func (q *Query) Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	q.readerMutex.Lock()
	defer q.readerMutex.Unlock()
	return q.reader.Lookup(ctx, state, keys)
}

// ScanInKeyOrder is the SnapshotReader's. The connection is free during a yield, since the steps after a scan may look
// rows up, or wait for a partition that does.
func (q *Query) ScanInKeyOrder(ctx context.Context, state *plan.State, yield func(*column.StateRows) error) error {
	q.readerMutex.Lock()
	defer q.readerMutex.Unlock()
	return q.reader.ScanInKeyOrder(ctx, state, func(rows *column.StateRows) error {
		q.readerMutex.Unlock()
		defer q.readerMutex.Lock()
		return yield(rows)
	})
}

// Holding is what one holder has charged to a query. The zero value is nothing.
type Holding struct{ bytes int }

// Hold records that a holder now has this many bytes. It returns the error of Options.Reserve, which ends the query.
func (q *Query) Hold(h *Holding, bytes int) error {
	q.memoryMutex.Lock()
	defer q.memoryMutex.Unlock()
	if q.reserve == nil || bytes == h.bytes {
		return nil
	}
	q.held += bytes - h.bytes
	h.bytes = bytes
	return q.reserve(q.held)
}

// Query returns the run of the query that the operator is in, or nil if it is in a stream.
func (c *Context) Query() *Query { return c.runtime.Query }

// SharedInQuery returns the value that all partitions of a query's step share. Call it while the operator is made.
func SharedInQuery[T any](c *Context) *T {
	shared := c.Query().shared
	if shared[c.Node] == nil {
		shared[c.Node] = new(T)
	}
	return shared[c.Node].(*T)
}
