package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// backUp copies the first job's data, and returns a function that puts it back, as a restore of the database does.
func (n server) backUp() (restore func()) {
	var backup, statements string
	for table := range strings.FieldsSeq("counters progress feeds job_1_log job_1_feeds job_1_generation_1_state_0") {
		backup += fmt.Sprintf("CREATE TABLE %s AS TABLE tine.%[1]s;", table)
		statements += fmt.Sprintf("DELETE FROM tine.%s; INSERT INTO tine.%[1]s TABLE %[1]s;", table)
	}
	n.session(backup)
	return func() {
		// One statement takes the locks, so that the restore meets no transaction halfway.
		n.session(`LOCK tine.counters, tine.progress IN EXCLUSIVE MODE;` + statements +
			`CREATE OR REPLACE FUNCTION tine.era() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT 7'`)
	}
}

func TestACursorFromALostPastIsGone(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	push := func() { n.send(pushOf(`{"key":"a","n":1} {"key":"b","n":1}`, waiting)) }
	from := func(batchID store.BatchID) *read.FeedPage {
		return n.feed(read.FeedRequest{Output: "changes", FromBatch: batchID, Limit: 100})
	}
	push()
	kept := []string{from(0).Cursor, from(read.FromNext).Cursor}
	restore := n.backUp()
	// This batch adds nothing to the feed, so a reader who starts after it has missed nothing.
	n.send(pushOf(``, waiting))
	kept = append(kept, from(read.FromNext).Cursor)
	push()
	lost := []string{from(0).Cursor, from(0).CursorAfter(2), from(read.FromNext).Cursor, from(4).Cursor}
	restore()
	n = n.succeed()

	for pushes := range 4 {
		for _, cursor := range lost {
			_, err := n.Reads.ReadFeed(t.Context(), read.FeedRequest{Topology: "t", Output: "changes", Cursor: cursor, Limit: 100})
			wantError(t, err, joberr.ErrGone, "gone back in time")
		}
		for _, cursor := range kept {
			want(t, len(n.feed(read.FeedRequest{Output: "changes", Cursor: cursor, Limit: 100}).Items), 2*pushes)
		}
		push()
	}
}

func TestCursorsOutlastARestartAndASweepOfWhatTheyHaveRead(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	request := read.FeedRequest{Output: "changes", Limit: 100}
	cursors, id := []string{n.feed(request).Cursor}, n.jobs.Cached("t").ID
	_, _, err := n.store.MeasureFeed(t.Context(), id, "changes")
	check(t, err)
	swept, err := n.store.SweepFeed(t.Context(), id, "changes", store.Retention{})
	check(t, err)
	want(t, swept.Rows, 1)
	cursors = append(cursors, n.feed(request).Cursor)

	// The era changes with each restart or failover of Postgres.
	n.session(`CREATE OR REPLACE FUNCTION tine.era() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT 7'`)
	n = n.succeed()
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	for _, request.Cursor = range cursors {
		want(t, len(n.feed(request).Items), 1)
	}
}
