package store

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

// awaitBlocked returns once some statement of the fixture's database waits for a lock.
func (f *fixture) awaitBlocked() {
	for f.number(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) == 0 {
		runtime.Gosched()
	}
}

func TestFenceStopsAnOldClaim(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	check(t, f.commit(Changes{Inserts: countRows(1, 1)}))
	old := *f
	f.reclaim()

	chunk := Chunk{Feed: "out", BatchID: 2, Stop: 1, Data: []byte("x")}
	wantError(t, old.commit(Changes{Updates: countRows(1, 7)}, chunk), ErrFenced)
	wantError(t, old.commit(Changes{Inserts: countRows(bulkRows, 7)}, chunk), ErrFenced)
	wantError(t, f.CommitInPieces(ctx, old.advance(), func(commit *OpenCommit) (Work, error) {
		all := func(rows *column.StateRows) column.Selection { return column.All(rows.Len) }
		_, _, err := commit.DeleteSlice(ctx, &RowDeletion{From: Selection{Table: f.table}, Choose: all})
		return Work{}, err
	}), ErrFenced)
	wantError(t, f.Fail(ctx, old.claim, 1, "late"), ErrFenced)
	if n := f.number(`SELECT sum(n) + (SELECT count(*) FROM tine.job_1_feeds) FROM tine_job.counts`); n != 1 {
		t.Fatalf("a fenced commit wrote something: got %d", n)
	}
	check(t, f.commit(Changes{Updates: countRows(1, 2)}, chunk))
}

func TestFenceStopsARepeatedCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	check(t, f.commit(Changes{}))
	f.committed--
	wantError(t, f.commit(Changes{}), ErrFenced)
}

func TestClaimCountsACommitInFlight(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	slow := connect(t, f.url)
	_, err := slow.Exec(ctx, fmt.Sprintf(`BEGIN; SELECT tine.fence(%d, 1, %d, 0, 5, now(), 0, 0, 1, 0, 0, NULL)`, f.job.ID, f.claim.token))
	check(t, err)
	claimed := make(chan Position)
	go func() {
		grant, _ := f.Claim(ctx, f.job.ID, 1)
		claimed <- grant.Start
	}()
	f.awaitBlocked()
	_, err = slow.Exec(ctx, `COMMIT`)
	check(t, err)
	if position := <-claimed; position.BatchID != 5 {
		t.Fatalf("the claim starts after batch %d, want 5", position.BatchID)
	}
}

func TestLeaseIsRespectedUntilItRunsOut(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	other := open(t, f.url)
	for _, c := range []struct {
		silentFor, otherAge string
		want                error
	}{
		{"-1 minute", "0", ErrFenced},
		{"2 seconds", "1 minute", ErrFenced},
		{"2 seconds", "0", nil}, // a restarted server need not wait for its predecessor's whole lease
		{"6 seconds", "1 minute", nil},
	} {
		_, err := f.reads.Exec(ctx, fmt.Sprintf(`
			UPDATE tine.progress SET node_id = %d;
			UPDATE tine.nodes SET seen_at = now() - interval '%s', started_at = now() - interval '%s'`, f.node, c.silentFor, c.otherAge))
		check(t, err)
		_, err = other.Claim(ctx, f.job.ID, 1)
		wantError(t, err, c.want)
	}
	wantError(t, f.commit(Changes{}), ErrFenced)
}

func TestFailedJobCannotBeClaimed(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	check(t, f.Fail(ctx, f.claim, 1, "bad \x00 \xff"))
	_, err := f.Claim(ctx, f.job.ID, 1)
	wantError(t, err, ErrFenced)
	job, err := f.Job(ctx, "job")
	check(t, err)
	if job.Error != "bad \\0 \uFFFD" {
		t.Fatalf("got cause %q", job.Error)
	}
}

func TestFailedCommitLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	twice := Chunk{Feed: "out", BatchID: 1, Stop: 1, Data: []byte("x")}
	if f.commit(Changes{Inserts: countRows(1, 1)}, twice, twice) == nil {
		t.Fatal("one chunk was stored twice")
	}
	if f.commit(Changes{Updates: countRows(bulkRows, 1)}, twice) == nil {
		t.Fatal("rows that do not exist were updated")
	}
	if n := f.number(`SELECT committed + (SELECT count(*) FROM tine_job.counts) + (SELECT count(*) FROM tine.job_1_feeds) FROM tine.progress`); n != 0 {
		t.Fatalf("a failed commit left something: got %d", n)
	}
}

func BenchmarkCommit(b *testing.B) {
	for _, c := range []struct{ stored, changed int }{{10_000, 1}, {10_000, 10_000}, {500_000, 10_000}, {500_000, 500_000}} {
		b.Run(fmt.Sprintf("update %d of %d", c.changed, c.stored), func(b *testing.B) {
			f := newFixture(b, counts)
			check(b, f.commit(Changes{Inserts: countRows(c.stored, 1)}))
			rows := countRows(c.changed, 2)
			for b.Loop() {
				check(b, f.commit(Changes{Updates: rows}))
			}
		})
	}
}
