package runner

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

// supervisor runs one job for as long as this server is in charge of it, with one owner after another.
//
// There is one way to recover, whatever went wrong: drop all that is in memory, claim the job again, and go on from
// what the database says is committed. A claim waits for any commit in flight and then changes the fencing token, so
// even a commit whose outcome was never heard of is by then either counted or can no longer succeed.
type supervisor struct {
	runner *Runner
	store  *store.Store
	job    *registry.Job
	// leaving ends when the job is to be released.
	leaving background.Scope
	// owner is nil between two claims.
	owner    atomic.Pointer[owner]
	timeouts timeouts
	// poison has what earlier owners found out about failing batches.
	poison poisonDetector
	// advanced says that the last owner committed something.
	advanced bool
	// failingSince is the time of the first error since the job last worked, or zero.
	failingSince time.Time
}

func newSupervisor(r *Runner, job *registry.Job) *supervisor {
	return &supervisor{runner: r, store: r.config.Store, job: job, leaving: background.NewScope(r.config.Group.Closing())}
}

// run returns once the job is another server's, is paused, has failed, is gone, or has been released.
func (s *supervisor) run() {
	defer s.leaving.End()
	defer s.endStall()
	life, closing := s.job.Life(), s.runner.config.Group.Closing()
	for delay := minRetryDelay; life.Err() == nil && closing.Err() == nil; {
		done, err := s.claimAndRun()
		if done {
			return
		}
		if s.advanced {
			delay = minRetryDelay
		}
		if err != nil && life.Err() == nil && !errors.Is(err, store.ErrFenced) {
			s.job.Instruments.AddRestart()
			s.noteFailure(err)
			s.job.Logger.Warn("the job will start again from its last commit", "error", err)
			background.Sleep(closing, delay)
			delay = min(2*delay, maxRetryDelay)
		}
	}
}

// claimAndRun runs one owner to its end, and reports whether the supervisor is done with the job.
func (s *supervisor) claimAndRun() (done bool, err error) {
	s.advanced = false
	o, err := s.claim()
	if err != nil {
		return errors.Is(err, store.ErrFenced), err
	}
	defer o.close()
	start := o.committed.BatchID
	committed, err := s.watch(o)
	s.advanced = committed > start
	return s.onOwnerEnded(o.claim, committed, err)
}

// claim takes the job in Postgres, and returns an owner that starts from its last commit. It must be closed.
func (s *supervisor) claim() (*owner, error) {
	// The reader is opened first, so that what is appended during the claim need not be read back.
	input := s.job.Log.OpenReader(func(ctx context.Context, call func(context.Context) error) error {
		return s.timeouts.call(ctx, 0, call)
	})
	var grant store.Grant
	err := s.timeouts.call(s.job.Life(), 0, func(ctx context.Context) (err error) {
		grant, err = s.store.Claim(ctx, s.job.ID, s.job.Generation)
		if err == nil && !s.job.IsOfEra(grant.Era) {
			// After a restore, this server may remember batches that the log no longer has. It is about to load the job anew.
			return cmp.Or(s.store.Release(ctx, grant.Claim), store.ErrFenced)
		}
		return err
	})
	if err != nil {
		input.Close()
		return nil, err
	}
	store.Reach("claim.after")
	return newOwner(s, grant, input), nil
}

// watch runs an owner until it ends or is interrupted, and returns the last batch known to be committed.
func (s *supervisor) watch(o *owner) (committed store.BatchID, err error) {
	var ctx context.Context
	ctx, o.interrupt = context.WithCancelCause(s.job.Life())
	defer o.interrupt(nil)
	s.owner.Store(o)
	defer s.owner.Store(nil)
	if !s.failingSince.IsZero() {
		defer s.watchRecovery(o.committed.BatchID)()
	}

	ended := make(chan error, 1)
	go func() { ended <- o.serve(ctx) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		select {
		case err = <-ended:
		case <-time.After(abandonAfter):
			s.job.Logger.Warn("a batch does not stop when told to, and is left running", "batch_id", o.runningBatch())
			return -1, context.Cause(ctx)
		}
	}
	return o.committed.BatchID, cmp.Or(context.Cause(ctx), err)
}

// onOwnerEnded releases the job, fails it, or leaves it to be claimed again, depending on what ended the owner.
func (s *supervisor) onOwnerEnded(claim store.Claim, committed store.BatchID, cause error) (done bool, err error) {
	failure, isBatchError := errors.AsType[*batchError](cause)
	switch {
	case cause == nil:
		err = s.timeouts.call(s.job.Life(), 0, func(ctx context.Context) error { return s.store.Release(ctx, claim) })
	case !isBatchError:
		err = cause
	case !failure.unproven && !failure.wantsMeasuring() && failure.last == committed+1:
		err = s.fail(claim, failure)
	default:
		// The next owner narrows it down to one batch, and commits all before that.
		s.poison.note(failure, committed)
		return false, nil
	}
	return err == nil, err
}

// fail records that the job, or its rebuild, cannot get past the next batch.
func (s *supervisor) fail(claim store.Claim, failure *batchError) error {
	err := s.timeouts.call(s.job.Life(), 0, func(ctx context.Context) error {
		if s.job.Replaces != nil {
			return s.store.FailRebuild(ctx, claim, failure.Error())
		}
		return s.store.Fail(ctx, claim, max(failure.last, failure.lostThrough), failure.Error())
	})
	if err == nil {
		s.job.Logger.Error("the job has failed", "error", failure)
		s.job.Log.Progress.Fail(failure.Error())
	}
	return err
}
