package cli

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/files"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const adminToken = "correct-horse"

// tally counts tuples, and shows by last(n) whether they came in order.
const tally = `name: t
sources:
  s: {fields: {k: text, n: int}}
streams:
  x:
    from: s
    steps:
      - output: seen
      - group_by: [k]
      - persistent_aggregate: {state: totals, values: {count: count(*), last: last(n)}}
queries:
  one:
    fields: {k: text}
    steps: [{state_query: {state: totals, key: [k], values: {count: count}}}]
`

// shell runs commands in a folder of its own, against a server of its own that has the topology tally.
type shell struct {
	*testing.T
	databaseURL string
	// proxy, if set, gets each push in the server's place.
	proxy atomic.Pointer[func(w http.ResponseWriter, r *http.Request, server http.Handler)]
}

func newShell(t *testing.T) *shell { return newShellWithMemory(t, jobs.DefaultMemory) }

func newShellWithMemory(t *testing.T, memory int64) *shell {
	return newShellWith(t, jobs.Config{Memory: memory})
}

func newShellWith(t *testing.T, node jobs.Config) *shell {
	folder, databaseURL := t.TempDir(), pgtest.Database(t)
	node.DatabaseURL, node.Logger = databaseURL, slog.New(slog.DiscardHandler)
	node.LoadFrom, node.LoadEngines = []string{folder}, []load.Engine{files.Connector{}, spark.Connector{}}
	manager, err := jobs.Open(t.Context(), node)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(manager.Close)
	sh, handler := &shell{T: t, databaseURL: databaseURL}, api.New(manager, api.Config{Token: adminToken})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if proxy := sh.proxy.Load(); proxy != nil && strings.Contains(r.URL.Path, "/sources/") {
			(*proxy)(w, r, handler)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Chdir(folder)
	for name, value := range map[string]string{"TINE_URL": server.URL, "TINE_TOKEN": adminToken} {
		t.Setenv(name, value)
	}
	sh.write("t.yaml", tally)
	sh.ok("apply t.yaml", "created t")
	return sh
}

func (sh *shell) write(name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		sh.Fatal(err)
	}
}

// execute runs a command line whose arguments have no spaces.
func execute(ctx context.Context, line string, in io.Reader, out, notes io.Writer) error {
	root := &cobra.Command{Use: "tine", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(ClientCommands()...)
	SetUpFlags(root)
	root.SetArgs(strings.Fields(line))
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(notes)
	return root.ExecuteContext(ctx)
}

// run demands that a command succeeds or fails, and prints these texts. It returns the standard output.
func (sh *shell) run(succeeds bool, input, line string, texts ...string) string {
	sh.Helper()
	var out, notes strings.Builder
	err := execute(sh.Context(), line, strings.NewReader(input), &out, &notes)
	if err != nil {
		notes.WriteString(err.Error())
	}
	all := out.String() + notes.String()
	if succeeds != (err == nil) {
		sh.Fatalf("tine %s: the error is %v\n%s", line, err, all)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			sh.Fatalf("tine %s: want %q in\n%s", line, text, all)
		}
	}
	return out.String()
}

func (sh *shell) ok(line string, texts ...string) string {
	sh.Helper()
	return sh.run(true, "", line, texts...)
}

func (sh *shell) fails(line string, texts ...string) {
	sh.Helper()
	sh.run(false, "", line, texts...)
}
