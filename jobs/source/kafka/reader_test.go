package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/catalog"
)

func TestEachRecordCountsOnceThroughRestartsAndNewLeaders(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	for _, key := range []kmsg.Key{kmsg.JoinGroup, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.ConsumerGroupHeartbeat} {
		c.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			t.Errorf("the connector has used a consumer group: %s", key.Name())
			return nil, nil, false
		})
	}
	c.produce(0, numbers(1, 10)...)
	c.produce(2, numbers(11, 20)...)
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(20))
	s.whileStopped(func() {
		c.ShufflePartitionLeaders()
		c.produce(0, numbers(21, 30)...)
	})
	for n := 31; n <= 40; n++ {
		c.ShufflePartitionLeaders()
		c.produce(int32(n%3), numbers(n, n)...)
		s.awaitRows("totals", sumTo(n))
	}
	s.awaitStatus("running 0")
}

func TestLatestIsFixedOnceAndANewPartitionIsReadWhole(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.produce(0, numbers(100, 110)...)
	s := c.serve(with(totals, "start: latest"))
	s.awaitStatus("running")
	s.whileStopped(func() {
		c.produce(0, numbers(1, 2)...)
		c.produce(1, numbers(3, 4)...)
		c.growTo(3)
		c.produce(2, numbers(5, 6)...)
	})
	s.awaitRows("totals", sumTo(6))
	c.growTo(4)
	c.produce(3, numbers(7, 8)...)
	s.awaitRows("totals", sumTo(8))
}

func TestATopicThatIsMadeLaterIsReadWhole(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	check(t, c.DeleteTopic("events"))
	s := c.serve(with(totals, "start: latest"))
	s.awaitStatus("failed", `no such topic: "events"`)
	s.whileStopped(func() {
		check(t, c.CreateTopic("events", 1, nil))
		c.produce(0, numbers(1, 3)...)
	})
	s.awaitRows("totals", sumTo(3))
}

func TestOnlyCommittedRecordsCountAndTheLagReachesZero(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.begin("a", 0, numbers(100, 104)...)(kgo.TryAbort)
	c.begin("b", 0, numbers(1, 2)...)(kgo.TryCommit)
	end := c.begin("c", 0, numbers(5, 6)...)
	c.produce(0, numbers(7, 7)...)
	c.produce(1, numbers(3, 4)...)
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(4))
	end(kgo.TryCommit)
	c.begin("d", 1, numbers(200, 204)...)(kgo.TryAbort)
	s.awaitRows("totals", sumTo(7))

	// Had the offsets stopped before the aborted records, their removal would be a loss.
	awaitWords(t, s.checkpoints, `{"next":8,`)
	s.whileStopped(func() { check(t, c.DeleteRecords("events", 1, 8)) })
	c.produce(1, numbers(8, 8)...)
	s.awaitRows("totals", sumTo(8))
	s.awaitStatus("running 0")
	s.wantDeadLetters()
}

func TestARecordIsOneValueOrADeadLetter(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.produce(1, `{"n":1}`, `{"n":100} {"n":100}`, `[{"n":100}]`, `{"n":`, `100}`, "{\n \"n\": 2\n}\n", ``, `{"n":"many"}`, "\xff\x00", `{"n":3}`)
	c.send(&kgo.Record{Partition: 1, Key: []byte("1")})
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(3))
	awaitEqual(t, func() string { return fmt.Sprint(len(s.feed(""))) }, "8")
	s.wantDeadLetters(
		"partition 1, offset 1: malformed JSON", "partition 1, offset 2: a tuple must be a JSON object", "partition 1, offset 3: malformed JSON",
		"partition 1, offset 4: malformed JSON", "partition 1, offset 6: it is empty", `partition 1, offset 7: field "n"`,
		"partition 1, offset 8: malformed JSON", "partition 1, offset 10: the record has no value, and the source has no key")
}

func TestFieldsComeFromEachRecordsHeaders(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	send := func(value string, headers ...string) {
		record := put(value)
		for pair := range slices.Chunk(headers, 2) {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
		}
		c.send(record)
	}
	send(`{"n":1}`, "ce_id", "1", "kind", "old", "KIND", "100%")
	send(`{"n":2}`, "ce_id", "2")
	send(`{"n":3,"id":3}`)
	send(`{"n":4}`, "ce_id", "four")
	send(`{"n":5,"kind":"in the value"}`, "ce_id", "5")
	send(`{"n":6}`, "ce_id", "6")
	c.send(deletion("6"))
	s := c.serve(`{name: t, sources: {in: {key: [id], kafka: {connection: bus, topic: events},
  fields: {id: {type: int, header: ce_id}, kind: {type: text, header: kind, default: none}, n: int}}}}`)
	s.awaitRows("in", `{"id":1,"kind":"100%","n":1} {"id":2,"kind":"none","n":2} {"id":5,"kind":"none","n":5}`)
	s.wantDeadLetters(`partition 0, offset 2: field "id": is required, but there is no header`, `partition 0, offset 3: field "id": in the header`)
}

func TestOffsetsBelongToTheirTopicAndConnection(t *testing.T) {
	t.Parallel()
	c, other := newCluster(t, 1), newCluster(t, 1)
	check(t, c.CreateTopic("more", 1, nil))
	s := newServer(t, jobs.Config{}, "bus=kafka://"+c.hosts(), "other=kafka://"+other.hosts())
	c.produce(0, numbers(1, 2)...)
	s.put(totals, catalog.UpdateRequest{})
	s.awaitRows("totals", sumTo(2))

	c.producer = c.client(kgo.DefaultProduceTopic("more"))
	c.produce(0, numbers(3, 5)...)
	s.put(strings.Replace(totals, "events", "more", 1), catalog.UpdateRequest{})
	s.awaitRows("totals", sumTo(5))

	other.produce(0, numbers(6, 8)...)
	s.put(strings.Replace(totals, "bus", "other", 1), catalog.UpdateRequest{})
	s.awaitRows("totals", sumTo(8))

	c.producer = c.client()
	c.produce(0, numbers(9, 9)...)
	s.put(totals, catalog.UpdateRequest{})
	s.awaitRows("totals", sumTo(9))
}

func TestBatchSizeCutsTheRecords(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.produce(0, numbers(1, 10)...)
	s := c.serve(totals + "batch_size: 3\n")
	s.awaitRows("totals", sumTo(10))
	if batches := s.topology().Job.AcceptedBatchID; batches != 4 {
		t.Errorf("10 records made %d batches", batches)
	}
}

func TestItWaitsAtAFullBacklogAndGoesOnCountingTheLag(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	s := newServer(t, jobs.Config{MaxBacklog: 2}, "bus=kafka://"+c.hosts())
	s.put(totals, catalog.UpdateRequest{})
	_, err := s.Catalog.Pause(t.Context(), "t")
	check(t, err)
	c.produce(0, numbers(1, 1)...)
	awaitWords(t, s.checkpoints, `"next":1,`)
	c.produce(0, numbers(2, 11)...)
	s.awaitStatus("running 10")
	c.produce(0, numbers(12, 31)...)
	s.awaitStatus("running 30")
	_, err = s.Catalog.Resume(t.Context(), "t")
	check(t, err)
	s.awaitRows("totals", sumTo(31))
	s.awaitStatus("running 0")
}

func TestRecordsThatGrowWhenUnpackedAreTakenInParts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.producer = c.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	const count = 40
	for n := 1; n <= count; n++ {
		c.produce(0, fmt.Sprintf(`{"n":%d,"unread":"%s"}`, n, strings.Repeat("x", 500_000)))
	}
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(count))
	if batches := s.topology().Job.AcceptedBatchID; batches != 3 {
		t.Errorf("20 MB in one answer made %d batches", batches)
	}
}

// BenchmarkCatchingUp includes the work of kfake and of Postgres.
func BenchmarkCatchingUp(b *testing.B) {
	const count, partitions = 2_000_000, 6
	c := newCluster(b, partitions)
	c.producer = c.client(kgo.ProducerLinger(10 * time.Millisecond))
	for n := 1; n <= count; n++ {
		value := fmt.Appendf(nil, `{"n":%d,"user":"user-%d","page":"/products/%d","at":"2026-01-01T00:00:00Z"}`, n, n%10_000, n%977)
		c.producer.Produce(b.Context(), &kgo.Record{Partition: int32(n % partitions), Value: value}, nil)
	}
	check(b, c.producer.Flush(b.Context()))
	for b.Loop() {
		b.StopTimer()
		s := newServer(b, jobs.Config{}, "bus=kafka://"+c.hosts())
		b.StartTimer()
		s.put(strings.Replace(totals, "{n: int}", "{n: int, user: text, page: text, at: timestamp}", 1), catalog.UpdateRequest{})
		s.awaitRows("totals", sumTo(count))
	}
	b.ReportMetric(float64(b.N)*count/b.Elapsed().Seconds(), "records/s")
}
