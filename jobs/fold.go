package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store"
)

// loadMark says which load an entry belongs to. It is stored as JSON.
type loadMark struct {
	ID store.LoadID `json:"id"`
	// Unless Attempt is 0, the entry's tuples are the Pieces that Spark made of them in that attempt.
	Attempt int   `json:"attempt,omitempty"`
	Pieces  int   `json:"pieces,omitempty"`
	Tuples  int64 `json:"tuples,omitempty"`
	// Unlisted counts by code the tuples that Spark rejected, beyond the few that the entry has as dead letters.
	Unlisted map[string]int64 `json:"unlisted,omitempty"`
}

func (e *entry) ranOnSpark() bool { return e.load != nil && e.load.Attempt > 0 }

var errStopped = errors.New("no more pieces are wanted")

// fold runs a batch that Spark has computed as a commit of its own, which it writes piece by piece.
// All before it is committed.
func (o *owner) fold(ctx context.Context, e *entry, batch *engine.Batch, next store.Position) error {
	pieces := o.stagedPieces(ctx, e.load)
	if e.earlier || o.replaces != nil {
		pieces = o.recomputedPieces(ctx, e, batch)
	}
	// Spark takes its time before the first piece, and no transaction or limit should be running then.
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

func (o *owner) stagedPieces(ctx context.Context, mark *loadMark) iter.Seq2[engine.Piece, error] {
	return func(yield func(engine.Piece, error) bool) {
		for number := range mark.Pieces {
			if !yield(o.stagedPiece(ctx, mark, number)) {
				return
			}
		}
	}
}

func (o *owner) stagedPiece(ctx context.Context, mark *loadMark, number int) (engine.Piece, error) {
	var stored store.Piece
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		stored, err = o.store.Piece(ctx, mark.ID, mark.Attempt, number)
		return err
	})
	if err != nil {
		return engine.Piece{}, err
	}
	_, table, err := codec.DecodeChunk(stored.Data)
	i := slices.IndexFunc(o.plan.Streams.Nodes, func(node *plan.Node) bool {
		op, aggregates := node.Op.(*plan.Aggregate)
		return node.Path == stored.Step && aggregates && op.State != nil
	})
	if err != nil || i < 0 || !o.plan.Streams.Nodes[i].Op.(*plan.Aggregate).Aggregation.UpgradePartials(table) {
		return engine.Piece{}, fmt.Errorf("%w: piece %d of load %d does not fit %s", store.ErrCorrupt, number, mark.ID, stored.Step)
	}
	return engine.Piece{Step: o.plan.Streams.Nodes[i], Table: table}, nil
}

// recomputedPieces has Spark read a batch's files again, for another version of the topology than the one that took them.
// After the last piece, the batch has the dead letters of that run.
func (o *owner) recomputedPieces(ctx context.Context, e *entry, batch *engine.Batch) iter.Seq2[engine.Piece, error] {
	batchID := batch.ID
	return func(yield func(engine.Piece, error) bool) {
		batches, err := o.store.SparkBatches(ctx, o.id, batchID, batchID)
		if err != nil || len(batches) == 0 {
			yield(engine.Piece{}, cmp.Or(err, store.ErrNoJob))
			return
		}
		source, format, files := batches[0].Source, load.Format(batches[0].Format), filesOf(batches[0])
		if o.discards {
			if _, err := o.checkSparkRun(ctx, source, format, files); err != nil && !errors.Is(err, spark.ErrUnreachable) {
				return
			}
		}
		summary, err := o.runOnSpark(ctx, source, format, files, func(piece engine.Piece) error {
			if !yield(piece, nil) {
				return errStopped
			}
			return nil
		})
		o.takeRejections(e, batch, summary)
		if err != nil && !errors.Is(err, errStopped) {
			yield(engine.Piece{}, cmp.Or(ctx.Err(), error(faultIn(batchID, fmt.Errorf("batch %d must be run on Spark again: %w", batchID, err)))))
		}
	}
}

// takeRejections gives a batch the failures of a new run on Spark. Where those are many, each run lists other examples
// of them, so a rebuild can go only by their number to tell whether any is new.
func (o *owner) takeRejections(e *entry, batch *engine.Batch, summary spark.Summary) {
	before, listedAll := int64(len(e.rejected)), len(e.load.Unlisted) == 0
	for _, count := range e.load.Unlisted {
		before += count
	}
	batch.Rejected, e.load.Unlisted = summary.DeadLetters, summary.Unlisted()
	switch {
	case o.replaces == nil || listedAll && len(e.load.Unlisted) == 0:
	case summary.Rejected <= before:
		batch.Rejected = nil
	default:
		batch.Rejected = append(batch.Rejected, engine.DeadLetter{
			Step: "sources", Code: engine.CodeExpression, Tuple: fmt.Appendf(nil, `{"load":%d}`, e.load.ID),
			Error: fmt.Sprintf("%d of the load's tuples are rejected, where %d were before", summary.Rejected, before),
		})
	}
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
	step := store.Advance{Claim: o.claim, From: o.committed.BatchID, To: next, Work: store.Work{Tuples: next.Tuples - o.committed.Tuples}}
	go func() {
		defer close(f.ended)
		f.outcome = o.timeouts.write(ctx, o.manager.config.MaxBatchTime, func(ctx context.Context) error {
			return o.store.CommitInParts(ctx, step, f.parts, func() (store.Work, error) { return f.work, f.workErr })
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
		last = f.take()
		f.workErr = f.timeouts.call(ctx, 0, func(ctx context.Context) error { return f.keepNewFailures(ctx, &last) })
		last.step.Work.Rows += f.work.Rows
		f.work = last.step.Work
	}
	if f.workErr == nil {
		f.workErr = f.send(last.Part)
	}
	close(f.parts)
	<-f.ended
	if errors.Is(f.outcome, store.ErrRefused) {
		return faultIn(f.committed.BatchID+1, fmt.Errorf("batch %d: %w", f.committed.BatchID+1, f.outcome))
	}
	if err := cmp.Or(runErr, f.outcome); err != nil {
		return err
	}
	f.announce(last, time.Since(f.started))
	return f.land(nil)
}
