package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	// idleInterval is how often a server looks for erasures that another has left, and blockedInterval how often it tries one
	// that waits for a rebuild or for tables to be dropped.
	idleInterval    = 5 * time.Second
	blockedInterval = 200 * time.Millisecond
	// sliceTimeout frees the worker from a connection that has died unnoticed.
	sliceTimeout = 2 * time.Minute
)

// Start works on erasures until the group stops.
func (e *Eraser) Start() {
	pause := blockedInterval
	e.group.Repeat("erase", func(ctx context.Context) (_ time.Duration, err error) {
		select {
		case <-e.wakeup:
		case <-time.After(pause):
		case <-ctx.Done():
			return 0, nil
		}
		pause, err = e.work(ctx)
		return 0, err
	})
}

// Wake says that the batch of an erasure has been committed.
func (e *Eraser) Wake() { e.wakeup.Notify() }

// work does one slice of each job's next erasure, and returns how long to pause. Like a sweep, that is up to the job's owner,
// or to every server if the job is halted.
func (e *Eraser) work(ctx context.Context) (pause time.Duration, failures error) {
	erasures, failures := e.store.NextErasures(ctx)
	pause = idleInterval
	// No target may keep a value for longer than its erasure lasts.
	maps.DeleteFunc(e.targets, func(key targetKey, _ *Target) bool {
		return key.job.Life().Err() != nil || !slices.ContainsFunc(erasures, func(next store.Erasure) bool { return next.Job == key.job.ID && next.BatchID == key.batchID })
	})
	for _, j := range e.jobs.ByID() {
		for _, next := range erasures {
			if next.Job != j.ID || j.Unusable != nil {
				continue
			}
			if !j.OwnedHere() && !j.IsHalted() {
				pause = min(pause, time.Second) // Its owner may have died.
				continue
			}
			switch err := e.advance(ctx, j, next); {
			case err == nil:
				pause = 0
			case errors.Is(err, errUndropped), errors.Is(err, store.ErrRebuilding), errors.Is(err, store.ErrCheckpointMoved), errors.Is(err, store.ErrNoJob):
				pause = min(pause, blockedInterval)
			default:
				pause, failures = min(pause, time.Second), errors.Join(failures, fmt.Errorf("topology %s: %w", j.Name, err))
			}
		}
	}
	return pause, failures
}

var errUndropped = errors.New("tables that may have the value are yet to be dropped")

func (e *Eraser) advance(ctx context.Context, j *registry.Job, erasure store.Erasure) error {
	ctx, cancel := context.WithTimeout(ctx, sliceTimeout)
	defer cancel()
	if !erasure.Applied {
		return e.store.CommitErasureSlice(ctx, erasure, j.Generation, &store.ErasureSlice{Removed: Counts{}})
	}
	if j.Rebuild() != nil {
		return store.ErrRebuilding // The store would say so too, but only once the slice had been read.
	}
	t, err := e.targetOf(ctx, j, erasure)
	if err != nil {
		return err
	}
	slice, err := nextSlice(ctx, e.store, t, erasure.BatchID, erasure.Place)
	if err == nil && slice.Place == "" {
		err = e.dropLeftovers(ctx, erasure)
	}
	if err != nil {
		return err
	}
	return e.store.CommitErasureSlice(ctx, erasure, j.Generation, slice)
}

type targetKey struct {
	job     *registry.Job
	batchID store.BatchID
}

func (e *Eraser) targetOf(ctx context.Context, j *registry.Job, erasure store.Erasure) (*Target, error) {
	key := targetKey{j, erasure.BatchID}
	if t := e.targets[key]; t != nil {
		return t, nil
	}
	t, err := NewTarget(j, erasure.Field, []byte(erasure.Value))
	if err == nil {
		err = t.traceEarlierVersions(ctx)
	}
	if err == nil {
		e.targets[key] = t
	}
	return t, err
}

// dropLeftovers does at once what the janitor would do in a few seconds. It returns errUndropped if there was any.
func (e *Eraser) dropLeftovers(ctx context.Context, erasure store.Erasure) error {
	leftovers, err := e.store.LeftoversOf(ctx, erasure.Job, erasure.BatchID)
	if err != nil || !leftovers.AreUndropped {
		return err
	}
	if err := errors.Join(e.store.DropReplaced(ctx), e.store.DropPartials(ctx)); err != nil {
		return err
	}
	return errUndropped
}
