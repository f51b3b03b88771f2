package jobs

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 2 * time.Second
	// abandonAfter is how long an owner that has been told to stop is waited for. A Go operator may never return.
	abandonAfter = time.Second
)

// tenure is this node's time in charge of a job. It has one owner after another, each under a claim of its own.
//
// There is one way to recover, whatever went wrong: drop all that is in memory, claim the job again, and go on from
// what the database says is committed.
type tenure struct {
	*job
	// leaving ends when the job is to be handed back.
	leaving signal
	owner   atomic.Pointer[owner]
	// inquiry is what the earlier owners found out.
	inquiry inquiry
	// advanced says that the last owner committed something.
	advanced bool
	// failingSince is the time of the first error since the job last worked, or zero.
	failingSince time.Time
}

// adopt starts a tenure, unless there is one.
func (j *job) adopt() {
	if j.unusable != nil || j.ownedHere() {
		return
	}
	t := &tenure{job: j, leaving: newSignal(j.manager.closing)}
	if !j.tenure.CompareAndSwap(nil, t) || !j.manager.startWorker(t.run) {
		t.leaving.end()
	}
}

// currentOwner returns nil unless this node has a claim on the job.
func (j *job) currentOwner() *owner {
	if t := j.tenure.Load(); t != nil {
		return t.owner.Load()
	}
	return nil
}

// doubt has the job claimed again if this node owns it, which ends the tenure if it is no longer this node's.
func (j *job) doubt() {
	if o := j.currentOwner(); o != nil {
		o.interrupt(store.ErrFenced)
	}
}

// run lasts until the job is another node's, is paused, has failed or is gone, or is handed back.
func (t *tenure) run() {
	defer t.tenure.Store(nil)
	defer t.leaving.end()
	defer t.endStall()
	for delay := minRetryDelay; t.life.Err() == nil && t.manager.closing.Err() == nil; {
		over, err := t.term()
		if over {
			return
		}
		if t.advanced {
			delay = minRetryDelay
		}
		if err != nil && t.life.Err() == nil && !errors.Is(err, store.ErrFenced) {
			t.tally.restarts.Add(1)
			t.noteFailure(err)
			t.logger.Warn("the job will start again from its last commit", "error", err)
			sleep(t.manager.closing, delay)
			delay = min(2*delay, maxRetryDelay)
		}
	}
}

// term claims the job and runs one owner. It reports whether the tenure is over.
func (t *tenure) term() (over bool, err error) {
	t.advanced = false
	t.tail.setOpen(true)
	defer t.tail.setOpen(false)
	defer t.cacheBytes.Store(0)
	var grant store.Grant
	err = t.timeouts.call(t.life, 0, func(ctx context.Context) (err error) {
		grant, err = t.store.Claim(ctx, t.id, t.generation)
		return err
	})
	if err != nil {
		return errors.Is(err, store.ErrFenced), err
	}
	store.Reach("claim.after")

	committed, err := t.supervise(newOwner(t, grant, t.inquiry.resume(grant, t.job)))
	t.advanced = committed > grant.Start.BatchID
	fault, isFault := errors.AsType[*batchError](err)
	switch {
	case err == nil:
		err = t.timeouts.call(t.life, 0, func(ctx context.Context) error { return t.store.Release(ctx, grant.Claim) })
	case isFault && !fault.unproven && fault.last == committed+1:
		err = t.fail(grant.Claim, fault)
	case isFault:
		t.inquiry.note(fault)
		return false, nil
	}
	return err == nil, err
}

// supervise runs an owner until it ends or is interrupted, and returns the last batch known to be committed.
func (t *tenure) supervise(o *owner) (committed int64, err error) {
	var ctx context.Context
	ctx, o.interrupt = context.WithCancelCause(t.life)
	defer o.interrupt(nil)
	t.owner.Store(o)
	defer t.owner.Store(nil)
	if !t.failingSince.IsZero() {
		defer t.watchRecovery(o.committed.BatchID)()
	}

	ended := make(chan error, 1)
	go func() { ended <- o.serve(ctx) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		select {
		case err = <-ended:
		case <-time.After(abandonAfter):
			t.logger.Warn("a batch does not stop when told to, and is left running", "batch_id", o.running.Load())
			return -1, context.Cause(ctx)
		}
	}
	return o.committed.BatchID, cmp.Or(context.Cause(ctx), err)
}

func (t *tenure) fail(claim store.Claim, fault *batchError) error {
	err := t.timeouts.call(t.life, 0, func(ctx context.Context) error {
		if t.replaces != nil {
			return t.store.FailRebuild(ctx, claim, fault.Error())
		}
		return t.store.Fail(ctx, claim, max(fault.last, fault.takesAlong), fault.Error())
	})
	if err == nil {
		t.logger.Error("the job has failed", "error", fault)
		t.progress.fail(fault.Error())
	}
	return err
}
