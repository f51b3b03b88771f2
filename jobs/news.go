package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	// News is fetched briskly for a while after this node had use for any, and not at all once there has long been none.
	briskNewsInterval = 4 * time.Millisecond
	briskNewsTime     = 500 * time.Millisecond
	calmNewsInterval  = 50 * time.Millisecond
	calmNewsTime      = 10 * time.Second
)

// news passes word between nodes faster than the poll: to an owner, of pushes and waiting clients elsewhere, and to
// those clients, of its commits. One query serves every job and waiter, and needs no LISTEN.
// A lone node makes none, and nor do idle ones.
type news struct {
	manager *Manager
	// hurry says that a client has begun to wait for a job owned elsewhere.
	hurry background.Wakeup
	// hasPeers is set by the poll, and dormant says that it should ring when a job changes.
	hasPeers, dormant atomic.Bool

	briskUntil, calmUntil time.Time
	// jobs and batches are the waits that the other nodes were last told of.
	jobs    []store.JobID
	batches []int64
}

// polled takes in what the poll has seen.
func (n *news) polled(hasPeers, changed bool) {
	if n.hasPeers.Store(hasPeers); hasPeers && changed && n.dormant.Load() {
		n.hurry.Notify()
	}
}

// exchange is a duty.
func (n *news) exchange(ctx context.Context) (time.Duration, error) {
	if !n.awaitTurn(ctx) {
		return 0, nil
	}
	jobs := n.manager.jobs.ByID() // Taken first, so that news of one era reaches no job of the next.
	if err := n.tellWaits(ctx, jobs); err != nil {
		return pollInterval, err
	}
	all, err := n.manager.store.RecentProgress(ctx)
	if err != nil {
		return pollInterval, err
	}
	now := time.Now()
	for _, item := range all {
		n.calmUntil = now.Add(calmNewsTime)
		i, found := slices.BinarySearchFunc(jobs, item.Job, func(j *registry.Job, id store.JobID) int { return cmp.Compare(j.ID, id) })
		if found && jobs[i].Log.Progress.ObserveRemote(item) && jobs[i].OwnedHere() {
			n.briskUntil = now.Add(briskNewsTime)
		}
	}
	return briskNewsInterval, nil // No hurry cuts this short, so that many waiters share a query.
}

// awaitTurn reports whether it is time for an exchange, well within the duty's timeout.
func (n *news) awaitTurn(ctx context.Context) bool {
	now := time.Now()
	if now.Before(n.briskUntil) && len(n.hurry) == 0 {
		return true
	}
	pause, dormant := calmNewsInterval, !n.hasPeers.Load() || now.After(n.calmUntil)
	if n.dormant.Store(dormant); dormant {
		pause = background.DutyTimeout / 2
	}
	select {
	case <-n.hurry:
		n.dormant.Store(false)
		n.briskUntil = time.Now().Add(briskNewsTime)
		return true
	case <-time.After(pause):
		return !dormant
	case <-ctx.Done():
		return false
	}
}

func (n *news) tellWaits(ctx context.Context, known []*registry.Job) error {
	var jobs []store.JobID
	var batches []int64
	for _, j := range known {
		if first := j.Log.Progress.FirstAwaited(); first > 0 && !j.OwnedHere() {
			jobs, batches = append(jobs, j.ID), append(batches, first)
		}
	}
	if slices.Equal(jobs, n.jobs) && slices.Equal(batches, n.batches) {
		return nil
	}
	n.jobs, n.batches = jobs, batches
	return n.manager.store.Heartbeat(ctx, func(p *store.Presence) { p.AwaitedJobs, p.AwaitedBatches = jobs, batches })
}
