package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// fixedSettings are those that change what tine's SQL means, or whether it runs to its end, with the values that the
// SQL is written for. A Postgres instance, a database or a role may have any others.
var fixedSettings = [][2]string{
	{"statement_timeout", "0"},
	{"lock_timeout", "0"},
	{"idle_in_transaction_session_timeout", "0"},
	{"exit_on_error", "off"},
	// Postgres's own functions come first. Users' triggers may expect public, as they find it by default.
	{"search_path", "pg_catalog, public, pg_temp"},
	{"DateStyle", "ISO, MDY"},
	{"IntervalStyle", "postgres"},
	{"TimeZone", "UTC"},
	{"extra_float_digits", "1"},
	{"bytea_output", "hex"},
	{"standard_conforming_strings", "on"},
	{"backslash_quote", "safe_encoding"},
	{"array_nulls", "on"},
	{"transform_null_equals", "off"},
	{"quote_all_identifiers", "off"},
	{"row_security", "on"},
	{"default_table_access_method", "heap"},
	{"plpgsql.extra_errors", "none"},
}

// sessionSettings mean nothing within a transaction. Behind a pooler, each transaction names its own isolation level.
var sessionSettings = [][2]string{
	{"default_transaction_isolation", "read committed"},
	{"idle_session_timeout", "0"},
}

// durableCommits raises synchronous_commit to on, and keeps the one value that is stricter.
var durableCommits = fmt.Sprintf(`pg_catalog.set_config('synchronous_commit', CASE WHEN %s THEN 'remote_apply' ELSE 'on' END, %%t)`,
	settingIs("synchronous_commit", "remote_apply"))

// settingIs is a condition that holds whatever search_path is.
func settingIs(name, value string) string {
	return fmt.Sprintf(`pg_catalog.current_setting('%s') OPERATOR(pg_catalog.=) '%s'`, name, value)
}

// settingsSQL is one statement that puts the fixed settings in force, and then some more: until the transaction ends if
// local is true, and otherwise for the session.
func settingsSQL(local, durable bool, more ...[2]string) string {
	set := func(name, value string) string {
		return fmt.Sprintf(`pg_catalog.set_config('%s', '%s', %t)`, name, value, local)
	}
	calls := []string{
		// This one came with PostgreSQL 17.
		`CASE WHEN pg_catalog.current_setting('transaction_timeout', true) IS NOT NULL THEN ` + set("transaction_timeout", "0") + ` END`,
		// A replica's role turns foreign keys off. Setting it takes a privilege, so that is tried only if need be.
		`CASE WHEN ` + settingIs("session_replication_role", "replica") + ` THEN ` + set("session_replication_role", "origin") + ` END`,
	}
	if durable {
		calls = append(calls, fmt.Sprintf(durableCommits, local))
	}
	for _, settings := range [][][2]string{fixedSettings, more} {
		for _, setting := range settings {
			calls = append(calls, set(setting[0], setting[1]))
		}
	}
	return "SELECT " + strings.Join(calls, ", ")
}

// localSettingsSQL leaves nothing behind for the next program that a pooler gives the backend to.
var localSettingsSQL = settingsSQL(true, true)

// untimed follows a BEGIN, so that no statement_timeout ends the statement which puts the settings in force.
const untimed = `; SET LOCAL statement_timeout = 0; `

// beginSQL starts a transaction that has tine's settings whatever its session has. It takes the transaction's snapshot.
func beginSQL(options pgx.TxOptions, overrideReadOnly bool) string {
	if options.IsoLevel == "" {
		options.IsoLevel = pgx.ReadCommitted
	}
	if options.AccessMode == "" && overrideReadOnly {
		options.AccessMode = pgx.ReadWrite
	}
	return fmt.Sprintf("begin isolation level %s %s%s%s", options.IsoLevel, options.AccessMode, untimed, localSettingsSQL)
}

// runUntimed runs statements in a transaction on a connection whose settings may not be tine's, and returns the first row of
// the last. It tries again if a very short statement_timeout ends the very statement that lifts it.
func runUntimed(ctx context.Context, conn *pgconn.PgConn, sql string) (row [][]byte, err error) {
	err = repeatIfTimedOut(ctx, conn, func() error {
		results, err := conn.Exec(ctx, "begin isolation level read committed"+untimed+sql+"; commit").ReadAll()
		if err == nil {
			row = results[len(results)-2].Rows[0]
		}
		return err
	})
	return row, err
}

func repeatIfTimedOut(ctx context.Context, conn *pgconn.PgConn, attempt func() error) error {
	for {
		// With exit_on_error, or by transaction_timeout, the connection has ended too, and the caller needs another.
		if err := attempt(); !timedOut(err) || conn.IsClosed() {
			return err
		}
		// A ROLLBACK can time out too, and then the next round tries it again.
		if err := conn.Exec(ctx, "rollback").Close(); err != nil && !timedOut(err) {
			return err
		}
	}
}

// transactionTimeout is the SQLSTATE of that setting.
const transactionTimeout = "25P04"

// timedOut is true of a statement that a timeout has ended, and of those that its aborted transaction then refuses.
func timedOut(err error) bool {
	code := codeOf(err)
	return code == pgerrcode.QueryCanceled || code == transactionTimeout || code == pgerrcode.InFailedSQLTransaction
}

// backend is what a new connection finds at its other end.
type backend struct {
	// hasSession is false behind a pooler, which shows itself by making up the process id that it reports.
	hasSession bool
	// readOnlyDefault says that the database or the role makes transactions read-only unless they ask to write.
	// The same setting for the whole instance is how a primary is demoted, and tine must not write past that.
	readOnlyDefault bool
}

var errStandby = errors.New("the server is a standby, and tine needs the primary")

// inspectBackend refuses a standby.
func inspectBackend(ctx context.Context, conn *pgconn.PgConn) (backend, error) {
	row, err := runUntimed(ctx, conn, `SET LOCAL search_path = pg_catalog;
		SELECT pg_backend_pid(), pg_is_in_recovery(), CASE WHEN current_setting('default_transaction_read_only') = 'on' THEN (
			SELECT source IN ('global', 'database', 'user', 'database user') FROM pg_settings WHERE name = 'default_transaction_read_only') END`)
	if err != nil {
		return backend{}, err
	}
	if string(row[1]) == "t" {
		return backend{}, errStandby
	}
	return backend{hasSession: string(row[0]) == fmt.Sprint(conn.PID()), readOnlyDefault: string(row[2]) == "t"}, nil
}

// setUpSession puts tine's settings, and then some more, in force for as long as the connection lasts.
func (b backend) setUpSession(ctx context.Context, conn *pgconn.PgConn, durable bool, more [][2]string) error {
	more = append(slices.Clip(more), sessionSettings...)
	if b.readOnlyDefault {
		more = append(more, [2]string{"default_transaction_read_only", "off"})
	}
	_, err := runUntimed(ctx, conn, settingsSQL(false, durable, more...))
	return err
}
