// Package apptest builds a tine binary and runs it as a process, for tests.
package apptest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// A Binary is a built program that calls app.Main.
type Binary struct {
	Path string
	// Env is added to the environment, from which the user's own settings of tine and OpenTelemetry are dropped.
	Env []string
}

// Build builds the package under test, with the race detector if the test has it. Arguments go to go build,
// and can name tags or another package.
func Build(t *testing.T, arguments ...string) Binary {
	t.Helper()
	binary, err := BuildIn(t.Context(), t.TempDir(), arguments...)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// BuildIn is Build for a binary that several tests share. It goes into this folder, which the caller removes.
func BuildIn(ctx context.Context, folder string, arguments ...string) (Binary, error) {
	path := filepath.Join(folder, "tine")
	args := []string{"build", "-buildvcs=false", "-o", path}
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.CommandContext(ctx, "go", append(args, arguments...)...).CombinedOutput(); err != nil {
		return Binary{}, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return Binary{Path: path}, nil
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
