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
	// intact ends at the next trip.
	intact context.Context
	cut    context.CancelFunc
}

func (b *breaker) state() (intact context.Context, tripped bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.intact == nil {
		b.intact, b.cut = context.WithCancel(context.Background())
	}
	return b.intact, b.tripped
}

func (b *breaker) trip() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.intact != nil {
		b.cut()
	}
	b.tripped, b.intact = true, nil
}

func (b *breaker) reset() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.tripped = false
}

// guard puts a pool behind the breaker.
func (b *breaker) guard(config *pgxpool.Config) {
	b.probe(config)
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if _, tripped := b.state(); tripped {
			return nil, errSilent
		}
		return dial(ctx, network, address)
	}
}

// probe has a pool's connections cut like any other, but lets it connect again at once.
func (b *breaker) probe(config *pgxpool.Config) {
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		intact, _ := b.state()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(intact, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, explain(intact, err)
		}
		return &guardedConn{conn, intact, context.AfterFunc(intact, func() { _ = conn.Close() })}, nil
	}
}

func explain(intact context.Context, err error) error {
	if err != nil && intact.Err() != nil {
		return errSilent
	}
	return err
}

type guardedConn struct {
	net.Conn
	intact  context.Context
	unguard func() bool
}

func (c *guardedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, explain(c.intact, err)
}

func (c *guardedConn) Close() error {
	c.unguard()
	return c.Conn.Close()
}

// neverCancelled has a pool hang up on a statement that it gives up on. pgx would dial again to cancel it, and a commit
// that is cancelled while it waits for a synchronous standby becomes visible, although the standby may not have it.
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
