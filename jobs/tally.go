package jobs

import (
	"slices"
	"sync/atomic"
	"time"
)

// commitBounds end the buckets of commit times, in seconds. One more bucket takes the rest.
var commitBounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}

// tally counts what this node has done for a job, through all of its versions. metrics.go reports it.
type tally struct {
	since time.Time

	accepted, rejected, refusals, restarts  atomic.Int64
	committed, dead, cacheHits, cacheMisses atomic.Int64

	commitTime atomic.Int64
	commits    [len(commitBounds) + 1]atomic.Uint64
}

// yield is what one commit adds to a tally.
type yield struct{ tuples, dead, cacheHits, cacheMisses int64 }

func (t *tally) addCommit(y yield, took time.Duration) {
	t.committed.Add(y.tuples)
	t.dead.Add(y.dead)
	t.cacheHits.Add(y.cacheHits)
	t.cacheMisses.Add(y.cacheMisses)
	t.commitTime.Add(int64(took))
	bucket, _ := slices.BinarySearch(commitBounds[:], took.Seconds())
	t.commits[bucket].Add(1)
}

// CountRefusal notes that a push to this topology was answered with an error. An unknown name is not counted.
func (m *Manager) CountRefusal(name string) {
	if j := m.known(name); j != nil {
		j.tally.refusals.Add(1)
	}
}
