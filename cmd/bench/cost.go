package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// cost is what tine and Postgres have used. It varies far less from run to run than a rate does.
type cost struct {
	tine, postgres time.Duration
	walBytes       int64
}

func (c cost) minus(d cost) cost {
	return cost{c.tine - d.tine, c.postgres - d.postgres, c.walBytes - d.walBytes}
}

func (c cost) String() string {
	postgres := "unknown"
	if c.postgres > 0 {
		postgres = fmt.Sprintf("%.1f s", c.postgres.Seconds())
	}
	return fmt.Sprintf("processor %.1f s in tine and %s in Postgres, WAL %d MB", c.tine.Seconds(), postgres, c.walBytes/1e6)
}

func (b *bench) costSoFar(ctx context.Context, s *server) (c cost, err error) {
	if c.tine, err = s.processorTime(); err != nil {
		return c, err
	}
	err = b.withConnection(ctx, func(conn *pgx.Conn) error {
		var backend int
		err := conn.QueryRow(ctx, "SELECT pg_backend_pid(), (pg_current_wal_insert_lsn() - '0/0')::bigint").Scan(&backend, &c.walBytes)
		c.postgres = postgresTime(backend)
		return err
	})
	return c, err
}

// postgresTime is the processor time of all processes of a backend's server, or 0 if they are not on this machine.
func postgresTime(backend int) time.Duration {
	child, err := readProcess(backend)
	if err != nil || child.name != "postgres" {
		return 0
	}
	postmaster, _ := readProcess(child.parent)
	total := postmaster.own + postmaster.endedChildren
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if p, err := readProcess(pid); err == nil && p.parent == child.parent {
			total += p.own
		}
	}
	return total
}

// process is part of Linux's /proc/PID/stat.
type process struct {
	name               string
	parent             int
	own, endedChildren time.Duration
}

func readProcess(pid int) (p process, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return p, err
	}
	const tick = 10 * time.Millisecond
	text := string(stat)
	end := strings.LastIndexByte(text, ')')
	afterName := strings.Fields(text[end+1:])
	var user, system, childUser, childSystem int64
	_, err = fmt.Sscan(afterName[1]+" "+strings.Join(afterName[11:15], " "), &p.parent, &user, &system, &childUser, &childSystem)
	p.name = text[strings.IndexByte(text, '(')+1 : end]
	p.own, p.endedChildren = time.Duration(user+system)*tick, time.Duration(childUser+childSystem)*tick
	return p, err
}
