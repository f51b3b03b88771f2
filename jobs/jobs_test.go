package jobs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// patience bounds waits that should end by themselves.
const patience = time.Minute

var waiting = ingest.WriteOptions{Wait: true, Timeout: patience}

const totals = `
name: t
sources:
  in:
    fields: {key: text, n: int}
streams:
  totals:
    from: in
    steps:
      - each: {share: 100 / n}
      - group_by: [key]
      - persistent_aggregate: {state: totals, values: {total: sum(n)}}
      - output: changes
queries:
  total:
    fields: {key: text, plus: {type: int, default: 0}, over: int or null}
    steps:
      - state_query: {state: totals, key: [key], values: {total: total}}
      - map: {total: total + plus, part: 100 / over, batch: batch_id()}
`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want %v with %q", err, kind, words)
	}
}

func want[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

// server is a Manager with helpers for the topology named t.
type server struct {
	*Manager
	t testing.TB
}

func start(t testing.TB, config Config) server {
	t.Helper()
	if config.DatabaseURL == "" {
		config.DatabaseURL = pgtest.Database(t)
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	m, err := Open(t.Context(), config)
	check(t, err)
	t.Cleanup(m.Close)
	return server{m, t}
}

func startWith(t testing.TB, document string) server {
	t.Helper()
	n := start(t, Config{})
	n.create(document)
	return n
}

// peer starts another server on the same database.
func (n server) peer() server { return start(n.t, n.config) }

// kill stops a server as the death of its process would: it commits nothing more, and hands nothing back.
func (n server) kill() {
	n.group.Stop(0)
	n.store.Close()
}

func (n server) create(document string) {
	n.t.Helper()
	_, created, err := n.Catalog.Create(n.t.Context(), []byte(document))
	check(n.t, err)
	want(n.t, created, true)
}

func pushOf(body string, options ingest.WriteOptions) ingest.PushRequest {
	return ingest.PushRequest{Topology: "t", Source: "in", Body: []byte(body), Format: codec.JSON, WriteOptions: options}
}

func (n server) send(request ingest.PushRequest) *ingest.Receipt {
	n.t.Helper()
	receipt, err := n.Writes.Push(n.t.Context(), request)
	check(n.t, err)
	return receipt
}

func (n server) push(body string) store.BatchID {
	n.t.Helper()
	return n.send(pushOf(body, ingest.WriteOptions{})).BatchID
}

func lines(rows *read.Rows) []string {
	var tuples []string
	for row := range rows.Table.Len {
		tuples = append(tuples, string(codec.AppendTuple(nil, rows.Schema, rows.Table.Cols, row)))
	}
	return tuples
}

// totals returns the state of that name as JSON objects in key order, once a batch is committed.
func (n server) totals(after store.BatchID) string {
	n.t.Helper()
	rows, err := n.Reads.ReadState(n.t.Context(), read.StateRequest{Topology: "t", State: "totals", Limit: 100_000, Freshness: read.Freshness{After: after, Timeout: patience}})
	check(n.t, err)
	return strings.Join(lines(rows), " ")
}

func (n server) status() catalog.Status {
	n.t.Helper()
	topology, err := n.Catalog.Get(n.t.Context(), "t")
	check(n.t, err)
	return topology.Job
}

// session runs SQL on a connection of its own, which stays open.
func (n server) session(sql string) *pgx.Conn {
	n.t.Helper()
	conn, err := pgx.Connect(n.t.Context(), n.config.DatabaseURL)
	check(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	_, err = conn.Exec(n.t.Context(), sql)
	check(n.t, err)
	return conn
}

// holdCommits blocks every claim and commit until release is called.
func (n server) holdCommits() (release func()) {
	conn := n.session(`BEGIN; SELECT FROM tine.progress FOR UPDATE`)
	return func() { check(n.t, conn.Close(n.t.Context())) }
}
