package api_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) {
	pgtest.Main(m)
	if err := checkEveryAnswerWasSeen(); err != nil {
		log.Fatal(err)
	}
}

const wordcount = `
name: wc
sources:
  sentences: {fields: {sentence: text}}
streams:
  words:
    from: sentences
    steps:
      - explode: {word: "string_to_array(sentence, ' ')"}
      - group_by: [word]
      - persistent_aggregate: {state: counts, values: {count: count(*)}}
      - output: changed
queries:
  total:
    fields: {args: text}
    steps:
      - explode: {word: "string_to_array(args, ' ')"}
      - state_query: {state: counts, key: [word], values: {n: count}}
      - aggregate: {total: sum(n)}
`

// ratios makes a dead letter of each pair whose b is 0.
const ratios = `
name: ratios
sources:
  pairs: {fields: {a: int, b: int}}
  notes: {fields: {note: text}}
streams:
  divided: {from: pairs, steps: [{map: {q: a / b}}, {output: out}]}
  noted: {from: notes, steps: [{each: {batch: batch_id()}}, {output: noted}]}
`

// gated holds each batch until its gate is opened.
const gated = `
name: gated
sources:
  s: {fields: {n: int}}
streams:
  x:
    from: s
    steps:
      - call: {function: gate, input: [n]}
      - output: out
      - persistent_aggregate: {state: total, values: {sum: sum(n)}}
`

// client talks to a server that has a database of its own. It checks every answer against the API reference.
type client struct {
	*testing.T
	// loadFolder stands in for the folder that the reference's example loads from.
	loadFolder  string
	server      *httptest.Server
	databaseURL string
	// token goes with each request, unless it is empty.
	token string
}

func newClient(t *testing.T, topologies ...string) client {
	return newClientWith(t, jobs.Config{}, api.Config{}, topologies...)
}

func newClientWith(t *testing.T, node jobs.Config, config api.Config, topologies ...string) client {
	t.Parallel()
	node.DatabaseURL = pgtest.Database(t)
	c := startNode(t, node, config)
	for _, topology := range topologies {
		c.post("/v1/topologies", topology).is(http.StatusCreated)
	}
	return c
}

func startNode(t *testing.T, node jobs.Config, config api.Config) client {
	node.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	node.LoadEngines, node.LoadManifests = loadEngines, loadManifests
	// The race detector on a busy machine can make a large read take longer than the default allows.
	node.QueryTimeout = cmp.Or(node.QueryTimeout, 5*time.Minute)
	config.Logger = node.Logger
	manager, err := jobs.Open(t.Context(), node)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(manager.Close)
	c := clientOf(t, api.New(manager, config))
	c.databaseURL, c.token = node.DatabaseURL, config.Token
	return c
}

// connect opens a connection to the server's database.
func (c client) connect() *pgx.Conn {
	conn := must(pgx.Connect(c.Context(), c.databaseURL))(c.T)
	c.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func clientOf(t *testing.T, handler http.Handler) client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client{T: t, server: server}
}

// newGatedClient serves the topology gated.
func newGatedClient(t *testing.T, node jobs.Config) (c client, open func()) {
	gate := make(chan struct{})
	node.Operators = &operator.Registry{}
	node.Operators.AddFilter("gate", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(operator.Tuple) (bool, error) { <-gate; return true, nil }, nil
	})
	c, open = newClientWith(t, node, api.Config{}, gated), sync.OnceFunc(func() { close(gate) })
	t.Cleanup(open)
	return c, open
}

func (c client) get(path string, headers ...string) answer {
	c.Helper()
	return c.send(http.MethodGet, path, "", headers...)
}

func (c client) post(path, body string, headers ...string) answer {
	c.Helper()
	return c.send(http.MethodPost, path, body, headers...)
}

func (c client) delete(path string, headers ...string) answer {
	c.Helper()
	return c.send(http.MethodDelete, path, "", headers...)
}

// send takes each header as "Name: value".
func (c client) send(method, path, body string, headers ...string) answer {
	c.Helper()
	return c.do(c.request(method, path, strings.NewReader(body), headers...))
}

func (c client) request(method, path string, body io.Reader, headers ...string) *http.Request {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), method, c.server.URL+path, body)
	if err != nil {
		c.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request
}

func (c client) do(request *http.Request) answer {
	c.Helper()
	response, err := c.server.Client().Transport.RoundTrip(request)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.Fatal(err)
	}
	a := answer{c.T, request.Method + " " + request.URL.RequestURI(), response.StatusCode, response.Header, string(body)}
	c.checkAgainstReference(request, a)
	return a
}

type answer struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

func (a answer) String() string { return fmt.Sprintf("%s: %d %.2000s", a.request, a.status, a.body) }

func decode[T any](a answer) (value T) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.body), &value); err != nil {
		a.t.Fatalf("%v\n%v", a, err)
	}
	return value
}

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%v\nwant status %d", a, status)
	}
	return a
}

// equals compares JSON to the byte, but for spaces: the order of keys and the digits of numbers count.
func (a answer) equals(status int, want string) answer {
	a.t.Helper()
	if compact(a.is(status).body) != compact(want) {
		a.t.Errorf("%v\nwant %s", a, want)
	}
	return a
}

// has compares one member of a 200's JSON object, as equals does.
func (a answer) has(member, want string) answer {
	a.t.Helper()
	if got := decode[map[string]json.RawMessage](a.is(http.StatusOK))[member]; compact(string(got)) != compact(want) {
		a.t.Errorf("%v\nwant %s: %s", a, member, want)
	}
	return a
}

func compact(text string) string {
	var compacted bytes.Buffer
	if json.Compact(&compacted, []byte(text)) != nil {
		return text
	}
	return compacted.String()
}

func (a answer) hasHeader(name, want string) answer {
	a.t.Helper()
	if got := a.header.Get(name); got != want {
		a.t.Errorf("%v\n%s is %q, want %q", a, name, got, want)
	}
	return a
}

// isProblem checks for an error whose detail has all of these words.
func (a answer) isProblem(status int, words ...string) wire.Problem {
	a.t.Helper()
	problem := decode[wire.Problem](a.is(status).hasHeader("Content-Type", wire.ProblemType))
	if problem.Status != status || problem.Title != http.StatusText(status) || len(problem.Errors) == 0 ||
		slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(problem.Detail, word) }) {
		a.t.Errorf("%v\nwant a whole problem that says %q", a, words)
	}
	return problem
}
