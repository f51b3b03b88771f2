package jobs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// owner feeds a job's log to an engine under one claim. The log's batches fall into four runs:
//
//	... committed | in flight ... taken | pending ... processed | waiting ...
//
// The engine runs waiting batches while at most one commit is in flight. situation.decide says what to do next.
type owner struct {
	*registry.Job
	manager  *Manager
	store    *store.Store
	timeouts *timeouts
	// leaving ends when the job is to be handed back.
	leaving context.Context
	claim   store.Claim
	engine  *engine.Engine
	input   *log.Reader
	ticker  ticker
	inquiry
	// skips are the batches yet to be turned into dead letters, in order.
	skips []store.Skip
	// running is the batch that the engine is at, or 0. It is for the watchdog, which may call interrupt.
	running   atomic.Int64
	interrupt context.CancelCauseFunc
	// accused is set while Postgres may have a batch of this owner's down as on trial.
	accused atomic.Bool

	committed, taken, processed store.Position
	// through is the last batch to run for now. Only a rebuild ever reaches it.
	through int64
	// flight gets the outcome of the commit in flight, and is nil if there is none.
	flight                chan error
	pendingSince, lastRun time.Time
	// lastDeadLetter is no earlier than the last taken batch that has one.
	lastDeadLetter int64
	// untrimmable is the size that the caches had after a trim which changed keys kept over the limit.
	untrimmable int64
	// origins are the first sampled pushes among the pending batches.
	origins []log.Origin
	// loaded has the pending batches that are loads'.
	loaded map[int64]loadedBatch
}

func newOwner(t *tenure, grant store.Grant, open inquiry, input *log.Reader) *owner {
	j, start := t.Job, grant.Start
	j.Log.Progress.Resume(start.BatchID)
	j.Local.Watermark.Store(engine.Never)
	return &owner{
		Job: j, manager: t.manager, store: t.store, timeouts: &t.timeouts, leaving: t.leaving, claim: grant.Claim, inquiry: open, skips: grant.Skips, input: input, loaded: map[int64]loadedBatch{},
		committed: start, taken: start, processed: start, lastDeadLetter: start.BatchID, through: math.MaxInt64,
	}
}

// serve returns nil once the job is to be handed back and all that was processed is committed.
func (o *owner) serve(ctx context.Context) error {
	options := o.EngineOptions()
	options.MaxFanOut, options.MaxHeldBytes = o.manager.config.MaxFanOut, int(o.manager.config.MaxBatchMemory)
	o.engine = engine.New(o.Plan, o.StateReader(o.store.Latest(o.ID)), options)
	if o.Replaces != nil {
		return o.catchUp(ctx)
	}
	return o.work(ctx)
}

func (o *owner) work(ctx context.Context) (err error) {
	for err == nil {
		var s situation
		if s, err = o.survey(ctx); err != nil {
			break
		}
		switch s.decide() {
		case runBatch:
			err = o.runBatch(ctx)
		case startCommit:
			o.startCommit(ctx)
		case awaitCommit:
			err = o.land(<-o.flight)
		case awaitNews:
			err = o.awaitNews(ctx, s)
		case stop:
			return nil
		}
	}
	if o.flight != nil && <-o.flight == nil {
		o.committed = o.taken
	}
	return err
}

// survey takes in what has happened since the last step.
func (o *owner) survey(ctx context.Context) (situation, error) {
	select {
	case outcome := <-o.flight:
		if err := o.land(outcome); err != nil {
			return situation{}, err
		}
	default:
	}
	o.trim()
	nextID := o.processed.BatchID + 1
	accepted, awaited := o.Log.Progress.Backlog(o.taken.BatchID, o.processed.BatchID)
	next, err := o.input.Seek(ctx, nextID, accepted)
	if err == nil && o.leaving.Err() == nil && o.Replaces == nil {
		err = o.tick(ctx, next != nil)
	}
	o.Local.Watermark.Store(o.engine.Watermark())
	rows, bytes := o.engine.Pending()
	now := time.Now()
	if o.Log.Arriving.Load() > 0 {
		o.lastRun = now
	}
	config := &o.manager.config
	return situation{
		inFlight: o.flight != nil,
		pending:  o.processed.BatchID > o.taken.BatchID,
		input:    next != nil,
		awaited:  awaited,
		full:     int64(bytes) >= o.manager.memory.dirtyLimit() || o.processed.Bytes-o.taken.Bytes >= config.MaxBacklog/4 || cutEarly(),
		barrier:  next != nil && (next.Kind != log.KindPush && next.Kind != log.KindTick || next.IsStaged() || o.isolates(nextID)),
		closing:  o.leaving.Err() != nil || nextID > o.through,
		rows:     rows, age: now.Sub(o.pendingSince), quiet: now.Sub(o.lastRun), maxDelay: config.MaxCommitDelay,
	}, err
}

func (o *owner) runBatch(ctx context.Context) error {
	e, id := o.input.Current(), o.processed.BatchID+1
	o.skips = slices.DeleteFunc(o.skips, func(s store.Skip) bool { return s.LastID < id })
	skipped := len(o.skips) > 0 && o.skips[0].FirstID <= id
	switch {
	case skipped:
	case o.verdict != nil && o.verdict.first == id:
		return o.verdict
	case e.Unreadable != nil:
		return unreadableFault(e, id)
	case e.Kind == log.KindDelete && (!e.Earlier || !o.outdates(e.Deletion)):
		return o.deleteRows(ctx, e.Deletion, e.PositionAfter(o.processed, 0))
	case e.Kind == log.KindSwitch && o.Replaces == nil:
		if yields, err := o.yieldsAt(ctx, id); yields || err != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	batch := e.Batch(id)
	next := e.PositionAfter(o.processed, e.CountTuples(batch.Sources))
	if skipped {
		batch = o.skippedBatch(e, batch, o.skips[0].Cause)
	}
	if o.Replaces != nil {
		batch.Rejected = newlyRejected(e, batch, skipped)
	}
	if e.IsStaged() && !skipped {
		return blame(id, o.fold(ctx, e, batch, next))
	}
	if e.Kind == log.KindSetBack {
		return blame(id, o.setBack(ctx, e, batch, next))
	}
	if err := o.try(ctx, batch); err != nil {
		return blame(id, err)
	}
	o.noteLoad(e, batch)
	if o.lastRun = time.Now(); o.processed.BatchID == o.taken.BatchID {
		o.pendingSince = o.lastRun
	}
	o.processed = next
	o.noteOrigin(e)
	return nil
}

// blame puts an error down to a batch, if running it again would repeat that.
func blame(batchID int64, err error) error {
	if _, ok := errors.AsType[*engine.StepError](err); ok || errors.Is(err, store.ErrCorrupt) || errors.Is(err, joberr.ErrConflict) {
		return faultIn(batchID, err)
	}
	return err
}

// run gives the engine a batch, in the watchdog's sight.
func (o *owner) run(ctx context.Context, batch *engine.Batch) error {
	o.running.Store(batch.ID)
	defer o.running.Store(0)
	o.manager.busy.Notify()
	return cmp.Or(o.engine.Run(ctx, batch), ctx.Err())
}

func (o *owner) awaitNews(ctx context.Context, s situation) error {
	var due, tick <-chan time.Time
	if wait, comes := o.untilTick(); comes && o.ticker.last <= o.processed.BatchID {
		tick = time.After(max(wait, time.Millisecond))
	}
	if s.pending && !s.inFlight {
		due = time.After(s.untilDue())
	}
	select {
	case outcome := <-o.flight:
		return o.land(outcome)
	case <-o.Log.Progress.Wake:
	case <-due:
	case <-tick:
	case <-o.leaving.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}

// trim keeps the caches within the job's share. It makes some room, so that it is not needed after every batch.
func (o *owner) trim() {
	size, limit := int64(o.engine.CacheBytes()), o.manager.memory.cacheLimit.Load()
	if size > max(limit, o.untrimmable+o.untrimmable/8) {
		o.engine.Trim(int(limit / 4 * 3))
		size = int64(o.engine.CacheBytes())
		o.untrimmable = size
	}
	o.Local.CacheBytes.Store(size)
}
