package log

import (
	"slices"
	"sync"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/store"
)

// Progress is how far this node knows a job to have come. Appends and commits on this node report to it at once,
// and the poll and the news report those of others.
// It is where clients wait for the owner, and the owner for clients.
type Progress struct {
	// Wake tells the owner that something may have changed.
	Wake background.Wakeup

	mutex    sync.Mutex
	accepted int64
	commits  Committed
	// awaited has a batch for each client that waits on this node, and awaitedElsewhere one for each other node
	// where any does. Both are in order.
	awaited, awaitedElsewhere []int64
}

// Committed is what is known to be committed.
type Committed struct {
	BatchID int64
	// No batch after cleanAfter, up to last, has a dead letter. That saves most waiting pushes a query.
	CleanAfter int64
	Failure    string
	// Changed is closed when last or failure changes.
	Changed chan struct{}
}

func newProgress() Progress {
	return Progress{Wake: background.NewWakeup(), commits: Committed{Changed: make(chan struct{})}}
}

func (p *Progress) Committed() Committed {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.commits
}

// change updates what is known, and tells whoever it concerns.
func (p *Progress) change(update func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	accepted, awaited, before := p.accepted, p.awaitedElsewhere, p.commits
	update()
	if p.accepted != accepted || !slices.Equal(p.awaitedElsewhere, awaited) {
		p.Wake.Notify()
	}
	if p.commits.BatchID != before.BatchID || p.commits.Failure != before.Failure {
		close(before.Changed)
		p.commits.Changed = make(chan struct{})
	}
}

func (p *Progress) Accept(batchID int64) {
	p.change(func() { p.accepted = max(p.accepted, batchID) })
}

func (p *Progress) Commit(batchID, cleanAfter int64) {
	p.change(func() {
		if batchID > p.commits.BatchID {
			p.commits.BatchID, p.commits.CleanAfter = batchID, cleanAfter
		}
	})
}

func (p *Progress) Fail(cause string) { p.change(func() { p.commits.Failure = cause }) }

// Resume is the only way back.
func (p *Progress) Resume(committed int64) {
	p.change(func() { p.commits.BatchID, p.commits.CleanAfter = committed, committed })
}

func (p *Progress) Observe(status store.Status) {
	p.Commit(status.Committed, status.Committed)
	p.change(func() {
		p.accepted, p.commits.Failure = max(p.accepted, status.Accepted), status.Error
	})
}

// ObserveRemote takes in news, and reports whether a batch was accepted that this node did not know of.
func (p *Progress) ObserveRemote(news store.Progress) (fresh bool) {
	p.Commit(news.Committed, news.Committed)
	p.change(func() {
		fresh = news.Accepted > p.accepted
		p.accepted, p.awaitedElsewhere = max(p.accepted, news.Accepted), news.Awaited
	})
	return fresh
}

// FirstAwaited returns the first uncommitted batch that a client waits for on this node, or 0.
func (p *Progress) FirstAwaited() int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return firstAfter(p.awaited, p.commits.BatchID)
}

// firstAfter returns the first of the sorted batches that comes after this one, or 0.
func firstAfter(batches []int64, batchID int64) int64 {
	if i, _ := slices.BinarySearch(batches, batchID+1); i < len(batches) {
		return batches[i]
	}
	return 0
}

// Backlog returns the last accepted batch, and whether a client waits for one in (after, through].
func (p *Progress) Backlog(after, through int64) (accepted int64, awaited bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	here, elsewhere := firstAfter(p.awaited, after), firstAfter(p.awaitedElsewhere, after)
	return p.accepted, 0 < here && here <= through || 0 < elsewhere && elsewhere <= through
}

// Demand makes the owner commit a batch as soon as it has run it, until done is called.
func (p *Progress) Demand(batchID int64) (done func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i, _ := slices.BinarySearch(p.awaited, batchID)
	p.awaited = slices.Insert(p.awaited, i, batchID)
	p.Wake.Notify()
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		i, _ := slices.BinarySearch(p.awaited, batchID)
		p.awaited = slices.Delete(p.awaited, i, i+1)
	}
}
