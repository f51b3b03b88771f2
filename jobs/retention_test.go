package jobs

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
)

const echo = `
name: t
sources: {in: {fields: {text: text}}}
streams:
  loud: {from: in, steps: [output: loud]}
  quiet: {from: in, steps: [filter: "text = 'hush'", output: quiet]}
`

// noise is a tuple of about this many bytes, which do not compress.
func noise(bytes int) string {
	var text strings.Builder
	for text.Len() < bytes {
		text.WriteString(rand.Text())
	}
	return `{"text":"` + text.String() + `"}`
}

func TestOldBatchesAndOutputsGo(t *testing.T) {
	t.Parallel()
	n, ctx := startWith(t, echo+"retain: 1ms\n"), t.Context()
	number := n.numbers()
	early := n.feed(read.FeedRequest{Output: "loud", Limit: 1}).Cursor
	request := pushOf(`{"text":"a"}`+"\noops", ingest.WriteOptions{IdempotencyKey: "k", Timeout: patience})
	request.SkipInvalid, request.Return = true, []string{"loud"}
	n.send(request)
	late := n.feed(read.FeedRequest{Output: "loud", Limit: 1}).Cursor
	n.order(n.Catalog.Pause)
	n.push(`{"text":"hush"}`)
	eventually(t, "only the unprocessed batch is left", func() bool {
		return number(`SELECT (SELECT sum(last_id) FROM tine.job_1_log) + 10 * (SELECT count(*) FROM tine.job_1_feeds)`) == 2
	})
	for _, gone := range []read.FeedRequest{{Output: "loud", Cursor: early}, {Output: "loud", FromBatch: 1}, {FromBatch: 1}} {
		gone.Topology, gone.Limit = "t", 1
		_, err := n.Reads.ReadFeed(ctx, gone)
		wantError(t, err, joberr.ErrGone, "from_batch=2")
	}
	for _, kept := range []read.FeedRequest{{Output: "loud", Cursor: late}, {Output: "loud"}, {Output: "quiet", FromBatch: 1}} {
		kept.Limit = 1
		want(t, len(n.feed(kept).Items), 0)
	}
	r := n.send(request)
	want(t, fmt.Sprint(r.Replayed, r.Committed, r.DeadLetters, r.Incomplete), "true true 1 [loud]")
}

func TestCapsKeepTheDatabaseFromGrowing(t *testing.T) {
	t.Parallel()
	const limit, size, perRound = 500_000, 100_000, 30
	n := start(t, Config{MaxRetainedBatches: limit, MaxRetainedOutputs: limit})
	n.create(echo)
	number := n.numbers()
	n.push(`{"text":"hush"}`)
	for range 3 {
		for range perRound {
			n.send(pushOf(noise(size), waiting))
		}
		eventually(t, "the caps hold", func() bool {
			return number(`SELECT greatest((SELECT sum(length(data)) FROM tine.job_1_log), (SELECT sum(length(data)) FROM tine.job_1_feeds))`) <= limit
		})
	}
	eventually(t, "the janitor has vacuumed", func() bool {
		return number(`SELECT min(vacuum_count) FROM pg_stat_all_tables WHERE relid IN (
			SELECT reltoastrelid FROM pg_class WHERE relname IN ('job_1_log', 'job_1_feeds'))`) > 0
	})
	loud := n.feed(read.FeedRequest{Output: "loud", Limit: 100}).Items
	want(t, len(loud) >= limit/size-1 && loud[len(loud)-1].BatchID == 1+3*perRound, true)
	want(t, len(n.feed(read.FeedRequest{Output: "quiet", Limit: 100}).Items), 1)
	want(t, number(`SELECT count(*) FROM tine.job_1_log`) >= limit/size-1, true)
}

func TestReturnIsBounded(t *testing.T) {
	t.Parallel()
	n := start(t, Config{MaxReturnBytes: 10_000})
	n.create(echo)
	request := pushOf(strings.Repeat(noise(1000), 100), waiting)
	request.Return = []string{"loud"}
	receipt := n.send(request)
	want(t, fmt.Sprint(receipt.Committed, len(receipt.Outputs["loud"]), receipt.Incomplete), "true 9 [loud]")
	want(t, len(n.feed(read.FeedRequest{Output: "loud", FromBatch: 1, Limit: 1000}).Items), 100)
}

func TestDamagedChunkIsRefused(t *testing.T) {
	t.Parallel()
	n := startWith(t, echo)
	n.send(pushOf(`{"text":"a"}`, waiting))
	n.session(`UPDATE tine.job_1_feeds SET data = set_bit(data, 99, 1 - get_bit(data, 99))`)
	_, err := n.Reads.ReadFeed(t.Context(), read.FeedRequest{Topology: "t", Output: "loud", Limit: 1})
	wantError(t, err, joberr.ErrCorrupt, "checksum")
}
