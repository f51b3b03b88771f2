package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/erase"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// erasureTurns is how many times --max-batch-time an erasure may take. It reads whole states, and no user could split it.
const erasureTurns = 1000

// erase runs the batch of an erasure as a commit of its own. All before it is committed. An erasure that has ended is an
// empty batch, since the log has none of its tuples.
func (o *owner) erase(ctx context.Context, e *log.Entry) error {
	var stored *store.Erasure
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		stored, err = o.store.ErasureAt(ctx, o.job.ID, e.FirstID)
		return err
	})
	if err != nil {
		return err
	}
	batch, next := o.cut(e, e.FirstID)
	if stored == nil || stored.Value == "" {
		return o.process(ctx, e, batch, next)
	}
	target, err := erase.NewTarget(o.job, stored.Field, []byte(stored.Value))
	if err != nil {
		return errorInBatch(batch.ID, fmt.Errorf("batch %d, an erasure: %w", batch.ID, err))
	}
	if err := o.copyErasedStates(ctx, stored); err != nil || o.leaving.Err() != nil {
		return err
	}
	o.extraTurns.Store(erasureTurns)
	defer o.extraTurns.Store(0)
	tx := &transaction{owner: o, to: next}
	defer tx.close()
	removed := map[*plan.State]int64{}
	batch.Transaction, batch.FanOutLimit, batch.Erasure = tx, unlimitedFanOut, target.Erasure
	if err := o.runRemovals(ctx, e, batch, tx, o.erasedRows(target, next, removed)); err != nil {
		return err
	}
	err = o.commitInPieces(ctx, tx, func(ctx context.Context, commit *store.OpenCommit) error {
		if o.job.Replaces != nil {
			return nil
		}
		counts := erase.Counts{}
		for _, state := range o.job.Plan.States {
			counts.AddState(state, removed[state], target.Removed(state))
		}
		return commit.ApplyErasure(ctx, counts)
	})
	if err != nil {
		return err
	}
	o.forgetStates()
	o.runner.config.OnErasure()
	return nil
}

// erasedRows returns the removals of the value's rows, which count them in removed as they go.
func (o *owner) erasedRows(target *erase.Target, at store.Position, removed map[*plan.State]int64) (removals []removal) {
	for _, state := range o.job.Plan.States {
		if !target.HasRowsIn(state) || state.Internal && state.View != nil || !o.job.Backfill.Writes(state) {
			continue
		}
		r := removal{state: state, RowDeletion: &store.RowDeletion{From: target.Candidates(state)}}
		r.Choose = func(rows *column.StateRows) column.Selection {
			chosen := target.RowsIn(state, rows.Rows())
			if removed[state] += int64(len(chosen)); state.View != nil {
				return nil // A view removes its own.
			}
			return chosen
		}
		if isKeyedSource := state.Progress != nil && state.TTL > 0; isKeyedSource {
			r.withdrawn = func(rows column.Rows) column.Selection { return withoutFinalRows(rows, at) }
		}
		if state.View != nil {
			removals = slices.Insert(removals, 0, r) // Its rows are counted before the removal of others changes them.
		} else {
			removals = append(removals, r)
		}
	}
	return removals
}

// copyErasedStates has a backfill withdraw the rows that the serving version has erased, before its views are purged of them.
// It stops the backfill if the value has been pushed again since, because the views would lose those rows and the copies not.
func (o *owner) copyErasedStates(ctx context.Context, stored *store.Erasure) error {
	if o.job.Backfill == nil {
		return nil
	}
	if err := o.copyStates(ctx); err != nil {
		return err
	}
	serving, err := erase.NewTarget(o.job.Replaces, stored.Field, []byte(stored.Value))
	if err != nil {
		return err
	}
	for _, copied := range o.job.Backfill.Copied {
		state := o.job.Replaces.Plan.State(copied.Name)
		if state == nil {
			continue
		}
		switch rows, err := serving.CountRows(ctx, o.store, state); {
		case err != nil:
			return err
		case rows > 0:
			return o.stopRebuild(fmt.Errorf("the value that batch %d erases has come into %q again; put the topology once more when the erasure is done",
				stored.BatchID, state.Name))
		}
	}
	return nil
}
