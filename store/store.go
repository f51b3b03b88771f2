// Package store holds all of tine's SQL. Each method is one transaction, and none needs anything in a session,
// so that a pooler in transaction mode can stand in between. Every statement runs with the settings in settings.go,
// whatever those of the instance, the database and the role are.
package store

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// Store is one server's connection to the database. It is safe for concurrent use.
type Store struct {
	pools
	node     NodeID
	nodeName string
	stalls   stalls
	clock    databaseClock

	// presenceMutex is held until Postgres has the presence, so that an older one never follows a newer.
	presenceMutex sync.Mutex
	presence      Presence
	// instance is what the last heartbeat learnt of Postgres, and is empty if it failed.
	instance string
	// outage says that the last heartbeat did not reach Postgres, not even a read-only one.
	outage atomic.Bool
}

// Open connects, brings the schema up to date, and joins the database as a new server. It keeps to a modest share of
// the connections that Postgres has.
func Open(ctx context.Context, url, nodeName string) (*Store, error) {
	return OpenCapped(ctx, url, nodeName, 0)
}

// OpenCapped is Open for a server that has at most this many connections, or the default if that is 0.
func OpenCapped(ctx context.Context, url, nodeName string, connections int) (*Store, error) {
	if connections != 0 && (connections < MinConnections || connections > maxConnections) {
		return nil, fmt.Errorf("the cap on connections to Postgres must be from %d to %d, and is %d", MinConnections, maxConnections, connections)
	}
	s := &Store{node: NodeID(randomID()), nodeName: nodeName}
	config, err := poolConfig(url, s.node)
	if err != nil {
		return nil, err
	}
	found, share, err := prepareDatabase(ctx, config.ConnConfig)
	if err != nil {
		return nil, err
	}
	s.hasSessions, s.overridesReadOnly = found.hasSession, found.readOnlyDefault
	if !s.hasSessions {
		share = min(share, pooledConnections)
	}
	err = s.open(ctx, config, int32(cmp.Or(connections, share)))
	if err == nil {
		err = s.join(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// join sends the server's first heartbeat. Until that has committed the server has no lease, so another may take its
// connection for a dead server's and end it. That is no reason not to start.
func (s *Store) join(ctx context.Context) (err error) {
	const attempts = 3
	for range attempts {
		err = whileFull(ctx, func() error { return s.Heartbeat(ctx, func(*Presence) {}) })
		if codeOf(err) != pgerrcode.AdminShutdown {
			break
		}
	}
	return err
}

func randomID() int64 { return rand.Int64() | 1 }

// MaxConnections returns the server's cap on connections.
func (s *Store) MaxConnections() int { return int(s.limit.most) + 1 }

// UnsafeSettings names the settings that are off, that let a crash lose acknowledged commits, and that only the
// database's administrator can change.
func (s *Store) UnsafeSettings(ctx context.Context) ([]string, error) {
	return collect(ctx, s.control, pgx.RowTo[string], `SELECT name FROM unnest(ARRAY['fsync']) name WHERE current_setting(name) = 'off'`)
}

// querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func collect[T any](ctx context.Context, db querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, classify(err)
	}
	all, err := pgx.CollectRows(rows, scan)
	return all, classify(err)
}

// inIndexOrder starts a batch with a query that takes the first few rows of an index's range. Until a fast-growing
// table is analysed, the planner would rather read the whole range and sort it.
func inIndexOrder[T any](all *[]T, sql string, args ...any) *pgx.Batch {
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		*all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	})
	return &batch
}

// transact commits what work does, unless it returns an error, which work itself must have classified.
func transact(ctx context.Context, pool *pool, options pgx.TxOptions, work func(pgx.Tx) error) error {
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
