package read

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Freshness makes a read wait, and fail with ErrTimeout once Timeout has passed.
type Freshness struct {
	// After is a batch that must be committed.
	After store.BatchID
	// Fresh asks for all that the job had accepted when the read came, and all that its tables' databases had committed.
	Fresh   bool
	Timeout time.Duration
}

// AwaitFresh returns once a job has committed all that Freshness.Fresh asks for.
func (r *Reader) AwaitFresh(ctx context.Context, topology string, timeout time.Duration) error {
	_, err := registry.WithJob(ctx, r.jobs, topology, func(j *registry.Job) (struct{}, error) {
		return struct{}{}, r.await(ctx, j, Freshness{Fresh: true, Timeout: timeout})
	})
	return err
}

func (r *Reader) await(ctx context.Context, j *registry.Job, f Freshness) error {
	if !f.Fresh {
		return j.Await(ctx, f.After, f.Timeout)
	}
	deadline := time.Now().Add(f.Timeout)
	limited, cancel := context.WithDeadlineCause(ctx, deadline, errTimeLimit)
	defer cancel()
	if err := r.config.Tables.AwaitFresh(limited, j); err != nil {
		if errors.Is(context.Cause(limited), errTimeLimit) || errors.Is(err, joberr.ErrTimeout) {
			return r.explainStaleness(ctx, j)
		}
		return err
	}
	stored, err := r.store.Job(ctx, j.Name)
	if err != nil {
		return err
	}
	if !j.Is(stored.Status) {
		return store.ErrNoJob
	}
	return j.Await(ctx, max(f.After, stored.Accepted), time.Until(deadline))
}

// explainStaleness returns the error of a read whose tables' changes have not come in time.
func (r *Reader) explainStaleness(ctx context.Context, j *registry.Job) error {
	why := "it is still copying them, or catching up"
	statuses, _ := r.store.ConnectorStatuses(ctx, []store.JobID{j.ID}) // Without them the message only says less.
	for _, c := range statuses[j.ID] {
		if c.Error != "" && c.Kind == string(plan.Postgres) {
			why = c.Error
		}
	}
	if j.IsHalted() {
		why = "it is paused or has failed"
	}
	return joberr.Errorf(joberr.ErrTimeout, "the job has not got the latest changes of its tables in time: %s", why)
}
