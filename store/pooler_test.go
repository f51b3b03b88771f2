//go:build extended

package store

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tine-stream/tine/store/pgtest"
)

func TestPgBouncerMakesNoSettingMatter(t *testing.T) { testNoSettingMatters(t, pgtest.PgBouncer) }

func TestPgBouncerPassesNoSettingOn(t *testing.T) {
	t.Parallel()
	admin, direct := pgtest.OddDatabase(t)
	pgtest.Execute(t, admin, `ALTER ROLE `+connect(t, direct).Config().User+` RESET statement_timeout`)
	f := &fixture{t: t, url: pgtest.PgBouncer(t, direct)}
	f.Store = open(t, f.url)
	f.create("job", counts)
	check(t, f.commit(Changes{Inserts: countRows(bulkRows, 1)}))
	_, _, err := f.Append(t.Context(), f.run(1))
	check(t, err)

	// One client at a time has used the pooler, so this one gets the same backend.
	rows, err := connect(t, f.url).Query(t.Context(), `SELECT name FROM pg_settings WHERE source = 'session'`, pgx.QueryExecModeExec)
	check(t, err)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)
	for _, name := range names {
		// PgBouncer itself sets the first two for each client, and the others end with their transaction.
		if name != "application_name" && name != "client_encoding" && !strings.HasPrefix(name, "transaction_") {
			t.Errorf("another program's session has tine's %s", name)
		}
	}
}

func TestPgBouncerCostsNoRoundTrip(t *testing.T) {
	t.Parallel()
	f := newOddFixture(t, pgtest.PgBouncer, counts)
	for p, write := range map[*pool]func() error{
		f.appends: func() error { _, _, err := f.Append(t.Context(), f.run(1)); return err },
		f.owners:  func() error { return f.commit(Changes{Inserts: countRows(3, 1)}) },
	} {
		check(t, write())
		var trace strings.Builder
		for _, conn := range p.conns.AcquireAllIdle(t.Context()) {
			conn.Conn().PgConn().Frontend().Trace(&trace, pgproto3.TracerOptions{})
			conn.Release()
		}
		// The role's statement_timeout can end a write before it has begun, and it is then sent again.
		eventually(t, "a write takes one round trip", func() bool {
			trace.Reset()
			check(t, write())
			return strings.Count(trace.String(), "ReadyForQuery") == 1
		})
	}
}
