//go:build extended

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const pgbouncerConfig = `
[databases]
tine = host=127.0.0.1 port=%d user=tine

[pgbouncer]
pool_mode = transaction
default_pool_size = 20
max_client_conn = 200
auth_type = any
listen_port = 6432
unix_socket_dir = %s
server_tls_sslmode = disable
server_login_retry = 1
log_connections = 0
log_disconnections = 0
`

// TestPgBouncer starts with four nodes that migrate at once.
func TestPgBouncer(t *testing.T) {
	s := newSetup(buildWithPoints(t))
	s.nodes, s.pooler = 4, startPgBouncer
	s.runOnce(t, slices.Concat(networkFaults, []fault{
		raceKey, recreateTopology, killAtRandom, terminate, freezeInCommit, freezeInAppend, freezeInCopy, starveCaches, crashPostgres,
	})...)
}

// startPgBouncer runs it as Postgres's user, since it too refuses to be root.
func startPgBouncer(c *cluster) string {
	uid, gid, err := c.postgres.owner()
	c.must(err)
	dir, err := os.MkdirTemp("", "tine-pgbouncer-") // That user cannot enter the test's own folder.
	c.must(err)
	c.t.Cleanup(func() { c.must(os.RemoveAll(dir)) })
	c.must(os.Chown(dir, uid, gid))
	config, backends := filepath.Join(dir, "pgbouncer.ini"), startProxy(c.t, &c.postgres.socket, new(atomic.Pointer[trap]))
	c.must(os.WriteFile(config, fmt.Appendf(nil, pgbouncerConfig, backends.port(), dir), 0o644))

	cmd := exec.CommandContext(c.t.Context(), "pgbouncer", config)
	var log strings.Builder
	cmd.Stderr = &log
	if uid != os.Geteuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	}
	c.must(cmd.Start())
	c.t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test has killed it.
		if c.t.Failed() {
			c.t.Logf("PgBouncer's log:\n%s", &log)
		}
	})
	socket := filepath.Join(dir, ".s.PGSQL.6432")
	c.await("PgBouncer to listen", func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	return socket
}
