package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// maxSilence is how long a heartbeat may go unanswered. It waits for no lock, disk or standby.
const maxSilence = 3 * time.Second

var errSilent = fmt.Errorf("it has not answered a heartbeat for %v", maxSilence)

// breaker turns a Postgres that hangs into one that refuses. Tripping it cuts every connection, which ends the calls
// in flight, and only the heartbeat may connect until that gets an answer. It costs a call nothing.
type breaker struct {
	mutex   sync.Mutex
	tripped bool
	// untripped is a context that ends when the breaker next trips, and cut ends it.
	untripped context.Context
	cut       context.CancelFunc
}

func (b *breaker) state() (untripped context.Context, tripped bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.untripped == nil {
		b.untripped, b.cut = context.WithCancel(context.Background())
	}
	return b.untripped, b.tripped
}

func (b *breaker) trip() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.untripped != nil {
		b.cut()
	}
	b.tripped, b.untripped = true, nil
}

func (b *breaker) reset() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.tripped = false
}

// guard puts a pool behind the breaker.
func (b *breaker) guard(config *pgxpool.Config) {
	b.cutOnTrip(config)
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if _, tripped := b.state(); tripped {
			return nil, errSilent
		}
		return dial(ctx, network, address)
	}
}

// cutOnTrip has a pool's connections cut like any other, but lets it connect again at once.
func (b *breaker) cutOnTrip(config *pgxpool.Config) {
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		untripped, _ := b.state()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(untripped, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, blameSilence(untripped, err)
		}
		return &guardedConn{conn, untripped, context.AfterFunc(untripped, func() { _ = conn.Close() })}, nil
	}
}

// blameSilence replaces the error of a connection that the breaker has cut by one that says why it did.
func blameSilence(untripped context.Context, err error) error {
	if err != nil && untripped.Err() != nil {
		return errSilent
	}
	return err
}

type guardedConn struct {
	net.Conn
	untripped context.Context
	unguard   func() bool
}

func (c *guardedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, blameSilence(c.untripped, err)
}

func (c *guardedConn) Close() error {
	c.unguard()
	return c.Conn.Close()
}

// neverCancelled makes a pool close the connection of a statement that it gives up on, where pgx would open a second
// connection to cancel it. A commit that is cancelled while it waits for a synchronous standby becomes visible, although
// the standby may not have it.
func neverCancelled(config *pgxpool.Config) {
	config.BeforeConnect = func(_ context.Context, one *pgx.ConnConfig) error {
		dial := one.DialFunc
		var established net.Conn
		one.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
			established = conn.Conn()
			return nil
		}
		one.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			if established != nil {
				return nil, errors.Join(errors.ErrUnsupported, established.Close())
			}
			return dial(ctx, network, address)
		}
		return nil
	}
}
