package runner

import (
	"context"
	"iter"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// runStaged runs a batch whose partial results were computed elsewhere. Those fit only the version that took the batch, so
// for any other they are computed again.
func (o *owner) runStaged(ctx context.Context, e *log.Entry, batch *engine.Batch, next store.Position) error {
	partials := o.input.StagedPartials(ctx, e)
	if e.Earlier || o.job.Replaces != nil {
		partials = o.recomputedPartials(ctx, e, batch)
	}
	// The first results can take long to compute, and the batch's time limit should not be running meanwhile.
	pull, stop := iter.Pull2(partials)
	defer stop()
	groups, err, more := pull()
	if err != nil {
		return err
	}
	batch.Partials = func(yield func(engine.PartialGroups, error) bool) {
		for more && yield(groups, err) {
			groups, err, more = pull()
		}
	}
	if err := o.process(ctx, e, batch, next); err != nil {
		return err
	}
	// Such a batch is too much work to run again because a later one fails, so it shares its commit with none.
	if o.hasPending() {
		o.startCommit(ctx)
	}
	return nil
}
