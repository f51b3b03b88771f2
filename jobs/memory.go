package jobs

import (
	"slices"
	"sync/atomic"

	"github.com/tine-stream/tine/jobs/registry"
)

// cacheMemory divides a node's budget. Three eighths are for the owners' caches and an eighth for their tails. The rest is
// left for commits in flight, which copy up to a third of a cache, for pushes that are being decoded, and for garbage.
type cacheMemory struct {
	cacheBudget int64
	// cacheLimit is how large any one job's caches may be.
	cacheLimit atomic.Int64
}

func (m *cacheMemory) setBudget(bytes int64) {
	m.cacheBudget = bytes / 8 * 3
	m.cacheLimit.Store(m.cacheBudget)
}

// dirtyLimit is how many bytes of changes a job may gather before it must commit.
func (m *cacheMemory) dirtyLimit() int64 { return m.cacheLimit.Load() / 3 }

// share sets the limit to suit what the jobs use now, and wakes the owners that are over it.
func (m *cacheMemory) share(known map[string]*registry.Job) {
	var jobs []*registry.Job
	for _, j := range known {
		jobs = append(jobs, j.WithRebuild()...)
	}
	sizes := make([]int64, 0, len(jobs))
	for _, j := range jobs {
		sizes = append(sizes, j.Local.CacheBytes.Load())
	}
	limit := fairLimit(sizes, m.cacheBudget)
	m.cacheLimit.Store(limit)
	for _, j := range jobs {
		if j.Local.CacheBytes.Load() > limit {
			j.Log.Progress.Wake.Notify()
		}
	}
}

// fairLimit lets small users keep what they have, and divides the rest of the budget evenly among the others.
func fairLimit(sizes []int64, budget int64) int64 {
	slices.Sort(sizes)
	for len(sizes) > 1 && sizes[0] <= budget/int64(len(sizes)) {
		budget, sizes = budget-sizes[0], sizes[1:]
	}
	return budget / int64(max(len(sizes), 1))
}
