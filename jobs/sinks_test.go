package jobs

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/sink/webhook"
	"github.com/tine-stream/tine/jobs/sink/webhook/webhooktest"
	"github.com/tine-stream/tine/jobs/source/files"
	"github.com/tine-stream/tine/store"
)

var (
	accepts = webhooktest.Status(http.StatusNoContent)
	refuses = webhooktest.Status(http.StatusInternalServerError)
)

// withSink adds the sink s to a document.
func withSink(document, from string, maxItems int) string {
	return fmt.Sprintf("%s\nsinks: {s: {from: %s, max_items: %d, webhook: {connection: hook}}}\n", document, from, maxItems)
}

// startSending starts a server whose connection hook leads to a new receiver.
func startSending(t *testing.T, config Config, answer webhooktest.Answer, document string) (server, *webhooktest.Receiver) {
	t.Parallel()
	receiver := webhooktest.Start(t, answer)
	hook, err := connector.NewConnection("hook", receiver.URL)
	check(t, err)
	config.Connections = connector.Connections{"hook": hook}
	if config.ConnectorKinds == nil {
		config.ConnectorKinds = []connector.Kind{webhook.Kind{}}
	}
	n := start(t, config)
	n.create(document)
	return n, receiver
}

func texts(words ...string) (tuples []string) {
	for _, word := range words {
		tuples = append(tuples, `{"text":"`+word+`"}`)
	}
	return tuples
}

// say commits one batch with a tuple of echo for each word.
func (n server) say(words ...string) {
	n.t.Helper()
	n.send(pushOf(strings.Join(texts(words...), ""), waiting))
}

func (n server) awaitSink(status string, lag int64) (sink catalog.ConnectorStatus) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("the sink is %s with a lag of %d", status, lag), func() bool {
		sink = n.status().Connectors[0]
		return sink.Status == status && sink.Lag == lag
	})
	return sink
}

// sweepAll removes all of an output that may be removed.
func (n server) sweepAll(feed string) {
	n.t.Helper()
	id := n.jobs.Cached("t").ID
	_, _, err := n.store.MeasureFeed(n.t.Context(), id, feed)
	check(n.t, err)
	_, err = n.store.SweepFeed(n.t.Context(), id, feed, store.Retention{})
	check(n.t, err)
}

func TestSinkBoundsItsRequestsInItemsAndBytes(t *testing.T) {
	n, receiver := startSending(t, Config{}, accepts, withSink(echo, "loud", 3))
	n.say("a", "b", "c", "d")
	receiver.WantTuples(texts("a", "b", "c", "d")...)
	want(t, receiver.Taken()[1].Body, `{"topology":"t","sink":"s","items":[{"batch_id":1,"tuple":{"text":"d"}}]}`)

	large, huge := strings.Repeat("x", 400<<10), strings.Repeat("\\u0001", 180<<10)
	n.send(pushOf(strings.Join(texts(large, large, large), ""), waiting))
	receiver.WantTuples(texts("a", "b", "c", "d", large, large, large)...)
	var sizes []int
	for _, request := range receiver.Taken() {
		sizes = append(sizes, len(request.Items))
	}
	want(t, fmt.Sprint(sizes), "[3 1 2 1]")

	config := n.config
	config.MaxTupleBytes = 2 << 20
	start(t, config).say(huge, "e")
	receiver.WantTuples(texts("a", "b", "c", "d", large, large, large, huge, "e")...)
}

func TestSinkDeliversDeadLetters(t *testing.T) {
	n, receiver := startSending(t, Config{}, accepts, withSink(totals, "dead-letters", 100))
	n.push(`{"key":"a","n":0}`)
	want(t, receiver.AwaitTries(1)[0].Body, `{"topology":"t","sink":"s","items":[{"batch_id":1,"step":"streams.totals.steps[0]","code":"expression",`+
		`"error":"division by zero","tuple":{"key":"a","n":0}}]}`)
}

func TestSinkOfANewTopologyGetsAViewsFirstRows(t *testing.T) {
	const counted = "name: t\nsources: {in: {fields: {text: text}}}\nviews: {v: {output: counts, sql: select count(*) as n from \"in\"}}"
	_, receiver := startSending(t, Config{}, accepts, withSink(counted, "counts", 100))
	want(t, strings.Contains(receiver.AwaitTries(1)[0].Body, `"n":0`), true)
}

func TestRepeatIsTheSameAfterAnUpdateAndATakeover(t *testing.T) {
	n, receiver := startSending(t, Config{}, refuses, withSink(echo, "loud", 2))
	n.say("a", "b", "c")
	first := receiver.AwaitTries(1)[0]
	want(t, n.awaitSink(connector.StatusRetrying, 3).Error, "the receiver answered 500 Internal Server Error (webhook-id "+first.ID+", up to batch 1)")

	n.update(withSink(strings.Replace(echo, "[output: loud]", "[each: {more: 1}, output: loud]", 1), "loud", 5), catalog.UpdateRequest{})
	n.say("d")
	n.awaitSink(connector.StatusRetrying, 4)
	n.kill()
	receiver.AnswerWith(accepts)
	n.peer().awaitSink(connector.StatusRunning, 0)
	receiver.WantTuples(append(texts("a", "b", "c"), `{"text":"d","more":1}`)...)
	want(t, receiver.Taken()[0].ID, first.ID)
}

func TestNoIDIsUsedAgainAfterARestore(t *testing.T) {
	n, receiver := startSending(t, Config{}, accepts, withSink(summing("{total: sum(n)}"), "changes", 100))
	restore := n.backUp()
	n.session(`CREATE TABLE sinks AS TABLE tine.sinks`)
	var tuples []string
	// The last of these has the batch id and the body of the first, and is still another event.
	for _, total := range []int{1, 2, 1} {
		want(t, n.push(fmt.Sprintf(`{"key":"a","n":%d}`, total)), 1)
		tuples = append(tuples, fmt.Sprintf(`{"key":"a","total":%d}`, total))
		receiver.WantTuples(tuples...)
		n.Close()
		restore()
		n.session(`DELETE FROM tine.sinks; INSERT INTO tine.sinks TABLE sinks`)
		n = n.peer()
	}
}

func TestSinkGivesUpOnAStall(t *testing.T) {
	config := Config{ConnectorKinds: []connector.Kind{webhook.Kind{Timeout: 200 * time.Millisecond}}}
	n, receiver := startSending(t, config, webhooktest.Stall, withSink(echo, "loud", 100))
	n.say("a")
	want(t, strings.Contains(n.awaitSink(connector.StatusRetrying, 1).Error, "timeout"), true)
	receiver.AnswerWith(accepts)
	n.awaitSink(connector.StatusRunning, 0)
	receiver.WantTuples(texts("a")...)
}

func TestSkipEndsAWaitAndAStallFromAnyServer(t *testing.T) {
	n, receiver := startSending(t, Config{}, func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Retry-After", "3600")
		return webhooktest.Status(http.StatusTooManyRequests)(w, r)
	}, withSink(echo, "loud", 1))
	other := n.peer()
	skip := func(sink, id string) error {
		_, err := other.Catalog.SkipRequest(t.Context(), "t", sink, id)
		return err
	}
	wantError(t, skip("s", ""), joberr.ErrConflict, "none to skip")
	wantError(t, skip("x", ""), joberr.ErrNotFound, `no sink "x"`)

	// The lag is counted every quarter of a second, so these take longer than the first pauses of the back-off.
	for i, word := range []string{"a", "b", "c", "d"} {
		n.say(word)
		n.awaitSink(connector.StatusRetrying, int64(i+1))
	}
	want(t, len(receiver.Tries()), 1)

	receiver.AnswerWith(func(w http.ResponseWriter, r *http.Request) bool { return !webhooktest.Stall(w, r) })
	first := receiver.Tries()[0].ID
	check(t, skip("s", first))
	receiver.AwaitTries(2)
	wantError(t, skip("s", first), joberr.ErrConflict, "not \""+first)
	receiver.AnswerWith(accepts)
	check(t, skip("s", ""))
	receiver.WantTuples(texts("c", "d")...)
	n.awaitSink(connector.StatusRunning, 0)
}

func TestNewSinkStartsAtTheNextBatch(t *testing.T) {
	// This server runs no sink, so each one starts late.
	n, receiver := startSending(t, Config{ConnectorKinds: []connector.Kind{}}, accepts, echo)
	n.say("before")
	n.update(withSink(echo, "loud", 100), catalog.UpdateRequest{})
	n.say("dropped with the sink")
	n.update(echo, catalog.UpdateRequest{Discard: true, Timeout: time.Millisecond})
	n.update(withSink(echo, "quiet", 100), catalog.UpdateRequest{})
	n.say("in another feed")
	n.order(n.Catalog.Pause)
	n.push(`{"text":"accepted before"}`)
	n.update(withSink(echo, "loud", 100), catalog.UpdateRequest{})
	n.push(`{"text":"first"}`)
	n.order(n.Catalog.Resume)
	n.say("second")
	n.sweepAll("loud")
	n.wantCount(2, "tine.job_1_feeds")
	n.Close()

	n.config.ConnectorKinds = []connector.Kind{webhook.Kind{}}
	n.peer()
	receiver.WantTuples(texts("first", "second")...)
}

func TestSinkOfARebuildStartsAtTheBatchAfterItsPut(t *testing.T) {
	config, reached, open := gatedConfig()
	n, receiver := startSending(t, config, accepts, summing("{total: sum(n)}"))
	t.Cleanup(open)
	n.send(pushOf(`{"key":"a","n":2}`, waiting))
	n.update(withSink(gatedSum, "dead-letters", 100), rebuilding)
	await(t, "the rebuild to reach the gate", reached)
	n.update(summing("{total: sum(n)}"), catalog.UpdateRequest{})
	n.wantCount(0, "tine.sinks")

	n.update(withSink(gatedSum, "changes", 100), rebuilding)
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	n.sweepAll("changes")
	open()
	want(t, n.rebuilt().Version, 2)
	n.push(`{"key":"a","n":1}`)
	receiver.WantTuples(`{"key":"a","total":3}`, `{"key":"a","total":40}`)
}

func TestSinkOfABackfilledViewGetsItsRows(t *testing.T) {
	const keyed = "name: t\nsources: {in: {key: [text], fields: {text: text}}}\nviews:\n  one: select count(*) from \"in\"\n"
	n, receiver := startSending(t, Config{}, accepts, keyed)
	n.say("a")
	n.order(n.Catalog.Pause)
	n.update(withSink(keyed+`  two: {output: words, sql: select text from "in"}`, "words", 100), catalog.UpdateRequest{})
	want(t, strings.Contains(receiver.AwaitTries(1)[0].Body, `"text":"a"`), true)
}

func TestUpdateDropsUndeliveredItemsOnlyWithDiscard(t *testing.T) {
	n, receiver := startSending(t, Config{}, refuses, withSink(echo, "loud", 1))
	n.say("a", "b")
	for document, why := range map[string]string{echo: "it is removed (2 items)", withSink(echo, "quiet", 1): `it now reads "quiet" (2 items)`} {
		for _, rebuilds := range []bool{false, true} {
			_, err := n.tryUpdate(document, catalog.UpdateRequest{Rebuild: rebuilds, Timeout: time.Millisecond})
			wantError(t, err, joberr.ErrConflict, "sinks.s: what it has not delivered, because "+why)
			want(t, n.update(document, catalog.UpdateRequest{Rebuild: rebuilds, DryRun: true}).Refusal.Error(), err.Error())
		}
	}
	receiver.AnswerWith(accepts)
	n.awaitSink(connector.StatusRunning, 0)
	want(t, len(n.update(echo, catalog.UpdateRequest{}).Dropped), 0)
	receiver.WantTuples(texts("a", "b")...)
	n.wantCount(0, "tine.sinks")
}

func TestSwitchDropsNoItemsThatCameDuringTheRebuild(t *testing.T) {
	config, reached, open := gatedConfig()
	n, receiver := startSending(t, config, accepts, withSink(summing("{total: sum(n)}"), "changes", 100))
	t.Cleanup(open)
	n.send(pushOf(`{"key":"a","n":2}`, waiting))
	n.countComesTo(1, "tine.sinks WHERE delivered_batch = 1")
	n.update(gatedSum, rebuilding)
	await(t, "the rebuild to reach the gate", reached)
	receiver.AnswerWith(refuses)
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	open()
	want(t, strings.Contains(n.rebuilt().Job.Rebuild.Error, `"s" has 1;`), true)
	receiver.AnswerWith(accepts)
	receiver.WantTuples(`{"key":"a","total":2}`, `{"key":"a","total":3}`)
}

func TestFullSinkHoldsAllInputUpAndLosesNothing(t *testing.T) {
	config := Config{MaxRetainedOutputs: 20_000, LoadFrom: load.Places{t.TempDir()}, LoadEngines: []load.Engine{files.Connector{}}}
	n, receiver := startSending(t, config, refuses, withSink(echo+"retain: 1ms", "loud", 1))
	other := n.peer()
	tuples := []string{noise(20_000), noise(20_000)}
	keyed := pushOf(tuples[0], ingest.WriteOptions{IdempotencyKey: "k", Wait: true, Timeout: patience})
	n.send(keyed)
	other.send(pushOf(tuples[1], waiting))
	for _, node := range []server{n, other} {
		for _, key := range []string{"", "new"} {
			eventually(t, "the server knows of both batches", func() bool { return node.jobs.Cached("t").Log.Progress.Committed().BatchID == 2 })
			_, err := node.Writes.Push(t.Context(), pushOf(`{"text":"refused"}`, ingest.WriteOptions{IdempotencyKey: key}))
			wantError(t, err, joberr.ErrBacklog, `the sink "s" has 2 items`)
		}
		want(t, node.send(keyed).Replayed, true)
	}
	n.write("more.ndjson", `{"text":"loaded"}`)
	n.startLoad(load.Order{Path: "more.ndjson"})
	n.sweepAll("loud")
	receiver.AwaitTries(len(receiver.Tries()) + 2)
	want(t, n.status().AcceptedBatchID, 2)

	receiver.AnswerWith(accepts)
	receiver.WantTuples(slices.Concat(tuples, texts("loaded"))...)
	other.say("last")
	n.countComesTo(0, "tine.job_1_feeds")
}

func TestFullSinkIsAnOutageForIdleWindows(t *testing.T) {
	const idle = "  idle: {from: in, steps: [{each: {at: now()}}, {window: {size: 1d, time: at, idle: 1s, values: {n: count(*)}}}, output: windows]}\n"
	n, receiver := startSending(t, Config{MaxRetainedOutputs: 1}, refuses, withSink(echo+idle, "loud", 1))
	n.countComesTo(1, "tine.uptimes WHERE until > since")
	n.say("a")
	n.countComesTo(1, "tine.uptimes WHERE until < now() - interval '1.1 seconds'")
	receiver.AnswerWith(accepts)
	n.countComesTo(1, "tine.uptimes WHERE cardinality(earlier) > 0")
}

// A count of many chunks is saved, and each delivery must then take its part off that.
func TestLagStaysExactWhileASavedCountIsDelivered(t *testing.T) {
	allowed := make(chan struct{}, 1)
	n, receiver := startSending(t, Config{}, func(w http.ResponseWriter, r *http.Request) bool {
		select {
		case <-allowed:
		case <-r.Context().Done():
		}
		return accepts(w, r)
	}, withSink(echo+"batch_size: 2", "loud", 101))
	words := slices.Repeat([]string{"a"}, 600)
	n.say(words...)
	left := int64(len(words))
	for tries := 1; left > 0; tries++ {
		request := receiver.AwaitTries(tries)[tries-1]
		all, err := n.store.Undelivered(t.Context(), 1)
		check(t, err)
		want(t, all[0].Items, left)
		want(t, all[0].Bytes, n.numbers()(fmt.Sprint("SELECT sum(length(data)) FROM tine.job_1_feeds WHERE batch_id >= ", request.Items[0].BatchID)))
		n.countComesTo(1, "tine.sinks WHERE items > 0")
		left -= int64(len(request.Items))
		allowed <- struct{}{}
	}
	n.awaitSink(connector.StatusRunning, 0)
	receiver.WantTuples(texts(words...)...)
}
