package exec

import (
	"context"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/spill"
)

// LoopWrites is what a partition_persist in a loop has written in the present batch.
//
// If that outgrows memory, it goes into the batch's transaction. The loop then reads the state through that, while all
// other streams go on seeing what the previous batch left.
type LoopWrites struct {
	state  *State
	holder spill.Holder
	// written is nil until the batch has written a piece. It then takes the place of the state's Lookups for the loop.
	written *LookupCache
	scanned bool

	Latest *Overlay
	// beforeTurn, unless nil, is Latest without the writes of the present turn, which inTurn lists by their numbers in
	// Latest.
	beforeTurn *Overlay
	inTurn     []int32
}

func newLoopWrites(state *State, m *Memory) *LoopWrites {
	w := &LoopWrites{state: state, holder: m.NewHolder()}
	w.Latest = newOverlay(w)
	return w
}

// Below returns the cache in which the loop finds the rows that its overlays lack.
func (w *LoopWrites) Below() *LookupCache {
	if w.written != nil {
		return w.written
	}
	return w.state.Lookups
}

// BeforeTurn returns an overlay that gets the writes of each turn only at EndTurn.
func (w *LoopWrites) BeforeTurn() *Overlay {
	if w.beforeTurn == nil {
		w.beforeTurn = newOverlay(w)
	}
	return w.beforeTurn
}

// Write stores rows of the state's fields, but removes those that are in deleting too.
func (w *LoopWrites) Write(rows column.Rows, deleting column.Selection) {
	if ids := w.Latest.write(rows, deleting); w.beforeTurn != nil {
		w.inTurn = append(w.inTurn, ids...)
	}
}

// EndTurn copies the present turn's writes to the overlay of BeforeTurn.
func (w *LoopWrites) EndTurn() {
	for i, id := range w.inTurn {
		one := w.inTurn[i : i+1]
		var deleting column.Selection
		if !w.Latest.exists[id] {
			deleting = one
		}
		w.beforeTurn.write(column.Rows{Cols: w.Latest.Rows.Cols, Len: w.Latest.Rows.Len, Sel: one}, deleting)
	}
	w.inTurn = w.inTurn[:0]
}

// MakeRoom comes before each Write. If the job is over its budget, it writes the overlays as a piece and empties them.
func (w *LoopWrites) MakeRoom(step *Context) error {
	size := w.Latest.size()
	if w.beforeTurn != nil {
		size += w.beforeTurn.size()
	}
	if w.scanned || !step.runtime.Memory.CanSpill() {
		return step.Hold(size)
	}
	w.holder.Most = step.Options().MaxHeldBytes / 2
	// Within a turn the two overlays differ, and the transaction could stand for only one of them.
	if !w.holder.TooLarge(size) || len(w.inTurn) > 0 {
		return step.CheckHeld(size)
	}
	if w.written == nil {
		if err := w.beginPieces(step.Ctx(), step.Batch()); err != nil {
			return err
		}
	}
	return w.writePiece(step.Ctx(), step.Batch())
}

// beginPieces writes what earlier batches have left pending, so that the transaction has the whole state.
func (w *LoopWrites) beginPieces(ctx context.Context, batch *Batch) error {
	lookups := w.state.Lookups
	lookups.mu.Lock()
	defer lookups.mu.Unlock()
	err := lookups.writeChanges(ctx, false)
	lookups.reader = w.state.reader
	w.written = newLookupCache(w.state.Definition, batch.Transaction, lookups.memory)
	w.written.follower = lookups.follower
	if lookups.Complete {
		w.written.storedKeys.reset(lookups.KeyedState)
		lookups.addStoredKeysTo(&w.written.storedKeys)
	}
	return err
}

func (w *LoopWrites) writePiece(ctx context.Context, batch *Batch) error {
	if err := w.drainInto(ctx, w.written, batch); err != nil {
		return err
	}
	*w.Latest = *newOverlay(w)
	if w.beforeTurn != nil {
		*w.beforeTurn = *newOverlay(w)
	}
	return w.written.writeAndDrop(ctx)
}

// publish gives the batch's writes to the state.
func (w *LoopWrites) publish(ctx context.Context, batch *Batch) error {
	lookups := w.state.Lookups
	if w.written == nil {
		return w.drainInto(ctx, lookups, batch)
	}
	err := w.writePiece(ctx, batch)
	lookups.forget() // It has seen none of the pieces.
	lookups.Asked, lookups.Missed = lookups.Asked+w.written.Asked, lookups.Missed+w.written.Missed
	w.written.storedKeys.release()
	w.written = nil
	return err
}

func (w *LoopWrites) drainInto(ctx context.Context, cache *LookupCache, batch *Batch) error {
	defer w.holder.Set(0)
	return w.drain(
		func(rows column.Rows) error { return cache.write(ctx, rows, batch, true, true) },
		func(rows column.Rows) error { return cache.write(ctx, rows, batch, false, true) })
}

// drain passes on the last row of each key, as stored or as removed, and forgets them all.
func (w *LoopWrites) drain(stored, removed Receiver) error {
	exists := w.Latest.exists
	var kept, gone column.Selection
	err := EmitTable(w.Latest.Rows, 0, len(exists), DefaultVectorSize, func(rows column.Rows) error {
		kept, gone = kept[:0], gone[:0]
		for _, row := range rows.Sel {
			if exists[row] {
				kept = append(kept, row)
			} else {
				gone = append(gone, row)
			}
		}
		exists = exists[rows.Len:]
		if err := stored(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: kept}); err != nil {
			return err
		}
		return removed(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: gone})
	})
	w.Latest.reset()
	w.inTurn = w.inTurn[:0]
	if w.beforeTurn != nil {
		w.beforeTurn.reset()
	}
	return err
}
