package embedded

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
)

const (
	socketFile = ".s.PGSQL." + port
	// maxSocketPath is the size of sun_path on macOS, which is less than Linux's.
	maxSocketPath = 104
)

// linkSocketDir gives clients a path to the socket. Postgres binds it by a relative name, so any folder suits
// Postgres. A client's path must be short and have no comma, which would make it a list of hosts;
// where the data folder's will not do, a link stands in for it.
func (c *cluster) linkSocketDir() error {
	if len(filepath.Join(c.dataDir(), socketFile)) < maxSocketPath && !strings.Contains(c.dataDir(), ",") {
		c.socketDir = c.dataDir()
		return nil
	}
	// Not TMPDIR, which may be the very thing that made the path long.
	private, err := os.MkdirTemp("/tmp", "tine-")
	if err != nil {
		return err
	}
	c.socketDir = filepath.Join(private, dataFolder)
	return os.Symlink(c.dataDir(), c.socketDir)
}

func (c *cluster) unlinkSocketDir() error {
	if c.socketDir == "" || c.socketDir == c.dataDir() {
		return nil
	}
	return os.RemoveAll(filepath.Dir(c.socketDir))
}

// listening reports whether a postmaster has the socket open, ready or not.
func (c *cluster) listening(ctx context.Context) bool {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "unix", filepath.Join(c.socketDir, socketFile))
	if err != nil {
		return false
	}
	conn.Close()
	return true
}
