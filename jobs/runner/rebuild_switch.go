package runner

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/views"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// switchPoll is how often each side of a switch looks whether the other has got there.
const switchPoll = 20 * time.Millisecond

// deliveryTime is how long a switch waits for the sinks that the new version drops to deliver their last items.
const deliveryTime = 5 * time.Second

// wideningPasses is how often a switch may go through a table that it widens: it reads, deletes, writes and then copies the rows.
const wideningPasses = 4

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
	now, err := o.switchTime(ctx)
	if err != nil {
		return err
	}
	if err := o.finishViews(ctx, now); err != nil || o.leaving.Err() != nil {
		return err
	}
	if err := o.refuseFailures(ctx); err != nil {
		return err
	}
	update := o.switchUpdate(serving, now)
	update.Computed = o.computedResults()
	if update.DropsSinks && !o.job.Discards {
		if err := o.store.AwaitDroppedSinks(ctx, o.job.ID, update.Sinks, deliveryTime); err != nil {
			return err
		}
	}
	var widened int64
	err = o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		widened, err = o.store.BytesToWiden(ctx, update)
		return err
	})
	if err != nil {
		return err
	}
	err = o.timeouts.switchOver(ctx, wideningPasses*log.TransferTime(int(widened)), func(ctx context.Context) error {
		update.Check = o.checkWaitingPushes(ctx)
		return o.store.FinishRebuild(ctx, o.claim, update)
	})
	if errors.Is(err, store.ErrDependents) || errors.Is(err, store.ErrUndelivered) || errors.Is(err, errUnreadablePush) {
		return o.stopRebuild(err)
	}
	if err == nil {
		o.job.Logger.Info("the rebuilt version has taken over", "after_batch_id", o.through)
		_, _, err = o.runner.config.Jobs.Fetch(ctx, o.job.Name)
	}
	return err
}

// switchUpdate says which tables take the place of the serving version's. After a backfill, those that it computes are
// the only new ones.
func (o *owner) switchUpdate(serving store.Status, now time.Time) store.Update {
	old, backfill := o.job.Replaces, o.job.Backfill
	update := old.UpdateTo(o.job.Plan, o.job.Layout, serving, make([]store.TableMapping, len(o.job.Tables)))
	if backfill != nil {
		compared := o.compareForBackfill()
		update.Layout, update.Mappings = compared.Next, old.MappingsTo(o.job.Plan, compared)
		for i := range update.Mappings {
			update.Mappings[i].ChangesAt = &now // A state must keep the rows that the views were given as live.
		}
	}
	for i, past := range layout.CompareRebuilt(old.Layout, o.job.Layout).Pasts {
		state := o.job.Plan.States[i]
		if backfill != nil && !backfill.Computes(state) {
			continue
		}
		update.Mappings[i] = store.TableMapping{From: o.job.Tables[i], Recode: steps.Recoder(past.TableMapping)}
		if past.From != nil {
			update.Mappings[i].Past = &store.PriorHistory{From: old.TableOf(past.From), Columns: past.Columns, Merges: past.Merges}
		}
		if state.IsView() && state.View.Output != nil {
			update.Outputs = append(update.Outputs, o.rebuiltOutput(state.View))
		}
	}
	return update
}

func (o *owner) rebuiltOutput(view *plan.View) store.RebuiltOutput {
	output, old := store.RebuiltOutput{Feed: view.Output.Name, After: o.job.Tables[view.State.Index], Encode: views.EncodeChanges}, o.job.Replaces
	for _, before := range old.Plan.Views {
		if rows := old.Layout.Table(before.Name); rows != nil && before.Output != nil && before.Output.Name == output.Feed {
			output.Before = old.TableOf(rows)
		}
	}
	return output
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
