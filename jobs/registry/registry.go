// Package registry reads jobs from Postgres and keeps what this server knows of each: its plan, its tables and its log.
// Requests find their job here without a query, and wait here for its batches to be committed.
package registry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// Config is what a Registry and its jobs work with.
type Config struct {
	Store     *store.Store
	Group     *background.Group
	Logger    *slog.Logger
	Operators *operator.Registry
	// MaxBacklog, MaxUndelivered, MaxFanOut and LogMemory are for the jobs' logs.
	MaxBacklog, MaxUndelivered, MaxFanOut int64
	LogMemory                             *memory.Pool
	// MaxRetainedBatches and MaxRetainedOutputs are what a job that retains forever is measured against.
	MaxRetainedBatches, MaxRetainedOutputs int64
	// OnStatus is told of each status that is read for a serving version. It must not block.
	OnStatus func(*Job, store.Status)
	// OnRemoteWait is told when a client begins to wait for a job that this server does not own. It must not block.
	OnRemoteWait func()
}

// Registry has the serving version of each job that this server knows. It is safe for concurrent use.
type Registry struct {
	config Config
	mutex  sync.RWMutex
	jobs   map[string]*Job
}

// New returns a registry that knows no job yet.
func New(config Config) *Registry {
	return &Registry{config: config, jobs: map[string]*Job{}}
}

// Add makes a job known that has just been created from this plan.
func (r *Registry) Add(status store.Status, p *plan.Plan) {
	j := r.install(newJob(&r.config, status, StoredVersion{Plan: p, Layout: p.Layout()}, nil))
	if j.Is(status) {
		j.Observe(status)
	}
}

// Cached returns the job of this name without a query, or nil.
func (r *Registry) Cached(name string) *Job {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return r.jobs[name]
}

// ByName returns the known jobs by name, in a map that the caller may change.
func (r *Registry) ByName() map[string]*Job {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return maps.Clone(r.jobs)
}

// All yields the known jobs under a lock, so the loop must be quick.
func (r *Registry) All(yield func(*Job) bool) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	maps.Values(r.jobs)(yield)
}

// ByID returns the known jobs in the order of their ids.
func (r *Registry) ByID() []*Job {
	return slices.SortedFunc(r.All, func(a, b *Job) int { return cmp.Compare(a.ID, b.ID) })
}

// Fetch reads a job from the database, and makes it known to this server.
func (r *Registry) Fetch(ctx context.Context, name string) (*Job, store.Job, error) {
	for {
		stored, err := r.config.Store.Job(ctx, name)
		if err != nil {
			return nil, stored, err
		}
		if j, err := r.learn(ctx, stored); !errors.Is(err, store.ErrChanged) {
			return j, stored, err
		}
	}
}

// learn brings what this server knows of a job up to date with what is stored.
func (r *Registry) learn(ctx context.Context, stored store.Job) (*Job, error) {
	j := r.Cached(stored.Name)
	if j == nil || !j.Is(stored.Status) {
		v, err := r.openVersion(ctx, stored, false)
		if err != nil {
			return nil, err
		}
		j = r.install(newJob(&r.config, stored.Status, v, nil))
	}
	if j.Is(stored.Status) {
		if err := r.learnRebuild(ctx, j, stored); err != nil {
			return nil, err
		}
		j.Observe(stored.Status)
	}
	return j, nil
}

// install makes a job known and returns it, unless one at least as new has got there first.
func (r *Registry) install(j *Job) *Job {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if other := r.jobs[j.Name]; other != nil {
		if other.era == j.era && (other.ID > j.ID || other.ID == j.ID && other.Version >= j.Version) {
			j.life.End()
			return other
		}
		other.life.End()
		if other.ID == j.ID {
			j.Instruments = other.Instruments
		}
	}
	r.jobs[j.Name] = j
	return j
}

// Retire stops all work on a job that has been deleted.
func (r *Registry) Retire(j *Job) {
	j.life.End()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.jobs[j.Name] == j {
		delete(r.jobs, j.Name)
	}
}

// WithJob serves a request from what this server knows of a job, which costs no query. The job may have been updated or
// replaced since, so if the request is refused, WithJob fetches the job and serves the request again if it has changed.
func WithJob[T any](ctx context.Context, r *Registry, name string, serve func(*Job) (T, error)) (result T, err error) {
	for j := r.Cached(name); ; {
		if j != nil && j.Unusable == nil {
			result, err = serve(j)
			if !IsRefusal(err) {
				return result, joberr.FromStore(err, name)
			}
		}
		current, _, fetchErr := r.Fetch(ctx, name)
		switch {
		case fetchErr != nil:
			return result, joberr.FromStore(fetchErr, name)
		case current.Unusable != nil:
			return result, current.Unusable
		case current == j:
			return result, joberr.FromStore(err, name)
		}
		j = current
	}
}

// IsRefusal reports whether a request stored nothing, for a reason that another version of the topology might not have.
func IsRefusal(err error) bool {
	_, invalid := errors.AsType[*codec.InvalidError](err)
	_, unmatched := errors.AsType[*plan.UnmatchedError](err)
	_, noKey := errors.AsType[*NoKeyError](err)
	return invalid || unmatched || noKey || errors.Is(err, store.ErrNoJob) || errors.Is(err, joberr.ErrNotFound) || errors.Is(err, joberr.ErrBadParameter) ||
		errors.Is(err, joberr.ErrUnproven) || errors.Is(err, joberr.ErrForbidden)
}
