package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/store"
)

// startCommit takes the pending changes, and writes them while the owner goes on.
func (o *owner) startCommit(ctx context.Context) {
	rows, bytes := o.engine.Pending()
	changes := o.engine.Take()
	if o.replaces != nil {
		changes.Chunks = nil // The serving version has delivered its own for these batches.
	}
	states := make([]store.Changes, len(changes.States))
	for i, c := range changes.States {
		states[i] = store.Changes{Table: o.tables[c.State.Index], Inserts: c.Inserts, Updates: c.Updates, Deletes: c.Deletes, Versions: store.Versions(c.Versions)}
	}
	counts := yield{tuples: o.processed.Tuples - o.committed.Tuples, cacheHits: changes.CacheHits, cacheMisses: changes.CacheMisses}
	chunks, added := make([]store.Chunk, len(changes.Chunks)), o.processed.Bytes-o.committed.Bytes
	for i, c := range changes.Chunks {
		chunks[i] = store.Chunk{Feed: c.Feed, BatchID: c.BatchID, Start: int64(c.First), Stop: int64(c.First + c.Count), Data: c.Data}
		added += int64(len(c.Data))
		if c.Feed == engine.DeadLetterFeed {
			o.lastDeadLetter, counts.dead = max(o.lastDeadLetter, c.BatchID), counts.dead+int64(c.Count)
		}
	}
	step, cleanAfter := store.Step{Claim: o.claim, From: o.committed.BatchID, To: o.processed}, o.lastDeadLetter
	step.Work = store.Work{Tuples: counts.tuples, Rows: int64(rows), Steps: flattenCounts(changes.Steps)}
	flight := make(chan error, 1)
	o.taken, o.flight = o.processed, flight
	ctx, span := o.traceCommit(ctx, step)
	go func() {
		store.Reach("commit.before")
		start := time.Now()
		err := o.timeouts.write(ctx, slowestWrite(rows, bytes), func(ctx context.Context) error { return o.store.Commit(ctx, step, states, chunks) })
		endSpan(span, err)
		if err == nil {
			store.Reach("commit.after")
			o.tally.addCommit(counts, time.Since(start))
			o.unswept.Add(added)
			o.progress.commit(step.To.BatchID, cleanAfter) // clients need not wait for the batch that is running
		}
		flight <- err
	}()
}

// land takes the outcome of the commit in flight.
func (o *owner) land(outcome error) error {
	o.flight = nil
	if errors.Is(outcome, store.ErrRefused) {
		return &batchError{batchRange: batchRange{o.committed.BatchID + 1, o.taken.BatchID}, cause: fmt.Errorf("batch %d: %w", o.taken.BatchID, outcome)}
	}
	if outcome == nil {
		o.engine.Confirm()
		o.committed, o.untrimmable = o.taken, 0
	}
	return outcome
}
