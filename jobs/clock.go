package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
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
	for _, j := range m.knownJobs() {
		if slices.Contains(ahead, j.id) {
			if jobErr := j.appendSetBack(ctx); jobErr != nil && !errors.Is(jobErr, store.ErrNoJob) {
				err = errors.Join(err, fmt.Errorf("topology %s: %w", j.name, jobErr))
			}
		}
	}
	return clockInterval, err
}

// appendSetBack appends the entry that sets the job's time back, unless another node has just done so.
func (j *job) appendSetBack(ctx context.Context) error {
	id, err := j.store.AppendSetBack(ctx, j.id, func(sweptThrough time.Time) ([]byte, int64) {
		section := (&entry{kind: setBackEntry, sweptThrough: sweptThrough}).encode(j.plan)
		return encodeRecord([][]byte{section}), int64(len(section))
	})
	if err == nil && id > 0 {
		j.logger.Warn("Postgres's clock has been set back, and so is the job's now()", "batch_id", id)
		j.progress.accept(id)
	}
	return err
}

// setBack runs a batch that sets the job's time back as a commit of its own. All before it is committed.
func (o *owner) setBack(ctx context.Context, e *entry, batch *engine.Batch, next store.Position) error {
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
		return o.store.CommitSetBack(ctx, t.step, t.Part, o.tables, e.sweptThrough)
	})
	if err == nil {
		o.announce(t, time.Since(start))
	}
	if err := o.land(err); err != nil {
		return err
	}
	for _, state := range o.plan.States {
		o.engine.Forget(state)
	}
	return nil
}
