//go:build extended

package faults

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// TestFullDisk keeps Postgres on a small tmpfs, so it needs root, on Linux.
func TestFullDisk(t *testing.T) {
	s := newSetup(buildWithPoints(t))
	s.dir = t.TempDir()
	run := func(command ...string) {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
	}
	run("mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", s.dir)
	t.Cleanup(func() { run("umount", s.dir) })

	// A table that cannot grow fails one statement. With no room for the WAL, Postgres goes down.
	tables := fillDisk("fill the disk under the tables", s.dir, func(*cluster) {})
	wal := fillDisk("fill the disk under the WAL", s.dir, func(c *cluster) {
		c.await("Postgres to go down", func() bool { return c.postgres.execute(`SELECT pg_switch_wal()`, `SELECT pg_current_xact_id()`) != nil })
	})
	s.runOnce(t, tables, wal, tables)
}

func fillDisk(name, dir string, meanwhile func(*cluster)) fault {
	return fault{name, func(c *cluster) {
		ballast, err := os.Create(filepath.Join(dir, "ballast"))
		c.must(err)
		defer ballast.Close()
		zeros, before := make([]byte, 1<<20), c.turnedAway.Load()
		c.await("requests to be turned away", func() bool {
			for err = nil; err == nil; {
				_, err = ballast.Write(zeros)
			}
			if !errors.Is(err, syscall.ENOSPC) {
				c.must(err)
			}
			return c.turnedAway.Load() >= before+20
		})
		meanwhile(c)
		c.must(ballast.Truncate(0))
	}}
}
