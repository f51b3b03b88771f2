package embedded

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

func testOptions(t *testing.T, dir string) Options {
	t.Helper()
	return Options{
		Dir:    dir,
		BinDir: os.Getenv("TINE_POSTGRES_BIN"),
		Mirror: os.Getenv("TINE_POSTGRES_MIRROR"),
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

func start(t *testing.T, dir string) *Server {
	t.Helper()
	server, err := Start(t.Context(), testOptions(t, dir))
	must(t, err)
	t.Cleanup(func() { must(t, server.Stop()) })
	return server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// query runs statements, and returns the first value that the last one gives.
func query(ctx context.Context, url, statements string) (string, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, statements).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func wantAnswer(t *testing.T, url, statements, want string) {
	t.Helper()
	got, err := query(t.Context(), url, statements)
	must(t, err)
	if got != want {
		t.Fatalf("%s: got %q, want %q", statements, got, want)
	}
}

// await polls, since a process that is not our child gives no signal.
func await(t *testing.T, condition func() bool) {
	t.Helper()
	for !condition() {
		must(t, pause(t.Context(), pollInterval))
	}
}

// openTempDir is a temporary folder that other users can enter.
func openTempDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)))
	return dir
}

const (
	writeRow = "CREATE TABLE kept AS SELECT 'safe' AS v; TABLE kept"
	readRow  = "TABLE kept"
)

func TestLifeCycle(t *testing.T) {
	t.Parallel()
	dir := openTempDir(t)
	must(t, os.MkdirAll(filepath.Join(dir, stagingFolder, "left by a killed initdb"), 0o700))
	server := start(t, dir)
	wantAnswer(t, server.URL(), writeRow, "safe")

	t.Run("is durable, Unicode and private", func(t *testing.T) {
		wantAnswer(t, server.URL(), "SHOW fsync", "on")
		wantAnswer(t, server.URL(), "SHOW synchronous_commit", "on")
		wantAnswer(t, server.URL(), "SELECT lower('ÉΣ')", "éσ")
		wantAnswer(t, server.URL(), "SHOW listen_addresses", "")
		info, err := os.Stat(server.cluster.socketDir)
		must(t, err)
		if mode := info.Mode().Perm(); mode != 0o700 {
			t.Errorf("the socket's folder has mode %o", mode)
		}
	})

	t.Run("refuses a second server", func(t *testing.T) {
		if _, err := Start(t.Context(), testOptions(t, dir)); !errors.Is(err, errInUse) {
			t.Fatalf("got %v, want %v", err, errInUse)
		}
		wantAnswer(t, server.URL(), readRow, "safe")
	})

	t.Run("comes back after Postgres is killed", func(t *testing.T) {
		killed := server.cluster.readPIDFile().pid
		must(t, syscall.Kill(killed, syscall.SIGKILL))
		await(t, func() bool {
			file := server.cluster.readPIDFile()
			return file.pid != killed && file.status == statusReady
		})
		wantAnswer(t, server.URL(), readRow, "safe")
	})

	t.Run("stops, and keeps its data", func(t *testing.T) {
		must(t, server.Stop())
		if file := server.cluster.readPIDFile(); file.pid != 0 {
			t.Fatalf("Postgres did not shut down: %+v", file)
		}
		wantAnswer(t, start(t, dir).URL(), readRow, "safe")
	})
}

func TestAwkwardFolder(t *testing.T) {
	closed := filepath.Join(t.TempDir(), "closed")
	must(t, os.Mkdir(closed, 0o700))
	t.Chdir(closed)
	server := start(t, filepath.Join(`it's "my" data, 100% $HOME é`, strings.Repeat("long", 30)))
	wantAnswer(t, server.URL(), writeRow, "safe")

	must(t, server.Stop())
	if _, err := os.Lstat(filepath.Dir(server.cluster.socketDir)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the link to the socket was left behind: %v", err)
	}
}

func TestURLAndPsqlCommandQuoteTheFolder(t *testing.T) {
	t.Parallel()
	const dir = `/data/it's a+b & "c" 100% $HOME`
	server := Server{cluster: &cluster{socketDir: dir}}
	config, err := pgx.ParseConfig(server.URL())
	must(t, err)
	if config.Host != dir {
		t.Errorf("the URL's host is %q", config.Host)
	}
	host, err := exec.CommandContext(t.Context(), "/bin/sh", "-c", `psql() { printf %s "$2"; }; `+server.PsqlCommand()).Output()
	must(t, err)
	if string(host) != dir {
		t.Errorf("psql's host is %q", host)
	}
}

func TestLeavesDataThatItCannotRun(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, file, content, want string }{
		{"another major version", "PG_VERSION", "11\n", "the data needs PostgreSQL 11"},
		{"a damaged version", "PG_VERSION", "", "not a major version"},
		{"no version", "base", "rows", "has files but no PG_VERSION"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			data := filepath.Join(dir, dataFolder)
			owner, err := accountFor(data, false)
			must(t, err)
			must(t, owner.mkdir(data))
			must(t, os.WriteFile(filepath.Join(data, test.file), []byte(test.content), 0o600))

			_, err = Start(t.Context(), testOptions(t, dir))
			wantError(t, err, test.want)
			if entries, err := os.ReadDir(data); err != nil || len(entries) != 1 {
				t.Errorf("the data folder now holds %v, %v", entries, err)
			}
		})
	}
}

func TestAfterAnEarlierServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir)
	wantAnswer(t, first.URL(), writeRow, "safe")
	must(t, first.Stop())

	// orphan leaves a postmaster as a server does that is killed together with its watchdog.
	orphan := func(t *testing.T) *process {
		t.Helper()
		must(t, first.cluster.linkSocketDir())
		postmaster, err := first.cluster.launch(t.Context())
		must(t, err)
		t.Cleanup(func() { must(t, errors.Join(postmaster.stop(), first.cluster.unlinkSocketDir())) })
		return postmaster
	}

	t.Run("adopts a running Postgres", func(t *testing.T) {
		postmaster := orphan(t)
		server := start(t, dir)
		wantAnswer(t, server.URL(), readRow, "safe")
		if pid := server.cluster.readPIDFile().pid; pid != postmaster.Pid {
			t.Errorf("the postmaster is %d, want %d", pid, postmaster.Pid)
		}
		must(t, server.Stop())
		<-postmaster.exited
		must(t, postmaster.err)
	})

	t.Run("waits for a stopping Postgres", func(t *testing.T) {
		postmaster := orphan(t)
		// SIGTERM is a shutdown that waits for clients, so this one holds it up.
		client, err := pgx.Connect(t.Context(), first.URL())
		must(t, err)
		must(t, postmaster.Signal(syscall.SIGTERM))
		await(t, func() bool { return first.cluster.readPIDFile().status == "stopping" })
		waiting, cancel := context.WithTimeout(t.Context(), 3*adoptedPollInterval)
		defer cancel()
		if _, err := Start(waiting, testOptions(t, dir)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want it to be waiting still", err)
		}
		must(t, client.Close(t.Context()))
		wantAnswer(t, start(t, dir).URL(), readRow, "safe")
	})

	t.Run("starts though another process has the dead postmaster's id", func(t *testing.T) {
		postmaster := orphan(t)
		must(t, postmaster.Kill())
		<-postmaster.exited
		bystander := first.cluster.account.command(t.Context(), "sleep", "600")
		must(t, bystander.Start())
		t.Cleanup(func() { wantError(t, bystander.Wait(), "killed") })
		path := filepath.Join(dir, dataFolder, "postmaster.pid")
		text, err := os.ReadFile(path)
		must(t, err)
		_, rest, _ := strings.Cut(string(text), "\n")
		must(t, os.WriteFile(path, []byte(strconv.Itoa(bystander.Process.Pid)+"\n"+rest), 0o600))

		wantAnswer(t, start(t, dir).URL(), readRow, "safe")
	})

	t.Run("quotes Postgres when it will not start", func(t *testing.T) {
		must(t, os.WriteFile(filepath.Join(dir, dataFolder, "postgresql.auto.conf"), []byte("no_such_setting = 1\n"), 0o600))
		_, err := Start(t.Context(), testOptions(t, dir))
		wantError(t, err, "no_such_setting")
	})
}
