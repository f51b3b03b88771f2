package registry

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// Await returns once a batch is committed, or with ErrTimeout.
func (j *Job) Await(ctx context.Context, batchID store.BatchID, timeout time.Duration) error {
	if j.Log.Progress.Committed().BatchID >= batchID {
		return nil
	}
	defer j.Log.Progress.Demand(batchID)()
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	if !j.OwnedHere() {
		j.config.OnRemoteWait()
	}
	for waiting := true; ; {
		known := j.Log.Progress.Committed()
		var err error
		switch {
		case known.BatchID >= batchID:
			return nil
		case known.Failure == "" && waiting:
			waiting, err = j.AwaitChange(ctx, known, deadline.C)
		default:
			err = j.giveUp(ctx, batchID, !waiting)
		}
		if err != nil {
			return err
		}
	}
}

// AwaitInAnyVersion is Await that goes on when the job is updated. It returns the version that it has come to.
func (r *Registry) AwaitInAnyVersion(ctx context.Context, j *Job, batchID store.BatchID, timeout time.Duration) (*Job, error) {
	for deadline := time.Now().Add(timeout); ; {
		err := j.Await(ctx, batchID, time.Until(deadline))
		if !errors.Is(err, store.ErrNoJob) {
			return j, err
		}
		next, _, fetchErr := r.Fetch(ctx, j.Name)
		if fetchErr != nil || next.ID != j.ID || next.era != j.era || next.Version <= j.Version {
			return j, err
		}
		j = next
	}
}

// giveUp returns the error that ends a wait, or nil if what this server knew turns out to be old: another server may just
// have committed the batch, or resumed the job.
func (j *Job) giveUp(ctx context.Context, batchID store.BatchID, late bool) error {
	stored, err := j.config.Store.Job(ctx, j.Name)
	if err != nil {
		return err
	}
	if !j.Is(stored.Status) {
		return store.ErrNoJob
	}
	j.Log.Progress.Observe(stored.Status)
	switch stall := StallOf(j.config.Store, stored.Status); {
	case stored.Committed >= batchID:
		return nil
	case stored.Error != "":
		return joberr.Errorf(joberr.ErrTimeout, "batch %d is not committed, because the job has failed: %s", batchID, stored.Error)
	case late && stored.Paused:
		return joberr.Errorf(joberr.ErrTimeout, "batch %d was not committed in time; the job is paused at batch %d", batchID, stored.Committed)
	case late && stall != "":
		return joberr.Errorf(joberr.ErrTimeout, "batch %d was not committed in time; %s", batchID, stall)
	case late:
		return joberr.Errorf(joberr.ErrTimeout, "batch %d was not committed in time; the job is at batch %d", batchID, stored.Committed)
	default:
		return nil
	}
}

// AwaitChange waits until known is out of date, and reports whether that came before the deadline.
func (j *Job) AwaitChange(ctx context.Context, known log.Committed, deadline <-chan time.Time) (bool, error) {
	select {
	case <-known.Changed:
		return true, nil
	case <-deadline:
	case <-j.config.Group.Draining().Done():
	case <-j.life.Done():
		if j.config.Group.Draining().Err() == nil {
			return false, store.ErrNoJob
		}
	case <-ctx.Done():
		return false, ctx.Err()
	}
	return false, nil
}

// StallOf says why a job, or its rebuild, cannot commit. It is empty if both can.
func StallOf(db *store.Store, stored store.Status) string {
	if cause := db.StallOf(stored.ID, stored.Generation, stored.Committed); cause != "" && stored.Runnable() {
		return "the job cannot commit, and keeps trying: " + cause
	}
	if cause := db.StallOf(stored.ID, stored.Rebuilding, stored.Rebuilt); cause != "" {
		return "the rebuild cannot commit, and keeps trying: " + cause
	}
	return ""
}
