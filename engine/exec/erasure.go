package exec

import (
	"sync"

	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/engine/plan"
)

// Erasure asks a batch to remove one value of a field from all that operators store. The batch has no tuples, all before it
// is committed, and the engine is dropped after it.
//
// The caller itself removes the rows that Trace.InState finds in the states of steps and keyed sources, and gives those to
// views as the batch's Amendments. Operators remove the rest: what they keep in encoded form, and all that is a view's.
type Erasure struct {
	*plan.Trace
	Value *erasure.Value

	mu      sync.Mutex
	removed map[*plan.State]int64
}

// Eraser is an operator of a step that keeps values where the caller of an Erasure cannot see them. The operators of views
// run in every batch, so they find the erasure in Context.Batch instead.
type Eraser interface {
	// Erase is called in each partition, one after the other. The operator is neither started nor finished in this batch.
	Erase(*Erasure) error
}

// Count notes that so many more rows, keys or elements have left a state.
func (e *Erasure) Count(state *plan.State, removed int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.removed == nil {
		e.removed = map[*plan.State]int64{}
	}
	e.removed[state] += removed
}

// Removed returns what Count was told of a state.
func (e *Erasure) Removed(state *plan.State) int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.removed[state]
}
