package exec

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// Runtime is what all the operators of one flow share, in all partitions. The engine drives it, and operators see it
// only through their Context.
type Runtime struct {
	Options Options
	// Query is nil in a stream. A query has no StateOf, and fails where a stream would make a dead letter.
	Query   *Query
	StateOf func(*plan.State) *State
	Memory  *Memory
	Live    Liveness
	Clocks  []NodeClock
	// HasExpansions says that one tuple can be multiplied by more than one step.
	HasExpansions bool

	// Batch and Ctx are set while a batch runs.
	Batch *Batch
	Ctx   context.Context
	// fanOut counts the tuples that steps such as explode have made in the batch.
	fanOut atomic.Int64
	// AnyChunks is set once the batch has added to a feed. It spares most batches a walk over every operator.
	AnyChunks atomic.Bool
}

// BeginBatch makes a batch the one that operators see.
func (r *Runtime) BeginBatch(ctx context.Context, batch *Batch) {
	r.Batch, r.Ctx = batch, ctx
	r.fanOut.Store(0)
}

// EndBatch lets go of the batch.
func (r *Runtime) EndBatch() { r.Batch, r.Ctx = nil, nil }

// Partition is what the operators that are fused in one partition of a stage share.
type Partition struct {
	Index int
	// Expr is what expressions can ask about the batch and the partition.
	Expr expr.Context
	// Running is the innermost operator at work, which a panic is blamed on.
	Running *Context
}

// RecoverPanic must be deferred. It turns a panic, as of an operator written in Go, into the failure of this job alone.
func (p *Partition) RecoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = p.Running.Fail(fmt.Sprint("panic: ", cause))
	}
}
