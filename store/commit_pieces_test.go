package store

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

const spillTablesSQL = `SELECT count(*) FROM pg_class WHERE relname LIKE '%spill'`

func TestPiecesAreSeenInsideTheirCommitAndNowhereElse(t *testing.T) {
	t.Parallel()
	state := counts
	state.History = time.Hour
	f, ctx := newFixture(t, state), t.Context()
	piece := func(inserts, updates *column.StateRows, version *column.StateRows) Part {
		versions := Versions{version, make([]int64, version.Len), make([]bool, version.Len)}
		return Part{States: []Changes{{Table: f.table, Inserts: inserts, Updates: updates, Versions: versions}}}
	}
	first, second := countRows(bulkRows, 1), countRows(bulkRows, 2)
	var leaked *OpenCommit
	check(t, f.CommitInPieces(ctx, f.advance(), func(c *OpenCommit) (Work, error) {
		leaked = c
		check(t, c.Write(ctx, piece(first, nil, first)))
		block, err := c.Spill(ctx, []byte("kept"))
		check(t, err)
		inside, err := c.Reader().Lookup(ctx, f.table, first.Keys)
		check(t, err)
		outside, err := f.Latest(f.job.ID).Lookup(ctx, f.table, first.Keys)
		check(t, err)
		if inside.Len != bulkRows || outside.Len != 0 {
			t.Errorf("the commit sees %d rows, and others see %d", inside.Len, outside.Len)
		}
		check(t, c.Write(ctx, piece(nil, second, second)))
		if data, err := c.ReadSpilled(ctx, block); err != nil || string(data) != "kept" {
			t.Errorf("the spilled block is %q: %v", data, err)
		}
		return Work{Rows: 7}, nil
	}))
	for sql, want := range map[string]int64{
		`SELECT sum(n) FROM tine_job.counts`:                                    2 * bulkRows,
		`SELECT sum(` + f.table.ColumnNames[1] + `) FROM ` + f.table.versions(): 2 * bulkRows,
		`SELECT state_rows FROM tine.commits`:                                   7,
		spillTablesSQL:                                                          0,
	} {
		if got := f.number(sql); got != want {
			t.Errorf("%s gives %d, want %d", sql, got, want)
		}
	}
	wantError(t, leaked.Write(ctx, Part{}), errCommitEnded)
}

func TestCommitInPiecesThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	piece := Part{States: []Changes{{Table: f.table, Inserts: countRows(bulkRows, 1)}}}
	stopped := errors.New("stopped")
	wantError(t, f.CommitInPieces(ctx, f.advance(), func(c *OpenCommit) (Work, error) {
		check(t, c.Write(ctx, piece))
		_, err := c.Spill(ctx, []byte("lost"))
		check(t, err)
		return Work{}, stopped
	}), stopped)

	// A piece that fails dooms the commit, even if its caller goes on.
	if f.CommitInPieces(ctx, f.advance(), func(c *OpenCommit) (Work, error) {
		_ = c.Write(ctx, Part{States: []Changes{{Table: f.table, Updates: countRows(bulkRows, 1)}}})
		return Work{}, nil
	}) == nil {
		t.Error("rows that do not exist were updated")
	}

	old := f.advance()
	f.reclaim()
	wantError(t, f.CommitInPieces(ctx, old, func(*OpenCommit) (Work, error) { return Work{}, stopped }), ErrFenced)
	if n := f.number(`SELECT count(*) + (SELECT committed FROM tine.progress) + (` + spillTablesSQL + `) FROM tine_job.counts`); n != 0 {
		t.Fatalf("a failed commit left something: got %d", n)
	}
}

func TestPauseDoesNotWaitForACommitInPieces(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	paused := make(chan error, 1)
	wantError(t, f.CommitInPieces(ctx, f.advance(), func(c *OpenCommit) (Work, error) {
		go func() { paused <- f.Pause(ctx, f.job.ID) }()
		// The batch never ends, and never leaves its connection idle.
		for {
			if _, err := c.Reader().Lookup(ctx, f.table, countRows(1, 1).Keys); err != nil {
				return Work{}, err
			}
		}
	}), ErrUnavailable)
	check(t, <-paused)
}

func TestCountingOldDeadLettersDoesNotEndACommitInPieces(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.exec(`INSERT INTO tine.uncounted_dead_letters (job_id, last_batch) SELECT id, 1 FROM tine.jobs`)
	count := func(ctx context.Context) error {
		return f.AddUncounted(ctx, FeedRange{Job: f.job.ID}, FeedPosition{BatchID: 1, Offset: 3}, map[string]int64{"invalid": 3})
	}
	check(t, f.CommitInPieces(ctx, f.advance(), func(*OpenCommit) (Work, error) {
		pastLockTimeout, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		wantError(t, count(pastLockTimeout), context.DeadlineExceeded)
		return Work{}, nil
	}))
	check(t, count(ctx))
	if got := f.number(`SELECT (dead_letters->>'invalid')::bigint FROM tine.progress`); got != 3 {
		t.Fatalf("%d dead letters are counted, want 3", got)
	}
}
