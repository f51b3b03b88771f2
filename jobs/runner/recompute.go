package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// Recomputer computes a batch's partial results again from its input, for another version of the topology than the one
// that took the batch.
type Recomputer interface {
	// Recompute gives yield the results, and returns the tuples that were rejected: some as dead letters, and the rest
	// counted by code. Any error but yield's fails the batch. If mayDiscard is set, a batch that can no longer be computed
	// is no error, and has no results and no rejections.
	Recompute(ctx context.Context, p *plan.Plan, batch store.ComputedBatch, mayDiscard bool, yield func(engine.Piece) error) (
		listed []engine.DeadLetter, unlisted map[string]int64, err error)
}

var errStopped = errors.New("no more results are wanted")

// recomputedPartials yields a staged batch's results for this version. After the last, the batch has the dead letters of that run.
func (o *owner) recomputedPartials(ctx context.Context, e *log.Entry, batch *engine.Batch) iter.Seq2[engine.Piece, error] {
	batchID := batch.ID
	return func(yield func(engine.Piece, error) bool) {
		stored, err := o.store.ComputedBatches(ctx, o.job.ID, batchID, batchID)
		if err != nil || len(stored) == 0 {
			yield(engine.Piece{}, cmp.Or(err, store.ErrNoJob))
			return
		}
		listed, unlisted, err := o.runner.config.Recomputer.Recompute(ctx, o.job.Plan, stored[0], o.job.Discards, func(partial engine.Piece) error {
			if !yield(partial, nil) {
				return errStopped
			}
			return nil
		})
		o.replaceRejections(e, batch, listed, unlisted)
		if err != nil && !errors.Is(err, errStopped) {
			yield(engine.Piece{}, cmp.Or(ctx.Err(), error(errorInBatch(batchID, err))))
		}
	}
}

// replaceRejections gives a batch the rejections of its new run. Where those are many, each run lists other examples
// of them, so a rebuild can go only by their number to tell whether any is new.
func (o *owner) replaceRejections(e *log.Entry, batch *engine.Batch, listed []engine.DeadLetter, unlisted map[string]int64) {
	before, now := countRejections(e.Rejected, e.Load.Unlisted), countRejections(listed, unlisted)
	allListed := len(e.Load.Unlisted) == 0 && len(unlisted) == 0
	batch.Rejected, e.Load.Unlisted = listed, unlisted
	switch {
	case o.job.Replaces == nil || allListed:
	case now <= before:
		batch.Rejected = nil
	default:
		batch.Rejected = append(batch.Rejected, engine.DeadLetter{
			Step: "sources", Code: engine.CodeExpression, Tuple: fmt.Appendf(nil, `{"load":%d}`, e.Load.ID),
			Error: fmt.Sprintf("%d of the load's tuples are rejected, where %d were before", now, before),
		})
	}
}

func countRejections(listed []engine.DeadLetter, unlisted map[string]int64) int64 {
	total := int64(len(listed))
	for _, count := range unlisted {
		total += count
	}
	return total
}
