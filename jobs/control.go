package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// skipTimeout bounds the wait for a skipped batch's dead letters.
const skipTimeout = 30 * time.Second

// Pause stops a job. Nothing more is committed once it has returned; pushes are still accepted.
func (m *Manager) Pause(ctx context.Context, name string) (Status, error) {
	return m.control(ctx, name, func(j *registry.Job, _ store.Status) error { return m.store.Pause(ctx, j.ID) })
}

// Resume lets a paused job go on, and has a failed one try its batch again.
func (m *Manager) Resume(ctx context.Context, name string) (Status, error) {
	return m.control(ctx, name, func(j *registry.Job, before store.Status) error {
		err := m.store.Resume(ctx, j.ID)
		if err == nil && !before.Runnable() {
			m.runner.Adopt(j)
		}
		return err
	})
}

// Skip turns the batch that a job has failed on into dead letters, and waits for them unless the job is paused too.
// Skipping a batch again changes nothing.
func (m *Manager) Skip(ctx context.Context, name string, batchID int64) (Status, error) {
	return m.control(ctx, name, func(j *registry.Job, before store.Status) error {
		switch skipped, err := m.store.Skip(ctx, j.ID, batchID); {
		case err != nil:
			return err
		case !skipped && before.Error == "":
			return joberr.Errorf(joberr.ErrConflict, "the job has not failed, so there is no batch to skip")
		case !skipped:
			return joberr.Errorf(joberr.ErrConflict, "the job has failed on batch %d, not on batch %d", before.Committed+1, batchID)
		case before.Paused:
			return nil
		}
		m.runner.Adopt(j)
		if _, err := m.jobs.AwaitInAnyVersion(ctx, j, batchID, skipTimeout); !errors.Is(err, joberr.ErrTimeout) {
			return err
		}
		return nil // The skip is recorded, and the status tells the rest.
	})
}

// control changes a job, and returns its status after that.
func (m *Manager) control(ctx context.Context, name string, change func(*registry.Job, store.Status) error) (Status, error) {
	j, stored, err := m.jobs.Load(ctx, name)
	if err == nil {
		err = change(j, stored.Status)
	}
	if err == nil {
		_, stored, err = m.jobs.Load(ctx, name)
	}
	if err != nil {
		return Status{}, joberr.FromStore(err, name)
	}
	return m.describe(stored).Job, nil
}
