package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	// News is fetched briskly for a while after there was any.
	briskNewsInterval = 4 * time.Millisecond
	briskNewsTime     = 500 * time.Millisecond
	idleNewsInterval  = 50 * time.Millisecond
)

// news passes word between nodes faster than the poll: to an owner, of pushes and waiting clients elsewhere, and to
// those clients, of its commits. One query serves every job and waiter, and needs no LISTEN. A lone node makes none.
type news struct {
	manager  *Manager
	hasPeers atomic.Bool
	hurried  chan struct{}

	briskUntil time.Time
	// jobs and batches are the waits that the other nodes were last told of.
	jobs    []store.JobID
	batches []int64
}

func newNews(m *Manager) *news { return &news{manager: m, hurried: make(chan struct{}, 1)} }

// hurry says that a client has begun to wait for a job owned elsewhere.
func (n *news) hurry() {
	select {
	case n.hurried <- struct{}{}:
	default:
	}
}

// exchange is a duty.
func (n *news) exchange(ctx context.Context) (time.Duration, error) {
	select {
	case <-n.hurried:
		n.briskUntil = time.Now().Add(briskNewsTime)
	case <-time.After(n.rest()):
		if !n.hasPeers.Load() {
			return 0, nil
		}
	case <-ctx.Done():
	}
	jobs := n.manager.jobsByID() // Taken first, so that news of one era reaches no job of the next.
	if err := n.tellWaits(ctx, jobs); err != nil {
		return pollInterval, err
	}
	all, err := n.manager.store.News(ctx)
	if err != nil {
		return pollInterval, err
	}
	for _, item := range all {
		i, found := slices.BinarySearchFunc(jobs, item.Job, func(j *job, id store.JobID) int { return cmp.Compare(j.id, id) })
		if found && jobs[i].progress.hear(item) && jobs[i].ownedHere() {
			n.briskUntil = time.Now().Add(briskNewsTime)
		}
	}
	return briskNewsInterval, nil
}

// rest is how long to wait for a hurry, on top of briskNewsInterval.
func (n *news) rest() time.Duration {
	switch {
	case !n.hasPeers.Load():
		return pollInterval
	case time.Now().Before(n.briskUntil):
		return 0
	default:
		return idleNewsInterval
	}
}

func (n *news) tellWaits(ctx context.Context, known []*job) error {
	var jobs []store.JobID
	var batches []int64
	for _, j := range known {
		if first := j.progress.firstAwaited(); first > 0 && !j.ownedHere() {
			jobs, batches = append(jobs, j.id), append(batches, first)
		}
	}
	if slices.Equal(jobs, n.jobs) && slices.Equal(batches, n.batches) {
		return nil
	}
	n.jobs, n.batches = jobs, batches
	return n.manager.store.Heartbeat(ctx, func(p *store.Presence) { p.AwaitedJobs, p.AwaitedBatches = jobs, batches })
}
