package store

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/store/pgtest"
)

// route returns the URL by which a test reaches a database.
type route func(t testing.TB, url string) string

func directly(_ testing.TB, url string) string { return url }

func newOddFixture(t *testing.T, via route, state layout.Table) *fixture {
	_, url := pgtest.OddDatabase(t)
	url = via(t, url)
	f := &fixture{Store: open(t, url), t: t, url: url}
	f.create("job", state)
	return f
}

func TestNoSettingMatters(t *testing.T) { testNoSettingMatters(t, directly) }

func testNoSettingMatters(t *testing.T, via route) {
	for name, test := range map[string]func(*testing.T, route){
		"to any way of running a statement": testEveryStatementHasTheSettings,
		"to any type":                       testEveryTypeSurvivesOddSettings,
		"but a stricter synchronous_commit": testSynchronousCommitOnlyRises,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, via)
		})
	}
}

// usualSQL divides by zero, or fails in another way, unless the statement runs as it would with Postgres's defaults.
const usualSQL = `
	SELECT 1 / (now() > '2020-01-01' AND '\' = chr(92) AND 'a'::bytea::text = '\x61' AND (0.1::float8 + 0.2)::text = '0.30000000000000004'
		AND timestamptz '2026-03-04 05:06Z'::text = '2026-03-04 05:06:00+00' AND interval '1 day'::text = '1 day'
		AND ('{NULL}'::text[])[1] IS NULL AND (1 = NULL) IS NULL AND quote_ident('a') = 'a' AND length('é') = 1
		AND current_setting('synchronous_commit') = 'on' AND current_setting('transaction_isolation') = 'read committed'
		AND current_setting('transaction_read_only') = 'off' AND current_setting('lock_timeout') IN ('0', '500ms'))::integer
	FROM pg_sleep(0.03)`

func testEveryStatementHasTheSettings(t *testing.T, via route) {
	f, ctx := newOddFixture(t, via, counts), t.Context()
	const withArgument = usualSQL + ` WHERE $1::bytea IS NOT NULL`
	for _, p := range f.limit.pools {
		for range 2 { // The second time, the connection knows the statements.
			_, err := p.Exec(ctx, usualSQL+";"+usualSQL)
			check(t, err)
			_, err = p.Exec(ctx, withArgument, []byte("a"))
			check(t, err)
			check(t, p.QueryRow(ctx, withArgument, []byte("a")).Scan(nil))
			var batch pgx.Batch
			batch.Queue(usualSQL)
			check(t, p.SendBatch(ctx, &batch).Close())
			check(t, transact(ctx, p, readCommitted, func(tx pgx.Tx) error {
				time.Sleep(60 * time.Millisecond) // It is idle in its transaction for longer than the role allows.
				return execute(ctx, tx, usualSQL)
			}))
		}
	}
	_, err := f.owners.Exec(ctx, `SELECT pg_sleep($1)`, 0.6) // That is longer than the role's transaction_timeout.
	check(t, err)
}

func testEveryTypeSurvivesOddSettings(t *testing.T, via route) {
	state := everyType()
	f := newOddFixture(t, via, state)
	for _, n := range []int{bulkRows / 4, bulkRows} {
		inserts, updates := randomRows(state, n, 1), randomRows(state, n, 2)
		check(t, f.commit(Changes{Inserts: inserts}))
		check(t, f.commit(Changes{Updates: updates}))
		got, err := f.Latest(f.job.ID).Lookup(t.Context(), f.table, inserts.Keys)
		check(t, err)
		wantRows(t, got, updates)
		for range 2 {
			got, _, err = f.Page(t.Context(), Selection{Table: f.table, Whole: true}, n, math.MaxInt)
			check(t, err)
			wantRows(t, got, updates)
		}
		check(t, f.commit(Changes{Deletes: inserts.Keys}))
	}
	_, err := f.Vacuum(t.Context(), f.job.ID, smallTable)
	check(t, err)
}

func (p *pool) synchronousCommit(t *testing.T) (value string) {
	t.Helper()
	check(t, p.QueryRow(t.Context(), `SELECT current_setting('synchronous_commit')`).Scan(&value))
	return value
}

func testSynchronousCommitOnlyRises(t *testing.T, via route) {
	url := pgtest.Database(t)
	for given, want := range map[string]string{"local": "on", "remote_write": "on", "remote_apply": "remote_apply"} {
		pgtest.Execute(t, url, fmt.Sprintf(`ALTER DATABASE %s SET synchronous_commit = %s`, connect(t, url).Config().Database, given))
		s := open(t, via(t, url))
		for _, p := range []*pool{s.appends, s.owners} {
			if got := p.synchronousCommit(t); got != want {
				t.Errorf("with synchronous_commit = %s, a commit has %s, want %s", given, got, want)
			}
		}
	}
}

func TestOpenSessionsFollowAStricterSynchronousCommit(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url)
	before := s.appends.synchronousCommit(t)
	pgtest.Execute(t, url, `ALTER DATABASE `+connect(t, url).Config().Database+` SET synchronous_commit = remote_apply`)
	s.heartbeats.conns.Reset() // Its session now has the new value, as it would after a reload of Postgres's configuration file.
	check(t, s.Heartbeat(t.Context(), func(*Presence) {}))
	if after := s.appends.synchronousCommit(t); before != "on" || after != "remote_apply" {
		t.Errorf("commits had %s, and now have %s", before, after)
	}
}

// slowFirstBegin sends a long statement ahead of the first that it sees, which the role's statement_timeout then ends.
type slowFirstBegin struct{ slowed *pgx.Conn }

func (s *slowFirstBegin) TraceQueryStart(ctx context.Context, conn *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	if s.slowed == nil {
		s.slowed = conn
		conn.PgConn().Frontend().SendQuery(&pgproto3.Query{String: "SELECT pg_sleep(60)"})
	}
	return ctx
}

func (*slowFirstBegin) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestMigrationStartsAgainIfATimeoutEndsItsConnection(t *testing.T) {
	t.Parallel()
	_, url := pgtest.OddDatabase(t)
	config, err := poolConfig(url, 1)
	check(t, err)
	tracer := &slowFirstBegin{}
	config.ConnConfig.Tracer = tracer
	_, _, err = prepareDatabase(t.Context(), config.ConnConfig)
	check(t, err)
	if tracer.slowed == nil {
		t.Error("no statement was slowed")
	}
}

func TestFrozenOwnerIsEndedWhateverTheSettings(t *testing.T) {
	t.Parallel()
	f, ctx := newOddFixture(t, directly, counts), t.Context()
	commit := f.frozen(`UPDATE tine.progress SET commits = commits + 1`)
	f.expire()
	_, err := open(t, f.url).Claim(ctx, f.job.ID, 1)
	check(t, err)
	if commit.Commit(ctx) == nil {
		t.Fatal("the frozen commit went through")
	}
}
