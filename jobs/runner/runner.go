// Package runner runs the jobs that this server owns: it reads each one's log, feeds the engine, and commits.
//
// A Runner has one supervisor for each such job (supervisor.go). The supervisor claims the job and runs an owner under
// that claim. The owner is a state machine (owner.go) whose commits are fenced by the claim (commit.go), and
// written in pieces if a batch outgrows memory (transaction.go). After any error the supervisor drops the owner,
// claims the job again, and starts a new owner from the last commit.
package runner

import (
	"context"
	"sync"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// shareInterval is how often memory is divided again among the jobs.
const shareInterval = 250 * time.Millisecond

// Fetcher reads a job from Postgres, so that this server learns of its new version at once.
type Fetcher interface {
	Fetch(ctx context.Context, name string) (*registry.Job, store.Job, error)
}

// Config is what a Runner works with, and the limits that it keeps to.
type Config struct {
	Store      *store.Store
	Group      *background.Group
	Jobs       Fetcher
	Recomputer Recomputer
	// Memory is what the jobs' caches, batches and commits share.
	Memory *memory.Pool
	// MaxCommitDelay is the longest that a busy job puts off a commit that no one waits for.
	MaxCommitDelay time.Duration
	// MaxBacklog is how many bytes of uncommitted input a job may have. Owners commit well before it is reached.
	MaxBacklog int64
	// A batch fails its job if it holds more than MaxBatchMemory that it cannot write in pieces, or runs for longer than MaxBatchTime.
	MaxBatchMemory int64
	MaxBatchTime   time.Duration
	// MaxFanOut is as in engine.Options.
	MaxFanOut int64
	// OnErasure is called when the batch of an erasure has been committed.
	OnErasure func()
}

// Runner runs the jobs that it is told to adopt. It is safe for concurrent use.
type Runner struct {
	config Config
	// batchStarted wakes the watchdog, which sleeps while no batch runs.
	batchStarted background.Wakeup
	// trialTurn admits one batch at a time that is suspected of killing its server.
	trialTurn chan struct{}
	// openCommitTurns admits the batches that are written in pieces. The others that outgrow memory wait.
	openCommitTurns chan struct{}

	mutex       sync.Mutex
	supervisors map[*registry.Job]*supervisor
}

// New returns a Runner that has no job yet.
func New(config Config) *Runner {
	return &Runner{
		config: config, batchStarted: background.NewWakeup(), supervisors: map[*registry.Job]*supervisor{},
		trialTurn: make(chan struct{}, 1), openCommitTurns: make(chan struct{}, config.Store.MaxOpenCommits()),
	}
}

// Start starts the duties that watch over all of the owners.
func (r *Runner) Start() {
	r.config.Group.Repeat("watchdog", (&watchdog{runner: r}).look)
	r.config.Group.Repeat("share memory", func(context.Context) (time.Duration, error) {
		r.rebalance()
		return shareInterval, nil
	})
}

// Observe starts or stops this server's work on a job and its rebuild, to match a status that may be a moment old.
// A job that has no owner is left alone, since the cluster decides who takes it.
func (r *Runner) Observe(job *registry.Job, status store.Status) {
	self := r.config.Store.Node()
	if status.Owner == self {
		r.Adopt(job)
	} else if status.Owner != 0 || !status.Runnable() {
		r.Reclaim(job)
	}
	// Every server tries to take a rebuild that has no owner, and the claim decides between them.
	switch rebuild := job.Rebuild(); {
	case rebuild == nil || job.Layout == nil || rebuild.Generation != status.Rebuilding:
	case status.RebuildOwner == 0 || status.RebuildOwner == self:
		r.Adopt(rebuild)
	default:
		r.Reclaim(rebuild)
	}
}

// Adopt starts to run a job, unless this server runs it already or cannot. Nothing comes of it if the claim is refused.
func (r *Runner) Adopt(job *registry.Job) {
	if job.Unusable != nil || job.OwnedHere() {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.supervisors[job] != nil {
		return
	}
	s := newSupervisor(r, job)
	job.Local.Owned.Store(true)
	r.supervisors[job] = s
	started := r.config.Group.Go(func() {
		defer r.forget(job)
		s.run()
	})
	if !started {
		s.leaving.End()
	}
}

func (r *Runner) forget(job *registry.Job) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.supervisors, job)
	job.Local.Owned.Store(false)
}

// Reclaim is for a job whose claim may have ended. If this server runs the job, it stops the owner and claims the job
// again, which is refused if the job has been paused or has become another server's.
func (r *Runner) Reclaim(job *registry.Job) {
	if s := r.supervisorOf(job); s != nil {
		if o := s.owner.Load(); o != nil {
			o.interrupt(store.ErrFenced)
		}
	}
}

// ReleaseOne commits and gives up one of these jobs, for another server to take: the one with the smallest caches,
// which has the least to read again. It does nothing while one of them is still being released.
func (r *Runner) ReleaseOne(jobs []*registry.Job) {
	var cheapest *supervisor
	for _, job := range jobs {
		switch s := r.supervisorOf(job); {
		case s == nil:
		case s.leaving.Err() != nil:
			return
		case cheapest == nil || job.Local.CacheBytes.Load() < cheapest.job.Local.CacheBytes.Load():
			cheapest = s
		}
	}
	if cheapest != nil {
		cheapest.leaving.End()
	}
}

func (r *Runner) supervisorOf(job *registry.Job) *supervisor {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.supervisors[job]
}

// owners returns the owner of each job on which this server holds a claim.
func (r *Runner) owners() (owners []*owner) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, s := range r.supervisors {
		if o := s.owner.Load(); o != nil {
			owners = append(owners, o)
		}
	}
	return owners
}
