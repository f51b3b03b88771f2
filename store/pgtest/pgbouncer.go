package pgtest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const pgbouncerConfig = `
[databases]
pooled = host=127.0.0.1 port=%d dbname=%s user=%s password=%s

[pgbouncer]
pool_mode = transaction
auth_type = any
unix_socket_dir = %s
unix_socket_mode = 0777
server_tls_sslmode = disable
log_connections = 0
log_disconnections = 0
`

// PgBouncer puts one in transaction mode in front of the database at a URL, and returns the URL that leads through it.
// The program must be on the PATH.
func PgBouncer(tb testing.TB, databaseURL string) string {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatalf("pgtest: %v", err)
		}
	}
	target, err := pgconn.ParseConfig(databaseURL)
	must(err)
	dir, err := os.MkdirTemp("", "tine-pgbouncer-") //nolint:usetesting // Another user cannot enter the test's own folder.
	must(err)
	tb.Cleanup(func() { must(os.RemoveAll(dir)) })
	must(os.Chmod(dir, 0o777))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	tb.Cleanup(func() { _ = listener.Close() })
	go forward(listener, target)

	config := filepath.Join(dir, "pgbouncer.ini")
	must(os.WriteFile(config, fmt.Appendf(nil, pgbouncerConfig,
		listener.Addr().(*net.TCPAddr).Port, target.Database, target.User, cmp.Or(target.Password, "none"), dir), 0o644))
	args := []string{config}
	if os.Geteuid() == 0 {
		args = append(args, "--user=nobody") // It refuses to be root.
	}
	cmd := exec.Command("pgbouncer", args...)
	log, err := cmd.StderrPipe()
	must(err)
	must(cmd.Start())
	tb.Cleanup(func() {
		must(cmd.Process.Kill())
		_ = cmd.Wait() // It reports the kill.
	})
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		said = append(said, lines.Text())
		if strings.Contains(lines.Text(), "process up") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return "postgres://anyone@/pooled?port=6432&host=" + dir
		}
	}
	tb.Fatalf("pgtest: PgBouncer did not start:\n%s", strings.Join(said, "\n"))
	return ""
}

// forward lets PgBouncer reach a private Postgres, whose socket is in a folder that it may not enter.
func forward(listener net.Listener, target *pgconn.Config) {
	network, address := pgconn.NetworkAddress(target.Host, target.Port)
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
		if server, err := net.Dial(network, address); err != nil {
			_ = client.Close()
		} else {
			go carry(client, server)
			go carry(server, client)
		}
	}
}
