// Package pgtest gives tests a real Postgres: the one at TINE_TEST_DATABASE_URL or, without that, a private one
// that lasts as long as the package's tests.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/embedded"
)

// serverURL is set by Main. It starts the private Postgres on its first call, so tests that need none pay nothing.
var serverURL func() (string, error)

var lastingDrops []func() error

// Main runs a package's tests, and then removes the Postgres that they used. Call it from TestMain.
func Main(m *testing.M) {
	stop := func() error { return nil }
	serverURL = sync.OnceValues(func() (string, error) {
		if given := os.Getenv("TINE_TEST_DATABASE_URL"); given != "" {
			return given, nil
		}
		dir, err := os.MkdirTemp("", "tine-test-")
		if err != nil {
			return "", err
		}
		server, err := embedded.Start(context.Background(), embedded.Options{
			Dir:    dir,
			BinDir: os.Getenv("TINE_POSTGRES_BIN"),
			Mirror: os.Getenv("TINE_POSTGRES_MIRROR"),
			Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
		stop = func() error { return errors.Join(server.Stop(), os.RemoveAll(dir)) }
		return server.URL(), nil
	})
	m.Run()
	var err error
	for _, drop := range lastingDrops {
		err = errors.Join(err, drop())
	}
	if err := errors.Join(err, stop()); err != nil {
		log.Fatalf("pgtest: %v", err)
	}
}

// Database creates an empty UTF-8 database, which is dropped when the test ends, and returns its URL.
func Database(tb testing.TB) string {
	tb.Helper()
	address, drop, err := create()
	if err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
	tb.Cleanup(func() {
		if err := drop(); err != nil {
			tb.Errorf("pgtest: %v", err)
		}
	})
	return address
}

// LastingDatabase is Database for examples, which have no testing.TB. Main drops it.
func LastingDatabase() (string, error) {
	address, drop, err := create()
	if err == nil {
		lastingDrops = append(lastingDrops, drop)
	}
	return address, err
}

func create() (databaseURL string, drop func() error, err error) {
	if serverURL == nil {
		return "", nil, errors.New("TestMain must call pgtest.Main")
	}
	server, err := serverURL()
	if err != nil {
		return "", nil, err
	}
	address, err := url.Parse(server)
	if err != nil || address.Scheme == "" {
		return "", nil, errors.New("TINE_TEST_DATABASE_URL must be a postgres:// URL")
	}
	name := "tine_test_" + strings.ToLower(rand.Text())
	address.Path = "/" + name
	drop = func() error { return execute(server, "DROP DATABASE "+name+" WITH (FORCE)") }
	return address.String(), drop, execute(server, "CREATE DATABASE "+name+" TEMPLATE template0 ENCODING 'UTF8'")
}

func execute(server, statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
