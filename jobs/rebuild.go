package jobs

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// A rebuild is a second job value for the same log, which no request reaches. It has tenures and owners like any
// other, but they append no ticks, write no outputs, and stop at the batch that the serving version has committed.
// The two change places at a batch of its own, so each batch's outputs come from exactly one of them.

// briefRound is a round of a rebuild that is short enough for the serving version to wait out the next.
const briefRound = time.Second

// RebuildStatus says how far a rebuild has come, or why it has failed.
type RebuildStatus struct {
	CommittedBatchID int64
	// DeadLetters counts the tuples that have failed in it, and had not failed before.
	DeadLetters int64
	Error       string
}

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
		return u.lose(slices.Concat(lost, removed), "add ?discard=true to rebuild without that")
	}
	err = u.manager.store.StartRebuild(ctx, update, u.Discard)
	for _, loss := range c.Replaced {
		u.result.Dropped = append(u.result.Dropped, loss.Item)
	}
	return err
}

// lostInRebuild lists the input that a rebuild from this log would lack, or take otherwise than it is declared.
func (u *updater) lostInRebuild(ctx context.Context, logged *logCheck, backlog store.Backlog) (lost []layout.Item, err error) {
	swept, err := sweptTuples(ctx, backlog)
	if err != nil {
		return nil, err
	}
	if swept > 0 {
		message := fmt.Sprintf("the batches up to %d, because the log no longer reaches back to the first tuple %s", backlog.After, amount(swept, "tuple"))
		lost = append(lost, layout.Item{Path: "retain", Message: message})
	}
	misfits, err := logged.lost(ctx, backlog)
	if err != nil {
		return nil, err
	}
	// The old version takes pushes until the switch, so a source that does not fit counts even if it has had none yet.
	for _, source := range u.old.Plan.Sources {
		if o, found := logged.misfit(source.Name, source.Fields); found && logged.counts[o.Item] == 0 {
			misfits = append(misfits, logged.withCount(o.Item))
		}
	}
	unrepeatable, err := u.manager.lostSparkBatches(ctx, u.old, u.plan, backlog)
	return slices.Concat(lost, misfits, unrepeatable), err
}

// observeRebuild has this node run the rebuild unless another does. The claim decides between them.
func (m *Manager) observeRebuild(j *registry.Job, status store.Rebuild) {
	switch r := j.Rebuild(); {
	case r == nil || j.Layout == nil || r.Generation != status.Rebuilding:
	case status.RebuildOwner == 0 || status.RebuildOwner == m.store.Node():
		m.adopt(r)
	default:
		m.doubt(r)
	}
}

// catchUp runs a rebuild in rounds, each up to where the serving version was at its start, and then has it take over.
// If the rounds do not get shorter it takes over all the same, since it would never draw level otherwise.
func (o *owner) catchUp(ctx context.Context) error {
	for last := time.Duration(math.MaxInt64); ; {
		start := time.Now()
		if _, err := o.runRound(ctx); err != nil || o.leaving.Err() != nil {
			return err
		}
		took := time.Since(start)
		if took < briefRound || took >= last {
			break
		}
		last = took
	}
	err := o.takeOver(ctx)
	if err != nil || o.leaving.Err() != nil {
		o.postponeSwitch()
	}
	return err
}

// runRound commits the batches that the serving version has, and returns its status.
func (o *owner) runRound(ctx context.Context) (serving store.Job, err error) {
	err = o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		serving, err = o.store.Job(ctx, o.Name)
		return err
	})
	if err != nil {
		return serving, err
	}
	if serving.ID != o.ID || serving.Rebuilding != o.Generation {
		return serving, store.ErrFenced
	}
	o.Log.Progress.Accept(serving.Accepted)
	o.through = serving.Committed
	return serving, o.work(ctx)
}
