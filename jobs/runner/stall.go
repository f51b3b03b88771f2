package runner

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/store"
)

// stallAfter is how long a job must have been failing before it is called stalled. One lost connection is no stall.
const stallAfter = time.Second

// noteFailure is told of each error that makes a job start again from its last commit.
func (s *supervisor) noteFailure(err error) {
	// No one can ask for a status during an outage, and a job should not seem stalled just after it.
	if s.store.InOutage() {
		s.failingSince = time.Now()
		return
	}
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	}
	// A timeout has taken longer than stallAfter already.
	if errors.Is(err, context.DeadlineExceeded) || time.Since(s.failingSince) >= stallAfter {
		s.store.SetStall(store.Stall{Job: s.job.ID, Generation: s.job.Generation, Committed: s.job.Log.Progress.Committed().BatchID, Cause: store.StallCause(err)})
	}
}

func (s *supervisor) endStall() {
	s.store.SetStall(store.Stall{Job: s.job.ID, Generation: s.job.Generation})
}

// watchRecovery is called as an owner starts from a batch after a failure. It ends the stall once the owner commits, or
// has had nothing to commit for a while. The function that it returns stops the watch, and must be called.
func (s *supervisor) watchRecovery(start store.BatchID) (stop func()) {
	ctx, cancel := context.WithCancel(s.job.Life())
	recovered := make(chan bool, 1)
	go func() {
		ok := s.awaitRecovery(ctx, start)
		if ok {
			s.endStall()
		}
		recovered <- ok
	}()
	return func() {
		cancel()
		if <-recovered {
			s.failingSince = time.Time{}
		}
	}
}

func (s *supervisor) awaitRecovery(ctx context.Context, start store.BatchID) bool {
	for {
		known := s.job.Log.Progress.Committed()
		if known.BatchID > start {
			return true
		}
		select {
		case <-known.Changed:
		case <-time.After(stallAfter):
			if s.job.Log.Progress.Accepted() <= start {
				return true
			}
		case <-ctx.Done():
			return s.job.Log.Progress.Committed().BatchID > start
		}
	}
}
