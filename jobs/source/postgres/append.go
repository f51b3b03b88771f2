package postgres

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/jobs/background"
)

// This file says when a session appends what it has read, and what it makes sure of first.

const (
	// appendInterval is the least time between two batches, unless a reader waits. Each costs a look at the catalog.
	appendInterval = 50 * time.Millisecond
	// tickInterval is how often the server hears from a stream, and the catalog is looked at while only other tables change.
	tickInterval = 500 * time.Millisecond
	// While only other tables change, the position is stored once it has moved by idleBytes, or after idleInterval. Storing it at once
	// would never end if the database is tine's own, since that writes WAL itself.
	idleBytes    = 64 << 10
	idleInterval = 10 * time.Second
	// The catalog of a table with thousands of partitions takes long to read, and that must not keep its database busy. So a look
	// is followed by a rest that is so many times as long: before the next batch, and before a look that has no batch.
	busyRest = 4
	idleRest = 50
)

// storeIfDue appends the batch and moves the position, if it is time to. In any case it keeps the server informed.
func (s *session) storeIfDue(ctx context.Context) error {
	now := time.Now()
	isTick := !now.Before(s.nextTick)
	if isTick || s.isAwaited {
		if err := s.checkJob(ctx); err != nil {
			return err
		}
	}
	moved, mayLook := s.read.Next-s.position.Next, isTick && !now.Before(s.nextIdleLook)
	isDue := s.isAwaited || !s.batch.isEmpty() && !now.Before(s.nextAppend) ||
		mayLook && (moved >= idleBytes || moved > 0 && now.Sub(s.storedAt) >= idleInterval)
	if s.inTransaction || !s.replay.isDone || !isDue && (!mayLook || s.checked == s.read.Next) {
		return s.confirmIf(isTick)
	}
	// A transaction can change one table with a message and another without. So the catalog is looked at after it has been read,
	// and before it is appended.
	if err := s.checkShapes(ctx); err != nil {
		return err
	}
	took := time.Since(now)
	s.nextIdleLook = now.Add(min(idleRest*took, idleInterval))
	if isDue {
		s.isAwaited, s.storedAt, s.nextAppend = false, now, now.Add(appendInterval+min(busyRest*took, tickInterval))
		if err := s.storeWatchfully(ctx); err != nil {
			return err
		}
	}
	return s.confirmIf(isTick)
}

// checkJob returns errNewRound if the job has been halted, or a source has missed changes. Otherwise it reports that all is well.
func (s *session) checkJob(ctx context.Context) error {
	committed := s.Job.Log.Progress.Committed().BatchID
	switch {
	case s.Job.IsHalted():
		return errNewRound
	case committed < s.copied:
		return nil
	case committed != s.vouched:
		if copied, err := s.areCopied(ctx); err != nil || slices.Contains(copied, false) {
			return cmp.Or(err, errNewRound)
		}
		s.vouched = committed
	}
	s.Report(nil)
	return nil
}

// storeWatchfully appends the batch, which waits for as long as the job's backlog is full. Meanwhile it keeps the stream alive, and
// gives up if the database is shutting down and so waits for the stream, or if a table must no longer be published.
func (s *session) storeWatchfully(ctx context.Context) error {
	storing, giveUp := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer giveUp(nil)
	watcher.Go(func() {
		for background.Sleep(storing, tickInterval); storing.Err() == nil; background.Sleep(storing, tickInterval) {
			if err := cmp.Or(s.checkShapes(ctx), s.db.explain(s.stream.Confirm(s.confirmed))); err != nil {
				giveUp(err)
			}
		}
	})
	if err := s.store(storing, s.batch, s.read); err != nil {
		return cmp.Or(context.Cause(storing), err)
	}
	return nil
}

// awaitVisible returns once the catalog shows what the transactions that have been read did to it.
func (s *session) awaitVisible(ctx context.Context) error {
	for pause := time.Millisecond; len(s.unseen) > 0; pause = min(2*pause, appendInterval) {
		switch visible, err := s.db.AreVisible(ctx, s.unseen); {
		case err != nil:
			return s.db.explain(err)
		case visible:
			s.unseen = s.unseen[:0]
		default:
			if err := s.confirmIf(!time.Now().Before(s.nextTick)); err != nil {
				return err
			}
			background.Sleep(ctx, pause)
		}
	}
	return nil
}

func (s *session) checkShapes(ctx context.Context) error {
	if err := s.awaitVisible(ctx); err != nil {
		return err
	}
	for _, m := range s.mirrors {
		if isInDoubt(m) {
			continue
		}
		if err := s.checkShape(ctx, m); err != nil {
			return err
		}
	}
	s.checked = s.read.Next
	return nil
}

func (s *session) confirmIf(isTick bool) error {
	if !s.inTransaction && s.batch.isEmpty() {
		s.caughtUp.Store(uint64(s.read.Next))
	}
	if !isTick {
		return nil
	}
	return s.confirm()
}

// confirm tells the slot of the stored position, but not before the stream has shown that to be in the server's history.
func (s *session) confirm() error {
	if s.replay.isDone {
		s.confirmed = s.position.Next
	}
	s.nextTick = time.Now().Add(tickInterval)
	return s.db.explain(s.stream.Confirm(s.confirmed))
}
