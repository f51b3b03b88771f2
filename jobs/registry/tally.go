package registry

import (
	"slices"
	"sync/atomic"
	"time"
)

// CommitBounds end the buckets of commit times, in seconds. One more bucket takes the rest.
var CommitBounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}

// Tally counts what this node has done for a job, through all of its versions. metrics.go reports it.
type Tally struct {
	Since time.Time

	Accepted, Rejected, Refusals, Restarts  atomic.Int64
	Committed, Dead, CacheHits, CacheMisses atomic.Int64

	CommitTime atomic.Int64
	Commits    [len(CommitBounds) + 1]atomic.Uint64
}

// Yield is what one commit adds to a tally.
type Yield struct{ Tuples, Dead, CacheHits, CacheMisses int64 }

func (t *Tally) AddCommit(y Yield, took time.Duration) {
	t.Committed.Add(y.Tuples)
	t.Dead.Add(y.Dead)
	t.CacheHits.Add(y.CacheHits)
	t.CacheMisses.Add(y.CacheMisses)
	t.CommitTime.Add(int64(took))
	bucket, _ := slices.BinarySearch(CommitBounds[:], took.Seconds())
	t.Commits[bucket].Add(1)
}
