package jobs

import (
	"slices"
	"sync/atomic"
)

// memory divides a node's budget. Three eighths are for the owners' caches and an eighth for their tails. The rest is
// left for commits in flight, which copy up to a third of a cache, for pushes that are being decoded, and for garbage.
type memory struct {
	cacheBudget, tailBudget int64
	// cacheLimit is how large any one job's caches may be.
	cacheLimit atomic.Int64
	tailBytes  atomic.Int64
}

func (m *memory) setBudget(bytes int64) {
	m.cacheBudget, m.tailBudget = bytes/8*3, bytes/8
	m.cacheLimit.Store(m.cacheBudget)
}

// dirtyLimit is how many bytes of changes a job may gather before it must commit.
func (m *memory) dirtyLimit() int64 { return m.cacheLimit.Load() / 3 }

// share sets the limit to suit what the jobs use now, and wakes the owners that are over it.
func (m *memory) share(known map[string]*job) {
	var jobs []*job
	for _, j := range known {
		jobs = append(jobs, j.withRebuild()...)
	}
	sizes := make([]int64, 0, len(jobs))
	for _, j := range jobs {
		sizes = append(sizes, j.cacheBytes.Load())
	}
	limit := fairLimit(sizes, m.cacheBudget)
	m.cacheLimit.Store(limit)
	for _, j := range jobs {
		if j.cacheBytes.Load() > limit {
			j.progress.wake.ring()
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
