package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// orphanTimeout is how long the backends of a killed postmaster get to notice, and let go of the data.
	orphanTimeout = 30 * time.Second
	// adoptedPollInterval is how often a postmaster that is not our child is checked on.
	adoptedPollInterval = 100 * time.Millisecond
)

var settings = []string{
	// The socket's folder is the data folder, whose mode is 0700.
	"listen_addresses=", "unix_socket_directories=.", "unix_socket_permissions=0700", "port=" + port,
	"cluster_name=tine", "log_checkpoints=off",

	// An acknowledged push must survive a power cut.
	"fsync=on", "synchronous_commit=on",

	// A push of the largest size fits the WAL buffers. Rare checkpoints mean few full-page images of hot state pages.
	"shared_buffers=512MB", "wal_buffers=64MB", "min_wal_size=512MB", "max_wal_size=4GB", "checkpoint_timeout=15min",
	"work_mem=32MB", "maintenance_work_mem=128MB", "max_connections=200",

	// A source can then follow a table of this server, with no other one installed.
	"wal_level=logical", "max_replication_slots=100", "max_wal_senders=100",

	// Statements are short lookups and bulk writes by key, which compiling only delays.
	"jit=off", "random_page_cost=1.1",
}

// supervise keeps Postgres running until the context ends, and then stops it.
func (c *cluster) supervise(ctx context.Context, postmaster *process) error {
	for {
		select {
		case <-ctx.Done():
			return postmaster.stop()
		case <-postmaster.exited:
		}
		c.logger.Error("the private Postgres has exited; starting it again", "error", postmaster.err)
		postmaster = c.restartPostmaster(ctx)
		if postmaster == nil {
			return nil
		}
		c.logger.Info("the private Postgres is running again")
	}
}

// restartPostmaster tries until it succeeds, or returns nil when the context ends.
func (c *cluster) restartPostmaster(ctx context.Context) *process {
	for pause(ctx, restartInterval) == nil {
		postmaster, err := c.startPostmaster(ctx)
		if err == nil {
			return postmaster
		}
		if ctx.Err() == nil {
			c.logger.Error("the private Postgres did not start", "error", err)
		}
	}
	return nil
}

// startPostmaster returns a postmaster that accepts connections. It adopts one that is running,
// and waits for one that is starting or stopping.
func (c *cluster) startPostmaster(ctx context.Context) (*process, error) {
	deadline := time.Now().Add(orphanTimeout)
	for {
		if !c.listening(ctx) {
			postmaster, err := c.launch(ctx)
			if err == nil || !isHeldByOthers(err) || time.Now().After(deadline) {
				return postmaster, err
			}
		} else if file := c.readPIDFile(); file.status == statusReady {
			return c.adopt(file.pid)
		}
		if err := pause(ctx, adoptedPollInterval); err != nil {
			return nil, err
		}
	}
}

// isHeldByOthers recognises Postgres's refusals to share its data with older processes. It has one exit status for all
// failures to start, so its output is the only sign. It runs with LC_ALL=C, in English.
func isHeldByOthers(err error) bool {
	return strings.Contains(err.Error(), "is still in use") || strings.Contains(err.Error(), "already exists")
}

func (c *cluster) launch(ctx context.Context) (*process, error) {
	if err := c.restrictDataDir(); err != nil {
		return nil, err
	}
	postgres := program{command: []string{filepath.Join(c.binDir, "postgres")}}
	for _, setting := range c.settings {
		postgres.command = append(postgres.command, "-c", setting)
	}
	if last := c.readPIDFile(); last.status != "" {
		// That postmaster got as far as listening, and no longer does. After a reboot, or in a new container, some
		// other process may have its id. This variable tells Postgres that the id proves nothing; it still refuses
		// to start while any process is attached to the old shared memory.
		postgres.env = []string{"PG_GRANDPARENT_PID=" + strconv.Itoa(last.pid)}
	}
	postmaster, err := c.spawn(c.dataDir(), postgres)
	if err != nil {
		return nil, err
	}
	for {
		// Until it listens, the file may still be its predecessor's.
		if c.listening(ctx) && c.readPIDFile() == (pidFile{pid: postmaster.Pid, status: statusReady}) {
			return postmaster, nil
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), postmaster.stop())
		case <-postmaster.exited:
			return nil, errors.Join(errors.New("postgres exited as it started"), postmaster.err)
		case <-time.After(pollInterval):
		}
	}
}

// adopt watches a postmaster that an earlier server left running.
func (c *cluster) adopt(pid int) (*process, error) {
	found, err := os.FindProcess(pid)
	if err != nil {
		return nil, fmt.Errorf("adopt the running postgres: %w", err)
	}
	c.logger.Info("adopting the private Postgres, which is still running", "pid", pid)
	postmaster := &process{Process: found, exited: make(chan struct{})}
	go func() {
		defer close(postmaster.exited)
		for found.Signal(syscall.Signal(0)) == nil && c.readPIDFile().pid == pid {
			time.Sleep(adoptedPollInterval)
		}
	}()
	return postmaster, nil
}

// A pidFile is what a postmaster says of itself in postmaster.pid. That file is Postgres's lock on the data,
// so it is only ever read here.
type pidFile struct {
	pid    int
	status string
}

const statusReady = "ready"

// readPIDFile returns the zero value if the file is missing or not yet whole.
func (c *cluster) readPIDFile() pidFile {
	const pidLine, statusLine = 0, 7
	text, err := os.ReadFile(filepath.Join(c.dataDir(), "postmaster.pid"))
	lines := strings.Split(string(text), "\n")
	if err != nil || len(lines) <= statusLine {
		return pidFile{}
	}
	pid, err := strconv.Atoi(lines[pidLine])
	if err != nil || pid <= 0 {
		return pidFile{}
	}
	return pidFile{pid: pid, status: strings.TrimSpace(lines[statusLine])}
}
