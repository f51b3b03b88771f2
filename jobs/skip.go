package jobs

import (
	"fmt"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/log"
)

// unreadableFault is the error of an unreadable entry, from one of its batches on.
func unreadableFault(e *log.Entry, batchID int64) error {
	which := fmt.Sprintf("batch %d", batchID)
	if e.LastID() > batchID {
		which += fmt.Sprintf(", stored with those up to %d,", e.LastID())
	}
	fault := faultIn(batchID, fmt.Errorf("%s cannot be read from the log: %w", which, e.Unreadable))
	fault.takesAlong = e.LastID()
	return fault
}

// skippedBatch returns what runs in place of one of an entry's batches: a dead letter for each of its tuples, or a
// single one if it is a deletion, ran on Spark or cannot be read.
func (o *owner) skippedBatch(e *log.Entry, batch *engine.Batch, cause string) *engine.Batch {
	skipped := &engine.Batch{ID: batch.ID, Now: batch.Now}
	add := func(step string, tuple []byte) {
		skipped.Rejected = append(skipped.Rejected, engine.DeadLetter{Step: step, Code: engine.CodeSkipped, Error: cause, Tuple: tuple})
	}
	for i, table := range batch.Sources[:min(len(batch.Sources), len(o.Plan.Sources))] {
		for row, source := 0, o.Plan.Sources[i].Node; table != nil && row < table.Len; row++ {
			add(source.Path, codec.AppendTuple(nil, source.Schema, table.Cols, row))
		}
	}
	switch {
	case e.Unreadable != nil:
		add("sources", []byte("null"))
	case e.Kind == log.KindDelete:
		add("sources", e.Deletion.JSON())
	case e.IsStaged():
		add("sources", fmt.Appendf(nil, `{"load":%d,"tuples":%d}`, e.Load.ID, e.Load.Tuples))
	}
	skipped.Rejected = append(skipped.Rejected, batch.Rejected...)
	return skipped
}
