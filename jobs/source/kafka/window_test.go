package kafka

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/ingest"
)

// minutes counts in windows whose time is computed, so that neither a field nor a record's timestamp could stand in for it.
const minutes = `
name: t
sources:
  in: {fields: {at: text}, kafka: {connection: bus, topic: events}}
streams:
  minutes:
    from: in
    steps:
      - map: {at: "cast(at as timestamp)"}
      - window: {size: 1m, time: at, values: {n: count(*)}}
      - output: closed
      - persistent_aggregate: {state: totals, values: {windows: count(*), tuples: sum(n)}}
`

// seconds returns a value for each of those from one to before another, with so many bytes that no field takes.
func seconds(from, to, padding int) (values []string) {
	for second := from; second < to; second++ {
		at := time.Date(2024, 1, 1, 0, 0, second, 0, time.UTC)
		values = append(values, fmt.Sprintf(`{"at":"%s","padding":"%s"}`, at.Format(time.RFC3339), strings.Repeat("x", padding)))
	}
	return values
}

// withUnevenPartitions has 601 seconds in each of three partitions. The first is read in one round, and the last takes several.
func withUnevenPartitions(t *testing.T) *cluster {
	c := newCluster(t, 4)
	c.producer = c.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for partition, padding := range []int{0, 5000, 15_000} {
		c.produce(int32(partition), seconds(0, 601, padding)...)
	}
	return c
}

func TestAWindowWaitsForTheSlowestPartitionAndNoLonger(t *testing.T) {
	t.Parallel()
	s := withUnevenPartitions(t).serve(minutes)
	s.awaitRows("totals", `{"windows":10,"tuples":1800}`)
	s.wantDeadLetters()
	if closed := s.feed("closed"); closed[0].BatchID == closed[9].BatchID {
		t.Errorf("no window closed before batch %d, although every partition had passed some", closed[0].BatchID)
	}
}

func TestAWindowWaitsThroughRestartsAndSmallBatches(t *testing.T) {
	t.Parallel()
	c := withUnevenPartitions(t)
	s := newServer(t, jobs.Config{MaxBacklog: 2}, "bus=kafka://"+c.hosts())
	s.put(minutes+"batch_size: 50\n", catalog.UpdateRequest{})
	await(t, func() string { return s.rows("totals") }, func(got string) bool { return got != "" && !strings.Contains(got, `"windows":0`) }, "a window")
	s.whileStopped(func() {})
	s.awaitRows("totals", `{"windows":10,"tuples":1800}`)

	// These partitions share an entry, which batch_size cuts.
	s.whileStopped(func() {
		for partition := range int32(4) {
			c.produce(partition, seconds(601, 781, 0)...)
		}
	})
	s.awaitRows("totals", `{"windows":13,"tuples":2519}`)
	s.wantDeadLetters()
}

func TestWindowsCloseWhileARoundCannotServeEveryPartition(t *testing.T) {
	t.Parallel()
	const partitions = 40
	c := newCluster(t, partitions, kfake.NumBrokers(1))
	c.producer = c.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for partition := range int32(partitions) {
		c.produce(partition, seconds(0, 121, 2500)...)
		c.produce(partition, seconds(121, 241, 2500)...)
	}
	s := c.serve(minutes)
	s.awaitRows("totals", `{"windows":4,"tuples":9600}`)
	s.wantDeadLetters()
	if closed := s.feed("closed"); closed[0].BatchID == closed[3].BatchID {
		t.Errorf("no window closed before batch %d", closed[0].BatchID)
	}
}

func TestAWindowWaitsForAnOpenTransaction(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	end := c.begin("slow", 0, seconds(0, 60, 0)...)
	c.produce(1, seconds(0, 121, 0)...)
	s := c.serve(minutes)
	awaitWords(t, s.checkpoints, `"next":121,`)
	end(kgo.TryCommit)
	s.awaitRows("totals", `{"windows":2,"tuples":180}`)

	end = c.begin("aborted", 0, seconds(120, 121, 0)...)
	c.produce(1, seconds(121, 181, 0)...)
	awaitWords(t, s.checkpoints, `"next":181,`)
	end(kgo.TryAbort)
	s.awaitRows("totals", `{"windows":3,"tuples":240}`)
	s.wantDeadLetters()
}

func TestAWindowThatARebuildAddsWaitsToo(t *testing.T) {
	t.Parallel()
	s := withUnevenPartitions(t).serve(strings.NewReplacer("n: int", "at: text", ", sum: sum(n)", "").Replace(totals))
	s.awaitRows("totals", `{"count":1803}`)
	s.put(minutes, catalog.UpdateRequest{Rebuild: true, Discard: true})
	awaitEqual(t, s.version, "2")
	s.wantRows("totals", `{"windows":10,"tuples":1800}`)
}

func TestOpenWindowsOutlastTheAddingAndRemovingOfATopic(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	pushed := strings.Replace(minutes, ", kafka: {connection: bus, topic: events}", "", 1)
	s := c.serve(pushed)
	push := func(values []string) {
		_, err := s.Writes.Push(t.Context(), ingest.PushRequest{Topology: "t", Source: "in", Body: []byte(strings.Join(values, "\n")), Format: codec.JSON})
		check(t, err)
	}
	push(seconds(0, 30, 0))
	s.put(minutes, catalog.UpdateRequest{})
	c.produce(0, seconds(30, 90, 0)...)
	s.awaitRows("totals", `{"windows":1,"tuples":60}`)
	s.put(pushed, catalog.UpdateRequest{})
	push(seconds(90, 121, 0))
	s.wantRows("totals", `{"windows":2,"tuples":120}`)
}

func TestAWindowWaitsForATopicWhoseBrokersDoNotAnswer(t *testing.T) {
	t.Parallel()
	quick, slow := newCluster(t, 1), newCluster(t, 1)
	quick.produce(0, seconds(0, 181, 0)...)
	slow.produce(0, seconds(0, 100, 0)...)
	allow := slow.refuseFetches()
	s := newServer(t, jobs.Config{}, "bus=kafka://"+quick.hosts(), "slow=kafka://"+slow.hosts())
	s.put(strings.NewReplacer("streams:", "  more: {fields: {at: text}, kafka: {connection: slow, topic: events}}\nstreams:",
		"from: in", "merge: [in, more]").Replace(minutes), catalog.UpdateRequest{})
	awaitWords(t, s.checkpoints, `"next":181,`)
	allow()
	s.awaitRows("totals", `{"windows":3,"tuples":280}`)
	s.wantDeadLetters()
}

func TestAnOutageOfTheConnectorIsNoSilence(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	// Silence would close the window after 3 seconds. If the machine is too slow to start the outage before that, the test
	// tries again with a later window.
	s := c.serve(strings.Replace(minutes, "size: 1m", "size: 3s, idle: 300ms, state: open", 1))
	for day, sent := 0, 0; ; day++ {
		value := seconds(day*86_400, day*86_400+1, 0)[0]
		c.produce(0, value)
		sent++
		awaitWords(t, s.checkpoints, fmt.Sprintf(`"next":%d,`, sent))
		allow := c.refuseFetches()
		c.produce(0, value)
		sent++
		s.awaitStatus("retrying 1")
		began, isOpen := s.query(`SELECT now()::text`), s.rows("open") != ""
		awaitEqual(t, func() string { return s.query(fmt.Sprintf(`SELECT (now() > '%s'::timestamptz + '4s')::text`, began)) }, "true")
		if isOpen && s.rows("open") == "" {
			t.Fatal("idle has closed the window while a record for it was in the topic")
		}
		allow()
		awaitWords(t, s.checkpoints, fmt.Sprintf(`"next":%d,`, sent))
		s.awaitRows("open", "")
		if isOpen {
			return
		}
	}
}

// refuseFetches makes the brokers fail every fetch until the result is called.
func (c *cluster) refuseFetches() (allow func()) {
	var allowed atomic.Bool
	c.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ErrorCode = kerr.UnknownServerError.Code
		return response, nil, !allowed.Load()
	})
	return func() { allowed.Store(true) }
}
