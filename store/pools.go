package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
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
	// cachedStatements is how many statements each connection remembers.
	cachedStatements = 512
)

// pools has one pool for each kind of work, so that slow reads hold up no push, and nothing holds up a heartbeat.
// Within a pool, a fairLimiter keeps one job from taking every connection.
type pools struct {
	heartbeats, control, appends, lookups, owners, reads, exports *pool
	limit                                                         connectionLimit

	lookupLimiter, scanLimiter, feedLimiter *fairLimiter
	bulkSlots                               chan struct{}
	// lookupParts is how many connections one lookup of many keys is shared among.
	lookupParts int

	// hasSessions is false behind a pooler.
	hasSessions bool
	// overridesReadOnly says that the database or the role was read-only by default when the server started. One that
	// becomes so later is being frozen, as before a move, and what was written past that would be left behind.
	overridesReadOnly bool
	breaker           breaker
	// lastReset is when a read-only Postgres last had the pools reset.
	lastReset atomic.Pointer[time.Time]
}

func poolConfig(url string, node NodeID) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if malformed, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		malformed.ConnString = "..." // In a malformed URL, pgx cannot always find the password to hide it.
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
	conn.DescriptionCacheCapacity = cachedStatements
	choosePrimary(conn)
	conn.Tracer = otelpgx.NewTracer()
	return config, nil
}

// poolOptions says how one pool differs from the others.
type poolOptions struct {
	size, least int32
	// prepared suits small statements, which take longer to plan than to run: each is planned once for a session.
	prepared bool
	// keyed suits statements that find all their rows by key, and should use its index however small the table is now.
	keyed bool
	// writes says that a statement must not be cancelled: see neverCancelled.
	writes bool
	// heartbeat says that the pool waits for nothing, and is held up neither by the breaker nor by the limit.
	heartbeat bool
}

func (o poolOptions) settings() (settings [][2]string) {
	if o.prepared {
		settings = append(settings, [2]string{"plan_cache_mode", "force_generic_plan"}, [2]string{"jit", "off"})
	}
	if o.keyed {
		settings = append(settings, [2]string{"enable_seqscan", "off"}, [2]string{"lock_timeout", lockTimeout})
	}
	return settings
}

// open makes pools that have at most this many connections between them.
func (p *pools) open(ctx context.Context, config *pgxpool.Config, connections int32) (err error) {
	p.leaveDemoted(config.ConnConfig)
	p.limit.most, p.limit.starvedLock = connections-1, make(chan struct{}, 1)
	sizes := divideConnections(connections, max(config.MaxConns, 2))
	// Under a low cap, the first pools here are the first to give up an idle connection.
	for _, each := range []struct {
		pool **pool
		poolOptions
	}{
		{&p.exports, poolOptions{size: sizes.exports, least: 1}},
		{&p.reads, poolOptions{size: sizes.reads, least: 2}},
		{&p.lookups, poolOptions{size: sizes.lookups, least: 1, prepared: true, keyed: true}},
		{&p.owners, poolOptions{size: sizes.owners, least: 2, writes: true}},
		{&p.appends, poolOptions{size: sizes.appends, least: 1, prepared: true, keyed: true, writes: true}},
		{&p.control, poolOptions{size: sizes.control, least: 1, prepared: true}},
		{&p.heartbeats, poolOptions{size: 1, prepared: true, writes: true, heartbeat: true}},
	} {
		*each.pool, err = p.newPool(ctx, config.Copy(), each.poolOptions)
		if err != nil {
			return err
		}
		if !each.heartbeat {
			p.limit.pools = append(p.limit.pools, *each.pool)
		}
	}
	// Scans and feeds leave one of the readers' connections for a job's status, without which no job can be started.
	longReads := make(chan struct{}, sizes.reads-1)
	// A job's lookups leave some connections for other jobs, but if they can, not at the cost of their own parts.
	lookupsAtOnce := max(sizes.lookups-2, min(sizes.lookups-1, lookupConnections), 1)
	p.lookupLimiter, p.lookupParts = newFairLimiter(lookupsAtOnce, nil), int(min(lookupsAtOnce, lookupConnections))
	p.scanLimiter, p.feedLimiter = newFairLimiter(sizes.reads/2, longReads), newFairLimiter(max(sizes.reads/4, 1), longReads)
	p.bulkSlots = make(chan struct{}, sizes.owners/2)
	return nil
}

func (p *pools) newPool(ctx context.Context, config *pgxpool.Config, o poolOptions) (made *pool, err error) {
	made = &pool{limit: &p.limit, pooled: !p.hasSessions, least: o.least}
	config.MaxConns, config.MinConns, config.MinIdleConns = o.size, 0, 0
	if o.prepared && p.hasSessions {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	}
	if o.writes {
		neverCancelled(config)
	}
	if o.heartbeat {
		p.breaker.cutOnTrip(config)
		config.MaxConnLifetime = 0 // It might not get another from a full Postgres.
	} else {
		p.breaker.guard(config)
		made.refused = make(chan struct{}, o.size)
		next := config.BeforeConnect
		config.BeforeConnect = func(ctx context.Context, one *pgx.ConnConfig) error {
			if err := p.limit.admit(made); err != nil || next == nil {
				return err
			}
			return next(ctx, one)
		}
	}
	onConnect(config.ConnConfig, func(ctx context.Context, conn *pgconn.PgConn, found backend) error {
		found.readOnlyDefault = found.readOnlyDefault && p.overridesReadOnly
		made.readOnlyDefault.Store(found.readOnlyDefault)
		switch {
		case made.pooled:
			return nil
		case !found.hasSession:
			return errors.New("the URL has come to lead to a pooler: start the server again")
		}
		// Heartbeats write no log, and keep Postgres's own synchronous_commit so that they can tell when it changes.
		return found.setUpSession(ctx, conn, !o.heartbeat, o.settings())
	})
	made.conns, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return made, nil
}

// onConnect has each new connection inspected before its first use. A host that fails gives way to the URL's next.
func onConnect(config *pgx.ConnConfig, use func(context.Context, *pgconn.PgConn, backend) error) {
	validate := config.ValidateConnect
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if validate != nil {
			if err := validate(ctx, conn); err != nil {
				return err
			}
		}
		found, err := inspectBackend(ctx, conn)
		if err != nil {
			return err
		}
		return use(ctx, conn, found)
	}
}

// reset closes every connection but the heartbeat's, once the call that is using it has ended.
func (p *pools) reset() {
	for _, pool := range p.limit.pools {
		pool.conns.Reset()
	}
}

// Close disconnects, once every call has returned.
func (p *pools) Close() {
	defer time.AfterFunc(time.Second, p.breaker.trip).Stop() // pgx would wait long for a silent Postgres to hang up
	if p.heartbeats != nil {
		p.heartbeats.conns.Close()
	}
	for _, pool := range p.limit.pools {
		pool.conns.Close()
	}
}
