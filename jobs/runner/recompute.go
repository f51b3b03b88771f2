package runner

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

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
	// The backfill, unless nil, is the only part of the plan to compute.
	Recompute(ctx context.Context, p *plan.Plan, only *plan.Backfill, batch store.ComputedBatch, mayDiscard bool,
		yield func(engine.PartialGroups) error) (listed []engine.DeadLetter, unlisted map[string]int64, err error)
}

var errStopped = errors.New("no more results are wanted")

// recomputedPartials yields a staged batch's results for this version. After the last, the batch has the dead letters of that run.
func (o *owner) recomputedPartials(ctx context.Context, e *log.Entry, batch *engine.Batch) iter.Seq2[engine.PartialGroups, error] {
	batchID := batch.ID
	return func(yield func(engine.PartialGroups, error) bool) {
		stored, err := o.store.ComputedBatches(ctx, o.job.ID, batchID, batchID)
		if err != nil || len(stored) == 0 {
			yield(engine.PartialGroups{}, cmp.Or(err, store.ErrNoJob))
			return
		}
		if source := o.job.Plan.Source(stored[0].Source); o.job.Backfill != nil && !slices.Contains(o.job.Backfill.Sources, source) {
			return
		}
		listed, unlisted, err := o.runner.config.Recomputer.Recompute(ctx, o.job.Plan, o.job.Backfill, stored[0], o.job.Discards, func(partial engine.PartialGroups) error {
			if !yield(partial, nil) {
				return errStopped
			}
			return nil
		})
		if o.job.Backfill.IsOnlyOfViews() {
			batch.Rejected = lettersOfViews(listed, o.job.Backfill.Views)
		} else {
			batch.Rejected = e.ReplaceRejections(listed, unlisted, o.job.Replaces != nil)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(engine.PartialGroups{}, cmp.Or(ctx.Err(), error(errorInBatch(batchID, err))))
		}
	}
}

// lettersOfViews keeps the dead letters that these views have made. The serving version has written the others.
func lettersOfViews(letters []engine.DeadLetter, views []*plan.View) []engine.DeadLetter {
	return slices.DeleteFunc(letters, func(letter engine.DeadLetter) bool {
		return !slices.ContainsFunc(views, func(view *plan.View) bool { return view.Path() == letter.Step })
	})
}
