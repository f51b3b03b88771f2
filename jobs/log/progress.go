package log

import (
	"slices"
	"sync"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/store"
)

// Progress is how far this server knows a job to have come. Appends and commits on this server report to it at once,
// and the cluster's polls report those of other servers. Clients wait here for the owner's commits, and the owner waits
// here for input and for clients. It is safe for concurrent use.
type Progress struct {
	// Wake tells the owner that something may have changed.
	Wake background.Wakeup

	mutex    sync.Mutex
	accepted store.BatchID
	commits  Committed
	// awaited has a batch for each client that waits on this server, and awaitedElsewhere one for each other server
	// where any does. Both are in order.
	awaited, awaitedElsewhere []store.BatchID
}

// Committed is what is known to be committed.
type Committed struct {
	BatchID store.BatchID
	// No batch after CleanAfter, up to BatchID, has a dead letter. That saves most waiting pushes a query.
	CleanAfter store.BatchID
	// Failure is why the job has failed, or empty.
	Failure string
	// Changed is closed once BatchID or Failure is out of date.
	Changed chan struct{}
}

func newProgress() Progress {
	return Progress{Wake: background.NewWakeup(), commits: Committed{Changed: make(chan struct{})}}
}

// Committed returns what is known to be committed now.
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

// Accept notes that the log reaches at least to this batch.
func (p *Progress) Accept(batchID store.BatchID) {
	p.change(func() { p.accepted = max(p.accepted, batchID) })
}

// Commit notes that the job has committed at least this batch. cleanAfter is as in Committed.
func (p *Progress) Commit(batchID, cleanAfter store.BatchID) {
	p.change(func() {
		if batchID > p.commits.BatchID {
			p.commits.BatchID, p.commits.CleanAfter = batchID, cleanAfter
		}
	})
}

// Fail notes why the job has failed.
func (p *Progress) Fail(cause string) { p.change(func() { p.commits.Failure = cause }) }

// Resume sets the committed batch to what Postgres says. Unlike Commit it can go back, which it must after a restore.
func (p *Progress) Resume(committed store.BatchID) {
	p.change(func() { p.commits.BatchID, p.commits.CleanAfter = committed, committed })
}

// Observe takes in a status that was read from Postgres.
func (p *Progress) Observe(status store.Status) {
	p.Commit(status.Committed, status.Committed)
	p.change(func() {
		p.accepted, p.commits.Failure = max(p.accepted, status.Accepted), status.Error
	})
}

// ObserveRemote takes in what other servers have done and wait for. It reports whether they have appended a batch that
// this server did not know of.
func (p *Progress) ObserveRemote(remote store.Progress) (fresh bool) {
	p.Commit(remote.Committed, remote.Committed)
	p.change(func() {
		fresh = remote.Accepted > p.accepted
		p.accepted, p.awaitedElsewhere = max(p.accepted, remote.Accepted), remote.Awaited
	})
	return fresh
}

// FirstAwaited returns the first uncommitted batch that a client waits for on this server, or 0.
func (p *Progress) FirstAwaited() store.BatchID {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return firstAfter(p.awaited, p.commits.BatchID)
}

// firstAfter returns the first of the sorted batches that comes after this one, or 0.
func firstAfter(batches []store.BatchID, batchID store.BatchID) store.BatchID {
	if i, _ := slices.BinarySearch(batches, batchID+1); i < len(batches) {
		return batches[i]
	}
	return 0
}

// Accepted returns the last batch that is known to be in the log.
func (p *Progress) Accepted() store.BatchID {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.accepted
}

// IsAwaited reports whether a client of any server waits for a batch after the one and up to the other.
func (p *Progress) IsAwaited(after, through store.BatchID) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	here, elsewhere := firstAfter(p.awaited, after), firstAfter(p.awaitedElsewhere, after)
	return 0 < here && here <= through || 0 < elsewhere && elsewhere <= through
}

// Demand makes the owner commit a batch as soon as it has run it, until done is called.
func (p *Progress) Demand(batchID store.BatchID) (done func()) {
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
