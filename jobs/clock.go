package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// A job's time is that of its last batch, and follows Postgres's clock. When the clock has been ahead and is set back,
// so is the job's time, by an entry of its own in the log. Running that entry brings back all that the job keeps with
// a time from the future: watermarks, open windows, and the expiry of rows.

const clockInterval = time.Second

// followClock is a duty. It sets back the time of jobs that get no push, which would do so too.
func (m *Manager) followClock(ctx context.Context) (time.Duration, error) {
	ahead, err := m.store.ReadClock(ctx)
	if len(ahead) == 0 {
		return clockInterval, err
	}
	for _, j := range m.jobs.ByName() {
		if slices.Contains(ahead, j.ID) {
			if jobErr := j.Log.AppendSetBack(ctx); jobErr != nil && !errors.Is(jobErr, store.ErrNoJob) {
				err = errors.Join(err, fmt.Errorf("topology %s: %w", j.Name, jobErr))
			}
		}
	}
	return clockInterval, err
}

// setBack runs a batch that sets the job's time back as a commit of its own. All before it is committed.
func (o *owner) setBack(ctx context.Context, e *log.Entry, batch *engine.Batch, next store.Position) error {
	// The windows that close hand on times from the future, which only the old time lets the steps after them accept.
	batch.Now = max(batch.Now, o.processed.AcceptedAt.UnixMicro())
	if err := o.try(ctx, batch); err != nil {
		return err
	}
	o.processed = next
	t, start := o.take(), time.Now()
	err := o.timeouts.write(ctx, o.manager.config.MaxBatchTime, func(ctx context.Context) error {
		if err := o.keepNewFailures(ctx, &t); err != nil {
			return err
		}
		return o.store.CommitSetBack(ctx, t.step, t.Part, o.Tables, e.SweptThrough)
	})
	if err == nil {
		o.announce(t, time.Since(start))
	}
	if err := o.land(err); err != nil {
		return err
	}
	for _, state := range o.Plan.States {
		o.engine.Forget(state)
	}
	return nil
}
