package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/retry"
	"github.com/tine-stream/tine/store"
)

// owner feeds a job's log to an engine under one claim. The log's batches fall into four runs, which end at its
// three positions:
//
//	... committed | in flight ... committing | pending ... processed | waiting ...
//
// The engine runs waiting batches while at most one commit is in flight, and the next commit covers all that are
// pending by then.
//
// The owner is a state machine on one goroutine. In each step it looks at its situation, situation.decide names the
// event that comes next, and one method handles that event. Only onIdle and onBlocked wait for anyone else, so tests can
// put the steps of several owners, appenders and updates in any order. An owner that has returned an error is dropped.
type owner struct {
	runner   *Runner
	store    *store.Store
	job      *registry.Job
	timeouts *timeouts
	claim    store.Claim
	// callsGo reports whether the job calls Go operators, whose memory no account sees.
	callsGo func() bool
	// leaving ends when the job is to be released.
	leaving context.Context
	// now and spawn are the owner's only clock for commits, and its only way to start one. Tests replace them.
	now   func() time.Time
	spawn func(write func())

	account *memory.Account
	input   *log.Reader
	engine  *engine.Engine
	ticker  ticker
	poison  poisonDetector
	// skips are the batches yet to be turned into dead letters, in order.
	skips []store.Skip
	// retries is nil until the owner comes to a retry.
	retries *retry.Resolver

	committed, committing, processed store.Position
	// through is the last batch to run for now. Only a rebuild ever reaches it.
	through store.BatchID
	// commitOutcome gets the outcome of the commit in flight, and is nil if there is none.
	commitOutcome chan error
	// committingBytes is about the size of that commit.
	committingBytes int64
	// pendingSince is when the first pending batch ran, and lastInput when there last was any input.
	pendingSince, lastInput time.Time
	// lastDeadLetter is no earlier than the last batch with a dead letter that has gone into a commit.
	lastDeadLetter store.BatchID
	// writesOnce says that the last commit had many rows, and that input had come back to few of them.
	writesOnce bool
	// untrimmable is the size that the caches had after a trim which changed keys kept over the limit.
	untrimmable int64
	// origins are the first sampled pushes among the pending batches.
	origins []log.Origin
	// connectors works out what the next commit adds to the counts of the connectors whose batches it covers.
	connectors log.ConnectorCounts
	// startedSources has the indexes of the sources that noteSourceStarts has recorded.
	startedSources []int

	// The rest is shared with other goroutines. running is the batch that the engine is at, or 0.
	running atomic.Int64
	// extraTurns is how many more times --max-batch-time that batch may take.
	extraTurns atomic.Int64
	// waits counts the calls of that batch that are waiting for its transaction.
	waits     atomic.Int32
	interrupt context.CancelCauseFunc
	// trialRecorded is set while Postgres may have one of this owner's batches down as on trial.
	trialRecorded atomic.Bool
}

func newOwner(s *supervisor, grant store.Grant, input *log.Reader) *owner {
	job, start := s.job, grant.Start
	job.Log.Progress.Resume(start.BatchID)
	job.Local.Watermark.Store(engine.Never)
	job.Local.Claimed.Store(true)
	return &owner{
		runner: s.runner, store: s.store, job: job, timeouts: &s.timeouts, claim: grant.Claim, leaving: s.leaving,
		callsGo: sync.OnceValue(func() bool { return callsGoOperators(job.Plan) }), now: time.Now, spawn: func(write func()) { go write() },
		account: s.runner.config.Memory.Open(), input: input, poison: s.poison.resume(grant), skips: grant.Skips,
		committed: start, committing: start, processed: start, lastDeadLetter: start.BatchID, through: math.MaxInt64,
	}
}

// close gives back the owner's memory. It is safe even if the owner's goroutine is stuck in a batch.
func (o *owner) close() {
	o.input.Close()
	o.account.Close()
	o.job.Local.Claimed.Store(false)
	o.job.Local.CacheBytes.Store(0)
}

// serve returns nil once the job is to be released and all that was processed is committed.
func (o *owner) serve(ctx context.Context) error {
	o.startEngine()
	if o.job.Replaces != nil {
		return o.catchUp(ctx)
	}
	return o.work(ctx)
}

// startEngine runs on the owner's own goroutine, because it may call Go operators, which may never return.
func (o *owner) startEngine() {
	options := o.job.EngineOptions()
	options.MaxFanOut, options.MaxHeldBytes = o.runner.config.MaxFanOut, int(o.runner.config.MaxBatchMemory)
	options.Account, options.MinHeadroom = o.account, o.runner.minHeadroom()
	options.Backfill, options.TakesAppends = o.job.Backfill, true
	o.engine = engine.New(o.job.Plan, o.job.StateReader(o.store.Latest(o.job.ID)), options)
}

// work takes steps until the owner has finished or one fails. No commit is in flight once it has returned.
func (o *owner) work(ctx context.Context) error {
	for {
		handled, err := o.step(ctx)
		if err == nil && handled != finished {
			continue
		}
		if o.commitOutcome != nil && <-o.commitOutcome == nil {
			o.committed = o.committing
		}
		return err
	}
}

// step handles one event, and returns which.
func (o *owner) step(ctx context.Context) (event, error) {
	select {
	case outcome := <-o.commitOutcome:
		return commitEnded, o.finishCommit(outcome)
	default:
	}
	s, err := o.look(ctx)
	if err != nil {
		return finished, err
	}
	next := s.decide()
	switch next {
	case batchReady:
		err = o.onBatchReady(ctx)
	case commitDue:
		o.startCommit(ctx)
	case blocked:
		err = o.onBlocked()
	case idle:
		err = o.onIdle(ctx, s)
	}
	return next, err
}

// look finds the next batch, which may be a tick that it appends, and returns all that the next event depends on.
func (o *owner) look(ctx context.Context) (situation, error) {
	o.trim()
	nextID, leaving := o.processed.BatchID+1, o.leaving.Err() != nil
	accepted, awaited := o.job.Log.Progress.Accepted(), o.job.Log.Progress.IsAwaited(o.committing.BatchID, o.processed.BatchID)
	next, err := o.input.Seek(ctx, nextID, accepted)
	if err == nil && !leaving && o.job.Replaces == nil {
		err = o.tick(ctx, next != nil)
	}
	o.job.Local.Watermark.Store(o.engine.Watermark())
	now := o.now()
	if o.job.Log.Arriving.Load() > 0 {
		o.lastInput = now
	}
	rows, bytes := o.engine.Pending()
	return situation{
		inFlight: o.commitOutcome != nil,
		pending:  o.hasPending(),
		input:    next != nil,
		awaited:  awaited,
		full:     o.isFull(rows, bytes),
		crowded:  o.isCrowded(),
		barrier:  next != nil && o.needsOwnCommit(next, nextID),
		closing:  leaving || nextID > o.through,
		rows:     rows, revisits: o.engine.Revisits(), age: now.Sub(o.pendingSince), quiet: now.Sub(o.lastInput), maxDelay: o.runner.config.MaxCommitDelay,
	}, err
}

func (o *owner) hasPending() bool { return o.processed.BatchID > o.committing.BatchID }

// isFull reports whether the pending batches hold as much memory, or as much of the backlog's limit, as they may.
func (o *owner) isFull(changedRows, changedBytes int) bool {
	return int64(changedBytes) >= o.dirtyLimit(changedRows) ||
		o.processed.Bytes-o.committing.Bytes >= o.runner.config.MaxBacklog/4 || cutEarly()
}

// onBatchReady runs the next batch. An error that would happen again is marked as that batch's.
func (o *owner) onBatchReady(ctx context.Context) error {
	if err := o.noteSourceStarts(ctx, o.input.Current()); err != nil {
		return err
	}
	batchID := o.processed.BatchID + 1
	err := o.runNextBatch(ctx)
	failure, inStep := errors.AsType[*engine.StepError](err)
	switch {
	case inStep && failure.HeldTooMuch:
		return errorInBatch(batchID, fmt.Errorf("batch %d takes more memory than the limit of %d MiB (--max-batch-memory) at step %s, "+
			"and cannot write that in pieces; push its tuples in smaller batches, or raise the limit", batchID, o.runner.config.MaxBatchMemory>>20, failure.Step))
	case inStep || errors.Is(err, store.ErrCorrupt) || errors.Is(err, engine.ErrMeasureFanOut):
		return errorInBatch(batchID, err)
	default:
		return err
	}
}

// onBlocked waits for the commit in flight, before which no further batch may run.
func (o *owner) onBlocked() error { return o.finishCommit(<-o.commitOutcome) }

// onIdle waits for anything that could change the situation.
func (o *owner) onIdle(ctx context.Context, s situation) error {
	var commitTimer, tickTimer <-chan time.Time
	if s.pending && !s.inFlight {
		commitTimer = time.After(s.untilDue())
	}
	if wait, comes := o.untilTick(); comes && o.ticker.last <= o.processed.BatchID {
		tickTimer = time.After(max(wait, time.Millisecond))
	}
	select {
	case outcome := <-o.commitOutcome:
		return o.finishCommit(outcome)
	case <-o.job.Log.Progress.Wake:
	case <-commitTimer:
	case <-tickTimer:
	case <-o.leaving.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}
