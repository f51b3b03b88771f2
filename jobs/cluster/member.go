// Package cluster makes one server a member of all that share a database: it keeps the server's lease, follows what the
// others do, and decides which jobs this one should own. There is no leader, and servers talk only through Postgres.
package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	heartbeatInterval = 250 * time.Millisecond
	pollInterval      = 250 * time.Millisecond
)

// Runner runs the jobs that are placed on this server. None of its methods may block.
type Runner interface {
	// Adopt tries to claim a job, and runs it if that succeeds.
	Adopt(*registry.Job)
	// Reclaim has a job that runs here claimed again, in case its claim has ended.
	Reclaim(*registry.Job)
	// ReleaseOne gives up one of these jobs.
	ReleaseOne([]*registry.Job)
}

// Member is this server's part in the cluster.
type Member struct {
	store    *store.Store
	jobs     *registry.Registry
	runner   Runner
	progress *progressPoller

	// These belong to the goroutine of pollJobs.
	overview  store.Overview
	placement placement
}

// NewMember returns a member that does nothing until Start.
func NewMember(db *store.Store, jobs *registry.Registry, runner Runner) *Member {
	return &Member{
		store: db, jobs: jobs, runner: runner, placement: placement{self: db.Node()},
		progress: &progressPoller{store: db, jobs: jobs, wakeup: background.NewWakeup()},
	}
}

// Start starts the member's duties. All jobs share them, so an idle job costs no query of its own.
func (m *Member) Start(group *background.Group) {
	group.Repeat("heartbeat", m.heartbeat)
	group.Repeat("poll jobs", m.pollJobs)
	group.Repeat("poll progress", m.progress.poll)
}

// PollProgressSoon is for when a client begins to wait for a job that another server owns.
func (m *Member) PollProgressSoon() { m.progress.wakeup.Notify() }

// heartbeat renews this server's lease, and tells the others which jobs it cannot run.
func (m *Member) heartbeat(ctx context.Context) (time.Duration, error) {
	var declined []store.JobID
	for job := range m.jobs.All {
		if job.Unusable != nil {
			declined = append(declined, job.ID)
		}
	}
	return heartbeatInterval, m.store.Heartbeat(ctx, func(p *store.Presence) { p.Declined = declined })
}

// pollJobs brings what this server knows of every job up to date, and then takes or releases jobs.
func (m *Member) pollJobs(ctx context.Context) (time.Duration, error) {
	// Only a job that was known before the query, and is not in its answer, has been deleted.
	unseen := m.jobs.ByName()
	changed, err := m.store.Refresh(ctx, &m.overview)
	if err != nil {
		return pollInterval, err
	}
	m.progress.onJobsPolled(len(m.overview.Members) > 1, changed)
	for _, status := range m.overview.Statuses {
		job := unseen[status.Name]
		same := job != nil && job.Is(status)
		if same {
			delete(unseen, status.Name)
		}
		if same && job.RebuildGeneration() == status.Rebuilding {
			job.Observe(status)
		} else if _, _, fetchErr := m.jobs.Fetch(ctx, status.Name); !errors.Is(fetchErr, store.ErrNoJob) {
			err = errors.Join(err, fetchErr)
		}
	}
	for _, job := range unseen {
		m.jobs.Retire(job)
	}
	m.place()
	return pollInterval, err
}

// place does this server's part in spreading the jobs.
func (m *Member) place() {
	claim, spare := m.placement.decide(time.Now(), m.overview.Members, m.overview.Statuses)
	for _, job := range m.jobsOf(claim) {
		m.runner.Reclaim(job) // It may still run here under a claim that a brief pause has ended.
		m.runner.Adopt(job)
	}
	m.runner.ReleaseOne(m.jobsOf(spare))
}

// jobsOf leaves out the jobs that this server knows in another version than their status has.
func (m *Member) jobsOf(statuses []store.Status) (jobs []*registry.Job) {
	for _, status := range statuses {
		if job := m.jobs.Cached(status.Name); job != nil && job.Is(status) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
