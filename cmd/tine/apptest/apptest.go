// Package apptest builds a tine binary and runs it as a process, for tests.
package apptest

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A Binary is a built program that calls app.Main.
type Binary struct {
	Path string
	// Env is added to the environment, from which the user's own settings of tine and OpenTelemetry are dropped.
	Env []string
}

// Build builds the package under test, with the race detector if the test has it.
func Build(t *testing.T) Binary {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tine")
	args := []string{"build", "-buildvcs=false", "-o", path}
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return Binary{Path: path}
}

// Command prepares a run of the binary.
func (b Binary) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(b.Path, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "OTEL_") ||
			strings.HasPrefix(variable, "TINE_") && !strings.HasPrefix(variable, "TINE_POSTGRES_")
	})
	cmd.Env = slices.Concat(inherited, b.Env)
	return cmd
}

// A Server is a running tine serve.
type Server struct {
	URL string

	cmd *exec.Cmd
	// log and exit can be read once exited is closed.
	log    strings.Builder
	exit   error
	exited chan struct{}
}

// Serve returns once the server is serving on a free port. It is stopped when the test ends.
func (b Binary) Serve(t *testing.T, flags ...string) *Server {
	t.Helper()
	s := &Server{
		cmd:    b.Command(append([]string{"serve", "--listen=127.0.0.1:0", "--log-json"}, flags...)...),
		exited: make(chan struct{}),
	}
	stderr, err := s.cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	serving := make(chan string, 1)
	go s.follow(stderr, serving)
	select {
	case s.URL = <-serving:
	case <-s.exited:
		t.Fatalf("the server did not start: %v\n%s", s.exit, &s.log)
	}
	t.Cleanup(func() {
		if s.cmd.Process.Signal(syscall.Signal(0)) == nil {
			s.Terminate(t)
		}
		<-s.exited
		if t.Failed() {
			t.Logf("the server's log:\n%s", &s.log)
		}
	})
	return s
}

func (s *Server) follow(stderr io.Reader, serving chan<- string) {
	defer close(s.exited)
	for lines := bufio.NewScanner(io.TeeReader(stderr, &s.log)); lines.Scan(); {
		var record struct{ Msg, URL string }
		if json.Unmarshal(lines.Bytes(), &record) == nil && record.Msg == "serving" {
			serving <- record.URL
			break
		}
	}
	_, _ = io.Copy(&s.log, stderr) // A failed read only cuts the log short.
	s.exit = s.cmd.Wait()
}

// Terminate sends SIGTERM, demands a clean exit, and returns the log.
func (s *Server) Terminate(t *testing.T) string {
	t.Helper()
	s.signal(t, syscall.SIGTERM)
	if s.exit != nil {
		t.Errorf("after SIGTERM: %v", s.exit)
	}
	return s.log.String()
}

// Kill is kill -9.
func (s *Server) Kill(t *testing.T) {
	t.Helper()
	s.signal(t, syscall.SIGKILL)
}

func (s *Server) signal(t *testing.T, signal os.Signal) {
	t.Helper()
	if err := s.cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	<-s.exited
}

// Do sends a request, with headers written "Name: value". It demands that status, and returns the answer's body.
func (s *Server) Do(t *testing.T, status int, method, path, body string, headers ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s %s: got %s, %v, want %d\n%s", method, path, response.Status, err, status, answer)
	}
	return string(answer)
}

// PostTopology creates the topology in that file.
func (s *Server) PostTopology(t *testing.T, file string) {
	t.Helper()
	document, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", string(document))
}

// WantRows reads a state or a query, and demands that its rows are this JSON.
func (s *Server) WantRows(t *testing.T, path, want string) {
	t.Helper()
	var page struct{ Rows json.RawMessage }
	if err := json.Unmarshal([]byte(s.Do(t, http.StatusOK, http.MethodGet, path, "")), &page); err != nil {
		t.Fatal(err)
	}
	if string(page.Rows) != want {
		t.Errorf("GET %s:\n got %s\nwant %s", path, page.Rows, want)
	}
}
