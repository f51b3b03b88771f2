package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// MinConnections is the lowest cap: one for the heartbeat, one each for an export, a scan and a large commit,
	// which can all take long, and one that is left for everything else.
	MinConnections = 5
	// maxConnections is the most that any Postgres takes.
	maxConnections = 1<<18 - 1
	// separatePoolsCap is the lowest cap under which each pool has connections of its own.
	separatePoolsCap = 9
	// pooledConnections stays under PgBouncer's default_pool_size of 20, so that heartbeats do not queue there.
	pooledConnections = 16

	// noConnectionTimeout is how long a call waits while Postgres has no connection to spare.
	noConnectionTimeout = 30 * time.Second
	// noConnectionBackoff is how long Postgres is not asked for another connection once it has refused one.
	noConnectionBackoff = 100 * time.Millisecond
)

// defaultCap is a quarter of the connections that Postgres has for ordinary roles, and half of any that the role or
// the database is limited to. Where that is very few, it is up to half of all that Postgres has.
func defaultCap(ctx context.Context, tx pgx.Tx) (int, error) {
	var server, limit int
	err := tx.QueryRow(ctx, `
		SELECT current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer
				- coalesce(current_setting('reserved_connections', true)::integer, 0),
			coalesce(least(nullif(rolconnlimit, -1), nullif(datconnlimit, -1)), 1000000)
		FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()`).Scan(&server, &limit)
	share := max(server/4, min(server/2, separatePoolsCap))
	return max(min(share, limit/2), MinConnections), err
}

// poolSizes has the most connections of each pool but the heartbeat's, which has one.
type poolSizes struct{ control, appends, lookups, owners, reads, exports int32 }

// divideConnections divides a cap among the pools, so that none can take what another needs. No pool gets more than it has use
// for on a machine of this many cores, and what is left goes to exports.
func divideConnections(connections, cores int32) (sizes poolSizes) {
	shares := []struct {
		size                *int32
		least, weight, most int32
	}{
		{&sizes.owners, 2, 4, 2 * cores}, {&sizes.reads, 2, 4, 2 * cores}, {&sizes.appends, 1, 3, cores},
		{&sizes.lookups, 1, 3, cores + 2}, {&sizes.exports, 1, 3, connections}, {&sizes.control, 1, 2, 2},
	}
	for _, share := range shares {
		*share.size = share.least
	}
	for range connections - separatePoolsCap {
		var size *int32
		var weight int32
		for _, share := range shares {
			if *share.size < share.most && (size == nil || *share.size*weight < *size*share.weight) {
				size, weight = share.size, share.weight
			}
		}
		*size++
	}
	return sizes
}

// errNoRoom is the limit's own refusal of a new connection.
var errNoRoom = errors.New("there is no connection to spare")

func isFull(err error) bool {
	return errors.Is(err, errNoRoom) || codeOf(err) == pgerrcode.TooManyConnections
}

// whileFull repeats an attempt to connect for as long as Postgres has no connection to spare, within noConnectionTimeout.
// It also repeats one that a timeout of Postgres's has ended.
func whileFull(ctx context.Context, attempt func() error) error {
	for start := time.Now(); ; pause(ctx, noConnectionBackoff) {
		if err := attempt(); !isFull(err) && !timedOut(err) || time.Since(start) > noConnectionTimeout {
			return err
		}
	}
}

// connectionLimit deals with there being fewer connections than the pools may ask for: under a cap that is lower than
// separatePoolsCap, or because others have filled Postgres. A call then waits for one of its pool's own, and a pool
// that has too few to go on with has another pool give some up. The heartbeat's pool gives up none, and is refused none.
type connectionLimit struct {
	// most is the cap on pools, which does not include the heartbeat's.
	most  int32
	pools []*pool
	// fullUntil is in nanoseconds since 1970.
	fullUntil atomic.Int64
	// starved is the pool that room is being made for. No other may connect meanwhile. Pools queue for starvedLock.
	starved     atomic.Pointer[pool]
	starvedLock chan struct{}
}

// admit decides whether a pool may open another connection. The pool's own count includes that connection already.
func (l *connectionLimit) admit(p *pool) error {
	var total int32
	for _, each := range l.pools {
		total += each.conns.Stat().TotalConns()
	}
	starved := l.starved.Load()
	if total > l.most || starved != p && (starved != nil || time.Now().UnixNano() < l.fullUntil.Load()) {
		return errNoRoom
	}
	return nil
}

// acquire returns one of a pool's connections. Nothing has been sent when one is refused, so it is safe to ask again.
func (l *connectionLimit) acquire(ctx context.Context, p *pool) (*pgxpool.Conn, error) {
	conn, err := l.try(ctx, p)
	if !isFull(err) {
		return conn, err
	}
	if p.refused == nil {
		l.makeRoom(p) // The next heartbeat is soon enough to ask again.
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, noConnectionTimeout)
	defer cancel()
	conn, err = l.await(bounded, p)
	if err != nil && bounded.Err() != nil {
		return nil, fmt.Errorf("%w: %w", errNoRoom, bounded.Err())
	}
	return conn, err
}

func (l *connectionLimit) await(ctx context.Context, p *pool) (*pgxpool.Conn, error) {
	select {
	case p.refused <- struct{}{}:
		defer func() { <-p.refused }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for since := time.Now(); ; {
		conn, err := l.try(ctx, p)
		if !isFull(err) {
			return conn, err
		}
		if has := p.conns.Stat().AcquiredConns(); has == 0 || has < p.least && time.Since(since) > noConnectionBackoff {
			return l.takeFromOthers(ctx, p)
		}
		pause(ctx, 5*time.Millisecond)
	}
}

func (l *connectionLimit) try(ctx context.Context, p *pool) (*pgxpool.Conn, error) {
	conn, err := p.conns.Acquire(ctx)
	for timedOut(err) { // One of Postgres's timeouts has ended a new connection before tine could lift it.
		conn, err = p.conns.Acquire(ctx)
	}
	if codeOf(err) == pgerrcode.TooManyConnections {
		l.fullUntil.Store(time.Now().Add(noConnectionBackoff).UnixNano())
	}
	return conn, err
}

func (l *connectionLimit) takeFromOthers(ctx context.Context, p *pool) (*pgxpool.Conn, error) {
	select {
	case l.starvedLock <- struct{}{}:
		defer func() { <-l.starvedLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	l.starved.Store(p)
	defer l.starved.Store(nil)
	for delay := 4 * time.Millisecond; ; delay = min(2*delay, noConnectionBackoff) {
		conn, err := l.try(ctx, p)
		if !isFull(err) {
			return conn, err
		}
		l.makeRoom(p)
		pause(ctx, delay) // Postgres frees a connection's slot a moment after it is closed.
	}
}

// makeRoom closes an idle connection of another pool's. If there is none, it has each close those that it is using,
// once their calls have ended.
func (l *connectionLimit) makeRoom(starved *pool) {
	for _, p := range l.pools {
		if p != starved && p.closeOneIdle() {
			return
		}
	}
	for _, p := range l.pools {
		if p != starved {
			p.conns.Reset()
		}
	}
}

func (p *pool) closeOneIdle() bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	idle := p.conns.AcquireAllIdle(ctx)
	for i, conn := range idle {
		if i == 0 {
			_ = conn.Conn().Close(ctx) // It is closed whatever the error.
		}
		conn.Release()
	}
	return len(idle) > 0
}

// pause sleeps for between half of a time and all of it, so that calls which were refused together ask again apart.
func pause(ctx context.Context, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(longest - rand.N(longest/2)):
	}
}
