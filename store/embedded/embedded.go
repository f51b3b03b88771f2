// Package embedded runs a private Postgres: one that belongs to this process, keeps its data in one folder and
// listens only on a Unix socket inside it.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// superuser names both the role and the database that initdb creates.
	superuser = "postgres"
	// port only names the socket's file.
	port = "5432"

	pollInterval    = 10 * time.Millisecond
	restartInterval = time.Second
)

// Options say where the data and the Postgres programs are.
type Options struct {
	// Dir holds the data, the log and the locks. It is created if it is missing.
	Dir string
	// BinDir is the folder of initdb, pg_ctl and postgres. If it is empty they are looked for, and failing
	// that downloaded.
	BinDir string
	// Mirror replaces the address that Postgres is downloaded from.
	Mirror string
	// Settings, each NAME=VALUE, take the place of the usual ones.
	Settings []string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Server is a running private Postgres. If it dies, it is started again at the same URL.
type Server struct {
	cluster *cluster
	// cleanups undo the steps of Start, and run in reverse order.
	cleanups []func() error
}

// Start returns once Postgres accepts connections. It creates the data on first use, and never deletes any.
// The context bounds only the start; call Stop to end the server.
func Start(ctx context.Context, options Options) (*Server, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	s := &Server{}
	if err := s.start(ctx, options); err != nil {
		return nil, fmt.Errorf("private Postgres in %s: %w", options.Dir, errors.Join(err, s.Stop()))
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, options Options) error {
	c, err := openCluster(ctx, options.Dir, options.Logger)
	if err != nil {
		return err
	}
	s.cluster, c.settings = c, slices.Concat(settings, options.Settings)
	s.onStop(c.close)

	if err := c.prepare(ctx, options); err != nil {
		return err
	}
	dismissWatchdog, err := c.startWatchdog()
	if err != nil {
		return err
	}
	s.onStop(dismissWatchdog)

	running, err := c.startPostmaster(ctx)
	if err != nil {
		return err
	}
	supervising, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error)
	go func() { stopped <- c.supervise(supervising, running) }()
	s.onStop(func() error {
		cancel()
		return <-stopped
	})
	return nil
}

func (s *Server) onStop(cleanup func() error) {
	s.cleanups = append(s.cleanups, cleanup)
}

// Stop shuts Postgres down, waits for it, and unlocks the folder. A second call does nothing.
func (s *Server) Stop() error {
	var err error
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

// URL connects as the superuser. It holds no password: the socket's folder keeps other users out.
func (s *Server) URL() string {
	query := url.Values{"host": {s.cluster.socketDir}, "port": {port}, "user": {superuser}}
	// To libpq a plus sign is not a space.
	return "postgres:///" + superuser + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

// PsqlCommand is a shell command that connects to the server.
func (s *Server) PsqlCommand() string {
	host := "'" + strings.ReplaceAll(s.cluster.socketDir, "'", `'\''`) + "'"
	return "psql -h " + host + " -U " + superuser
}

// pause waits for that long, or until the context ends.
func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
