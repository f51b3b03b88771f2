package runner

import (
	"context"
	"math"
	"time"

	"github.com/tine-stream/tine/store"
)

// A rebuild is a second registry.Job on the same log, which no request reaches. It has a supervisor and owners like any
// other job, but they append no ticks, write no outputs, and stop at the batch that the serving version has committed.
// The two change places at a batch that exists only for that, so each batch's outputs come from exactly one of them.

// briefRound is a round of a rebuild that is short enough for the serving version to wait out the next.
const briefRound = time.Second

// catchUp runs a rebuild in rounds, each up to where the serving version was at its start, and then has it take over.
// If the rounds do not get shorter it takes over all the same, since it would never draw level otherwise.
func (o *owner) catchUp(ctx context.Context) error {
	for last := time.Duration(math.MaxInt64); ; {
		start := time.Now()
		if _, err := o.runRound(ctx); err != nil || o.leaving.Err() != nil {
			return err
		}
		if err := o.copyStates(ctx); err != nil || o.leaving.Err() != nil {
			return err
		}
		took := time.Since(start)
		if took < briefRound || took >= last {
			break
		}
		last = took
	}
	err := o.switchOver(ctx)
	if err != nil || o.leaving.Err() != nil {
		o.postponeSwitch()
	}
	return err
}

// runRound commits the batches that the serving version has, and returns its status.
func (o *owner) runRound(ctx context.Context) (serving store.Job, err error) {
	err = o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		serving, err = o.store.Job(ctx, o.job.Name)
		return err
	})
	if err != nil {
		return serving, err
	}
	if serving.ID != o.job.ID || serving.Rebuilding != o.job.Generation {
		return serving, store.ErrFenced
	}
	o.job.Log.Progress.Accept(serving.Accepted)
	o.through = serving.Committed
	return serving, o.work(ctx)
}
