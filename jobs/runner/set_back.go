package runner

import (
	"context"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// setBack runs a batch that sets the job's time back as a commit of its own. All before it is committed.
func (o *owner) setBack(ctx context.Context, e *log.Entry, batch *engine.Batch, tx *transaction) error {
	// The windows that close hand on times from the future, which only the old time lets the steps after them accept.
	batch.Now = max(batch.Now, o.processed.AcceptedAt.UnixMicro())
	if err := o.runAndAdvance(ctx, e, batch, tx.to); err != nil {
		return err
	}
	err := o.commitInPieces(ctx, tx, func(ctx context.Context, commit *store.OpenCommit) error {
		return commit.SetBack(ctx, o.job.Tables, e.SweptThrough)
	})
	if err != nil {
		return err
	}
	o.forgetStates()
	return nil
}

// forgetStates empties the engine's caches, after a commit that has changed tables behind them.
func (o *owner) forgetStates() {
	for _, state := range o.job.Plan.States {
		o.engine.Forget(state)
	}
}
