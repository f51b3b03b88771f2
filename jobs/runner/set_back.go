package runner

import (
	"context"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// setBack runs a batch that sets the job's time back as a commit of its own. All before it is committed.
func (o *owner) setBack(ctx context.Context, e *log.Entry, batch *engine.Batch, next store.Position) error {
	// The windows that close hand on times from the future, which only the old time lets the steps after them accept.
	batch.Now = max(batch.Now, o.processed.AcceptedAt.UnixMicro())
	if err := o.try(ctx, batch); err != nil {
		return err
	}
	o.processed = next
	t, start := o.takeChanges(), time.Now()
	err := o.timeouts.write(ctx, o.runner.config.MaxBatchTime, func(ctx context.Context) error {
		if err := o.keepNewFailures(ctx, &t); err != nil {
			return err
		}
		return o.store.CommitSetBack(ctx, t.advance, t.Part, o.job.Tables, e.SweptThrough)
	})
	if err == nil {
		o.publishCommit(t, time.Since(start))
	}
	if err := o.finishCommit(err); err != nil {
		return err
	}
	for _, state := range o.job.Plan.States {
		o.engine.Forget(state)
	}
	return nil
}
