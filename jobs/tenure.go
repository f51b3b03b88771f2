package jobs

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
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
	*registry.Job
	manager  *Manager
	store    *store.Store
	timeouts timeouts
	// leaving ends when the job is to be handed back.
	leaving background.Scope
	owner   atomic.Pointer[owner]
	// inquiry is what the earlier owners found out.
	inquiry inquiry
	// advanced says that the last owner committed something.
	advanced bool
	// failingSince is the time of the first error since the job last worked, or zero.
	failingSince time.Time
}

// adopt starts a tenure, unless there is one.
func (m *Manager) adopt(j *registry.Job) {
	if j.Unusable != nil || !j.Local.Owned.CompareAndSwap(false, true) {
		return
	}
	t := &tenure{Job: j, manager: m, store: m.store, leaving: background.NewScope(m.group.Closing())}
	m.supervisors.Store(j, t)
	if !m.group.Go(t.run) {
		t.leaving.End()
	}
}

// observe starts or stops this node's owner to match a status. A job that has no owner is left to the placement.
func (m *Manager) observe(j *registry.Job, status store.Status) {
	if status.Owner == m.store.Node() {
		m.adopt(j)
	} else if status.Owner != 0 || !status.Runnable() {
		m.doubt(j)
	}
	m.observeRebuild(j, status.Rebuild)
}

func (m *Manager) tenureOf(j *registry.Job) *tenure {
	found, _ := m.supervisors.Load(j)
	t, _ := found.(*tenure)
	return t
}

// currentOwner returns nil unless this node has a claim on the job.
func (m *Manager) currentOwner(j *registry.Job) *owner {
	if t := m.tenureOf(j); t != nil {
		return t.owner.Load()
	}
	return nil
}

// doubt has the job claimed again if this node owns it, which ends the tenure if it is no longer this node's.
func (m *Manager) doubt(j *registry.Job) {
	if o := m.currentOwner(j); o != nil {
		o.interrupt(store.ErrFenced)
	}
}

// run lasts until the job is another node's, is paused, has failed or is gone, or is handed back.
func (t *tenure) run() {
	defer t.Local.Owned.Store(false)
	defer t.manager.supervisors.Delete(t.Job)
	defer t.leaving.End()
	defer t.endStall()
	for delay := minRetryDelay; t.Life().Err() == nil && t.manager.group.Closing().Err() == nil; {
		over, err := t.term()
		if over {
			return
		}
		if t.advanced {
			delay = minRetryDelay
		}
		if err != nil && t.Life().Err() == nil && !errors.Is(err, store.ErrFenced) {
			t.Tally.Restarts.Add(1)
			t.noteFailure(err)
			t.Logger.Warn("the job will start again from its last commit", "error", err)
			background.Sleep(t.manager.group.Closing(), delay)
			delay = min(2*delay, maxRetryDelay)
		}
	}
}

// term claims the job and runs one owner. It reports whether the tenure is over.
func (t *tenure) term() (over bool, err error) {
	t.advanced = false
	input := t.Log.OpenReader(func(ctx context.Context, call func(context.Context) error) error {
		return t.timeouts.call(ctx, 0, call)
	})
	defer input.Close()
	defer t.Local.CacheBytes.Store(0)
	var grant store.Grant
	err = t.timeouts.call(t.Life(), 0, func(ctx context.Context) (err error) {
		grant, err = t.store.Claim(ctx, t.ID, t.Generation)
		return err
	})
	if err != nil {
		return errors.Is(err, store.ErrFenced), err
	}
	store.Reach("claim.after")

	committed, err := t.supervise(newOwner(t, grant, t.inquiry.resume(grant, t.Job), input))
	t.advanced = committed > grant.Start.BatchID
	fault, isFault := errors.AsType[*batchError](err)
	switch {
	case err == nil:
		err = t.timeouts.call(t.Life(), 0, func(ctx context.Context) error { return t.store.Release(ctx, grant.Claim) })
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
	ctx, o.interrupt = context.WithCancelCause(t.Life())
	defer o.interrupt(nil)
	t.owner.Store(o)
	defer t.owner.Store(nil)
	t.Local.Claimed.Store(true)
	defer t.Local.Claimed.Store(false)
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
			t.Logger.Warn("a batch does not stop when told to, and is left running", "batch_id", o.running.Load())
			return -1, context.Cause(ctx)
		}
	}
	return o.committed.BatchID, cmp.Or(context.Cause(ctx), err)
}

func (t *tenure) fail(claim store.Claim, fault *batchError) error {
	err := t.timeouts.call(t.Life(), 0, func(ctx context.Context) error {
		if t.Replaces != nil {
			return t.store.FailRebuild(ctx, claim, fault.Error())
		}
		return t.store.Fail(ctx, claim, max(fault.last, fault.takesAlong), fault.Error())
	})
	if err == nil {
		t.Logger.Error("the job has failed", "error", fault)
		t.Log.Progress.Fail(fault.Error())
	}
	return err
}
