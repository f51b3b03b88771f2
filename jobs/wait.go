package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/store"
)

// await returns once a batch is committed, or with ErrTimeout.
func (j *job) await(ctx context.Context, batchID int64, timeout time.Duration) error {
	if j.progress.current().last >= batchID {
		return nil
	}
	defer j.progress.hasten(batchID)()
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	if !j.ownedHere() {
		j.manager.news.hurry.ring()
	}
	for waiting := true; ; {
		known := j.progress.current()
		var err error
		switch {
		case known.last >= batchID:
			return nil
		case known.failure == "" && waiting:
			waiting, err = j.awaitChange(ctx, known, deadline.C)
		default:
			err = j.giveUp(ctx, batchID, !waiting)
		}
		if err != nil {
			return err
		}
	}
}

// awaitInAnyVersion is await that goes on when the job is updated. It returns the version that it has come to.
func (j *job) awaitInAnyVersion(ctx context.Context, batchID int64, timeout time.Duration) (*job, error) {
	for deadline := time.Now().Add(timeout); ; {
		err := j.await(ctx, batchID, time.Until(deadline))
		if !errors.Is(err, store.ErrNoJob) {
			return j, err
		}
		next, _, loadErr := j.manager.load(ctx, j.name)
		if loadErr != nil || next.id != j.id || next.era != j.era || next.version <= j.version {
			return j, err
		}
		j = next
	}
}

// giveUp returns the error that ends a wait, or nil if what this node knew turns out to be old: another node may just
// have committed the batch, or resumed the job.
func (j *job) giveUp(ctx context.Context, batchID int64, late bool) error {
	stored, err := j.store.Job(ctx, j.name)
	if err != nil {
		return err
	}
	if !j.is(stored.Status) {
		return store.ErrNoJob
	}
	j.progress.observe(stored.Status)
	switch stall := j.manager.stallOf(stored.Status); {
	case stored.Committed >= batchID:
		return nil
	case stored.Error != "":
		return errorf(ErrTimeout, "batch %d is not committed, because the job has failed: %s", batchID, stored.Error)
	case late && stored.Paused:
		return errorf(ErrTimeout, "batch %d was not committed in time; the job is paused at batch %d", batchID, stored.Committed)
	case late && stall != "":
		return errorf(ErrTimeout, "batch %d was not committed in time; %s", batchID, stall)
	case late:
		return errorf(ErrTimeout, "batch %d was not committed in time; the job is at batch %d", batchID, stored.Committed)
	default:
		return nil
	}
}

// awaitChange waits until known is out of date, and reports whether that came before the deadline.
func (j *job) awaitChange(ctx context.Context, known commits, deadline <-chan time.Time) (bool, error) {
	select {
	case <-known.outdated:
		return true, nil
	case <-deadline:
	case <-j.manager.draining.Done():
	case <-j.life.Done():
		if j.manager.draining.Err() == nil {
			return false, store.ErrNoJob
		}
	case <-ctx.Done():
		return false, ctx.Err()
	}
	return false, nil
}
