package runner

import (
	"sync"
	"testing"

	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// moment is a point in an owner's work on batch 2, at which a test has something else happen.
type moment int

const (
	beforeRun moment = iota
	afterRun
	// beforeFence is when the commit is in flight, and has not reached Postgres.
	beforeFence
	// beforeAnswer is when Postgres has committed, and the owner has not heard so.
	beforeAnswer
	afterCommit
)

var momentNames = map[moment]string{
	beforeRun: "before the run", afterRun: "between run and commit", beforeFence: "before the fence",
	beforeAnswer: "before the answer", afterCommit: "after the commit",
}

// atEachMoment runs a test for each moment, on a job that has committed a push of 1 and has accepted one of 10.
func atEachMoment(t *testing.T, test func(*testing.T, *server, *steppedOwner, moment)) {
	t.Parallel()
	for at, name := range momentNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, o := withOneCommit(t)
			s.push(10)
			test(t, s, o, at)
		})
	}
}

// withOneCommit returns a job's server and owner, which has committed a push of 1.
func withOneCommit(t *testing.T) (*server, *steppedOwner) {
	s := newJob(t)
	o := s.claim()
	s.push(1)
	o.runAndCommit(1)
	s.wantCommitted(1, 1)
	return s, o
}

// interruptAt runs and commits the next batch, with an interruption at one moment. It returns the commit's outcome.
func (o *steppedOwner) interruptAt(at moment, interruption func()) (err error) {
	steps := [...]func(){
		beforeRun:    o.runBatch,
		afterRun:     o.beginCommit,
		beforeFence:  func() { o.sendCommit() },
		beforeAnswer: func() { err = o.handle(commitEnded) },
		afterCommit:  func() {},
	}
	for now, step := range steps {
		if moment(now) == at {
			interruption()
		}
		step()
	}
	return err
}

// wantFencedBy checks that an interruption before the fence has stopped the commit of batch 2, and that a later one has
// not. It returns how many batches are left to run.
func (s *server) wantFencedBy(at moment, outcome error) (left int) {
	s.t.Helper()
	if at <= beforeFence {
		wantError(s.t, outcome, store.ErrFenced)
		s.wantCommitted(1, 1)
		return 1
	}
	check(s.t, outcome)
	s.wantCommitted(2, 11)
	return 0
}

func TestAppendAtEachMoment(t *testing.T) {
	atEachMoment(t, func(t *testing.T, s *server, o *steppedOwner, at moment) {
		check(t, o.interruptAt(at, func() { s.push(100) }))
		s.wantCommitted(2, 11)
		o.runAndCommit(1)
		s.wantCommitted(3, 111)
	})
}

func TestTakeoverAtEachMoment(t *testing.T) {
	atEachMoment(t, func(t *testing.T, s *server, old *steppedOwner, at moment) {
		var next *steppedOwner
		outcome := old.interruptAt(at, func() { next = s.peer().takeOver() })
		next.runAndCommit(s.wantFencedBy(at, outcome))
		s.wantCommitted(2, 11)

		// The old owner's server still takes pushes, but its owner can commit nothing more.
		s.push(100)
		if outcome == nil {
			old.runBatch()
			wantError(t, old.commit(), store.ErrFenced)
		}
		next.job.Log.Progress.Accept(3)
		next.runAndCommit(1)
		s.wantCommitted(3, 111)
	})
}

func TestUpdateAtEachMoment(t *testing.T) {
	atEachMoment(t, func(_ *testing.T, s *server, old *steppedOwner, at moment) {
		other := s.peer()
		left := s.wantFencedBy(at, old.interruptAt(at, other.update))
		other.push(100)
		other.claim().runAndCommit(left + 1)
		// Batch 2 has counted once: as 10 if the old version committed it, and otherwise as 20.
		s.wantCommitted(3, int64(211+10*left))
	})
}

func TestPauseAtEachMoment(t *testing.T) {
	atEachMoment(t, func(t *testing.T, s *server, old *steppedOwner, at moment) {
		left := s.wantFencedBy(at, old.interruptAt(at, func() { check(t, s.store.Pause(t.Context(), s.job().ID)) }))
		old.close()
		_, err := s.tryClaim()
		wantError(t, err, store.ErrFenced)
		check(t, s.store.Resume(t.Context(), s.job().ID))
		s.claim().runAndCommit(left)
		s.wantCommitted(2, 11)
	})
}

func TestAppendsBeforeACommitShareIt(t *testing.T) {
	t.Parallel()
	s, o := withOneCommit(t)
	s.push(10)
	o.runBatch()
	o.wantNext(idle)
	s.push(100)
	o.runBatch()
	s.wantCommitted(1, 1)
	check(t, o.commit())
	s.wantCommitted(3, 111)
}

func TestAppendDuringACommitRunsAtOnceAndJoinsTheNext(t *testing.T) {
	t.Parallel()
	s, o := withOneCommit(t)
	s.push(10)
	o.runBatch()
	o.beginCommit()
	s.push(100)
	o.runBatch()
	defer s.job().Log.Progress.Demand(3)()
	o.wantNext(idle) // Only one commit is in flight, even if a client waits.
	o.sendCommit()
	s.wantCommitted(2, 11)
	check(t, o.handle(commitEnded))
	check(t, o.handle(commitDue)) // No time has passed, but the client waits.
	o.sendCommit()
	s.wantCommitted(3, 111)
}

func TestAppendElsewhereBetweenTwoHereKeepsItsPlace(t *testing.T) {
	t.Parallel()
	s, o := withOneCommit(t)
	s.push(10)
	s.peer().push(100)
	s.push(1000)
	for i, total := range []int64{11, 111, 1111} {
		o.runBatch()
		check(t, o.commit())
		s.wantCommitted(int64(i+2), total)
	}
}

func TestAppendWithAStaleVersionStoresNothing(t *testing.T) {
	t.Parallel()
	s, old := withOneCommit(t)
	s.peer().update()
	wantError(t, s.tryPush(10), store.ErrNoJob)
	old.wantNext(idle)
	s.reload()
	s.push(10)
	s.takeOver().runAndCommit(1)
	s.wantCommitted(2, 21)
}

func TestDeletionWaitsForTheCommitInFlight(t *testing.T) {
	t.Parallel()
	s, o := withOneCommit(t)
	s.push(10)
	o.runBatch()
	o.beginCommit()
	_, err := s.job().Log.Append(&log.Entry{Kind: log.KindDelete, Deletion: log.Deletion{State: "totals", Where: "total = 11"}}, store.Key{})
	check(t, err)
	o.wantNext(blocked)
	o.sendCommit()
	check(t, o.handle(commitEnded))
	o.runBatch()
	s.push(100)
	o.runAndCommit(1)
	s.wantCommittedWithOutputs(4, 100, 3)
}

func TestReleaseDuringACommitCommitsAllThatHasRun(t *testing.T) {
	t.Parallel()
	s, o := withOneCommit(t)
	s.push(10)
	s.push(100)
	s.push(1000)
	o.runBatch()
	o.beginCommit()
	o.runBatch()
	o.supervisor.leaving.End()
	o.wantNext(blocked)
	o.sendCommit()
	check(t, o.handle(commitEnded))
	check(t, o.commit())
	check(t, o.handle(finished))
	s.wantCommitted(3, 111)

	_, err := o.supervisor.onOwnerEnded(o.claim, o.committed.BatchID, nil)
	check(t, err)
	s.peer().claim().runAndCommit(1) // No lease has to run out.
	s.wantCommitted(4, 1111)
}

// commitPastTheFence starts to commit a push of 10, and returns once that has passed its fence and can go no further.
func (s *server) commitPastTheFence(o *steppedOwner) (letGo func(), ended <-chan struct{}) {
	s.push(10)
	o.runBatch()
	o.beginCommit()
	unlock, sent := s.lockState(), make(chan struct{})
	go func() {
		defer close(sent)
		o.sendCommit()
	}()
	s.awaitLockWaiters(1)
	return unlock, sent
}

func TestTakeoverDuringACommitEndsIt(t *testing.T) {
	t.Parallel()
	s, old := withOneCommit(t)
	letGo, ended := s.commitPastTheFence(old)
	next := s.peer().takeOver()
	<-ended
	wantError(t, old.handle(commitEnded), store.ErrUnavailable)
	letGo()
	s.wantCommitted(1, 1)
	next.runAndCommit(1)
	s.wantCommitted(2, 11)
}

func TestUpdateDuringACommitWaitsForIt(t *testing.T) {
	t.Parallel()
	s, old := withOneCommit(t)
	letGo, ended := s.commitPastTheFence(old)
	var updating sync.WaitGroup
	updating.Go(s.update)
	s.awaitLockWaiters(2)
	letGo()
	updating.Wait()
	<-ended
	check(t, old.handle(commitEnded))
	s.push(100)
	s.claim().runAndCommit(1)
	s.wantCommitted(3, 211)
}

// loseAnswer ends the commit in flight as a broken connection does, whatever becomes of its transaction.
func (o *steppedOwner) loseAnswer() {
	o.t.Helper()
	done, err := o.supervisor.onOwnerEnded(o.claim, o.committed.BatchID, store.ErrUnavailable)
	wantError(o.t, err, store.ErrUnavailable)
	if done {
		o.t.Fatal("the supervisor has given the job up")
	}
	o.close()
}

func TestUnknownOutcomeOfACommitThatSucceeded(t *testing.T) {
	t.Parallel()
	s, old := withOneCommit(t)
	s.push(10)
	s.push(100)
	old.runBatch()
	old.beginCommit()
	old.runBatch()
	old.sendCommit()
	old.loseAnswer()
	s.claim().runAndCommit(1)
	s.wantCommitted(3, 111)
}

func TestUnknownOutcomeOfACommitThatArrivesAfterTheNextClaim(t *testing.T) {
	t.Parallel()
	s, old := withOneCommit(t)
	s.push(10)
	old.runBatch()
	old.beginCommit()
	old.loseAnswer()
	next := s.claim()
	old.sendCommit()
	wantError(t, <-old.commitOutcome, store.ErrFenced)
	next.runAndCommit(1)
	s.wantCommitted(2, 11)
}

func TestUnknownOutcomeOfACommitThatIsStillRunning(t *testing.T) {
	t.Parallel()
	s, old := withOneCommit(t)
	letGo, ended := s.commitPastTheFence(old)
	old.loseAnswer()
	var next *steppedOwner
	var err error
	var claiming sync.WaitGroup
	claiming.Go(func() { next, err = s.tryClaim() })
	s.awaitLockWaiters(2)
	letGo()
	claiming.Wait()
	<-ended
	check(t, err)
	next.wantNext(idle)
	s.wantCommitted(2, 11)
}
