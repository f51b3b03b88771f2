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
	"github.com/tine-stream/tine/store"
)

// takenChanges is what the pending batches have done, on its way into a commit.
type takenChanges struct {
	advance store.Advance
	store.Part
	counts instruments.Commit
	// bytes is what the commit adds to the log's processed part and to the feeds.
	bytes      int64
	cleanAfter int64
}

// loadedBatch is a batch that a connector appended. The connector has counted the dead letters that the batch brought with it.
type loadedBatch struct {
	load     store.LoadID
	rejected int
	// unlisted counts by code its rejected tuples that are no dead letters of their own.
	unlisted map[string]int64
}

func (o *owner) noteLoad(e *log.Entry, batch *engine.Batch) {
	if e.Load != nil {
		o.loaded[batch.ID] = loadedBatch{e.Load.ID, len(batch.Rejected), e.Load.Unlisted}
	}
}

func (o *owner) takeChanges() takenChanges {
	rows, _ := o.engine.Pending()
	changes := o.engine.Take()
	if o.job.Replaces != nil {
		// The serving version has delivered the outputs of these batches, and counted the rejections of their loads.
		changes.Chunks = slices.DeleteFunc(changes.Chunks, func(c engine.FeedChunk) bool { return c.Feed != engine.DeadLetterFeed })
		clear(o.loaded)
	}
	t := takenChanges{advance: store.Advance{Claim: o.claim, From: o.committed.BatchID, To: o.processed}, bytes: o.processed.Bytes - o.committed.Bytes}
	t.counts = instruments.Commit{Tuples: o.processed.Tuples - o.committed.Tuples, CacheHits: changes.CacheHits, CacheMisses: changes.CacheMisses}
	t.advance.Work = store.Work{Tuples: t.counts.Tuples, Rows: int64(rows), Steps: flattenCounts(changes.Steps), Rejections: map[store.LoadID]int64{}}
	t.advance.Work.Omissions = store.Omissions{DeadLetters: map[string]int64{}, Duplicates: changes.Duplicates}
	for _, c := range changes.States {
		t.States = append(t.States, o.storedChanges(c))
	}
	for _, c := range changes.Chunks {
		t.Chunks = append(t.Chunks, store.Chunk{Feed: c.Feed, BatchID: c.BatchID, Start: int64(c.First), Stop: int64(c.First + c.Count), Data: c.Data})
		t.bytes += int64(len(c.Data))
		if c.Feed != engine.DeadLetterFeed {
			continue
		}
		o.lastDeadLetter, t.counts.Dead = max(o.lastDeadLetter, c.BatchID), t.counts.Dead+int64(c.Count)
		for code, count := range c.Codes {
			t.advance.Work.DeadLetters[code] += count
		}
		if batch, ok := o.loaded[c.BatchID]; ok && c.First >= batch.rejected {
			t.advance.Work.Rejections[batch.load] += int64(c.Count)
		}
	}
	for _, batch := range o.loaded {
		for code, count := range batch.unlisted {
			t.advance.Work.DeadLetters[code] += count
		}
	}
	clear(o.loaded)
	o.committing, t.cleanAfter = o.processed, o.lastDeadLetter
	return t
}

func (o *owner) storedChanges(c engine.StateChanges) store.Changes {
	return store.Changes{Table: o.job.Tables[c.State.Index], Inserts: c.Inserts, Updates: c.Updates, Deletes: c.Deletes, Versions: store.Versions(c.Versions), IndexTimes: c.IndexTimes}
}

// startCommit takes the pending changes, and writes them while the owner goes on. The transaction's first statement is
// the fence: it fails with store.ErrFenced unless the claim still holds and the job is still at o.committed.
func (o *owner) startCommit(ctx context.Context) {
	extra := slowestWrite(o.engine.Pending())
	t, outcome := o.takeChanges(), make(chan error, 1)
	o.commitOutcome = outcome
	ctx, span := o.traceCommit(ctx, t.advance)
	o.spawn(func() {
		store.Reach("commit.before")
		start := time.Now()
		err := o.timeouts.write(ctx, extra, func(ctx context.Context) error {
			if err := o.keepNewFailures(ctx, &t); err != nil {
				return err
			}
			return o.store.Commit(ctx, t.advance, t.States, t.Chunks)
		})
		endSpan(span, err)
		if err == nil {
			o.publishCommit(t, time.Since(start)) // clients need not wait for the batch that is running
		}
		outcome <- err
	})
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
	if errors.Is(outcome, store.ErrRefused) {
		return &batchError{batchRange: batchRange{o.committed.BatchID + 1, o.committing.BatchID}, cause: fmt.Errorf("batch %d: %w", o.committing.BatchID, outcome)}
	}
	if outcome == nil {
		o.engine.Confirm()
		o.committed, o.untrimmable = o.committing, 0
	}
	return outcome
}

// flattenCounts returns the counts of a plan's nodes as a commit stores them: in, out and failed for each.
func flattenCounts(counts []engine.StepCounts) []int64 {
	flat := make([]int64, 0, 3*len(counts))
	for _, c := range counts {
		flat = append(flat, c.In, c.Out, c.Failed)
	}
	return flat
}
