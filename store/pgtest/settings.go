package pgtest

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

// oddSettings are all allowed by Postgres, and each would break a program that relied on the default.
var oddSettings = []string{
	"synchronous_commit = off",
	"default_transaction_isolation = serializable", "default_transaction_read_only = on", "default_transaction_deferrable = on",
	"statement_timeout = '20ms'", "lock_timeout = '1ms'", "idle_in_transaction_session_timeout = '50ms'", "idle_session_timeout = '2s'",
	"DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kolkata'", "IntervalStyle = sql_standard",
	"standard_conforming_strings = off", "backslash_quote = off", "search_path = shadow, pg_catalog",
	"extra_float_digits = -10", "bytea_output = escape", "client_encoding = LATIN1", "array_nulls = off",
	"transform_null_equals = on", "quote_all_identifiers = on", "row_security = off", "exit_on_error = on",
	"plpgsql.extra_errors = 'all'", "track_activities = off",
}

// OddSettingsSQL gives a role's sessions settings that tine must not depend on. A superuser runs it in the role's database.
func OddSettingsSQL(role string) string {
	sql := fmt.Sprintf(`
		CREATE SCHEMA shadow;
		GRANT USAGE ON SCHEMA shadow TO %[1]s;
		CREATE FUNCTION shadow.now() RETURNS timestamptz LANGUAGE sql RETURN timestamptz '2001-01-01';
		CREATE DOMAIN shadow.bytea AS integer;
		DO $$ BEGIN
			IF current_setting('transaction_timeout', true) IS NOT NULL THEN ALTER ROLE %[1]s SET transaction_timeout = '500ms'; END IF;
		END $$;`, role)
	statements := []string{sql}
	for _, setting := range oddSettings {
		statements = append(statements, fmt.Sprintf("ALTER ROLE %s SET %s;", role, setting))
	}
	return strings.Join(statements, "")
}

// Role makes a role that may only create schemas in the database at a URL, and returns its name and its own URL.
func Role(tb testing.TB, databaseURL string) (name, roleURL string) {
	tb.Helper()
	name, password := "tine_test_"+strings.ToLower(rand.Text()), rand.Text()
	address, err := url.Parse(databaseURL)
	if err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
	Execute(tb, databaseURL, fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT CREATE ON DATABASE %s TO %[1]s`, name, password, address.Path[1:]))
	tb.Cleanup(func() { Execute(tb, databaseURL, fmt.Sprintf(`DROP OWNED BY %s CASCADE; DROP ROLE %[1]s`, name)) })
	query := address.Query()
	query.Set("user", name)
	query.Set("password", password)
	address.RawQuery = query.Encode()
	return name, address.String()
}

// OddDatabase is Database with a second URL, for a role whose settings tine must not depend on.
func OddDatabase(tb testing.TB) (adminURL, oddURL string) {
	tb.Helper()
	adminURL = Database(tb)
	role, oddURL := Role(tb, adminURL)
	Execute(tb, adminURL, OddSettingsSQL(role))
	return adminURL, oddURL
}

// Execute runs statements on a connection of their own.
func Execute(tb testing.TB, databaseURL, sql string) {
	tb.Helper()
	if err := execute(databaseURL, sql); err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
}
