package kafka

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// patience bounds waits that should end by themselves.
const patience = 2 * time.Minute

// totals reads the topic "events" by the connection "bus".
const totals = `
name: t
sources:
  in: {fields: {n: int}, kafka: {connection: bus, topic: events}}
streams:
  totals: {from: in, steps: [{persistent_aggregate: {state: totals, values: {count: count(*), sum: sum(n)}}}]}
`

// with adds settings to the source of a topology that reads "events".
func with(document, settings string) string {
	return strings.Replace(document, "topic: events", "topic: events, "+settings, 1)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until what it gets is as wanted.
func await(t testing.TB, get func() string, isWanted func(string) bool, wanted string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		got := get()
		if isWanted(got) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("got  %s\nwant %s", got, wanted)
		}
	}
}

func awaitEqual(t testing.TB, get func() string, want string) {
	t.Helper()
	await(t, get, func(got string) bool { return got == want }, want)
}

func awaitWords(t testing.TB, get func() string, words ...string) {
	t.Helper()
	await(t, get, func(got string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got, word) })
	}, strings.Join(words, " ... "))
}

// cluster is a kfake with the topic "events".
type cluster struct {
	*kfake.Cluster
	t        testing.TB
	producer *kgo.Client
}

func newCluster(t testing.TB, partitions int32, options ...kfake.Opt) *cluster {
	fake, err := kfake.NewCluster(append(options, kfake.SeedTopics(partitions, "events"))...)
	check(t, err)
	t.Cleanup(fake.Close)
	c := &cluster{Cluster: fake, t: t}
	c.producer = c.client()
	return c
}

func (c *cluster) hosts() string { return strings.Join(c.ListenAddrs(), ",") }

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic("events"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.ProducerLinger(0),
	}, options...)...)
	check(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func records(partition int32, values ...string) (all []*kgo.Record) {
	for _, value := range values {
		all = append(all, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	return all
}

// numbers returns the values {"n":from} to {"n":to}.
func numbers(from, to int) (values []string) {
	for n := from; n <= to; n++ {
		values = append(values, fmt.Sprintf(`{"n":%d}`, n))
	}
	return values
}

// sumTo returns the state totals once it has the numbers from 1 to n.
func sumTo(n int) string { return fmt.Sprintf(`{"count":%d,"sum":%d}`, n, n*(n+1)/2) }

func (c *cluster) send(all ...*kgo.Record) {
	c.t.Helper()
	check(c.t, c.producer.ProduceSync(c.t.Context(), all...).FirstErr())
}

func (c *cluster) produce(partition int32, values ...string) {
	c.t.Helper()
	c.send(records(partition, values...)...)
}

// begin leaves a transaction open.
func (c *cluster) begin(id string, partition int32, values ...string) (end func(kgo.TransactionEndTry)) {
	client := c.client(kgo.TransactionalID(id), kgo.TransactionTimeout(patience))
	check(c.t, client.BeginTransaction())
	check(c.t, client.ProduceSync(c.t.Context(), records(partition, values...)...).FirstErr())
	return func(how kgo.TransactionEndTry) { check(c.t, client.EndTransaction(c.t.Context(), how)) }
}

func (c *cluster) growTo(partitions int32) {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "events", Count: partitions}}
	_, err := request.RequestWith(c.t.Context(), c.producer)
	check(c.t, err)
	c.producer = c.client()
}

// server runs the topology named t in this process.
type server struct {
	*jobs.Manager
	t      testing.TB
	config jobs.Config
	log    lockedBuffer
}

type lockedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(text []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(text)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}

// serve has the connection "bus" to a cluster.
func (c *cluster) serve(document string) *server {
	s := newServer(c.t, jobs.Config{}, "bus=kafka://"+c.hosts())
	s.put(document, catalog.UpdateRequest{})
	return s
}

// newServer takes connections as NAME=URL.
func newServer(t testing.TB, config jobs.Config, connections ...string) *server {
	s := &server{t: t, config: config}
	s.config.DatabaseURL, s.config.ConnectorKinds, s.config.Connections = pgtest.Database(t), []connector.Kind{Kind{}}, connector.Connections{}
	s.config.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), &s.log), nil))
	for _, text := range connections {
		name, address, _ := strings.Cut(text, "=")
		connection, err := connector.NewConnection(name, address)
		check(t, err)
		s.config.Connections.Add(connection)
	}
	s.start()
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *server) start() {
	manager, err := jobs.Open(s.t.Context(), s.config)
	check(s.t, err)
	s.Manager = manager
}

// whileStopped restarts the server.
func (s *server) whileStopped(do func()) {
	s.Close()
	do()
	s.start()
}

func (s *server) tryPut(document string, request catalog.UpdateRequest) error {
	request.Topology, request.Document, request.Timeout = "t", []byte(document), patience
	_, err := s.Catalog.Update(s.t.Context(), request)
	return err
}

func (s *server) put(document string, request catalog.UpdateRequest) {
	s.t.Helper()
	check(s.t, s.tryPut(document, request))
}

func (s *server) topology() *catalog.Topology {
	topology, err := s.Catalog.Get(s.t.Context(), "t")
	check(s.t, err)
	return topology
}

// status returns that of each connector, with its lag and any error.
func (s *server) status() string {
	var all []string
	for _, c := range s.topology().Job.Connectors {
		all = append(all, strings.TrimSpace(fmt.Sprint(c.Status, " ", c.Lag, " ", c.Error)))
	}
	return strings.Join(all, ", ")
}

func (s *server) awaitStatus(words ...string) {
	s.t.Helper()
	awaitWords(s.t, s.status, words...)
}

// rows returns a state as JSON objects in key order, once all that is in the log is committed.
func (s *server) rows(state string) string {
	freshness := read.Freshness{After: s.topology().Job.AcceptedBatchID, Timeout: patience}
	rows, err := s.Reads.ReadState(s.t.Context(), read.StateRequest{Topology: "t", State: state, Limit: 10_000, Freshness: freshness})
	check(s.t, err)
	var tuples []string
	for row := range rows.Table.Len {
		tuples = append(tuples, string(codec.AppendTuple(nil, rows.Schema, rows.Table.Cols, row)))
	}
	return strings.Join(tuples, " ")
}

func (s *server) awaitRows(state, want string) {
	s.t.Helper()
	awaitEqual(s.t, func() string { return s.rows(state) }, want)
}

func (s *server) wantRows(state, want string) {
	s.t.Helper()
	if got := s.rows(state); got != want {
		s.t.Fatalf("%s has %s\nwant %s", state, got, want)
	}
}

// feed returns the first items of an output, or with no name the dead letters.
func (s *server) feed(output string) []read.FeedItem {
	page, err := s.Reads.ReadFeed(s.t.Context(), read.FeedRequest{Topology: "t", Output: output, Limit: 1000})
	check(s.t, err)
	return page.Items
}

func (s *server) wantDeadLetters(starts ...string) {
	s.t.Helper()
	letters := s.feed("")
	if !slices.EqualFunc(letters, starts, func(letter read.FeedItem, start string) bool { return strings.HasPrefix(letter.Error, start) }) {
		for _, letter := range letters[:min(len(letters), 20)] {
			s.t.Log(letter.Error)
		}
		s.t.Fatalf("got those %d dead letters, want %q", len(letters), starts)
	}
}

// query returns the one text that a statement on tine's database gives.
func (s *server) query(sql string) (text string) {
	conn, err := pgx.Connect(s.t.Context(), s.config.DatabaseURL)
	check(s.t, err)
	defer func() { check(s.t, conn.Close(s.t.Context())) }()
	check(s.t, conn.QueryRow(s.t.Context(), sql).Scan(&text))
	return text
}

func (s *server) checkpoints() string {
	return s.query(`SELECT coalesce(string_agg(value, ' '), '') FROM tine.checkpoints`)
}
