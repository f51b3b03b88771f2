package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

func (f *fixture) appendWith(change CheckpointChange) error {
	_, _, err := f.AppendWithCheckpoint(f.t.Context(), f.run(1), change)
	return err
}

func (f *fixture) wantCheckpoints(scope, want string, batches int64) {
	f.t.Helper()
	values, err := f.Checkpoints(f.t.Context(), f.job.ID, scope, []string{"a", "b", "c"})
	check(f.t, err)
	if accepted := f.number(`SELECT accepted FROM tine.counters`); fmt.Sprint(values) != want || accepted != batches {
		f.t.Errorf("got %v after %d batches, want %s after %d", values, accepted, want, batches)
	}
}

func TestCheckpointsMoveWithTheirAppendOrNotAtAll(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	move := func(moves ...CheckpointMove) error {
		return f.appendWith(CheckpointChange{Scope: "topic", Moves: moves})
	}
	check(t, move(CheckpointMove{"a", "", "1"}, CheckpointMove{"b", "", "1"}))
	for _, wrong := range []CheckpointMove{{"b", "", "2"}, {"b", "0", "2"}, {"c", "1", "2"}} {
		wantError(t, move(CheckpointMove{"a", "1", "2"}, wrong), ErrCheckpointMoved)
	}
	f.wantCheckpoints("topic", "map[a:1 b:1]", 1)

	check(t, move(CheckpointMove{"a", "1", "2"}, CheckpointMove{"c", "", "7"}))
	check(t, f.appendWith(CheckpointChange{Scope: "table", Moves: []CheckpointMove{{"a", "", "0/1F"}}}))
	f.wantCheckpoints("table", "map[a:0/1F]", 3)

	// An append that the log refuses takes its moves back.
	next, full, stale := CheckpointChange{Scope: "topic", Moves: []CheckpointMove{{"a", "2", "3"}}}, f.run(1), f.run(1)
	full.MaxBacklog, stale.Version = 0, stale.Version+1
	_, _, err := f.AppendWithCheckpoint(t.Context(), full, next)
	wantError(t, err, ErrBacklog)
	_, _, err = f.AppendWithCheckpoint(t.Context(), stale, next)
	wantError(t, err, ErrNoJob)
	f.wantCheckpoints("topic", "map[a:2 b:1 c:7]", 3)

	check(t, f.DeleteJob(t.Context(), Deletion{Job: f.job.Status}))
	wantError(t, f.appendWith(next), ErrNoJob)
	if left := f.number(`SELECT count(*) FROM tine.checkpoints`); left != 0 {
		t.Errorf("the deleted job has left %d checkpoints", left)
	}
}

func TestOneOfSeveralRivalsMovesACheckpoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	for _, move := range []CheckpointMove{{"a", "", "1"}, {"a", "1", "2"}} {
		var rivals sync.WaitGroup
		var refused atomic.Int64
		for range 4 {
			rivals.Go(func() {
				if errors.Is(f.appendWith(CheckpointChange{Moves: []CheckpointMove{move}}), ErrCheckpointMoved) {
					refused.Add(1)
				}
			})
		}
		rivals.Wait()
		if refused.Load() != 3 {
			t.Errorf("%v was refused to %d of 4", move, refused.Load())
		}
	}
	f.wantCheckpoints("", "map[a:2]", 2)
}

func TestALoadsAppendIsRefusedWholeOnceItIsOutOfDate(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	load, err := f.CreateLoad(ctx, f.job.ID, LoadOrder{Source: "in"})
	check(t, err)
	var lease Lease
	take := func(path, from, to string, attempt int) error {
		progress := LoadProgress{Load: load.ID, Attempt: attempt, ComputedFrom: FileVersions{[]string{path}, []int64{1}, []int64{2}}}
		return f.appendWith(CheckpointChange{Moves: []CheckpointMove{{path, from, to}}, Lease: &lease, Bookkeeping: progress})
	}
	wantError(t, take("a", "", "all", 0), ErrFenced)
	_, err = f.StartRound(ctx, lease, load.ID, LoadRunning, RoundFindings{})
	wantError(t, err, ErrFenced)
	lease = hold(t, f.Store, Duty{Name: "load"})["load"]

	check(t, take("a", "", "1", 0))
	wantError(t, take("a", "", "1", 0), ErrCheckpointMoved)
	check(t, take("a", "1", "all", 0))
	wantError(t, take("a", "1", "all", 0), ErrCheckpointMoved)

	for range 2 {
		_, err = f.StartRound(ctx, lease, load.ID, LoadRunning, RoundFindings{})
		check(t, err)
	}
	wantError(t, take("b", "", "all", 1), ErrFenced)
	check(t, take("b", "", "all", 2))

	check(t, f.CancelLoad(ctx, f.job.ID, load.ID))
	wantError(t, take("c", "", "all", 0), ErrFenced)
	f.wantCheckpoints("", "map[a:all b:all]", 3)
}
