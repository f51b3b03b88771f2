package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/retry"
	"github.com/tine-stream/tine/store"
)

// unreadableError is the error of an unreadable entry, from one of its batches on.
func unreadableError(e *log.Entry, batchID store.BatchID) error {
	which := fmt.Sprintf("batch %d", batchID)
	if e.LastID() > batchID {
		which += fmt.Sprintf(", stored with those up to %d,", e.LastID())
	}
	failure := errorInBatch(batchID, fmt.Errorf("%s cannot be read from the log: %w", which, e.Unreadable))
	failure.lostThrough = e.LastID()
	return failure
}

// skippedBatch returns what runs in place of one of an entry's batches: a dead letter for each of its tuples, or a
// single one if it is a deletion, has staged results or cannot be read.
func (o *owner) skippedBatch(e *log.Entry, batch *engine.Batch, cause string) *engine.Batch {
	skipped := &engine.Batch{ID: batch.ID, Now: batch.Now, Version: batch.Version}
	add := func(step string, tuple []byte) {
		skipped.Rejected = append(skipped.Rejected, engine.DeadLetter{Step: step, Code: engine.CodeSkipped, Error: cause, Tuple: tuple})
	}
	for i, table := range batch.Sources[:min(len(batch.Sources), len(o.job.Plan.Sources))] {
		for row, source := 0, o.job.Plan.Sources[i].Node; table != nil && row < table.Len; row++ {
			add(source.Path, codec.AppendTuple(nil, source.Schema, table.Cols, row))
		}
	}
	for _, letter := range e.Retried {
		skipped.Rejected = append(skipped.Rejected, retry.Skipped(letter, batch.Version, cause))
	}
	switch {
	case e.Unreadable != nil:
		add("sources", []byte("null"))
	case e.Kind == log.KindDelete:
		add("sources", e.Deletion.JSON())
	case e.IsStaged():
		add("sources", e.DescribeStaged())
	}
	if e.Unreadable != nil || e.Tables != nil {
		stale := log.StaleEntry(o.job.Plan, o.job.Plan.Sources)
		skipped.Sources = stale.Sources
		forBackfill(o.job, skipped)
	}
	if batch.Partitions != nil {
		// The windows must still learn which partitions are behind, or they could wait for good.
		skipped.Partitions, skipped.Sources = batch.Partitions, make([]*column.Table, len(batch.Sources))
		for i, table := range batch.Sources {
			if table != nil {
				skipped.Sources[i] = table.Slice(0, 0)
			}
		}
	}
	skipped.Rejected = append(skipped.Rejected, batch.Rejected...)
	return skipped
}

// skipOf returns the order to skip a batch, if there is one, and forgets the orders for earlier batches.
func (o *owner) skipOf(batchID store.BatchID) (skip store.Skip, found bool) {
	o.skips = slices.DeleteFunc(o.skips, func(s store.Skip) bool { return s.LastID < batchID })
	if len(o.skips) == 0 || o.skips[0].FirstID > batchID {
		return skip, false
	}
	return o.skips[0], true
}

// runSkipped runs a batch with dead letters in place of its tuples.
func (o *owner) runSkipped(ctx context.Context, e *log.Entry, batchID store.BatchID, cause string) error {
	batch, next := o.cut(e, batchID)
	batch = o.skippedBatch(e, batch, cause)
	if o.job.Replaces != nil {
		batch.Rejected = nil // The serving version has written them.
	}
	return o.process(ctx, e, batch, next)
}
