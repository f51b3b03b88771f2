package runner

import (
	"sync/atomic"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/registry"
)

// cacheMemory divides a server's budget. Three eighths are for the owners' caches and an eighth for their tails. The rest is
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
func (m *cacheMemory) share(jobs []*registry.Job) {
	sizes := make([]int64, 0, len(jobs))
	for _, j := range jobs {
		sizes = append(sizes, j.Local.CacheBytes.Load())
	}
	limit := memory.FairShare(sizes, m.cacheBudget)
	m.cacheLimit.Store(limit)
	for _, j := range jobs {
		if j.Local.CacheBytes.Load() > limit {
			j.Log.Progress.Wake.Notify()
		}
	}
}

// trim keeps the caches within the job's share. It makes some room, so that it is not needed after every batch.
func (o *owner) trim() {
	size, limit := int64(o.engine.CacheBytes()), o.runner.memory.cacheLimit.Load()
	if size > max(limit, o.untrimmable+o.untrimmable/8) {
		o.engine.Trim(int(limit / 4 * 3))
		size = int64(o.engine.CacheBytes())
		o.untrimmable = size
	}
	o.job.Local.CacheBytes.Store(size)
}
