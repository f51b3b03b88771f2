package embedded

import (
	"errors"
	"os"
	"path/filepath"
)

// watchdogScript waits on a pipe. A line dismisses it. If the pipe closes without one, the server was killed,
// and the script runs its arguments.
const watchdogScript = `read -r _ || exec "$@"`

// startWatchdog starts a process that stops Postgres cleanly if this one dies before it calls dismiss.
func (c *cluster) startWatchdog() (dismiss func() error, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	watchdog, err := c.spawn(c.dataDir(), program{
		command: []string{
			"/bin/sh", "-c", watchdogScript, "tine-watchdog",
			filepath.Join(c.binDir, "pg_ctl"), "stop", "--mode=fast", "--wait",
		},
		stdin:           reader,
		blocksNextStart: true,
	})
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return func() error {
		// The write fails only if the watchdog has gone already, as when a service manager signals every process.
		_, _ = writer.WriteString("\n")
		<-watchdog.exited
		return writer.Close()
	}, nil
}
