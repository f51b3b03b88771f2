package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// runNextBatch runs the batch after the last processed one. Most batches only add to the pending changes. A deletion, a
// setting back of the clock and a batch that outgrows memory are committed at once.
func (o *owner) runNextBatch(ctx context.Context) error {
	e, id := o.input.Current(), o.processed.BatchID+1
	if skip, found := o.skipOf(id); found {
		return o.runSkipped(ctx, e, id, skip.Cause)
	}
	switch {
	case o.poison.confirmed != nil && o.poison.confirmed.first == id:
		return o.poison.confirmed
	case e.Unreadable != nil:
		return unreadableError(e, id)
	case e.Kind == log.KindDelete && (!e.Earlier && o.job.Backfill == nil || !o.isObsolete(e.Deletion)):
		return o.deleteRows(ctx, e)
	case e.Kind == log.KindErase:
		return o.erase(ctx, e)
	case e.Kind == log.KindSwitch && o.job.Replaces == nil:
		if yields, err := o.yieldsAt(ctx, id); yields || err != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	batch, next := o.cut(e, id)
	if o.job.Replaces != nil {
		batch.Rejected = rejectedInBackfill(o.job.Backfill, newlyRejected(e, batch))
	}
	if e.Kind == log.KindRetry {
		if err := o.addRetried(ctx, e, batch); err != nil {
			return err
		}
	}
	if e.Tables != nil {
		// No user could split a transaction, so neither its fan-out nor its size is held against it.
		batch.Tables, batch.FanOutLimit = o.input.TableChanges(ctx, e), unlimitedFanOut
		o.extraTurns.Store(e.Tables.StagedRows() / rowsPerBatchTime)
		defer o.extraTurns.Store(0)
	}
	if e.IsStaged() {
		return o.runStaged(ctx, e, batch, next)
	}
	return o.process(ctx, e, batch, next)
}

// needsOwnCommit reports whether all before an entry's batch must be committed before that runs.
func (o *owner) needsOwnCommit(e *log.Entry, batchID store.BatchID) bool {
	return e.Kind != log.KindPush && e.Kind != log.KindTick || e.IsStaged() || e.Tables.HasCopy() || o.poison.isolates(batchID)
}

// cut returns one of an entry's batches, and the position in the log that follows it.
func (o *owner) cut(e *log.Entry, batchID store.BatchID) (*engine.Batch, store.Position) {
	batch := e.Batch(batchID)
	batch.FanOutLimit = cmp.Or(batch.FanOutLimit, o.runner.config.MaxFanOut)
	batch.Version = o.job.Version
	batch.MeasureFanOut = slices.Contains(o.poison.measured, batchID)
	next := e.PositionAfter(o.processed, e.CountTuples(batch.Sources))
	forBackfill(o.job, batch)
	return batch, next
}

// process runs a batch, and adds it to the pending ones. If it has outgrown memory, it commits them all at once.
func (o *owner) process(ctx context.Context, e *log.Entry, batch *engine.Batch, next store.Position) error {
	tx := &transaction{owner: o, to: next}
	defer tx.close()
	batch.Transaction = tx
	if e.Kind == log.KindSetBack {
		return o.setBack(ctx, e, batch, tx)
	}
	if err := o.runAndAdvance(ctx, e, batch, next); err != nil || !tx.isOpen() {
		return err
	}
	return o.commitInPieces(ctx, tx, nil)
}

// runAndAdvance runs a batch, and makes it the last processed one.
func (o *owner) runAndAdvance(ctx context.Context, e *log.Entry, batch *engine.Batch, next store.Position) error {
	if err := o.try(ctx, batch); err != nil {
		return o.blameIfRefused(err, batch.ID)
	}
	o.connectors.Add(e, batch)
	o.noteOrigin(e)
	o.lastInput = o.now()
	if !o.hasPending() {
		o.pendingSince = o.lastInput
	}
	o.processed = next
	return nil
}

// run gives the engine a batch, and lets the watchdog see that.
func (o *owner) run(ctx context.Context, batch *engine.Batch) error {
	o.running.Store(int64(batch.ID))
	defer o.running.Store(0)
	o.runner.batchStarted.Notify()
	return cmp.Or(o.engine.Run(ctx, batch), ctx.Err())
}

// runningBatch returns the batch that the engine is running, or 0. Any goroutine may call it.
func (o *owner) runningBatch() store.BatchID { return store.BatchID(o.running.Load()) }
