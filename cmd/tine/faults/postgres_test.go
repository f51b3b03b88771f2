package faults

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/embedded"
)

// A postgres is a server of the test's own. If it is crashed, it starts again by itself.
type postgres struct {
	*embedded.Server
	dataDir string
	socket  atomic.Pointer[string]
}

func (c *cluster) startPostgres(dir string, settings ...string) *postgres {
	server, err := embedded.Start(c.t.Context(), embedded.Options{
		Dir: dir, BinDir: os.Getenv("TINE_POSTGRES_BIN"), Mirror: os.Getenv("TINE_POSTGRES_MIRROR"), Logger: slog.New(slog.DiscardHandler),
		Settings: settings,
	})
	c.must(err)
	c.t.Cleanup(func() { c.must(server.Stop()) })
	config, err := pgx.ParseConfig(server.URL())
	c.must(err)
	p := &postgres{Server: server, dataDir: filepath.Join(dir, "postgres")}
	p.socket.Store(new(fmt.Sprintf("%s/.s.PGSQL.%d", config.Host, config.Port)))
	return p
}

// session runs work as the superuser.
func (p *postgres) session(work func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return work(ctx, conn)
}

func (p *postgres) execute(statements ...string) error {
	return p.session(func(ctx context.Context, conn *pgx.Conn) error {
		for _, statement := range statements {
			if _, err := conn.Exec(ctx, statement); err != nil {
				return fmt.Errorf("%s: %w", statement, err)
			}
		}
		return nil
	})
}

// says returns a condition for await: that the server is up, and that this query gives true.
func (p *postgres) says(query string) func() bool {
	return func() (yes bool) {
		return p.session(func(ctx context.Context, conn *pgx.Conn) error { return conn.QueryRow(ctx, query).Scan(&yes) }) == nil && yes
	}
}

// crash ends all of the server's processes at once, with no checkpoint. What is only in its buffers is lost.
func (p *postgres) crash() error {
	text, err := os.ReadFile(filepath.Join(p.dataDir, "postmaster.pid"))
	if err != nil {
		return err
	}
	firstLine, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(firstLine)
	if err != nil {
		return err
	}
	return syscall.Kill(pid, syscall.SIGQUIT)
}

// crashAndRecover returns once the server is back.
func (c *cluster) crashAndRecover(p *postgres) {
	time.Sleep(c.dice.upTo(300 * time.Millisecond))
	crashed := time.Now().Format(time.RFC3339Nano)
	c.must(p.crash())
	c.await("Postgres to restart", p.says(`SELECT pg_postmaster_start_time() > '`+crashed+`'`))
}

// shutDown is a fast shutdown, which Postgres puts off for as long as a stream's client has not answered.
func (c *cluster) shutDown(p *postgres) {
	stopped := make(chan error, 1)
	go func() { stopped <- p.Stop() }()
	c.await("Postgres to shut down", func() bool { return len(stopped) > 0 })
	c.must(<-stopped)
	log, err := os.ReadFile(filepath.Join(p.dir(), "postgres.log"))
	c.must(err)
	if _, since, _ := strings.Cut(string(log), "fast shutdown request"); strings.Contains(since, "replication timeout") {
		c.t.Error("a stream has held up the shutdown until it timed out")
	}
	c.must(os.Remove(filepath.Join(p.dir(), "postgres.log")))
}

func (p *postgres) dir() string { return filepath.Dir(p.dataDir) }

// backUp copies the files of a server that has been shut down, and returns a folder that another can be started in.
func (c *cluster) backUp(p *postgres) string {
	dir := c.t.TempDir()
	if output, err := exec.CommandContext(c.t.Context(), "cp", "-Rp", p.dataDir, dir).CombinedOutput(); err != nil {
		c.t.Fatalf("cp: %v: %s", err, output)
	}
	return dir
}

// owner is the user that the server runs as, who is not the test's if that is root.
func (p *postgres) owner() (uid, gid int, err error) {
	var stat syscall.Stat_t
	err = syscall.Stat(p.dataDir, &stat)
	return int(stat.Uid), int(stat.Gid), err
}

// startStandby also returns the proxy that carries the replication.
func (c *cluster) startStandby(primary *postgres) (*postgres, *proxy) {
	dir := c.t.TempDir()
	replication := startProxy(c.t, &primary.socket, new(atomic.Pointer[trap]))
	c.must(primary.execute(`ALTER SYSTEM SET wal_keep_size = '256MB'`, `SELECT pg_reload_conf()`))
	c.must(primary.copyTo(filepath.Join(dir, "postgres"), replication.port()))
	return c.startPostgres(dir), replication
}

// startSynchronousStandby returns once no commit of tine's ends before the standby has it.
func (c *cluster) startSynchronousStandby() (*postgres, *proxy) {
	primary := c.postgres
	standby, replication := c.startStandby(primary)
	c.must(primary.execute(`ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`))
	c.await("the standby to be synchronous", primary.says(`SELECT sync_state = 'sync' FROM pg_stat_replication`))
	// It is the checkpointer that makes commits wait. Once one has waited, the standby has all before it too.
	c.must(primary.execute(`CHECKPOINT`, `SELECT pg_logical_emit_message(true, 'test', '')`))
	return standby, replication
}

// failOver ends a primary for good, and promotes its standby.
func (c *cluster) failOver(primary, standby *postgres) {
	c.must(primary.crash())
	c.must(primary.Stop())
	c.must(os.RemoveAll(primary.dataDir))
	c.must(standby.execute(`SELECT pg_promote()`))
	c.await("the promotion", standby.says(`SELECT NOT pg_is_in_recovery()`))
}

// copyTo makes a base backup that follows the server at this port. Not every Postgres comes with pg_basebackup.
func (p *postgres) copyTo(dir string, port int) error {
	uid, gid, err := p.owner()
	if err != nil {
		return err
	}
	var label string
	err = p.session(func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `SELECT pg_backup_start('standby', true)`); err != nil {
			return err
		}
		if err := copyData(p.dataDir, dir); err != nil {
			return err
		}
		return conn.QueryRow(ctx, `SELECT labelfile FROM pg_backup_stop(false)`).Scan(&label)
	})
	if err != nil {
		return err
	}
	settings := fmt.Sprintf("primary_conninfo = 'host=127.0.0.1 port=%d user=postgres sslmode=disable'\n", port)
	for name, text := range map[string]string{"backup_label": label, "standby.signal": "", "postgresql.auto.conf": settings} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, uid, gid) })
}

// copyData leaves out the locks, the socket and the WAL, which the standby streams. Files may vanish meanwhile.
func copyData(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		switch {
		case err != nil:
		case entry.IsDir():
			err = os.Mkdir(filepath.Join(to, path), 0o700)
		case path == "postmaster.pid", strings.HasPrefix(path, ".s.PGSQL"):
		case filepath.Dir(path) == "pg_wal" && filepath.Ext(path) != ".history":
		default:
			if data, err = os.ReadFile(filepath.Join(from, path)); err == nil {
				err = os.WriteFile(filepath.Join(to, path), data, 0o600)
			}
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})
}
