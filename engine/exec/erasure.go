package exec

import (
	"slices"
	"sync"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
)

// Erasure asks a batch to remove one value of a field from all that operators store. The batch has no tuples, all before it
// is committed, and the engine is dropped after it.
//
// The caller itself removes the rows that OwnersIn finds in the states of steps and keyed sources, and gives those to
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

// OwnersIn returns the positions of the fields by which the caller finds the value's rows in a state.
func (e *Erasure) OwnersIn(state *plan.State) []int {
	return slices.DeleteFunc(e.InState(state), func(field int) bool {
		t := state.Columns[field].Type
		// Only the key of an internal state is the user's, and dedupe has a part of its last field in the row.
		isStem := state.Role == layout.Dedupe && field == state.KeyCount-1 && !t.IsArray && !t.Is(column.JSON)
		return !e.Value.Fits(t) || isStem || state.Internal && field >= state.KeyCount
	})
}

// EraserOf returns what takes the value out of the accumulators of a state that has an aggregation.
func (e *Erasure) EraserOf(state *plan.State) *agg.Eraser {
	return state.Aggregation.NewEraser(e.Value, func(argument *expr.Expr) bool { return e.Carries(argument, state.Writer.Inputs[0].From) })
}

// Count notes that an operator has taken the value out of so many more of a state's rows.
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
