package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// maxOutput bounds how much of the log an error quotes.
const maxOutput = 2048

// A program is something to run on a data folder, which it finds in PGDATA.
type program struct {
	command []string
	env     []string
	stdin   io.Reader
	// blocksNextStart makes the next server in this folder wait for the program to end.
	blocksNextStart bool
	// adjust, if set, changes how the process is created.
	adjust func(*syscall.SysProcAttr)
}

// A process is a running program.
type process struct {
	*os.Process
	exited chan struct{}
	// err is set before exited is closed. It ends with the last lines that were logged.
	err error
}

// stop interrupts the process, which to Postgres means a fast shutdown, and waits for it.
func (p *process) stop() error {
	if err := p.Signal(os.Interrupt); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.exited
	return nil
}

// command runs as the account, with none of the user's PG* variables or secrets. It gets a session of its own,
// so that Ctrl-C reaches only the server, which stops Postgres after its last commit.
func (a account) command(ctx context.Context, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC", "PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.other, Setsid: true}
	return cmd
}

// spawn starts a program that writes to the log file: a pipe would break if this process were killed.
func (c *cluster) spawn(dataDir string, p program) (*process, error) {
	log, err := os.OpenFile(filepath.Join(c.dir, logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	data, err := os.Open(dataDir)
	if err != nil {
		return nil, err
	}
	defer data.Close()

	cmd := c.account.command(context.Background(), p.command...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.stdin, log, log
	cmd.Env = append(cmd.Env, p.env...)
	if err := c.passDataDir(cmd, data); err != nil {
		return nil, err
	}
	if p.blocksNextStart {
		cmd.ExtraFiles = append(cmd.ExtraFiles, c.locks.children)
	}
	if p.adjust != nil {
		p.adjust(cmd.SysProcAttr)
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started := &process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(started.exited)
		if err := cmd.Wait(); err != nil {
			started.err = fmt.Errorf("%w: %s", err, readLogEnd(log.Name(), logStart))
		}
	}()
	return started, nil
}

// run spawns a program and waits for it to end.
func (c *cluster) run(ctx context.Context, dataDir string, p program) error {
	started, err := c.spawn(dataDir, p)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return errors.Join(ctx.Err(), started.stop())
	case <-started.exited:
		return started.err
	}
}

// passDataDir names the data folder to the command. Root may keep data where the account cannot walk, such as under
// /root. The command then inherits the open folder, so that nothing above it has to be opened to others.
func (c *cluster) passDataDir(cmd *exec.Cmd, data *os.File) error {
	switch closed := c.account.closedParent(data.Name()); {
	case closed == "":
		cmd.Env = append(cmd.Env, "PGDATA="+data.Name())
	case runtime.GOOS == "linux":
		cmd.ExtraFiles = []*os.File{data}
		cmd.Env = append(cmd.Env, "PGDATA=/proc/self/fd/3")
	default:
		return fmt.Errorf("it cannot run as root, and other users cannot enter %s: choose another folder", closed)
	}
	return nil
}

// readLogEnd returns the end of what a file holds from that offset on.
func readLogEnd(path string, from int64) string {
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err.Error()
	}
	text := make([]byte, maxOutput)
	n, _ := file.ReadAt(text, max(from, end-maxOutput))
	return strings.TrimSpace(string(text[:n]))
}
