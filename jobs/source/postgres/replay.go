package postgres

import "github.com/tine-stream/tine/store/upstream"

// replay follows a stream from its slot's position up to the job's, which is later if the slot was not told in time, or forgot in
// a crash. The log has those transactions already. They are streamed all the same, since they show whether the server still has
// the history that the log was made from: one that is restored from a copy of its files keeps its timeline and its slots.
type replay struct {
	stored position
	// awaitsLast says that the stream must yet send the last transaction that the log has.
	awaitsLast bool
	// isSkipping says that the present transaction is in the log, and isDone that all after it are new.
	isSkipping, isDone bool
}

var errOtherHistory = &lostError{"the database has been restored, and has had other transactions since"}

func newReplay(stored position, confirmed upstream.LSN) replay {
	return replay{stored: stored, awaitsLast: stored.Last.LSN >= confirmed, isDone: confirmed == stored.Next}
}

// begin takes the start of a transaction.
func (r *replay) begin(c upstream.Commit) error {
	r.isSkipping = c.LSN < r.stored.Next
	switch {
	case !r.isSkipping:
		return r.reach(c.LSN)
	case c == r.stored.Last:
		r.awaitsLast = false
	case c.LSN >= r.stored.Last.LSN:
		return errOtherHistory
	}
	return nil
}

// reach takes the news that all transactions before a position have been sent.
func (r *replay) reach(next upstream.LSN) error {
	if r.isDone || next < r.stored.Next {
		return nil
	}
	if r.awaitsLast {
		return errOtherHistory
	}
	r.isDone = true
	return nil
}
