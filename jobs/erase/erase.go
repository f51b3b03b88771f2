// Package erase removes one value of a field from all that a job stores.
//
// An erasure is first a batch of the log. The job's owner runs it like a deletion of rows, in one transaction, which leaves
// the states without the value. What lies behind that batch is never written again, so it is then rewritten in slices
// (slices.go), while the job goes on. Each slice commits with the place that follows it, so any server can take over.
//
// The erasure's record has the value until the last slice. So a rebuild, which may have read tuples that are not yet removed
// from the log, still finds it when it comes to the batch. The slices wait for such a rebuild to end.
package erase

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// waitPoll is how often a client that waits looks at its erasure.
const waitPoll = 25 * time.Millisecond

// Eraser takes the erasures of every job, and works on those whose jobs this server owns. It is safe for concurrent use.
type Eraser struct {
	store  *store.Store
	jobs   *registry.Registry
	group  *background.Group
	wakeup background.Wakeup
	// dryRuns has an element while one is under way. Each holds a decoded entry of the log, which no account sees.
	dryRuns chan struct{}
	// targets has those of the erasures that the worker is at, since planning a job's earlier versions is too slow for each slice.
	targets map[targetKey]*Target
}

// New does no I/O, and starts no goroutine.
func New(db *store.Store, jobs *registry.Registry, group *background.Group) *Eraser {
	return &Eraser{store: db, jobs: jobs, group: group, wakeup: background.NewWakeup(), dryRuns: make(chan struct{}, 1), targets: map[targetKey]*Target{}}
}

// Request asks to erase a value, which is JSON.
type Request struct {
	Topology, Field string
	Value           json.RawMessage
	DryRun          bool
	// Wait, unless 0, is how long to hold the answer until the erasure has ended.
	Wait time.Duration
}

// Erase appends an erasure, or finds what one would remove.
func (e *Eraser) Erase(ctx context.Context, request Request) (*Report, error) {
	return registry.WithJob(ctx, e.jobs, request.Topology, func(j *registry.Job) (*Report, error) {
		t, err := NewTarget(j, request.Field, request.Value)
		if err != nil {
			return nil, err
		}
		if err := e.check(ctx, t); err != nil {
			return nil, err
		}
		if request.DryRun {
			return e.dryRun(ctx, t)
		}
		remaining, _ := json.Marshal(storedRemaining{recordFormat, t.remaining()}) // strings always marshal
		stored := store.Erasure{Job: j.ID, Field: request.Field, Value: string(request.Value), Place: place{}.encode(), Remaining: string(remaining)}
		appended, err := j.Log.AppendErasure(&stored)
		if err != nil {
			return nil, err
		}
		stored.BatchID, stored.RequestedAt = appended.LastID, time.Now()
		return reportOf(e.await(ctx, j, stored, request.Wait))
	})
}

// check refuses an erasure that would remove nothing, or rows that are not the job's to remove.
func (e *Eraser) check(ctx context.Context, t *Target) error {
	if err := t.traceEarlierVersions(ctx); err != nil {
		return err
	}
	var names []string
	for _, node := range t.job.Plan.Streams.Nodes {
		names = append(names, node.Schema.Names()...)
	}
	types := append(carrierTypes(t.job.Plan, t.Trace), t.earlier.types...)
	switch {
	case len(types) == 0 || t.Field == "":
		return joberr.Errorf(joberr.ErrInvalid, "the topology has no field %q%s", t.Field, nearest.Hint(t.Field, names))
	case !slices.ContainsFunc(types, t.Value.Fits):
		return joberr.Errorf(joberr.ErrInvalid, "the field %q is %s, and the value is not", t.Field, types[0])
	}
	for _, source := range t.job.Plan.Sources {
		if source.Postgres == nil {
			continue
		}
		switch rows, err := t.CountRows(ctx, e.store, source.State); {
		case err != nil:
			return err
		case rows > 0:
			return joberr.Errorf(joberr.ErrConflict, "the source %q follows a table that still has rows with this value (%d), and the next copy "+
				"would bring them back; delete them there, and erase once the job has caught up", source.Name, rows)
		}
	}
	return nil
}

// await returns an erasure once it has ended, or as it was last seen. It is durable whatever happens here, so that is no error.
func (e *Eraser) await(ctx context.Context, j *registry.Job, last store.Erasure, timeout time.Duration) store.Erasure {
	if timeout == 0 {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(e.group.Draining(), cancel)()
	if _, err := e.jobs.AwaitInAnyVersion(ctx, j, last.BatchID, timeout); err != nil {
		return last
	}
	for last.FinishedAt == nil && ctx.Err() == nil {
		background.Sleep(ctx, waitPoll)
		found, err := e.store.ErasureAt(ctx, j.ID, last.BatchID)
		if found != nil {
			last = *found
		} else if err == nil {
			break // The job has been deleted.
		}
	}
	return last
}

func (e *Eraser) dryRun(ctx context.Context, t *Target) (*Report, error) {
	select {
	case e.dryRuns <- struct{}{}:
		defer func() { <-e.dryRuns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	stored, err := e.store.Job(ctx, t.job.Name)
	if err != nil {
		return nil, err
	}
	removed := Counts{}
	for _, state := range t.job.Plan.States {
		if state.Role == layout.Companion {
			continue
		}
		owned, ownedErr := t.CountRows(ctx, e.store, state)
		changed, changedErr := t.countChanged(ctx, e.store, state)
		if err := cmp.Or(ownedErr, changedErr); err != nil {
			return nil, err
		}
		removed.AddState(state, owned, changed)
	}
	for at := (place{}).encode(); at != ""; {
		slice, err := nextSlice(ctx, e.store, t, stored.Accepted+1, at)
		if err != nil {
			return nil, err
		}
		for key, count := range slice.Removed {
			removed[key] += count
		}
		at = slice.Place
	}
	return &Report{Field: t.Field, Status: DryRun, RequestedAt: time.Now(), Removed: removed.items(), Remaining: t.remaining()}, nil
}

// List returns up to limit of a job's erasures, newest first, from the one of a batch backwards.
func (e *Eraser) List(ctx context.Context, name string, fromBatch store.BatchID, limit int) ([]*Report, error) {
	stored, err := e.store.Job(ctx, name)
	if err != nil {
		return nil, joberr.FromStore(err, name)
	}
	all, err := e.store.Erasures(ctx, stored.ID, fromBatch, limit)
	reports := make([]*Report, len(all))
	for i, each := range all {
		var unreadable error
		reports[i], unreadable = reportOf(each)
		err = errors.Join(err, unreadable)
	}
	return reports, joberr.FromStore(err, name)
}
