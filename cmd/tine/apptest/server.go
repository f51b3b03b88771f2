package apptest

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// A Server is a run of tine serve.
type Server struct {
	// URL can be read once the server is serving.
	URL string

	cmd *exec.Cmd
	// exit can be read once exited is closed.
	exit            error
	serving, exited chan struct{}

	mutex sync.Mutex
	log   strings.Builder
}

// Serve returns once the server is serving on a free port. It is stopped when the test ends.
func (b Binary) Serve(t *testing.T, flags ...string) *Server {
	t.Helper()
	s := b.Start(t, flags...)
	select {
	case <-s.serving:
	case <-s.exited:
		t.Fatalf("the server did not start: %v", s.exit)
	}
	return s
}

// Start is Serve without the wait.
func (b Binary) Start(t *testing.T, flags ...string) *Server {
	t.Helper()
	s := &Server{
		cmd:     b.Command(append([]string{"serve", "--listen=127.0.0.1:0", "--log-json"}, flags...)...),
		serving: make(chan struct{}), exited: make(chan struct{}),
	}
	stderr, err := s.cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go s.follow(stderr)
	t.Cleanup(func() {
		if !s.Exited() {
			s.Terminate(t)
		}
		if t.Failed() {
			t.Logf("the log of server %d:\n%s", s.cmd.Process.Pid, s.Log())
		}
	})
	return s
}

func (s *Server) follow(stderr io.Reader) {
	defer close(s.exited)
	for lines := bufio.NewReader(stderr); ; {
		line, err := lines.ReadBytes('\n')
		s.mutex.Lock()
		s.log.Write(line)
		s.mutex.Unlock()
		var record struct{ Msg, URL string }
		if s.URL == "" && json.Unmarshal(line, &record) == nil && record.Msg == "serving" {
			s.URL = record.URL
			close(s.serving)
		}
		if err != nil {
			s.exit = s.cmd.Wait()
			return
		}
	}
}

// Log returns what the server has written so far.
func (s *Server) Log() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.log.String()
}

// Serving reports whether the server has begun to serve, and has not exited.
func (s *Server) Serving() bool { return isClosed(s.serving) && !s.Exited() }

// Exited reports whether the process has ended.
func (s *Server) Exited() bool { return isClosed(s.exited) }

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Terminate sends SIGTERM, demands a clean exit, and returns the log.
func (s *Server) Terminate(t *testing.T) string {
	t.Helper()
	s.Signal(t, syscall.SIGTERM)
	<-s.exited
	if s.exit != nil {
		t.Errorf("after SIGTERM: %v", s.exit)
	}
	return s.Log()
}

// Kill is kill -9.
func (s *Server) Kill(t *testing.T) {
	t.Helper()
	s.Signal(t, syscall.SIGKILL)
	<-s.exited
}

// Signal sends a signal, and waits for nothing.
func (s *Server) Signal(t *testing.T, signal os.Signal) {
	t.Helper()
	if err := s.cmd.Process.Signal(signal); errors.Is(err, os.ErrProcessDone) {
		<-s.exited
		t.Fatalf("server %d has exited already: %v", s.cmd.Process.Pid, s.exit)
	} else if err != nil {
		t.Fatal(err)
	}
}
