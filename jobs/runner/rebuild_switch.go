package runner

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// switchPoll is how often each side of a switch looks whether the other has got there.
const switchPoll = 20 * time.Millisecond

// switchOver appends the switch's batch, follows the serving version up to it, and commits it with the rebuilt tables.
func (o *owner) switchOver(ctx context.Context) error {
	if err := o.refuseFailures(ctx); err != nil {
		return err
	}
	empty := log.SwitchRun(o.job.ID, o.job.Replaces.Version)
	var switchID store.BatchID
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		switchID, err = o.store.AwaitSwitch(ctx, o.claim, empty)
		return err
	})
	if err != nil {
		return err
	}
	store.Reach("rebuild.held")
	for {
		serving, err := o.runRound(ctx)
		if err != nil || o.leaving.Err() != nil {
			return err
		}
		runs := serving.Runnable() && (o.job.Replaces.Unusable == nil || serving.Owner != 0)
		if serving.Committed+1 >= switchID || !runs {
			return o.finishRebuild(ctx, serving.Status)
		}
		background.Sleep(ctx, switchPoll)
	}
}

func (o *owner) finishRebuild(ctx context.Context, serving store.Status) error {
	if err := o.refuseFailures(ctx); err != nil {
		return err
	}
	mappings := make([]store.TableMapping, len(o.job.Tables))
	for i, past := range layout.CompareRebuilt(o.job.Replaces.Layout, o.job.Layout).Pasts {
		mappings[i].From = o.job.Tables[i]
		if past.From != nil {
			mappings[i].Past = &store.PriorHistory{From: o.job.Replaces.TableOf(past.From), Columns: past.Columns, Merges: past.Merges}
		}
	}
	update := o.job.Replaces.UpdateTo(o.job.Plan, o.job.Layout, serving, mappings)
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) error { return o.store.FinishRebuild(ctx, o.claim, update) })
	if errors.Is(err, store.ErrDependents) {
		return o.stopRebuild(err)
	}
	if err == nil {
		o.job.Logger.Info("the rebuilt version has taken over", "after_batch_id", o.through)
		_, _, err = o.runner.config.Jobs.Fetch(ctx, o.job.Name)
	}
	return err
}

// stopRebuild returns the error that ends a rebuild for good, once it has committed all that it has run.
func (o *owner) stopRebuild(cause error) error { return errorInBatch(o.committed.BatchID+1, cause) }

// postponeSwitch lets the serving version go on. If that fails, the rebuild has ended, or its next owner goes on with it.
func (o *owner) postponeSwitch() {
	_ = o.timeouts.call(o.job.Life(), 0, func(ctx context.Context) error { return o.store.PostponeSwitch(ctx, o.claim) })
}

// yieldsAt reports whether the serving version must leave a switch's batch to the rebuild. If so, it has waited a moment.
func (o *owner) yieldsAt(ctx context.Context, batchID store.BatchID) (yields bool, err error) {
	err = o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		yields, err = o.store.IsSwitch(ctx, o.job.ID, batchID)
		return err
	})
	if yields {
		background.Sleep(ctx, switchPoll)
	}
	return yields, err
}
