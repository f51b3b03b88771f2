package jobs

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tine-stream/tine/store/pgtest"
)

// proxy stands between a server and its Postgres, and can lose what the server sends without closing anything.
type proxy struct {
	url, directURL string
	// silent loses everything.
	silent atomic.Bool
	// trap has the next connection that sends these bytes lose the Sync that ends them, and all after it.
	// Its backend is left in the transaction, with its locks, even once the server hangs up.
	trap atomic.Pointer[[]byte]
}

func startProxy(t *testing.T) *proxy {
	p := &proxy{directURL: pgtest.Database(t)}
	config, err := pgconn.ParseConfig(p.directURL)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p.url = fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", url.UserPassword(config.User, config.Password), listener.Addr(), config.Database)
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial(network, address); err == nil {
				go p.relay(client, server)
			}
		}
	}()
	return p
}

func (p *proxy) relay(client, server net.Conn) {
	const syncLength = 5
	go func() {
		_, _ = io.Copy(client, server)
		_ = server.Close()
	}()
	defer client.Close()
	for buffer := make([]byte, 1<<16); ; {
		n, err := client.Read(buffer)
		trap := p.trap.Load()
		switch {
		case err != nil:
			_ = server.Close()
			return
		case p.silent.Load():
		case trap != nil && bytes.Contains(buffer[:n], *trap) && p.trap.CompareAndSwap(trap, nil):
			_, _ = server.Write(buffer[:n-syncLength])
			_, _ = io.Copy(io.Discard, client)
			return
		default:
			_, _ = server.Write(buffer[:n])
		}
	}
}
