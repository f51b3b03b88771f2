package exec

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/spill"
)

// Memory is what one engine holds, and the way out for what does not fit. Everything that can grow reports its size,
// and has its own answer when told that it is too large:
//
//   - a KeyedState, or the LoopWrites of a loop, writes its changes to the batch's Transaction and drops its rows;
//   - a LookupCache drops the rows that it can read again;
//   - a Buffer, a Feed and the groups of a step (GroupMemory) are spilled, and read back when their turn comes;
//   - whatever else a step keeps goes to Context.Hold, which fails the batch at Options.MaxHeldBytes.
type Memory struct {
	*spill.Space
	// Confirmed is the last batch whose changes are known to be committed.
	Confirmed column.BatchID
	// batch is the one that is running, or nil.
	batch *Batch
	// settled is a batch that was accepted at least settleTime before the running one. next, of nextAt, will replace it.
	settled, next column.BatchID
	nextAt        int64
	takesAppends  bool
	// held is the sum of what steps have given to Context.Hold.
	held atomic.Int64
}

// settleTime tells a row that is changed in one burst from one that input keeps coming back to.
const settleTime = 100 * time.Millisecond

// NewMemory returns the memory of an engine that holds nothing yet.
func NewMemory(options Options) *Memory {
	if options.Account == nil {
		options.Account = memory.Unlimited()
	}
	return &Memory{Space: spill.NewSpace(options.Account, options.MinHeadroom), takesAppends: options.TakesAppends}
}

// BeginBatch makes a batch's Transaction the way out of memory, until EndBatch.
func (m *Memory) BeginBatch(ctx context.Context, batch *Batch) {
	m.batch = batch
	if batch.Now-m.nextAt >= settleTime.Microseconds() || batch.Now < m.nextAt {
		m.settled, m.next, m.nextAt = m.next, batch.ID, batch.Now
	}
	m.Use(ctx, batch.Transaction)
}

// EndBatch lets go of the batch.
func (m *Memory) EndBatch() {
	m.batch = nil
	m.Use(context.Background(), nil)
}

// pieceBytes returns about how large a piece should be. Writing one takes a few times its size for a moment, and above
// a few megabytes a larger one is no faster.
func (m *Memory) pieceBytes() int { return int(min(m.Ceiling()/8, 8<<20)) }

// vectorRows returns how many rows of this size to read or compute at once.
func (m *Memory) vectorRows(rowBytes int) int {
	const fewest = 2
	return int(min(max(m.Ceiling()/32/int64(rowBytes+1), fewest), DefaultVectorSize))
}
