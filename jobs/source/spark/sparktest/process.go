package sparktest

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// supervise runs its arguments until its input ends, as it does when the tests end in any way, and then kills them
// with all that they started. Job control gives them a process group of their own.
const supervise = `trap "" INT; set -m; "$@" </dev/null & read -r; kill -KILL -- -$!; wait`

// process is one of Spark's programs, which can be killed and started again.
type process struct {
	arguments   []string
	folder, log string
	command     *exec.Cmd
	lifeline    io.Closer
}

func (c *Cluster) newProcess(name, program string, arguments ...string) *process {
	program = filepath.Join(os.Getenv("SPARK_HOME"), "bin", program)
	return &process{
		arguments: append([]string{"-c", supervise, name, program}, arguments...),
		folder:    c.folder, log: filepath.Join(c.folder, name+".log"),
	}
}

func (p *process) start() error {
	log, err := os.Create(p.log)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command("bash", p.arguments...)
	command.Dir, command.Stdout, command.Stderr = p.folder, log, log
	command.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+p.folder,
		"SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false", "LC_ALL=C.UTF-8")
	p.lifeline, err = command.StdinPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	p.command = command
	return nil
}

func (p *process) kill() {
	if p.command != nil {
		_ = p.lifeline.Close()
		_ = p.command.Wait()
		p.command = nil
	}
}

// logTail returns the end of what the program has printed.
func (p *process) logTail() []byte {
	text, _ := os.ReadFile(p.log) // One that has not started has printed nothing.
	return text[max(0, len(text)-2000):]
}
