package catalog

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
func (c *Catalog) Pause(ctx context.Context, name string) (Status, error) {
	return c.control(ctx, name, func(j *registry.Job, _ store.Status) error { return c.store.Pause(ctx, j.ID) })
}

// Resume lets a paused job go on, and has a failed one try its batch again.
func (c *Catalog) Resume(ctx context.Context, name string) (Status, error) {
	return c.control(ctx, name, func(j *registry.Job, before store.Status) error {
		err := c.store.Resume(ctx, j.ID)
		if err == nil && !before.Runnable() {
			c.config.Adopt(j)
		}
		return err
	})
}

// Skip turns the batch that a job has failed on into dead letters, and waits for them unless the job is paused too.
// Skipping a batch again changes nothing.
func (c *Catalog) Skip(ctx context.Context, name string, batchID store.BatchID) (Status, error) {
	return c.control(ctx, name, func(j *registry.Job, before store.Status) error {
		switch skipped, err := c.store.Skip(ctx, j.ID, batchID); {
		case err != nil:
			return err
		case !skipped && before.Error == "":
			return joberr.Errorf(joberr.ErrConflict, "the job has not failed, so there is no batch to skip")
		case !skipped:
			return joberr.Errorf(joberr.ErrConflict, "the job has failed on batch %d, not on batch %d", before.Committed+1, batchID)
		case before.Paused:
			return nil
		}
		c.config.Adopt(j)
		if _, err := c.jobs.AwaitInAnyVersion(ctx, j, batchID, skipTimeout); !errors.Is(err, joberr.ErrTimeout) {
			return err
		}
		return nil // The skip is recorded, and the status tells the rest.
	})
}

// control changes a job, and returns its status after that.
func (c *Catalog) control(ctx context.Context, name string, change func(*registry.Job, store.Status) error) (Status, error) {
	j, stored, err := c.jobs.Fetch(ctx, name)
	if err == nil {
		err = change(j, stored.Status)
	}
	if err == nil {
		_, stored, err = c.jobs.Fetch(ctx, name)
	}
	if err != nil {
		return Status{}, joberr.FromStore(err, name)
	}
	t := c.describe(stored)
	err = c.addConnectors(ctx, t)
	return t.Job, err
}
