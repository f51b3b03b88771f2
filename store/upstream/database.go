// Package upstream has all SQL for the databases whose tables sources follow: their catalogs, slots and publications, a copy
// from a snapshot, and the stream of pgoutput's messages. It changes no table.
package upstream

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// LSN is a place in a server's WAL.
type LSN = pglogrepl.LSN

const (
	// maxConnections is for the short statements of all jobs. Each job has one more for its stream, and another during a copy.
	maxConnections = 4
	connectTimeout = 10 * time.Second
	// callTimeout gets a short statement past a connection that has died without a word.
	callTimeout = 20 * time.Second
)

// settings make values print in one way, whatever the role's and the database's defaults are, and lift the limits that
// would end a long copy.
var settings = map[string]string{
	"client_encoding": "UTF8", "standard_conforming_strings": "on", "datestyle": "ISO, YMD", "timezone": "UTC", "intervalstyle": "postgres",
	"extra_float_digits": "3", "bytea_output": "hex",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
	"default_transaction_read_only": "off", "default_transaction_isolation": "read committed", "exit_on_error": "off", "quote_all_identifiers": "off",
	// The session of a server that has lost its power is ended within a minute, with its snapshot.
	"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3",
	// A statement that waits for a lock may have the users' own queued behind it.
	"lock_timeout": "2s",
	// The stream ignores policies, so a copy that they filter must fail.
	"row_security": "off",
	// A marker must be flushed, and need not wait for a standby.
	"synchronous_commit": "local",
	// A server that shuts down waits this long for a stream that is not being read.
	"wal_sender_timeout": "30s",
	"application_name":   "tine",
}

// catalogSettings are for the short statements. Those look up a few rows of a catalog that can be huge, many times a second, and
// the planner's guesses about their recursion are far too large.
var catalogSettings = map[string]string{
	"jit": "off", "plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "enable_hashjoin": "off", "enable_mergejoin": "off",
}

// Database is one that has tables to follow. It connects only when it is used, and is safe for concurrent use.
type Database struct {
	pool *pgxpool.Pool
}

// errBadURL says no more, since pgx's own error quotes the URL.
var errBadURL = errors.New("its URL cannot be read; in a password, write @ / # ? and % as %40 %2F %23 %3F and %25")

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || isMisread(&config.ConnConfig.Config) || strings.Contains(url, "#") {
		return nil, errBadURL
	}
	parameters := config.ConnConfig.RuntimeParams
	maps.DeleteFunc(parameters, func(name, _ string) bool { return settings[strings.ToLower(name)] != "" || name == "replication" })
	maps.Copy(parameters, settings)
	maps.Copy(parameters, catalogSettings)
	config.MaxConns, config.MaxConnIdleTime = maxConnections, time.Minute
	config.ConnConfig.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		// Only some versions have this setting. It would also end a stream while that decodes a large transaction.
		return conn.Exec(ctx, `SELECT CASE WHEN current_setting('transaction_timeout', true) <> '0' THEN set_config('transaction_timeout', '0', false) END`).Close()
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	return config, nil
}

// isMisread reports whether a password has a bare @, / or ?. The rest of it is then taken for a host, a database or a parameter,
// and would be quoted by errors.
func isMisread(config *pgconn.Config) bool {
	parts := []string{config.Database}
	for _, other := range append([]*pgconn.FallbackConfig{{Host: config.Host}}, config.Fallbacks...) {
		if !strings.HasPrefix(other.Host, "/") {
			parts = append(parts, other.Host)
		}
	}
	for name, value := range config.RuntimeParams {
		parts = append(parts, name, value)
	}
	return strings.Contains(strings.Join(parts, ""), "@")
}

// CheckURL refuses one that Open would.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

// Open does no I/O.
func Open(url string) (*Database, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return &Database{pool}, err
}

// Close disconnects.
func (d *Database) Close() { d.pool.Close() }

// queryRow runs a short statement, and scans its one row.
func (d *Database) queryRow(ctx context.Context, sql string, arguments []any, results ...any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return d.pool.QueryRow(ctx, sql, arguments...).Scan(results...)
}

func (d *Database) exec(ctx context.Context, sql string, arguments ...any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := d.pool.Exec(ctx, sql, arguments...)
	return err
}

// replicate opens a replication connection, which EndSessions finds by its name.
func (d *Database) replicate(ctx context.Context, name string) (*pgconn.PgConn, error) {
	config := d.pool.Config().ConnConfig.Config.Copy()
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return catalogSettings[name] != "" })
	config.RuntimeParams["replication"], config.RuntimeParams["application_name"] = "database", name
	// A new slot waits for the transactions that are open, and no one waits behind it.
	config.RuntimeParams["lock_timeout"] = "0"
	return pgconn.ConnectConfig(ctx, config)
}

func closeConn(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed in any case.
}

// EndSessions ends the replication connections that have a name. A frozen server's would hold its slot or its snapshot for ever.
func (d *Database) EndSessions(ctx context.Context, name string) error {
	return d.exec(ctx, `SELECT pg_terminate_backend(pid, 2000) FROM pg_stat_activity WHERE application_name = $1 AND usename = session_user`, name)
}

// Server says how a database's server is set up, and what the connection's role may do there.
type Server struct {
	// Role and Database are quoted for SQL.
	Role, Database string
	// Version is as in server_version_num.
	Version  int
	WALLevel string
	// KeepsAnyWAL says that max_slot_wal_keep_size is unlimited, and WaitsForAnyStandby that synchronous_standby_names has a *.
	KeepsAnyWAL, WaitsForAnyStandby bool
	IsStandby, MayCreate            bool
}

// Server reads how that is set up.
func (d *Database) Server(ctx context.Context) (s Server, err error) {
	err = d.queryRow(ctx, `
		SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('server_version_num')::int, current_setting('wal_level'),
		       current_setting('max_slot_wal_keep_size', true) = '-1', strpos(current_setting('synchronous_standby_names'), '*') > 0,
		       pg_is_in_recovery(), has_database_privilege(current_database(), 'CREATE')`, nil,
		&s.Role, &s.Database, &s.Version, &s.WALLevel, &s.KeepsAnyWAL, &s.WaitsForAnyStandby, &s.IsStandby, &s.MayCreate)
	return s, err
}

// TryReplication opens a replication connection, and closes it. Services differ in how they grant that, so only trying tells.
func (d *Database) TryReplication(ctx context.Context) error {
	conn, err := d.replicate(ctx, settings["application_name"])
	if err == nil {
		closeConn(conn)
	}
	return err
}

func codeOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// IsForbidden reports whether an error is for want of a privilege.
func IsForbidden(err error) bool { return codeOf(err) == pgerrcode.InsufficientPrivilege }

// IsRefusal reports whether a database has answered, and will give the same error until something is changed.
func IsRefusal(err error) bool {
	code := codeOf(err)
	return pgerrcode.IsInvalidAuthorizationSpecification(code) || pgerrcode.IsInvalidCatalogName(code) ||
		pgerrcode.IsSyntaxErrororAccessRuleViolation(code) || code == pgerrcode.ProtocolViolation
}

// Explain returns an error's text on one line, with the server's hint if it has one.
func Explain(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.TrimSpace(answer.Message + " " + parenthesize(answer.Hint))
	}
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = failure.Unwrap()
	}
	first, _, _ := strings.Cut(strings.TrimSpace(err.Error()), "\n")
	return first
}

func parenthesize(text string) string {
	if text == "" {
		return ""
	}
	return "(" + text + ")"
}

// Quote returns a name as it is written in SQL.
func Quote(name string) string { return pgx.Identifier{name}.Sanitize() }
