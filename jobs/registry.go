package jobs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

func (m *Manager) known(name string) *job {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return m.jobs[name]
}

func (m *Manager) knownJobs() map[string]*job {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return maps.Clone(m.jobs)
}

// eachJob yields the known jobs under a lock, so the loop must be quick.
func (m *Manager) eachJob(yield func(*job) bool) {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	maps.Values(m.jobs)(yield)
}

func (m *Manager) jobsByID() []*job {
	return slices.SortedFunc(m.eachJob, func(a, b *job) int { return cmp.Compare(a.id, b.id) })
}

func (m *Manager) buildPlan(document []byte) (*plan.Plan, error) {
	return plan.Build(document, plan.Options{Operators: m.config.Operators, Limits: m.config.Limits})
}

// load reads a job from the database, and makes it known to this node.
func (m *Manager) load(ctx context.Context, name string) (*job, store.Job, error) {
	for {
		stored, err := m.store.Job(ctx, name)
		if err != nil {
			return nil, stored, err
		}
		if j, err := m.learn(ctx, stored); !errors.Is(err, store.ErrChanged) {
			return j, stored, err
		}
	}
}

func (m *Manager) learn(ctx context.Context, stored store.Job) (*job, error) {
	j := m.known(stored.Name)
	if j == nil || !j.is(stored.Status) {
		v, err := m.openVersion(ctx, stored, false)
		if err != nil {
			return nil, err
		}
		j = m.install(newJob(m, stored.Status, v))
	}
	if j.is(stored.Status) {
		if err := j.learnRebuild(ctx, stored); err != nil {
			return nil, err
		}
		j.observe(stored.Status)
	}
	return j, nil
}

// install makes a job known and returns it, unless one at least as new has got there first.
func (m *Manager) install(j *job) *job {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if other := m.jobs[j.name]; other != nil {
		if other.era == j.era && (other.id > j.id || other.id == j.id && other.version >= j.version) {
			j.life.end()
			return other
		}
		other.life.end()
		if other.id == j.id {
			j.tally = other.tally
		}
	}
	m.jobs[j.name] = j
	return j
}

// retire stops all work on a job that has been deleted.
func (m *Manager) retire(j *job) {
	j.life.end()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.jobs[j.name] == j {
		delete(m.jobs, j.name)
	}
}

// withJob serves a request from what this node knows of a job, which costs no query. The job may have been replaced
// since, so a request that is refused gets another try if that turns out to be so.
func withJob[T any](ctx context.Context, m *Manager, name string, serve func(*job) (T, error)) (result T, err error) {
	for j := m.known(name); ; {
		if j != nil && j.unusable == nil {
			if result, err = serve(j); !isRefusal(err) {
				return result, translate(err, name)
			}
		}
		current, _, loadErr := m.load(ctx, name)
		switch {
		case loadErr != nil:
			return result, translate(loadErr, name)
		case current.unusable != nil:
			return result, current.unusable
		case current == j:
			return result, translate(err, name)
		}
		j = current
	}
}

// isRefusal reports whether the request stored nothing, for a reason that another topology might not have.
func isRefusal(err error) bool {
	_, invalid := errors.AsType[*codec.InvalidError](err)
	_, unmatched := errors.AsType[*plan.UnmatchedError](err)
	return invalid || unmatched || errors.Is(err, store.ErrNoJob) || errors.Is(err, ErrNotFound) || errors.Is(err, ErrBadParameter)
}
