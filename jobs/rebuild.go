package jobs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// A rebuild is a second job value for the same log, which no request reaches. It has tenures and owners like any
// other, but they append no ticks, write no feeds, and stop at the batch that the serving version has committed.
// There the two change places, so each batch's outputs come from exactly one of them.

// briefRound is a round of a rebuild that is short enough for the serving version to wait out the next.
const briefRound = time.Second

// RebuildStatus says how far a rebuild has come, or why it has failed.
type RebuildStatus struct {
	CommittedBatchID int64
	Error            string
}

func (u *updater) startRebuild(ctx context.Context, status store.Status) error {
	u.result = Update{Action: ActionRebuild, Rebuilt: plan.Held(u.plan)}
	update := u.old.updateTo(u.plan, status, nil)
	update.DryRun = u.DryRun
	update.Check = func(log store.Backlog) error {
		// The old version takes pushes until the switch.
		lost, err := u.misfitsOf(append(log.Definitions, string(u.old.plan.Definition)), "its tuples in the log")
		if err != nil {
			return err
		}
		unrepeatable, err := u.old.lostSparkBatches(ctx, u.plan, log.After)
		if lost = append(lost, unrepeatable...); err != nil {
			return err
		}
		if log.Truncated {
			message := fmt.Sprintf("the batches up to %d, because the log no longer reaches back to the first tuple", log.After)
			lost = slices.Insert(lost, 0, plan.Item{Path: "retain", Message: message})
		}
		return u.lose(lost, "add ?discard=true to rebuild without that")
	}
	err := u.manager.store.StartRebuild(ctx, update, u.Discard)
	for _, item := range plan.Held(u.old.plan) {
		if !slices.Contains(u.result.Rebuilt, item) {
			u.result.Dropped = append(u.result.Dropped, item)
		}
	}
	return err
}

// rebuildGeneration returns that of the rebuild which this node knows of, or 0.
func (j *job) rebuildGeneration() int {
	if r := j.rebuild.Load(); r != nil {
		return r.generation
	}
	return 0
}

// learnRebuild brings what this node knows of the job's rebuild up to date. If stored is old, the next poll does.
func (j *job) learnRebuild(stored store.Job) {
	j.rebuildMutex.Lock()
	defer j.rebuildMutex.Unlock()
	if j.rebuildGeneration() == stored.Rebuilding {
		return
	}
	var r *job
	if stored.Rebuilding != 0 {
		p, err := j.manager.buildStoredPlan(stored.RebuildDefinition)
		r = newJob(j.manager, store.Status{ID: j.id, Name: j.name, Version: j.version + 1, Generation: stored.Rebuilding, Era: j.era}, p, err)
		r.life.end()
		r.life, r.logger, r.replaces, r.discards = newSignal(j.life), r.logger.With("rebuild", true), j, stored.RebuildDiscards
	}
	if old := j.rebuild.Swap(r); old != nil {
		old.life.end()
	}
}

// observeRebuild has this node run the rebuild unless another does. The claim decides between them.
func (j *job) observeRebuild(status store.Rebuild) {
	switch r := j.rebuild.Load(); {
	case r == nil || j.unusable != nil || r.generation != status.Rebuilding:
	case status.RebuildOwner == 0 || status.RebuildOwner == j.store.Node():
		r.adopt()
	default:
		r.doubt()
	}
}

// withRebuild returns the job and its rebuild, if it has one.
func (j *job) withRebuild() []*job {
	if r := j.rebuild.Load(); r != nil {
		return []*job{j, r}
	}
	return []*job{j}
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
		// If this fails, the rebuild has ended, or its next owner ends the hold.
		_ = o.hold(o.life, false)
	}
	return err
}

// runRound commits the batches that the serving version has, and returns its status.
func (o *owner) runRound(ctx context.Context) (serving store.Job, err error) {
	err = o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		serving, err = o.store.Job(ctx, o.name)
		return err
	})
	if err != nil {
		return serving, err
	}
	if serving.ID != o.id || serving.Rebuilding != o.generation {
		return serving, store.ErrFenced
	}
	o.progress.accept(serving.Accepted)
	o.through = serving.Committed
	return serving, o.work(ctx)
}

func (o *owner) hold(ctx context.Context, held bool) error {
	return o.timeouts.call(ctx, o.manager.config.MaxCommitDelay, func(ctx context.Context) error { return o.store.Hold(ctx, o.claim, held) })
}

func (o *owner) takeOver(ctx context.Context) error {
	if err := o.hold(ctx, true); err != nil {
		return err
	}
	store.Reach("rebuild.held")
	serving, err := o.runRound(ctx)
	if err != nil || o.leaving.Err() != nil {
		return err
	}
	update := o.replaces.updateTo(o.plan, serving.Status, heirsOf(plan.Compare(o.plan, o.plan), o.plan, o.tables))
	err = o.timeouts.call(ctx, 0, func(ctx context.Context) error { return o.store.FinishRebuild(ctx, o.claim, update) })
	if errors.Is(err, store.ErrDependents) {
		return &batchError{batchRange: batchRange{o.through + 1, o.through + 1}, cause: err}
	}
	if err == nil {
		o.logger.Info("the rebuilt version has taken over", "batch_id", o.through)
		_, _, err = o.manager.load(ctx, o.name)
	}
	return err
}

// outdates reports whether a deletion that an earlier version took is to be passed over, since it has no meaning now.
func (j *job) outdates(d deletion) bool {
	_, err := j.newMatcher(d.State, Filter{d.Equal, d.Where})
	return errors.Is(err, ErrNotFound) || err != nil && j.discards
}
