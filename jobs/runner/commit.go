package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/metrics/instruments"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// takenChanges is what the pending batches have done, on its way into a commit.
type takenChanges struct {
	advance store.Advance
	store.Part
	counts instruments.Commit
	// bytes is what the commit adds to the log's processed part and to the feeds.
	bytes      int64
	cleanAfter store.BatchID
	// slowestWrite is how long the commit may take beyond an ordinary call.
	slowestWrite time.Duration
}

// takeChanges takes what the pending batches have done, and counts it together with the pieces already written.
func (o *owner) takeChanges(written writtenPieces) takenChanges {
	rows, bytes := o.engine.Pending()
	o.writesOnce = isWrittenOnce(rows, o.engine.Revisits())
	rows, bytes = rows+written.rows, bytes+written.bytes
	changes := o.engine.Take()
	changes.Chunks = append(written.unwritten, changes.Chunks...)
	if o.job.Replaces != nil {
		// The serving version has delivered the outputs of these batches, and counted their dead letters for the connectors.
		changes.Chunks = slices.DeleteFunc(changes.Chunks, func(c engine.FeedChunk) bool { return c.Feed != engine.DeadLetterFeed })
		o.connectors = log.ConnectorCounts{}
	}
	t := takenChanges{advance: store.Advance{Claim: o.claim, From: o.committed.BatchID, To: o.processed}, bytes: o.processed.Bytes - o.committed.Bytes}
	t.counts = instruments.Commit{Tuples: o.processed.Tuples - o.committed.Tuples, CacheHits: changes.CacheHits, CacheMisses: changes.CacheMisses}
	t.advance.Work = store.Work{Tuples: t.counts.Tuples, Rows: int64(rows), Steps: flattenCounts(changes.Steps)}
	t.advance.Work.Omissions = store.Omissions{DeadLetters: map[string]int64{}, Duplicates: changes.Duplicates}
	for _, c := range changes.States {
		t.States = append(t.States, registry.StoredChanges(o.job.Tables, c))
	}
	t.bytes, t.slowestWrite = t.bytes+int64(written.chunkBytes), slowestWrite(rows, bytes)
	for _, c := range written.chunks {
		o.countDeadLetters(&t, c)
	}
	for _, c := range changes.Chunks {
		t.Chunks, t.bytes = append(t.Chunks, registry.StoredChunk(c)), t.bytes+int64(len(c.Data))
		o.countDeadLetters(&t, c)
	}
	o.connectors.Finish(&t.advance.Work)
	o.committing, t.cleanAfter = o.processed, o.lastDeadLetter
	return t
}

func (o *owner) countDeadLetters(t *takenChanges, c engine.FeedChunk) {
	if c.Feed != engine.DeadLetterFeed {
		return
	}
	o.lastDeadLetter, t.counts.Dead = max(o.lastDeadLetter, c.BatchID), t.counts.Dead+int64(c.Count)
	for code, count := range c.Codes {
		t.advance.Work.DeadLetters[code] += count
	}
	o.connectors.CountDeadLetters(&t.advance.Work, c)
}

// startCommit takes the pending changes, and writes them while the owner goes on. The transaction's first statement is
// the fence: it fails with store.ErrFenced unless the claim still holds and the job is still at o.committed.
func (o *owner) startCommit(ctx context.Context) {
	_, bytes := o.engine.Pending()
	t, outcome := o.takeChanges(writtenPieces{}), make(chan error, 1)
	o.commitOutcome, o.committingBytes = outcome, int64(bytes)
	o.account.Charge(int64(bytes))
	ctx, span := o.traceCommit(ctx, t.advance)
	o.spawn(func() {
		store.Reach("commit.before")
		start := time.Now()
		err := o.timeouts.write(ctx, t.slowestWrite, func(ctx context.Context) error {
			if err := o.keepNewFailures(ctx, &t); err != nil {
				return err
			}
			return o.store.Commit(ctx, t.advance, t.States, t.Chunks)
		})
		endSpan(span, err)
		if err == nil {
			o.publishCommit(t, time.Since(start)) // clients need not wait for the batch that is running
		}
		o.account.Charge(-int64(bytes))
		outcome <- err
	})
}

// commitInPieces commits the batch that has just run, and those pending before it, in the batch's own transaction.
// last is as in transaction.finish.
func (o *owner) commitInPieces(ctx context.Context, tx *transaction, last func(context.Context, *store.OpenCommit) error) error {
	if o.commitOutcome != nil {
		if err := o.finishCommit(<-o.commitOutcome); err != nil {
			return err
		}
	}
	// The transaction starts from o.committing, which takeChanges moves on.
	if err := tx.ensureOpen(ctx); err != nil {
		return err
	}
	t := o.takeChanges(tx.written)
	ctx, span := o.traceCommit(ctx, t.advance)
	err := tx.finish(ctx, &t, last)
	endSpan(span, err)
	if err == nil {
		o.publishCommit(t, time.Since(tx.openedAt))
	}
	return o.finishCommit(err)
}

// publishCommit makes a commit known on this server.
func (o *owner) publishCommit(t takenChanges, took time.Duration) {
	store.Reach("commit.after")
	o.job.Instruments.AddCommit(t.counts, took)
	o.job.Local.Unswept.Add(t.bytes)
	o.job.Log.Progress.Commit(t.advance.To.BatchID, t.cleanAfter)
}

// finishCommit takes the outcome of the commit in flight.
func (o *owner) finishCommit(outcome error) error {
	o.commitOutcome = nil
	if outcome == nil {
		o.engine.Confirm()
		o.committed, o.untrimmable = o.committing, 0
	}
	return o.blameIfRefused(outcome, o.committing.BatchID)
}

// blameIfRefused puts data that Postgres will never take down to the uncommitted batches, up to this one.
func (o *owner) blameIfRefused(err error, lastID store.BatchID) error {
	if !errors.Is(err, store.ErrRefused) {
		return err
	}
	return &batchError{batchRange: batchRange{o.committed.BatchID + 1, lastID}, cause: fmt.Errorf("batch %d: %w", lastID, err)}
}

// flattenCounts returns the counts of a plan's nodes as a commit stores them: in, out and failed for each.
func flattenCounts(counts []engine.StepCounts) []int64 {
	flat := make([]int64, 0, 3*len(counts))
	for _, c := range counts {
		flat = append(flat, c.In, c.Out, c.Failed)
	}
	return flat
}
