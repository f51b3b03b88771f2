package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/store"
)

const (
	// deathsBeforeTrials keeps trials out of an ordinary failover.
	deathsBeforeTrials = 2
	maxStrikes         = 3
	// quietTime is how long a server must live, for each strike, before it tries the batch again.
	quietTime = 2 * time.Second
)

// batchRange is the batches from first to last. The zero value has none.
type batchRange struct{ first, last store.BatchID }

// touches reports whether this batch, or the one before it, is in the range. Either way a commit must come between them.
func (r batchRange) touches(batchID store.BatchID) bool {
	return r.last > 0 && r.first <= batchID && batchID <= r.last+1
}

// batchError is an error that running its batches again would repeat.
type batchError struct {
	batchRange
	cause error
	// lostThrough is the last of the later batches that are lost with this one, or 0.
	lostThrough store.BatchID
	// unproven is set if another job may be to blame, and final if the batch must not be run again.
	unproven, final bool
}

func (e *batchError) Error() string { return e.cause.Error() }

// wantsMeasuring is true of the one error that another run of the batch can get past.
func (e *batchError) wantsMeasuring() bool { return errors.Is(e.cause, engine.ErrMeasureFanOut) }

func errorInBatch(batchID store.BatchID, cause error) *batchError {
	return &batchError{batchRange: batchRange{batchID, batchID}, cause: cause}
}

// poisonDetector finds the one batch that a job must fail on, and has all batches before it committed first.
//
// A batch that returns an error is easy to find: the next owner commits each of the suspects alone.
//
// A batch that kills its server reports no error. So once a job's owners keep dying, the batches that they may have been
// running go on trial: a server runs one such batch at a time, across all jobs, and first records in Postgres which it is.
// A death during a trial is a strike against that batch, any other death clears its strikes, and at maxStrikes the job
// fails. Servers also die for other reasons, so each new trial follows a longer quiet time, and a trial is recorded only
// if the batch has a way to kill: it calls Go operators, or its job's account has grown by much.
type poisonDetector struct {
	// Each of the suspects is committed alone.
	suspects batchRange
	// confirmed is an error that is returned in place of running its batch again.
	confirmed *batchError
	// measured are the uncommitted batches that have ended in engine.ErrMeasureFanOut.
	measured []store.BatchID
	// overgrown is a batch with Go operators that was running when the heap grew too much. It goes on trial.
	overgrown   store.BatchID
	overgrowths int

	// Batches up to trialsThrough go on trial too.
	trialsThrough store.BatchID
	strikes       int
	struckBatch   store.BatchID
}

// note takes in the error that ended an owner, which had committed up to this batch.
func (d *poisonDetector) note(failure *batchError, committed store.BatchID) {
	d.suspects = failure.batchRange
	switch {
	case failure.wantsMeasuring():
		d.measured = append(slices.DeleteFunc(d.measured, func(id store.BatchID) bool { return id <= committed }), failure.first)
	case failure.unproven && failure.first == d.overgrown:
		d.overgrowths++
	case failure.unproven:
		d.overgrown, d.overgrowths = failure.first, 1
	case failure.final:
		d.confirmed = failure
	}
}

// resume adds what the database knows of the job's dead owners.
func (d poisonDetector) resume(grant store.Grant) poisonDetector {
	if grant.Deaths < deathsBeforeTrials || grant.SuspectThrough <= grant.Start.BatchID {
		return d
	}
	d.trialsThrough, d.strikes, d.struckBatch = grant.SuspectThrough, grant.Strikes, grant.StruckBatch
	if d.strikes >= maxStrikes {
		d.confirmed = errorInBatch(d.struckBatch, fmt.Errorf("batch %d: %d servers in a row died while they were running it", d.struckBatch, d.strikes))
	}
	return d
}

// isolates reports whether all before a batch must be committed before it runs.
func (d *poisonDetector) isolates(batchID store.BatchID) bool {
	return d.suspects.touches(batchID) || d.strikes > 0 && d.struckBatch == batchID
}

func (d *poisonDetector) onTrial(batchID store.BatchID) bool {
	return batchID <= d.trialsThrough || batchID == d.overgrown
}

// try runs a batch, on trial if it is under suspicion.
func (o *owner) try(ctx context.Context, batch *engine.Batch) error {
	if !o.poison.onTrial(batch.ID) {
		return o.run(ctx, batch)
	}
	if batch.ID == o.poison.struckBatch {
		background.Sleep(ctx, time.Duration(o.poison.strikes)*quietTime)
	}
	select {
	case o.runner.trialTurn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// An interrupted trial ends at once, even if its batch never does.
	stop := context.AfterFunc(ctx, o.endTrial)
	defer func() {
		if stop() {
			o.endTrial()
		}
	}()
	if batch.ID == o.poison.overgrown {
		runtime.GC() // The watchdog must not take what the first try left behind for the usual heap.
	}
	if o.callsGo() {
		if err := o.recordTrial(o.runner.config.Group.Running(), batch.ID); err != nil {
			return err
		}
	}
	return o.run(ctx, batch)
}

// recordTrial records in Postgres that a batch is to blame if this server dies, unless its trial has just ended.
func (o *owner) recordTrial(ctx context.Context, batchID store.BatchID) error {
	o.trialRecorded.Store(true)
	return o.store.Heartbeat(ctx, func(p *store.Presence) {
		if o.trialRecorded.Load() && (o.callsGo() || o.runningBatch() == batchID) {
			p.TrialJob, p.TrialBatch = o.job.ID, batchID
		}
	})
}

func (o *owner) endTrial() {
	if o.trialRecorded.Swap(false) {
		// After an error, the next heartbeat carries the change.
		_ = o.store.Heartbeat(o.runner.config.Group.Running(), func(p *store.Presence) { p.TrialJob, p.TrialBatch = 0, 0 })
	}
	<-o.runner.trialTurn
}
