package store

import (
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/store/embedded"
	"github.com/tine-stream/tine/store/pgtest"
)

// ownServer starts a Postgres whose settings no other test minds, and returns its URL.
func ownServer(t *testing.T) string {
	t.Helper()
	server, err := embedded.Start(t.Context(), embedded.Options{
		Dir: t.TempDir(), BinDir: os.Getenv("TINE_POSTGRES_BIN"), Mirror: os.Getenv("TINE_POSTGRES_MIRROR"), Logger: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	t.Cleanup(func() { check(t, server.Stop()) })
	return server.URL()
}

func reload(t *testing.T, url, name, value string) {
	t.Helper()
	pgtest.Execute(t, url, fmt.Sprintf(`ALTER SYSTEM SET %s = '%s'`, name, value))
	pgtest.Execute(t, url, `SELECT pg_reload_conf()`)
}

// eventually waits for something that gives no signal.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

func TestDemotedPrimaryIsLeft(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	var urls, hosts []string
	for _, name := range []string{"old", "new"} {
		url := ownServer(t)
		s := open(t, url)
		_, err := s.CreateJob(ctx, "job", name, layout.New(), nil)
		check(t, err)
		urls, hosts = append(urls, url), append(hosts, s.reads.Config().ConnConfig.Host)
	}
	both := fmt.Sprintf("user=postgres port=%d host='%s,%s'", connect(t, urls[0]).Config().Port, hosts[0], hosts[1])
	alone, withBoth := open(t, urls[0]), open(t, both)
	serves := func(s *Store, definition string) bool {
		_, _, err := s.Append(ctx, Run{Job: 1, Version: 1, Batches: 1, Data: []byte{0}, MaxBacklog: 1})
		job, readErr := s.Job(ctx, "job")
		return err == nil && readErr == nil && job.Definition == definition && s.Ping(ctx) == nil
	}
	if !serves(alone, "old") || !serves(withBoth, "old") {
		t.Fatal("the first host does not serve")
	}

	reload(t, urls[0], "default_transaction_read_only", "on")
	eventually(t, "a list of hosts leads to the new primary", func() bool {
		return withBoth.Heartbeat(ctx, func(*Presence) {}) == nil && serves(withBoth, "new")
	})
	eventually(t, "a server with no other host is not ready", func() bool { return alone.Ping(ctx) != nil })
	wantError(t, alone.Ping(ctx), ErrUnavailable)
	_, _, err := alone.Append(ctx, Run{Job: 1, Version: 1, Batches: 1, Data: []byte{0}, MaxBacklog: 1})
	wantError(t, err, ErrUnavailable)

	reload(t, urls[0], "default_transaction_read_only", "off")
	eventually(t, "it serves again", func() bool { return serves(alone, "old") })
}

func TestDatabaseThatIsFrozenLaterIsNotWritten(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	admin := connect(t, f.url)
	setReadOnly := func(value string) {
		_, err := admin.Exec(ctx, `ALTER DATABASE `+admin.Config().Database+` SET default_transaction_read_only = `+value)
		check(t, err)
	}
	setReadOnly("on")
	f.reset()
	_, _, err := f.Append(ctx, f.run(1))
	wantError(t, err, ErrUnavailable)
	wantError(t, f.Ping(ctx), ErrUnavailable)

	setReadOnly("off") // The sessions that are open stay read-only.
	eventually(t, "appends work again", func() bool {
		_, _, err := f.Append(ctx, f.run(1))
		return err == nil && f.Ping(ctx) == nil
	})
}
