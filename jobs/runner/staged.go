package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// runStaged runs a batch whose partial results were computed elsewhere, as a commit of its own that it writes piece by
// piece. All before it is committed. The staged results fit only the version that took the batch, so for any other they
// are computed again.
func (o *owner) runStaged(ctx context.Context, e *log.Entry, batch *engine.Batch, next store.Position) error {
	pieces := o.input.StagedPartials(ctx, e.Load)
	if e.Earlier || o.job.Replaces != nil {
		pieces = o.recomputedPartials(ctx, e, batch)
	}
	// The first piece can take long to compute, and no transaction or time limit should be running meanwhile.
	pull, stop := iter.Pull2(pieces)
	defer stop()
	piece, err, more := pull()
	if err != nil {
		return err
	}
	f := o.startFold(ctx, next)
	batch.Partials = &engine.Partials{Write: f.write, Pieces: func(yield func(engine.Piece, error) bool) {
		for more && yield(piece, err) {
			piece, err, more = pull()
		}
	}}
	runErr := o.try(ctx, batch)
	if runErr == nil {
		o.noteLoad(e, batch)
		o.processed = next
	}
	return f.finish(ctx, runErr)
}

// folding is a commit that is written while its batch runs.
type folding struct {
	*owner
	parts chan store.Part
	// work has what the batch did, or why it did not finish, once parts is closed.
	work    store.Work
	workErr error
	// ended is closed once the transaction has, with this outcome.
	ended   chan struct{}
	outcome error
	started time.Time
}

func (o *owner) startFold(ctx context.Context, next store.Position) *folding {
	f := &folding{owner: o, parts: make(chan store.Part), ended: make(chan struct{}), started: time.Now()}
	advance := store.Advance{Claim: o.claim, From: o.committed.BatchID, To: next, Work: store.Work{Tuples: next.Tuples - o.committed.Tuples}}
	go func() {
		defer close(f.ended)
		f.outcome = o.timeouts.write(ctx, o.runner.config.MaxBatchTime, func(ctx context.Context) error {
			return o.store.CommitInParts(ctx, advance, f.parts, func() (store.Work, error) { return f.work, f.workErr })
		})
	}()
	return f
}

func (f *folding) write(changes engine.StateChanges) error {
	f.work.Rows += int64(changes.Inserts.Len + changes.Updates.Len)
	return f.send(store.Part{States: []store.Changes{f.storedChanges(changes)}})
}

func (f *folding) send(part store.Part) error {
	select {
	case f.parts <- part:
		return nil
	case <-f.ended:
		return f.outcome
	}
}

// finish writes the rest of the batch and commits, unless running it has failed.
func (f *folding) finish(ctx context.Context, runErr error) error {
	var last takenChanges
	if f.workErr = runErr; runErr == nil {
		last = f.takeChanges()
		f.workErr = f.timeouts.call(ctx, 0, func(ctx context.Context) error { return f.keepNewFailures(ctx, &last) })
		last.advance.Work.Rows += f.work.Rows
		f.work = last.advance.Work
	}
	if f.workErr == nil {
		f.workErr = f.send(last.Part)
	}
	close(f.parts)
	<-f.ended
	if errors.Is(f.outcome, store.ErrRefused) {
		return errorInBatch(f.committed.BatchID+1, fmt.Errorf("batch %d: %w", f.committed.BatchID+1, f.outcome))
	}
	if err := cmp.Or(runErr, f.outcome); err != nil {
		return err
	}
	f.publishCommit(last, time.Since(f.started))
	return f.finishCommit(nil)
}
