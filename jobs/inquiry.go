package jobs

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	// deathsBeforeTrials keeps trials out of an ordinary failover.
	deathsBeforeTrials = 2
	maxStrikes         = 3
	// quietTime is how long a node must live, for each strike, before it tries the batch again.
	quietTime = 2 * time.Second
)

// batchRange is the batches from first to last. The zero value has none.
type batchRange struct{ first, last int64 }

// touches reports whether this batch, or the one before it, is in the range.
func (r batchRange) touches(batchID int64) bool {
	return r.last > 0 && r.first <= batchID && batchID <= r.last+1
}

// batchError is an error that running its batches again would repeat.
type batchError struct {
	batchRange
	cause error
	// takesAlong is the last of the later batches that are lost with this one, or 0.
	takesAlong int64
	// unproven is set if another job may be to blame, and final if the batch must not be run again.
	unproven, final bool
}

func (e *batchError) Error() string { return e.cause.Error() }

func faultIn(batchID int64, cause error) *batchError {
	return &batchError{batchRange: batchRange{batchID, batchID}, cause: cause}
}

// inquiry finds the one batch that a job must fail on, and has all before it committed first.
//
// A batch that kills its node reports no error. So once owners keep dying, the batches that they may have been at go
// on trial: a node tries one at a time, whatever their jobs, and first tells Postgres which. A death during a trial is
// a strike against that batch, and any other death clears its strikes. To tell it from someone killing nodes, there
// is a longer quiet time before each new trial, and a trial counts only if the batch has a way to kill: it calls Go
// operators, or the watchdog has seen it take much memory.
type inquiry struct {
	// Each of the suspects is committed alone.
	suspects batchRange
	// verdict is a fault that is raised in place of running its batch.
	verdict *batchError
	// overgrown is a batch that was running when memory ran short. It goes on trial.
	overgrown   int64
	overgrowths int

	// Batches up to trialsThrough go on trial too.
	trialsThrough int64
	callsGo       bool
	strikes       int
	struck        int64
}

// note takes in the fault that ended an owner.
func (q *inquiry) note(fault *batchError) {
	q.suspects = fault.batchRange
	switch {
	case fault.unproven && fault.first == q.overgrown:
		q.overgrowths++
	case fault.unproven:
		q.overgrown, q.overgrowths = fault.first, 1
	case fault.final:
		q.verdict = fault
	}
}

// resume adds what the database knows of the job's dead owners.
func (q inquiry) resume(grant store.Grant, j *registry.Job) inquiry {
	if grant.Deaths < deathsBeforeTrials || grant.SuspectThrough <= grant.Start.BatchID {
		return q
	}
	_, err := plan.Build(j.Plan.Definition, plan.Options{Stored: true})
	q.trialsThrough, q.callsGo, q.strikes, q.struck = grant.SuspectThrough, err != nil, grant.Strikes, grant.StruckBatch
	if q.strikes >= maxStrikes {
		q.verdict = faultIn(q.struck, fmt.Errorf("batch %d: %d servers in a row died while they were running it", q.struck, q.strikes))
	}
	return q
}

// isolates reports whether all before a batch must be committed before it runs.
func (q *inquiry) isolates(batchID int64) bool {
	return q.suspects.touches(batchID) || q.strikes > 0 && q.struck == batchID
}

func (q *inquiry) onTrial(batchID int64) bool {
	return batchID <= q.trialsThrough || batchID == q.overgrown
}

// try runs a batch, on trial if it is under suspicion.
func (o *owner) try(ctx context.Context, batch *engine.Batch) error {
	if !o.onTrial(batch.ID) {
		return o.run(ctx, batch)
	}
	if batch.ID == o.struck {
		background.Sleep(ctx, time.Duration(o.strikes)*quietTime)
	}
	select {
	case o.manager.trials <- struct{}{}:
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
	if batch.ID == o.overgrown {
		runtime.GC() // The watchdog must not take what the first try left behind for the usual heap.
	}
	if o.callsGo {
		if err := o.accuse(o.manager.group.Running(), batch.ID); err != nil {
			return err
		}
	}
	return o.run(ctx, batch)
}

// accuse tells Postgres that a batch is to blame if this node dies, unless its trial has just ended.
func (o *owner) accuse(ctx context.Context, batchID int64) error {
	o.accused.Store(true)
	return o.store.Heartbeat(ctx, func(p *store.Presence) {
		if o.accused.Load() && (o.callsGo || o.running.Load() == batchID) {
			p.TrialJob, p.TrialBatch = o.ID, batchID
		}
	})
}

func (o *owner) endTrial() {
	if o.accused.Swap(false) {
		// After an error, the next heartbeat carries the change.
		_ = o.store.Heartbeat(o.manager.group.Running(), func(p *store.Presence) { p.TrialJob, p.TrialBatch = 0, 0 })
	}
	<-o.manager.trials
}
