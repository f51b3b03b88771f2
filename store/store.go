// Package store holds all of tine's SQL. Each method is one transaction, and none needs anything in a session,
// so that a pooler in transaction mode can stand in between.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 5 * time.Second
	maxIdleTime    = 30 * time.Second
)

// Store is one node's connection to the database. It is safe for concurrent use.
type Store struct {
	node     NodeID
	nodeName string
	// Each duty has its own pool, so that slow reads hold up no push, and nothing holds up a heartbeat.
	control, appends, lookups, owners, reads *pgxpool.Pool
}

// Open connects, brings the schema up to date, and joins the database as a new node.
func Open(ctx context.Context, url, nodeName string) (*Store, error) {
	s := &Store{node: NodeID(randomID()), nodeName: nodeName}
	config, err := s.poolConfig(url)
	if err != nil {
		return nil, err
	}
	if err := prepareDatabase(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	keyed, err := keyedConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	newPool := func(config *pgxpool.Config, size int32) *pgxpool.Pool {
		sized := config.Copy()
		sized.MaxConns = size
		pool, poolErr := pgxpool.NewWithConfig(context.WithoutCancel(ctx), sized)
		err = errors.Join(err, poolErr)
		return pool
	}
	size := config.MaxConns
	s.appends, s.lookups = newPool(keyed, size), newPool(keyed, size)
	s.control, s.owners, s.reads = newPool(config, 2), newPool(config, 2*size), newPool(config, 2*size)
	if err == nil {
		err = s.Heartbeat(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) poolConfig(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if fault, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		fault.ConnString = "..." // In a malformed one, pgx cannot always find the password to hide it.
	}
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	config.MaxConnIdleTime, config.HealthCheckPeriod = maxIdleTime, maxIdleTime/3
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		registerVectors(conn.TypeMap())
		return nil
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	// Unnamed statements outlive no transaction, and are planned for the size that a table has now.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	conn.RuntimeParams["application_name"] = fmt.Sprintf("tine %d", s.node)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.Tracer = otelpgx.NewTracer()
	return config, nil
}

// keyedConfig suits statements that find all their rows by key. Planning those takes longer than running them, so
// each is planned once for a connection, to use its index however small the table is then. That needs a session,
// which a pooler does not give; a pooler shows itself by making up the process id that it reports.
func keyedConfig(ctx context.Context, config *pgxpool.Config) (*pgxpool.Config, error) {
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return nil, classify(err)
	}
	defer conn.Close(ctx)
	var backend int64
	if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&backend); err != nil || backend != int64(conn.PgConn().PID()) {
		return config, classify(err)
	}
	keyed := config.Copy()
	keyed.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	maps.Copy(keyed.ConnConfig.RuntimeParams, map[string]string{"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "jit": "off"})
	return keyed, nil
}

func randomID() int64 { return rand.Int64() | 1 }

// Close disconnects, once every call has returned.
func (s *Store) Close() {
	for _, pool := range []*pgxpool.Pool{s.control, s.appends, s.lookups, s.owners, s.reads} {
		if pool != nil {
			pool.Close()
		}
	}
}

// Ping checks that Postgres answers.
func (s *Store) Ping(ctx context.Context) error { return classify(s.control.Ping(ctx)) }

// UnsafeSettings names the settings that are off, and that let a crash lose acknowledged commits.
func (s *Store) UnsafeSettings(ctx context.Context) ([]string, error) {
	return collect(ctx, s.control, pgx.RowTo[string],
		`SELECT name FROM unnest(ARRAY['fsync', 'synchronous_commit']) name WHERE current_setting(name) = 'off'`)
}

// querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func collect[T any](ctx context.Context, db querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, classify(err)
	}
	all, err := pgx.CollectRows(rows, scan)
	return all, classify(err)
}

// collectInIndexOrder is collect for a query that takes the first few rows of an index's range. Until a fast-growing
// table is analysed, the planner would rather read the whole range and sort it.
func collectInIndexOrder[T any](ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) (all []T, err error) {
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('enable_sort', 'off', true)`)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	})
	err = pool.SendBatch(ctx, &batch).Close()
	return all, classify(err)
}

// transact commits what work does, unless it returns an error, which work itself must have classified.
func transact(ctx context.Context, pool *pgxpool.Pool, options pgx.TxOptions, work func(pgx.Tx) error) error {
	var workErr error
	err := pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error {
		workErr = work(tx)
		return workErr
	})
	if workErr != nil {
		return workErr
	}
	return classify(err)
}

var readCommitted = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}
