package cluster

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

// Progress is polled often for a while after this server had use for it, then seldom, and not at all once no job has moved
// for a long time.
const (
	fastInterval = 4 * time.Millisecond
	fastPeriod   = 500 * time.Millisecond
	slowInterval = 50 * time.Millisecond
	slowPeriod   = 10 * time.Second
)

// progressPoller tells other servers which batches our clients wait for, and learns what they have appended and
// committed, much sooner than pollJobs would. One query serves every job and every waiting client, and it needs no LISTEN,
// which a connection pooler would break. A lone server makes no such query, and nor do idle ones.
type progressPoller struct {
	store *store.Store
	jobs  *registry.Registry
	// wakeup asks for a poll now.
	wakeup background.Wakeup
	// hasPeers says that other servers are alive. asleep says that the poller must be woken when a job changes.
	hasPeers, asleep atomic.Bool

	fastUntil, slowUntil time.Time
	// awaitedJobs and awaitedBatches are the waits that the other servers were last told of.
	awaitedJobs    []store.JobID
	awaitedBatches []store.BatchID
}

func (p *progressPoller) onJobsPolled(hasPeers, changed bool) {
	p.hasPeers.Store(hasPeers)
	if hasPeers && changed && p.asleep.Load() {
		p.wakeup.Notify()
	}
}

// poll waits until a poll is due, and makes it.
func (p *progressPoller) poll(ctx context.Context) (time.Duration, error) {
	if !p.awaitDue(ctx) {
		return 0, nil
	}
	// The jobs are listed first, so that progress from before a restore of the database reaches no job that was fetched after it.
	jobs := p.jobs.ByID()
	if err := p.publishWaits(ctx, jobs); err != nil {
		return pollInterval, err
	}
	all, err := p.store.RecentProgress(ctx)
	if err != nil {
		return pollInterval, err
	}
	now := time.Now()
	for _, progress := range all {
		p.slowUntil = now.Add(slowPeriod)
		i, found := slices.BinarySearchFunc(jobs, progress.Job, func(j *registry.Job, id store.JobID) int { return cmp.Compare(j.ID, id) })
		if found && jobs[i].Log.Progress.ObserveRemote(progress) && jobs[i].OwnedHere() {
			p.fastUntil = now.Add(fastPeriod)
		}
	}
	return fastInterval, nil // No wakeup cuts this rest short, so that many waiting clients share a query.
}

// awaitDue reports whether it is time for a poll. It returns well within the duty's timeout.
func (p *progressPoller) awaitDue(ctx context.Context) bool {
	now := time.Now()
	if now.Before(p.fastUntil) && len(p.wakeup) == 0 {
		return true
	}
	pause, asleep := slowInterval, !p.hasPeers.Load() || now.After(p.slowUntil)
	p.asleep.Store(asleep)
	if asleep {
		pause = background.DutyTimeout / 2
	}
	select {
	case <-p.wakeup:
		p.asleep.Store(false)
		p.fastUntil = time.Now().Add(fastPeriod)
		return true
	case <-time.After(pause):
		return !asleep
	case <-ctx.Done():
		return false
	}
}

// publishWaits records the first batch of each job that a client waits for here, so that its owner commits that at once.
func (p *progressPoller) publishWaits(ctx context.Context, known []*registry.Job) error {
	var jobs []store.JobID
	var batches []store.BatchID
	for _, j := range known {
		if first := j.Log.Progress.FirstAwaited(); first > 0 && !j.OwnedHere() {
			jobs, batches = append(jobs, j.ID), append(batches, first)
		}
	}
	if slices.Equal(jobs, p.awaitedJobs) && slices.Equal(batches, p.awaitedBatches) {
		return nil
	}
	p.awaitedJobs, p.awaitedBatches = jobs, batches
	return p.store.Heartbeat(ctx, func(presence *store.Presence) { presence.AwaitedJobs, presence.AwaitedBatches = jobs, batches })
}
