package runner

import "time"

// Writing a state's row is the most expensive thing that a job does, and a commit writes each changed key once however
// many batches it covers. So a commit that no one waits for is held back, in proportion to what it will cost.
const (
	commitCost = time.Millisecond
	rowCost    = 5 * time.Microsecond
	// holdFactor keeps commits to about a tenth of a core.
	holdFactor = 10
	// Up to freshEnough the factor is larger: a flood of tiny pushes would otherwise be committed before any key repeats.
	briefHoldFactor = 40
	freshEnough     = 500 * time.Millisecond
	// maxPause is the longest silence that is not yet taken for a pause in the input.
	maxPause = 100 * time.Millisecond
	// gatherTime lets the batches that are already waiting join a commit that a client waits for.
	gatherTime = 2 * time.Millisecond
)

// event is what an owner handles in one step.
type event string

const (
	// batchReady says that the next batch is at hand, and may run.
	batchReady event = "batch ready"
	// commitDue says that the pending batches should be committed now.
	commitDue event = "commit due"
	// commitEnded says that the commit in flight has an outcome. The owner takes that in before it decides anything.
	commitEnded event = "commit ended"
	// blocked says that nothing may happen until the commit in flight has ended.
	blocked event = "blocked"
	// idle says that there is nothing to do until input comes, a client waits, a commit ends, or time passes.
	idle event = "idle"
	// finished says that the owner is to stop, and that all it has run is committed.
	finished event = "finished"
)

// situation is all that an owner's next step depends on.
type situation struct {
	inFlight bool // a commit has started and not ended
	pending  bool // batches have run that no commit covers
	input    bool // the next batch is at hand
	awaited  bool // a client waits for a pending batch
	full     bool // the pending batches hold as much memory, or backlog, as they may
	crowded  bool // the commit in flight holds memory that the next batch needs
	barrier  bool // all must be committed before the next batch runs
	closing  bool // the job is to be released, or a rebuild has run its round

	rows     int           // changed by the pending batches
	revisits int           // those of them that input has come back to
	age      time.Duration // since the first pending batch ran
	quiet    time.Duration // since there was any input
	maxDelay time.Duration
}

// decide returns the event that the owner handles next.
func (s situation) decide() event {
	mustCommit := s.barrier || s.closing || s.pending && s.full
	switch {
	case s.inFlight && (mustCommit || s.crowded):
		return blocked
	case !s.inFlight && s.pending && (mustCommit || s.untilDue() <= 0):
		return commitDue
	case s.closing:
		return finished
	case s.input:
		return batchReady
	default:
		return idle
	}
}

// untilDue returns how much longer the pending batches are held back, if nothing else happens.
func (s situation) untilDue() time.Duration {
	cost := commitCost + time.Duration(s.rows)*rowCost
	hold := min(max(holdFactor*cost, min(briefHoldFactor*cost, freshEnough)), s.maxDelay)
	// A longer hold spares only the rows that input comes back to. For the others it would just leave Postgres idle meanwhile.
	hold = min(hold, max(holdFactor*rowCost*time.Duration(s.revisits), freshEnough))
	switch {
	case s.awaited && s.input:
		return min(hold, gatherTime) - s.age
	case s.awaited:
		return 0
	case s.input:
		return hold - s.age
	default:
		return min(hold-s.age, min(holdFactor*cost, maxPause)-s.quiet)
	}
}
