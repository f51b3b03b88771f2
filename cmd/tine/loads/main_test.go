package loads

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/jobs/source/spark/sparktest"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) {
	defer sparktest.Stop()
	pgtest.Main(m)
}

// usage has two states. Its floats are quarters, which add up to the same in any order.
const usage = `
sources:
  in:
    fields: {user: text, route: text, status: int, ms: float, price: decimal, at: timestamp}
streams:
  users:
    from: in
    steps:
      - filter: status < 500
      - each: {share: 1000 / (status - 204)}
      - group_by: [user]
      - persistent_aggregate:
          state: users
          values: {n: count(*), spent: sum(price), mean: avg(ms), slowest: max(ms), since: min(at), shares: sum(share)}
  parts:
    from: in
    steps:
      - explode: {part: "string_to_array(route, '/')"}
      - group_by: [part]
      - persistent_aggregate: {state: parts, values: {n: count(*)}}
`

// fixture is a folder of files, and a database that outlasts its servers.
type fixture struct {
	*testing.T
	*client.Client
	server *apptest.Server
	tine   apptest.Binary
	folder string
	flags  []string
}

func newFixture(t *testing.T, flags ...string) *fixture {
	s := &fixture{T: t, tine: apptest.Build(t, "-tags=faults", ".."), folder: t.TempDir()}
	s.flags = append([]string{"--database-url", pgtest.Database(t), "--load-from", s.folder}, flags...)
	s.serve()
	return s
}

func (s *fixture) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// serve replaces the server by one with these variables.
func (s *fixture) serve(env ...string) {
	if s.server != nil && !s.server.Exited() {
		s.server.Terminate(s.T)
	}
	var err error
	s.tine.Env = env
	s.server = s.tine.Serve(s.T, s.flags...)
	s.Client, err = client.New(s.server.URL, client.Options{RetryFor: -1})
	s.must(err)
}

func (s *fixture) create(name, document string) {
	s.server.Do(s.T, http.StatusCreated, http.MethodPut, "/v1/topologies/"+name, document)
}

// writeFiles writes files with some invalid lines, and pushes them to the topology "pushed". It returns what a load of
// them should count.
func (s *fixture) writeFiles(files, lines int) (accepted, rejected int64) {
	s.create("pushed", usage)
	r := rand.New(rand.NewPCG(1, 2))
	for file := range files {
		var text strings.Builder
		for range lines {
			line := fmt.Sprintf(`{"user":"u%d","route":"v%d/r%d","status":%d,"ms":%g,"price":%d.%02d,"at":"2026-03-%02dT10:00:00Z"}`,
				r.IntN(3000), r.IntN(2), r.IntN(50), []int{200, 200, 201, 404, 500, 204}[r.IntN(5)+r.IntN(100)/99], float64(r.IntN(4000))/4, r.IntN(20), r.IntN(100), 1+r.IntN(28))
			if r.IntN(500) == 0 {
				line = []string{line[:20], `{"user":"u1"}`, strings.Replace(line, `"status":`, `"status":0.`, 1)}[r.IntN(3)]
			}
			text.WriteString(line + "\n")
		}
		s.must(os.WriteFile(filepath.Join(s.folder, fmt.Sprint(file, ".ndjson")), []byte(text.String()), 0o644))
		var receipt wire.Receipt
		s.must(json.Unmarshal([]byte(s.server.Do(s.T, http.StatusOK, http.MethodPost, "/v1/topologies/pushed/sources/in?on_error=skip&wait=true&timeout=5m", text.String())), &receipt))
		accepted, rejected = accepted+int64(receipt.Accepted), rejected+int64(*receipt.DeadLetters)
	}
	return accepted, rejected
}

func (s *fixture) start(topology, engine string) int64 {
	s.Helper()
	return s.startInto(topology, "in", engine)
}

func (s *fixture) startInto(topology, source, engine string) int64 {
	s.Helper()
	load, err := s.StartLoad(s.Context(), topology, source, wire.LoadRequest{Path: s.folder, Engine: engine})
	s.must(err)
	return load.ID
}

func (s *fixture) await(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("still waiting for ", what)
		}
	}
}

func (s *fixture) ended(topology string, id int64, statuses ...string) (load wire.Load) {
	s.Helper()
	s.await("the load to end", func() bool {
		var err error
		load, err = s.Load(s.Context(), topology, id)
		s.must(err)
		return load.Status != "running"
	})
	if !slices.Contains(statuses, load.Status) {
		text, _ := json.Marshal(load)
		s.Fatalf("want the load to be %s: %s", statuses, text)
	}
	return load
}

func (s *fixture) state(topology, state string) string {
	return s.server.Do(s.T, http.StatusOK, http.MethodGet, "/v1/topologies/"+topology+"/states/"+state, "", "Accept: text/csv")
}

// wantAsPushed demands the states of the topology "pushed", and that the loads add up to these counts.
func (s *fixture) wantAsPushed(topology string, accepted, rejected int64) {
	s.Helper()
	for load, err := range s.Loads(s.Context(), topology) {
		s.must(err)
		accepted, rejected = accepted-load.Accepted, rejected-load.Rejected
	}
	if accepted != 0 || rejected != 0 {
		s.Errorf("the loads of %s lack %d accepted and %d rejected tuples", topology, accepted, rejected)
	}
	for _, state := range []string{"users", "parts"} {
		got, want := strings.Split(s.state(topology, state), "\n"), strings.Split(s.state("pushed", state), "\n")
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			s.Errorf("the state %s of %s has %d lines and starts %q; want %d and %q", state, topology, len(got), got[:min(3, len(got))], len(want), want[:3])
		}
	}
}

// killAt has a server die at a point of a load, and the next one finish that load.
func (s *fixture) killAt(point string, times int, topology, engine string) {
	s.Helper()
	s.create(topology, usage)
	s.serve(fmt.Sprintf("TINE_FAULT=%s:kill:%d", point, times))
	_, _ = s.StartLoad(s.Context(), topology, "in", wire.LoadRequest{Path: s.folder, Engine: engine}) // The answer may be lost.
	s.await("the server to die", s.server.Exited)
	s.serve()
	for load, err := range s.Loads(s.Context(), topology) {
		s.must(err)
		s.ended(topology, load.ID, "done")
	}
	if repeat := s.ended(topology, s.start(topology, engine), "done"); repeat.Files != 0 {
		s.Errorf("a repeat took %d files", repeat.Files)
	}
}

func TestALocalLoadCountsEachFileOnceWhereverItsServerDies(t *testing.T) {
	s := newFixture(t)
	accepted, rejected := s.writeFiles(2, 60_000) // Two pieces each.
	for i, point := range []string{"load.appended", "append.after", "commit.written"} {
		topology := fmt.Sprint("killed", i)
		s.killAt(point, 2-i/2, topology, "local")
		s.wantAsPushed(topology, accepted, rejected)
	}
}
