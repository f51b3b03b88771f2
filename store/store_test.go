package store

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func open(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, "test")
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

var counts = layout.Table{
	Name: "counts", KeyCount: 1, ValueCount: 1,
	Columns: column.Schema{{Name: "id", Type: column.Int.Type()}, {Name: "n", Type: column.Int.Type()}},
}

// fixture is a claimed job with one state.
type fixture struct {
	*Store
	t         testing.TB
	url       string
	job       Job
	table     *Table
	claim     Claim
	committed BatchID
}

func newFixture(t testing.TB, state layout.Table) *fixture {
	t.Helper()
	url := pgtest.Database(t)
	f := &fixture{Store: open(t, url), t: t, url: url}
	f.create("job", state)
	return f
}

func (f *fixture) create(name string, state layout.Table) {
	f.t.Helper()
	var err error
	f.job, err = f.CreateJob(f.t.Context(), name, "{}", layout.New(state), nil)
	check(f.t, err)
	f.table, f.committed = Tables(f.job.Status, layout.New(state))[0], 0
	f.reclaim()
}

func (f *fixture) reclaim() {
	f.t.Helper()
	grant, err := f.Claim(f.t.Context(), f.job.ID, f.job.Generation)
	check(f.t, err)
	f.claim = grant.Claim
}

func (f *fixture) advance() Advance {
	return Advance{Claim: f.claim, From: f.committed, To: Position{BatchID: f.committed + 1, AcceptedAt: time.Now()}}
}

func (f *fixture) commit(changes Changes, chunks ...Chunk) error {
	changes.Table = f.table
	err := f.Commit(f.t.Context(), f.advance(), []Changes{changes}, chunks)
	if err == nil {
		f.committed++
	}
	return err
}

func (f *fixture) number(sql string) (n int64) {
	f.t.Helper()
	check(f.t, f.reads.QueryRow(f.t.Context(), sql).Scan(&n))
	return n
}

// withKeys makes a state's rows of a table.
func withKeys(state layout.Table, table *column.Table, batchID int64) *column.StateRows {
	rows := &column.StateRows{Table: *table, Keys: column.NewVector(column.Bytes.Type())}
	for row := range table.Len {
		var key []byte
		for _, col := range table.Cols[:state.KeyCount] {
			key = column.AppendKey(key, col, row)
		}
		rows.Keys.AppendText(column.StoredKey(key))
		rows.BatchIDs = append(rows.BatchIDs, batchID)
	}
	return rows
}

// countRows has the ids 0 to n-1, each with this count.
func countRows(n int, count int64) *column.StateRows {
	table := column.NewTable(counts.Columns)
	for ; table.Len < n; table.Len++ {
		table.Cols[0].AppendInt(int64(table.Len))
		table.Cols[1].AppendInt(count)
	}
	return withKeys(counts, table, 1)
}

func TestNodesMigrateAtOnce(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	var nodes sync.WaitGroup
	for range 4 {
		nodes.Go(func() {
			if s, err := Open(t.Context(), url, "test"); err != nil {
				t.Error(err)
			} else {
				s.Close()
			}
		})
	}
	nodes.Wait()
}

func TestNewerDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	f.number(`UPDATE tine.schema_migrations SET version = 9999 RETURNING version`)
	if _, err := Open(t.Context(), f.url, "test"); err == nil || !strings.Contains(err.Error(), "newer version of tine") {
		t.Fatalf("got %v", err)
	}
	if version := f.number(`SELECT version FROM tine.schema_migrations`); version != 9999 {
		t.Fatalf("the version became %d", version)
	}
}

func TestViewsKeepUsersNames(t *testing.T) {
	t.Parallel()
	state := layout.Table{Name: "a-b", KeyCount: 1, ValueCount: 5}
	names := []string{"Word", "word", `"; DROP TABLE x; --`, "ctid", "c0", strings.Repeat("é", 31) + "%", "hidden"}
	for _, name := range names {
		state.Columns = append(state.Columns, column.Field{Name: name, Type: column.Int.Type()})
	}
	f := newFixture(t, counts)
	f.create("my-job", state)
	f.create("my_job", state)
	got, err := collect(t.Context(), f.reads, pgx.RowTo[string],
		`SELECT attname FROM pg_attribute WHERE attrelid = '"tine_my-job"."a-b"'::regclass ORDER BY attnum`)
	check(t, err)
	if want := strings.Join(names[:6], " ") + " _batch_id"; strings.Join(got, " ") != want {
		t.Fatalf("got columns %q, want %s", got, want)
	}
	if _, err := f.reads.Exec(t.Context(), `DELETE FROM tine_job.counts`); err == nil {
		t.Fatal("a state's view can be written")
	}
}

func TestNamesInUseAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	_, err := f.CreateJob(t.Context(), "job", "{}", layout.New(), nil)
	wantError(t, err, ErrNameTaken)

	_, err = f.reads.Exec(t.Context(), `CREATE SCHEMA tine_mine`)
	check(t, err)
	_, err = f.CreateJob(t.Context(), "mine", "{}", layout.New(), nil)
	wantError(t, err, ErrSchemaTaken)
	for _, name := range []string{"mine", "\x00", "\xff"} {
		_, err = f.Job(t.Context(), name)
		wantError(t, err, ErrNoJob)
	}
}

func TestDeleteDoesNotWaitForReaders(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	check(t, f.commit(Changes{Inserts: countRows(3, 1)}))
	reader := connect(t, f.url)
	_, err := reader.Exec(ctx, `BEGIN; SELECT * FROM tine_job.counts`)
	check(t, err)

	old := *f
	check(t, f.DeleteJob(ctx, Deletion{Job: f.job.Status}))
	wantError(t, f.DropDeleted(ctx), ErrUnavailable)
	f.create("job", counts)
	if n := f.number(`SELECT count(*) FROM tine_job.counts`); n != 0 {
		t.Fatalf("the new job has %d rows", n)
	}
	wantError(t, old.commit(Changes{}), ErrFenced)
	_, _, err = f.Append(ctx, Run{Job: old.job.ID, Version: 1, Batches: 1, Data: []byte("x"), MaxBacklog: 1})
	wantError(t, err, ErrNoJob)
	_, _, err = f.Page(ctx, Selection{Table: old.table}, 1, FetchBytes)
	wantError(t, err, ErrNoJob)

	_, err = reader.Exec(ctx, `COMMIT`)
	check(t, err)
	check(t, f.DropDeleted(ctx))
	if left := f.number(`SELECT (SELECT count(*) FROM pg_class WHERE relname LIKE 'job\_1\_%')
		+ (SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'tine %') + (SELECT count(*) FROM tine.deleted_jobs)`); left != 0 {
		t.Fatalf("%d things are left of the deleted job", left)
	}
}
