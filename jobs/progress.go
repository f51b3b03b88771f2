package jobs

import (
	"slices"
	"sync"

	"github.com/tine-stream/tine/store"
)

// progress is how far this node knows a job to have come. Appends and commits on this node report to it at once,
// and the poll and the news report those of others.
// It is where clients wait for the owner, and the owner for clients.
type progress struct {
	// wake tells the owner that something may have changed.
	wake bell

	mutex    sync.Mutex
	accepted int64
	commits  commits
	// awaited has a batch for each client that waits on this node, and awaitedElsewhere one for each other node
	// where any does. Both are in order.
	awaited, awaitedElsewhere []int64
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
	return progress{wake: newBell(), commits: commits{outdated: make(chan struct{})}}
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
	if p.accepted != accepted || !slices.Equal(p.awaitedElsewhere, awaited) {
		p.wake.ring()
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

// resume is the only way back.
func (p *progress) resume(committed int64) {
	p.change(func() { p.commits.last, p.commits.cleanAfter = committed, committed })
}

func (p *progress) observe(status store.Status) {
	p.commit(status.Committed, status.Committed)
	p.change(func() {
		p.accepted, p.commits.failure = max(p.accepted, status.Accepted), status.Error
	})
}

// hear takes in news, and reports whether a batch was accepted that this node did not know of.
func (p *progress) hear(news store.Progress) (fresh bool) {
	p.commit(news.Committed, news.Committed)
	p.change(func() {
		fresh = news.Accepted > p.accepted
		p.accepted, p.awaitedElsewhere = max(p.accepted, news.Accepted), news.Awaited
	})
	return fresh
}

// firstAwaited returns the first uncommitted batch that a client waits for on this node, or 0.
func (p *progress) firstAwaited() int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return firstAfter(p.awaited, p.commits.last)
}

// firstAfter returns the first of the sorted batches that comes after this one, or 0.
func firstAfter(batches []int64, batchID int64) int64 {
	if i, _ := slices.BinarySearch(batches, batchID+1); i < len(batches) {
		return batches[i]
	}
	return 0
}

// demand returns the last accepted batch, and whether a client waits for one in (after, through].
func (p *progress) demand(after, through int64) (accepted int64, awaited bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	here, elsewhere := firstAfter(p.awaited, after), firstAfter(p.awaitedElsewhere, after)
	return p.accepted, 0 < here && here <= through || 0 < elsewhere && elsewhere <= through
}

// hasten makes the owner commit a batch as soon as it has run it, until done is called.
func (p *progress) hasten(batchID int64) (done func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i, _ := slices.BinarySearch(p.awaited, batchID)
	p.awaited = slices.Insert(p.awaited, i, batchID)
	p.wake.ring()
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		i, _ := slices.BinarySearch(p.awaited, batchID)
		p.awaited = slices.Delete(p.awaited, i, i+1)
	}
}
