package jobs

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
)

// numbers returns a function that runs a query for one number.
func (n server) numbers() func(sql string) int64 {
	conn := n.session("")
	return func(sql string) (number int64) {
		n.t.Helper()
		check(n.t, conn.QueryRow(n.t.Context(), sql).Scan(&number))
		return number
	}
}

func named(document, name string) string {
	return strings.Replace(document, "name: t", "name: "+name, 1)
}

func (n server) pushTo(name, body string) *ingest.Receipt {
	n.t.Helper()
	request := pushOf(body, waiting)
	request.Topology = name
	return n.send(request)
}

func (n server) owned() (count int) {
	for j := range n.jobs.All {
		if j.Local.Claimed.Load() {
			count++
		}
	}
	return count
}

func TestJobsSpreadAndComeBack(t *testing.T) {
	t.Parallel()
	n, names := start(t, Config{}), []string{"a", "b", "c", "d"}
	for _, name := range names {
		n.create(named(totals, name))
	}
	other := n.peer()
	n.session(`UPDATE tine.nodes SET started_at = started_at - interval '1 minute'`)
	rounds := 0
	pushToAll := func() {
		rounds++
		for _, name := range names {
			want(t, n.pushTo(name, `{"key":"a","n":1}`).Committed, true)
		}
	}
	eventually(t, "each server owns two jobs", func() bool {
		pushToAll()
		return n.owned() == 2 && other.owned() == 2
	})
	other.Close()
	number := n.numbers()
	want(t, number(`SELECT count(*) FROM tine.nodes`), 1)
	pushToAll()
	want(t, n.owned(), 4)
	want(t, number(`SELECT sum(deaths) FROM tine.progress`), 0)
	for _, name := range names {
		want(t, number(`SELECT total::bigint FROM tine_`+name+`.totals`), int64(rounds))
	}
}

func TestManyClientsWaitOnAnotherServer(t *testing.T) {
	t.Parallel()
	const clients = 200
	other := startWith(t, totals).peer()
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			request := pushOf(`{"key":"a","n":1}`, waiting)
			request.Return = []string{"changes"}
			receipt, err := other.Writes.Push(t.Context(), request)
			if err != nil || fmt.Sprintf("%s", receipt.Outputs["changes"]) != fmt.Sprintf(`[{"key":"a","total":%d}]`, receipt.BatchID) {
				t.Errorf("got %+v, %v", receipt, err)
			}
		})
	}
	want(t, other.totals(clients), fmt.Sprintf(`{"key":"a","total":%d}`, clients))
	group.Wait()
	want(t, other.owned(), 0)
}

func TestCommitThatIsNeverAnsweredIsDoneAgain(t *testing.T) {
	t.Parallel()
	p := startProxy(t)
	n := start(t, Config{DatabaseURL: p.url})
	n.create(totals)
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	p.trap.Store(new([]byte("changes"))) // the feed's name, a parameter of the commit
	want(t, n.send(pushOf(`{"key":"a","n":1}`, waiting)).Committed, true)
	want(t, p.trap.Load(), nil)
	want(t, n.totals(2), `{"key":"a","total":2}`)
}

func TestSilentPostgresIsUnavailable(t *testing.T) {
	t.Parallel()
	p, ctx := startProxy(t), t.Context()
	n := start(t, Config{DatabaseURL: p.url})
	n.create(totals)
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	p.silent.Store(true)
	for range 3 { // The first is in flight when the silence is noticed.
		_, err := n.Writes.Push(ctx, pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{}))
		wantError(t, err, joberr.ErrUnavailable, "")
	}
	_, err := n.Reads.ReadState(ctx, read.StateRequest{Topology: "t", State: "totals", Limit: 1})
	wantError(t, err, joberr.ErrUnavailable, "not answered a heartbeat")
	wantError(t, n.Ready(ctx), joberr.ErrUnavailable, "not answered a heartbeat")

	p.silent.Store(false)
	eventually(t, "the server is ready", func() bool { return n.Ready(ctx) == nil })
	want(t, n.totals(n.push(`{"key":"a","n":1}`)), `{"key":"a","total":2}`)
}

func TestBlockedJobsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	n, ctx := startWith(t, totals), t.Context()
	n.create(named(totals, "other"))
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	lock, number := n.session(`BEGIN; LOCK tine.job_1_generation_1_state_0, tine.job_1_log`), n.numbers()
	var blocked sync.WaitGroup
	for range 50 {
		blocked.Go(func() { _, _ = n.Reads.ReadState(ctx, read.StateRequest{Topology: "t", State: "totals", Limit: 1}) })
		blocked.Go(func() { _, _ = n.Writes.Push(ctx, pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{})) })
	}
	eventually(t, "requests are blocked", func() bool {
		return number(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) >= 5
	})
	want(t, n.pushTo("other", `{"key":"a","n":1}`).Committed, true)
	rows, err := n.Reads.ReadState(ctx, read.StateRequest{Topology: "other", State: "totals", Limit: 1})
	check(t, err)
	want(t, rows.Table.Len, 1)
	check(t, lock.Close(ctx))
	blocked.Wait()
}

// The server stays up, and remembers batches that the database no longer has.
func TestDatabaseGoesBackInTime(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	other := n.peer()
	other.send(pushOf(`{"key":"a","n":1}`, waiting))
	restore := n.backUp()
	for range 3 {
		other.send(pushOf(`{"key":"a","n":10}`, waiting))
	}
	restore()

	want(t, other.push(`{"key":"a","n":100}`), 2)
	want(t, other.totals(2), `{"key":"a","total":101}`)
	want(t, n.totals(n.push(`{"key":"a","n":100}`)), `{"key":"a","total":201}`)
}
