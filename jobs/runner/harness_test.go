package runner

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// summing adds up what is pushed, and writes each new total to an output. So a batch that counts twice or never shows in
// the state, and one that is committed twice shows in the output.
const summing = `
name: t
sources: {in: {fields: {n: int}}}
streams:
  totals:
    from: in
    steps:
      - map: {n: n * 1}
      - persistent_aggregate: {state: totals, values: {total: sum(n)}}
      - output: changes
`

// doubling is the next version of summing. The total tells which of the two has run a batch.
var doubling = strings.Replace(summing, "n * 1", "n * 2", 1)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// database is one with the job summing in it, and a connection of the test's own.
type database struct {
	t    *testing.T
	url  string
	conn *pgx.Conn
}

// server is the units that an owner stands on, with no duty running: nothing happens on it unless the test does it.
type server struct {
	*database
	store  *store.Store
	jobs   *registry.Registry
	runner *Runner
}

// newJob returns the server that has created the job in a new database.
func newJob(t *testing.T) *server {
	db := &database{t: t, url: pgtest.Database(t)}
	db.conn = db.connect()
	s, p := db.newServer(), db.plan(summing)
	_, err := s.store.CreateJob(t.Context(), p.Name, string(p.Definition), p.Layout(), nil)
	check(t, err)
	s.reload()
	return s
}

func (db *database) connect() *pgx.Conn {
	conn, err := pgx.Connect(db.t.Context(), db.url)
	check(db.t, err)
	db.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (db *database) plan(document string) *plan.Plan {
	p, err := steps.Build([]byte(document), plan.Options{})
	check(db.t, err)
	return p
}

func (db *database) newServer() *server {
	opened, err := store.Open(db.t.Context(), db.url, "test")
	check(db.t, err)
	db.t.Cleanup(opened.Close)
	logger := slog.New(slog.NewTextHandler(db.t.Output(), nil))
	group := background.NewGroup(logger)
	db.t.Cleanup(func() { group.Stop(0) })
	const bytes = 1 << 30
	jobs := registry.New(registry.Config{
		Store: opened, Group: group, Logger: logger, MaxBacklog: bytes, LogMemory: memory.NewPool(bytes),
		OnStatus: func(*registry.Job, store.Status) {}, OnRemoteWait: func() {},
	})
	runner := New(Config{
		OnErasure: func() {},
		Store:     opened, Group: group, Jobs: jobs, Memory: memory.NewPool(bytes), MaxBacklog: bytes, MaxBatchMemory: bytes,
		MaxCommitDelay: time.Second, MaxBatchTime: time.Minute,
	})
	return &server{db, opened, jobs, runner}
}

// peer starts another server, which knows the job as it is now.
func (db *database) peer() *server {
	s := db.newServer()
	s.reload()
	return s
}

// awaitLockWaiters returns once this many backends wait for a lock. Postgres has no signal for that, so it asks until then.
func (db *database) awaitLockWaiters(count int) {
	for waiting := 0; waiting < count; {
		check(db.t, db.conn.QueryRow(db.t.Context(), `
			SELECT count(*) FROM pg_stat_activity, pg_sleep(0.005) WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&waiting))
	}
}

// lockState keeps commits from writing the state's row, which they reach after their fence.
func (db *database) lockState() (unlock func()) {
	conn := db.connect()
	_, err := conn.Exec(db.t.Context(), `BEGIN; SELECT FROM tine.job_1_generation_1_state_0 FOR UPDATE`)
	check(db.t, err)
	return func() { check(db.t, conn.Close(db.t.Context())) }
}

func (s *server) job() *registry.Job { return s.jobs.Cached("t") }

// reload does what the cluster's poll would.
func (s *server) reload() store.Job {
	_, stored, err := s.jobs.Fetch(s.t.Context(), "t")
	check(s.t, err)
	return stored
}

func (s *server) tryPush(n int64) error {
	job := s.job()
	table := column.NewTable(job.Plan.Sources[0].Node.Schema)
	table.Cols[0].Ints, table.Len = []int64{n}, 1
	_, err := job.Log.Append(&log.Entry{Kind: log.KindPush, Sources: []*column.Table{table}}, store.Key{})
	return err
}

func (s *server) push(n int64) {
	s.t.Helper()
	check(s.t, s.tryPush(n))
}

// update replaces summing by doubling, and keeps the state.
func (s *server) update() {
	stored, next := s.reload(), s.plan(doubling)
	old := s.job()
	update := old.UpdateTo(next, layout.Compare(old.Layout, next.Layout()).Next, stored.Status, []store.TableMapping{{From: old.Tables[0]}})
	update.Check = func(store.Backlog) error { return nil }
	check(s.t, s.store.Update(s.t.Context(), update))
	s.reload()
}

// takeOver has the other servers' leases run out, and claims the job.
func (s *server) takeOver() *steppedOwner {
	_, err := s.conn.Exec(s.t.Context(), `UPDATE tine.nodes SET seen_at = seen_at - interval '1 minute' WHERE id <> $1`, s.store.Node())
	check(s.t, err)
	return s.claim()
}

// wantCommitted checks the committed batch, the state's total, and that the output has one tuple for each batch.
func (s *server) wantCommitted(batchID, total int64) {
	s.t.Helper()
	s.wantCommittedWithOutputs(batchID, total, batchID)
}

func (s *server) wantCommittedWithOutputs(batchID, total, outputs int64) {
	s.t.Helper()
	var got [3]int64
	check(s.t, s.conn.QueryRow(s.t.Context(), `
		SELECT committed, (SELECT coalesce(sum(total), 0)::bigint FROM tine_t.totals) FROM tine.progress`).Scan(&got[0], &got[1]))
	counted, err := s.store.CountFeed(s.t.Context(), s.job().ID, "changes", 0, math.MaxInt64)
	check(s.t, err)
	got[2] = int64(counted)
	if want := [3]int64{batchID, total, outputs}; got != want {
		s.t.Fatalf("the committed batch, the total and the number of outputs are %v, want %v", got, want)
	}
}

// steppedOwner is an owner whose clock stands still, and whose commits go to Postgres only when the test sends them.
type steppedOwner struct {
	*owner
	t          *testing.T
	supervisor *supervisor
	clock      time.Time
	// sendCommit runs the transaction of the commit in flight.
	sendCommit func()
}

func (s *server) tryClaim() (*steppedOwner, error) {
	supervisor := newSupervisor(s.runner, s.job())
	claimed, err := supervisor.claim()
	if err != nil {
		return nil, err
	}
	s.t.Cleanup(claimed.close)
	o := &steppedOwner{owner: claimed, t: s.t, supervisor: supervisor, clock: time.Now()}
	o.now = func() time.Time { return o.clock }
	o.spawn = func(write func()) { o.sendCommit = write }
	o.startEngine()
	return o, nil
}

func (s *server) claim() *steppedOwner {
	s.t.Helper()
	o, err := s.tryClaim()
	check(s.t, err)
	return o
}

// wantNext checks which event the owner would handle next, without handling it.
func (o *steppedOwner) wantNext(want event) {
	o.t.Helper()
	s, err := o.look(o.t.Context())
	check(o.t, err)
	if got := s.decide(); got != want {
		o.t.Fatalf("the next event is %q, want %q", got, want)
	}
}

// handle takes one step, which must be for this event.
func (o *steppedOwner) handle(want event) error {
	o.t.Helper()
	if want != commitEnded {
		o.wantNext(want) // A step for another event might wait for ever.
	}
	got, err := o.step(o.t.Context())
	if got != want {
		o.t.Fatalf("the owner handled %q with the error %v, want %q", got, err, want)
	}
	return err
}

func (o *steppedOwner) runBatch() {
	o.t.Helper()
	check(o.t, o.handle(batchReady))
}

// beginCommit lets enough time pass for a commit to be due.
func (o *steppedOwner) beginCommit() {
	o.t.Helper()
	o.clock = o.clock.Add(time.Second)
	check(o.t, o.handle(commitDue))
}

// commit takes the pending batches through a whole commit.
func (o *steppedOwner) commit() error {
	o.t.Helper()
	o.beginCommit()
	o.sendCommit()
	return o.handle(commitEnded)
}

// runAndCommit runs exactly this many batches, which must be all that wait, and commits them.
func (o *steppedOwner) runAndCommit(batches int) {
	o.t.Helper()
	for range batches {
		o.runBatch()
	}
	o.wantNext(idle)
	if batches > 0 {
		check(o.t, o.commit())
	}
}
