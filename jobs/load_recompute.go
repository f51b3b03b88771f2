package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store"
)

var errStopped = errors.New("no more pieces are wanted")

// Recompute has Spark read a batch's files again, for another version of the topology than the one that took them.
// After the last piece, the batch has the dead letters of that run.
func (m *Manager) Recompute(ctx context.Context, j *registry.Job, e *log.Entry, batch *engine.Batch) iter.Seq2[engine.Piece, error] {
	batchID := batch.ID
	return func(yield func(engine.Piece, error) bool) {
		batches, err := m.store.SparkBatches(ctx, j.ID, batchID, batchID)
		if err != nil || len(batches) == 0 {
			yield(engine.Piece{}, cmp.Or(err, store.ErrNoJob))
			return
		}
		source, format, files := batches[0].Source, load.Format(batches[0].Format), filesOf(batches[0])
		if j.Discards {
			if _, err := m.checkSparkRun(ctx, j, source, format, files); err != nil && !errors.Is(err, spark.ErrUnreachable) {
				return
			}
		}
		summary, err := m.runOnSpark(ctx, j, source, format, files, func(piece engine.Piece) error {
			if !yield(piece, nil) {
				return errStopped
			}
			return nil
		})
		takeRejections(j, e, batch, summary)
		if err != nil && !errors.Is(err, errStopped) {
			yield(engine.Piece{}, cmp.Or(ctx.Err(), joberr.Errorf(joberr.ErrConflict, "batch %d must be run on Spark again: %w", batchID, err)))
		}
	}
}

// takeRejections gives a batch the failures of a new run on Spark. Where those are many, each run lists other examples
// of them, so a rebuild can go only by their number to tell whether any is new.
func takeRejections(j *registry.Job, e *log.Entry, batch *engine.Batch, summary spark.Summary) {
	before, listedAll := int64(len(e.Rejected)), len(e.Load.Unlisted) == 0
	for _, count := range e.Load.Unlisted {
		before += count
	}
	batch.Rejected, e.Load.Unlisted = summary.DeadLetters, summary.Unlisted()
	switch {
	case j.Replaces == nil || listedAll && len(e.Load.Unlisted) == 0:
	case summary.Rejected <= before:
		batch.Rejected = nil
	default:
		batch.Rejected = append(batch.Rejected, engine.DeadLetter{
			Step: "sources", Code: engine.CodeExpression, Tuple: fmt.Appendf(nil, `{"load":%d}`, e.Load.ID),
			Error: fmt.Sprintf("%d of the load's tuples are rejected, where %d were before", summary.Rejected, before),
		})
	}
}
