package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/store"
)

// progress is how far this node knows a job to have come. Appends and commits on this node report to it at once,
// and the poll reports those of others. It is where clients wait for the owner, and the owner for clients.
type progress struct {
	// wake tells the owner that something may have changed.
	wake chan struct{}

	mutex    sync.Mutex
	accepted int64
	commits  commits
	// awaited has a batch for each client that waits on this node, in order.
	awaited          []int64
	awaitedElsewhere int64
}

// commits is what is known to be committed.
type commits struct {
	last int64
	// No batch after cleanAfter, up to last, has a dead letter. That saves most waiting pushes a query.
	cleanAfter int64
	failure    string
	// outdated is closed when last or failure changes.
	outdated chan struct{}
}

func newProgress() progress {
	return progress{wake: make(chan struct{}, 1), commits: commits{outdated: make(chan struct{})}}
}

func (p *progress) wakeOwner() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *progress) current() commits {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.commits
}

// change updates what is known, and tells whoever it concerns.
func (p *progress) change(update func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	accepted, awaited, before := p.accepted, p.awaitedElsewhere, p.commits
	update()
	if p.accepted != accepted || p.awaitedElsewhere != awaited {
		p.wakeOwner()
	}
	if p.commits.last != before.last || p.commits.failure != before.failure {
		close(before.outdated)
		p.commits.outdated = make(chan struct{})
	}
}

func (p *progress) accept(batchID int64) {
	p.change(func() { p.accepted = max(p.accepted, batchID) })
}

func (p *progress) commit(batchID, cleanAfter int64) {
	p.change(func() {
		if batchID > p.commits.last {
			p.commits.last, p.commits.cleanAfter = batchID, cleanAfter
		}
	})
}

func (p *progress) fail(cause string) { p.change(func() { p.commits.failure = cause }) }

// forgetAccepted and resume are the only ways back. After an outage the database may be a restored one.
func (p *progress) forgetAccepted() { p.change(func() { p.accepted = 0 }) }

func (p *progress) resume(committed int64) {
	p.change(func() { p.commits.last, p.commits.cleanAfter = committed, committed })
}

func (p *progress) observe(status store.Status) {
	p.commit(status.Committed, status.Committed)
	p.change(func() {
		p.accepted, p.awaitedElsewhere = max(p.accepted, status.Accepted), max(p.awaitedElsewhere, status.Awaited)
		p.commits.failure = status.Error
	})
}

// demand returns the last accepted batch, and whether a client waits for one in (after, through].
func (p *progress) demand(after, through int64) (accepted int64, awaited bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i, _ := slices.BinarySearch(p.awaited, after+1)
	here := i < len(p.awaited) && p.awaited[i] <= through
	return p.accepted, here || after < p.awaitedElsewhere && p.awaitedElsewhere <= through
}

// hasten makes the owner commit a batch as soon as it has run it, until done is called.
func (p *progress) hasten(batchID int64) (done func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i, _ := slices.BinarySearch(p.awaited, batchID)
	p.awaited = slices.Insert(p.awaited, i, batchID)
	p.wakeOwner()
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		i, _ := slices.BinarySearch(p.awaited, batchID)
		p.awaited = slices.Delete(p.awaited, i, i+1)
	}
}

// await returns once a batch is committed, or with ErrTimeout.
func (j *job) await(ctx context.Context, batchID int64, timeout time.Duration) error {
	if j.progress.current().last >= batchID {
		return nil
	}
	defer j.progress.hasten(batchID)()
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	if !j.ownedHere() {
		committed, err := j.store.Await(ctx, j.id, j.generation, batchID)
		if err != nil {
			return err
		}
		j.progress.commit(committed, committed)
	}
	for waiting := true; ; {
		known := j.progress.current()
		switch {
		case known.last >= batchID:
			return nil
		case known.failure != "":
			return errorf(ErrTimeout, "batch %d is not committed, because the job has failed: %s", batchID, known.failure)
		case !waiting:
			return errorf(ErrTimeout, "batch %d was not committed in time; the job is at batch %d", batchID, known.last)
		}
		var err error
		if waiting, err = j.awaitChange(ctx, known, deadline.C); err != nil {
			return err
		}
	}
}

// awaitChange waits until known is out of date, and reports whether that came before the deadline.
func (j *job) awaitChange(ctx context.Context, known commits, deadline <-chan time.Time) (bool, error) {
	select {
	case <-known.outdated:
		return true, nil
	case <-deadline:
	case <-j.manager.draining.Done():
	case <-j.life.Done():
		if j.manager.draining.Err() == nil {
			return false, store.ErrNoJob
		}
	case <-ctx.Done():
		return false, ctx.Err()
	}
	return false, nil
}
