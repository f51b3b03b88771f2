package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 5 * time.Second
	maxIdleTime    = 30 * time.Second
	// lockTimeout is in tine.append too.
	lockTimeout = "500ms"
)

// pools has one for each duty, so that slow reads hold up no push, and nothing holds up a heartbeat.
// Within a pool, turns keep one job from taking every connection.
type pools struct {
	pulse, control, appends, lookups, owners, reads *pgxpool.Pool

	lookupTurns, scanTurns, feedTurns *turns
	bulkTurns                         chan struct{}

	// hasSessions is false behind a pooler.
	hasSessions bool
	breaker     breaker
}

func poolConfig(url string, node NodeID) (*pgxpool.Config, error) {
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
	conn.RuntimeParams["application_name"] = fmt.Sprintf("tine %d", node)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.Tracer = otelpgx.NewTracer()
	return config, nil
}

func (p *pools) open(ctx context.Context, config *pgxpool.Config) (err error) {
	if p.hasSessions, err = hasSessions(ctx, config.ConnConfig); err != nil {
		return err
	}
	newPool := func(size int32, options ...func(*pgxpool.Config)) *pgxpool.Pool {
		sized := config.Copy()
		sized.MaxConns = size
		for _, apply := range options {
			apply(sized)
		}
		pool, poolErr := pgxpool.NewWithConfig(context.WithoutCancel(ctx), sized)
		err = errors.Join(err, poolErr)
		return pool
	}
	n := max(config.MaxConns, 2)
	p.pulse = newPool(1, p.breaker.probe, p.prepared, neverCancelled)
	p.control = newPool(2, p.breaker.guard, p.prepared)
	p.appends = newPool(n, p.breaker.guard, p.prepared, p.keyed, neverCancelled)
	p.lookups = newPool(n+2, p.breaker.guard, p.prepared, p.keyed)
	p.owners = newPool(2*n, p.breaker.guard, neverCancelled)
	p.reads = newPool(2*n, p.breaker.guard)
	p.lookupTurns, p.scanTurns, p.feedTurns, p.bulkTurns = newTurns(n), newTurns(n), newTurns(n/2), make(chan struct{}, n)
	return err
}

// hasSessions reports whether a connection has a backend to itself. A pooler shows itself by making up the process
// id that it reports.
func hasSessions(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, classify(err)
	}
	defer conn.Close(ctx)
	var backend int64
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&backend)
	return backend == int64(conn.PgConn().PID()), classify(err)
}

// prepared suits small statements, which take longer to plan than to run: each is planned once for a session.
func (p *pools) prepared(config *pgxpool.Config) {
	if p.hasSessions {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
		maps.Copy(config.ConnConfig.RuntimeParams, map[string]string{"plan_cache_mode": "force_generic_plan", "jit": "off"})
	}
}

// keyed suits statements that find all their rows by key, and should use its index however small the table is now.
func (p *pools) keyed(config *pgxpool.Config) {
	if p.hasSessions {
		maps.Copy(config.ConnConfig.RuntimeParams, map[string]string{"enable_seqscan": "off", "lock_timeout": lockTimeout})
	}
}

func (p *pools) all() []*pgxpool.Pool {
	return []*pgxpool.Pool{p.pulse, p.control, p.appends, p.lookups, p.owners, p.reads}
}

// Close disconnects, once every call has returned.
func (p *pools) Close() {
	defer time.AfterFunc(time.Second, p.breaker.trip).Stop() // pgx would wait long for a silent server to hang up
	for _, pool := range p.all() {
		if pool != nil {
			pool.Close()
		}
	}
}

// turns shares connections between jobs. Each job has one turn of its own, and all of them share the rest, so those
// that are slow or flooded together hold those and one each. Jobs whose ids collide count as one.
type turns struct {
	own    [256]chan struct{}
	shared chan struct{}
}

func newTurns(mostForOneJob int32) *turns {
	t := &turns{shared: make(chan struct{}, mostForOneJob-1)}
	for i := range t.own {
		t.own[i] = make(chan struct{}, 1)
	}
	return t
}

func (t *turns) take(ctx context.Context, job JobID, work func() error) error {
	turn := t.own[int(job)%len(t.own)]
	select {
	case turn <- struct{}{}:
	case t.shared <- struct{}{}:
		turn = t.shared
	case <-ctx.Done():
		return classify(ctx.Err())
	}
	defer func() { <-turn }()
	return work()
}
