package runner

// A job's account has its engine's caches, what its running batch holds, its pending chunks, and the commit in flight.
// The account's limit is the job's share of the pool. The owner evicts down to that between batches, commits before
// the changes are a third of it, and waits for an unusually large commit. Within a batch the engine spills, and
// writes in pieces: see transaction.go.

// minHeadroom returns how far any batch may pass its job's limit before it is written in pieces, however many jobs
// share the pool. Without it, ordinary batches on a crowded server would each need a transaction of their own.
func (r *Runner) minHeadroom() int64 {
	const least = 64 << 10
	return max(r.config.Memory.Size()/6, least)
}

// rebalance divides the pool again to suit what the jobs hold now, and wakes the owners that must evict.
func (r *Runner) rebalance() {
	r.config.Memory.Rebalance()
	for _, o := range r.owners() {
		if o.job.Local.CacheBytes.Load() > o.account.Limit() {
			o.job.Log.Progress.Wake.Notify()
		}
	}
}

// dirtyLimit is how many bytes of changes the job may gather before it must commit. Where gathering spares few writes, a
// small limit is faster: the same memory serves one commit after another, and new memory costs page faults. The last commit
// must have been of that kind too, since it takes a while for input to come back to a row.
func (o *owner) dirtyLimit(rows int) int64 {
	const enoughForSpeed = 24 << 20
	if o.writesOnce && isWrittenOnce(rows, o.engine.Revisits()) {
		return min(o.account.Limit()/3, enoughForSpeed)
	}
	return o.account.Limit() / 3
}

// isWrittenOnce reports whether some changes show that input seldom comes back to a row.
func isWrittenOnce(rows, revisits int) bool {
	const enoughToTell, seldom = 10_000, 8
	return rows >= enoughToTell && revisits < rows/seldom
}

// isCrowded reports whether the commit in flight is so large that the next batch should wait for its memory. Run now,
// a batch like the last would have to be written in pieces.
func (o *owner) isCrowded() bool {
	return o.commitOutcome != nil && o.committingBytes > max(o.account.Limit(), o.runner.minHeadroom())/2 && o.account.OverLimit()
}

// trim keeps the caches within the job's share. It makes some room, so that it is not needed after every batch.
func (o *owner) trim() {
	size, limit := int64(o.engine.CacheBytes()), o.account.Limit()
	if size > max(limit, o.untrimmable+o.untrimmable/8) {
		o.engine.Trim(int(limit / 4 * 3))
		size = int64(o.engine.CacheBytes())
		o.untrimmable = size
	}
	o.job.Local.CacheBytes.Store(size)
}
