package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// server is a running tine.
type server struct {
	url     string
	process *os.Process
	jobs    int
}

// withServer runs tine, with default flags but for these, while use runs. Then it deletes the jobs that were posted.
func (b *bench) withServer(ctx context.Context, use func(*server) error, flags ...string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := listener.Addr().String()
	if err := listener.Close(); err != nil {
		return err
	}
	cmd := exec.Command(b.binary, append([]string{"serve", "--listen", address, "--log-level", "warn"}, flags...)...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TINE_DATABASE_URL=") })
	cmd.Env, cmd.Stderr = slices.Concat(inherited, b.environment), os.Stderr
	if b.databaseURL != "" {
		cmd.Env = append(cmd.Env, "TINE_DATABASE_URL="+b.databaseURL)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s := &server{url: "http://" + address, process: cmd.Process}
	if err = s.awaitReady(ctx); err == nil {
		err = use(s)
	}
	err = cmp.Or(err, s.deleteJobs(context.WithoutCancel(ctx)))
	return errors.Join(err, cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())
}

func (s *server) deleteJobs(ctx context.Context) (err error) {
	for ; s.jobs > 0; s.jobs-- {
		_, deleteErr := call(ctx, http.MethodDelete, s.jobURL(s.jobs-1), push{})
		err = cmp.Or(err, deleteErr)
	}
	return err
}

func (s *server) awaitReady(ctx context.Context) (err error) {
	for range 500 {
		if _, err = call(ctx, http.MethodGet, s.url+"/readyz", push{}); err == nil {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return err
}

func (s *server) jobURL(i int) string { return fmt.Sprintf("%s/v1/topologies/bench_%d", s.url, i) }

func (s *server) post(ctx context.Context, topology string) (*job, error) {
	j := &job{url: s.jobURL(s.jobs), sourceName: "in"}
	_, err := call(ctx, http.MethodPost, s.url+"/v1/topologies", push{body: fmt.Appendf(nil, "name: bench_%d%s", s.jobs, topology)})
	s.jobs++
	return j, err
}

// The figures of a process come from Linux's /proc.

func (s *server) peakMiB() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	if err != nil {
		return 0, err
	}
	var kiB int
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &kiB)
	return kiB >> 10, err
}

func (s *server) processorTime() (time.Duration, error) {
	p, err := readProcess(s.process.Pid)
	return p.own, err
}
