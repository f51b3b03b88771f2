package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
)

const (
	defaultMaxConnections = 10_000
	longestHeaderTimeout  = 10 * time.Second
	idleTimeout           = 2 * time.Minute
)

func listen(address string, anyInterface bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:8080: %w", err)
	}
	if !resolved.IP.IsLoopback() && !anyInterface {
		return nil, fmt.Errorf("--listen %s would let other machines in, and there is no authentication: "+
			"use 127.0.0.1, or add --token or --insecure", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop what is listening there, "+
			"or choose another address with --listen or TINE_LISTEN", address)
	}
	if err != nil {
		return nil, err
	}
	return listener, nil
}

// newHTTPServer puts no limit on a request as a whole, since a large push, a wait or an export takes as long as it takes.
func newHTTPServer(handler http.Handler, clientTimeout time.Duration, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: min(clientTimeout, longestHeaderTimeout),
		// This is for a body that no handler reads. Package api moves the deadline along with those that it does.
		ReadTimeout: clientTimeout,
		IdleTimeout: idleTimeout,
		ErrorLog:    slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

// limitClients bounds the connections, and ends those whose clients take nothing of an answer for the timeout.
func limitClients(listener net.Listener, most int, timeout time.Duration) net.Listener {
	return writeTimeoutListener{netutil.LimitListener(listener, most), timeout}
}

type writeTimeoutListener struct {
	net.Listener
	timeout time.Duration
}

func (l writeTimeoutListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &writeTimeoutConn{conn, l.timeout}, nil
}

type writeTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c *writeTimeoutConn) Write(p []byte) (written int, err error) {
	for {
		if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(p[written:])
		written += n
		if n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
	}
}
