package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/store"
)

// retainPath is that of the loss of the batches which have been swept.
const retainPath = "retain"

func (u *updater) startRebuild(ctx context.Context, status store.Status) error {
	next := u.plan.Layout()
	c := layout.CompareRebuilt(u.old.Layout, next)
	u.result = Update{Action: ActionRebuild, Rebuilt: next.Held()}
	removed, err := u.measure(ctx, c.Removed)
	if err != nil {
		return err
	}
	update := u.old.UpdateTo(u.plan, next, status, nil)
	update.DryRun = u.DryRun
	logged := &logCheck{next: u.plan, rebuilds: true}
	update.Check = func(backlog store.Backlog) error {
		lost, err := u.lostInRebuild(ctx, logged, backlog)
		if err != nil {
			return err
		}
		return u.recordLoss(ctx, backlog, slices.Concat(lost, removed), "add ?discard=true to rebuild without that")
	}
	if err := u.awaitDroppedSinks(ctx); err != nil {
		return err
	}
	err = u.catalog.store.StartRebuild(ctx, update, u.Discard)
	u.addReplaced(c.Replaced)
	return err
}

// addReplaced lists what a rebuild drops with no need of a discard. It comes after the checks.
func (u *updater) addReplaced(losses []layout.Loss) {
	for _, loss := range losses {
		u.result.Dropped = append(u.result.Dropped, loss.Item)
	}
}

// lostInRebuild lists the input that a rebuild from this log would lack, or take otherwise than it is declared.
func (u *updater) lostInRebuild(ctx context.Context, logged *logCheck, backlog store.Backlog) (lost []layout.Item, err error) {
	swept, err := sweptTuples(ctx, backlog)
	if err != nil {
		return nil, err
	}
	if swept > 0 {
		message := fmt.Sprintf("the batches up to %d, because the log no longer reaches back to the first tuple %s", backlog.After, amount(swept, "tuple"))
		lost = append(lost, layout.Item{Path: retainPath, Message: message})
	}
	incompatible, err := logged.lost(ctx, backlog)
	if err != nil {
		return nil, err
	}
	// The old version takes pushes until the switch, so a source that does not fit counts even if it has had none yet.
	for _, source := range u.old.Plan.Sources {
		if o, found := logged.incompatibility(source.Name, source.Fields); found && logged.counts[o.Item] == 0 {
			incompatible = append(incompatible, logged.withCount(o.Item))
		}
	}
	unrepeatable, err := u.lostComputedBatches(ctx, backlog)
	return slices.Concat(lost, incompatible, unrepeatable), err
}
