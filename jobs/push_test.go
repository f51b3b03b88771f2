package jobs

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func TestReceiptTellsWhatThePushDid(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals+"batch_size: 2\n")
	want(t, n.send(pushOf(`{"key":"a","n":5}`, waiting)).DeadLetters, 0)
	request := pushOf(`{"key":"a","n":1,"colour":1}
		{"key":"a","n":0}
		{"key":"a","n":"many"}
		{"key":"a","n":2}`, ingest.WriteOptions{IdempotencyKey: "k", Timeout: patience})
	request.SkipInvalid, request.Return = true, []string{"changes"}
	for _, replayed := range []bool{false, true} {
		r := n.send(request)
		want(t, r.Replayed, replayed)
		want(t, fmt.Sprint(r.BatchID, r.Accepted, r.Rejected, r.IgnoredFields, r.Committed, r.DeadLetters), "3 3 1 [colour] true 2")
		want(t, fmt.Sprintf("%s", r.Outputs["changes"]), `[{"key":"a","total":6} {"key":"a","total":8}]`)
		want(t, n.send(pushOf(`{"key":"a","n":5}`, waiting)).DeadLetters, 0)
	}
}

func TestRefusedPushStoresNothing(t *testing.T) {
	t.Parallel()
	n, ctx := startWith(t, totals), t.Context()
	first := pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{IdempotencyKey: "k"})
	n.send(first)
	for _, c := range []struct {
		change func(*ingest.PushRequest)
		kind   error
		words  string
	}{
		{func(r *ingest.PushRequest) { r.Body = []byte(`{"key":"a","n":2}`) }, joberr.ErrInvalid, "batch 1"},
		{func(r *ingest.PushRequest) { r.SkipInvalid = true }, joberr.ErrInvalid, "Idempotency-Key"},
		{func(r *ingest.PushRequest) { r.Source = "inn" }, joberr.ErrNotFound, `did you mean "in"`},
		{func(r *ingest.PushRequest) { r.Return = []string{"change"} }, joberr.ErrBadParameter, `did you mean "changes"`},
	} {
		request := first
		c.change(&request)
		_, err := n.Writes.Push(ctx, request)
		wantError(t, err, c.kind, c.words)
	}
	_, err := n.Writes.Push(ctx, pushOf(`{"key":"a","n":1}{"key":"a"}`, ingest.WriteOptions{}))
	_, invalid := errors.AsType[*codec.InvalidError](err)
	want(t, invalid, true)
	want(t, n.status().AcceptedBatchID, 1)
}

func TestSourcesAreCutSideBySide(t *testing.T) {
	t.Parallel()
	n := startWith(t, `
name: t
batch_size: 2
sources: {a: {fields: {n: int}}, b: {fields: {n: int}}, c: {fields: {n: int}}}
streams:
  ab: {merge: [a, b], steps: [aggregate: {sum: sum(n)}, output: sums]}
  cs: {from: c, steps: [aggregate: {n: count(*)}, output: counts]}
`)
	for _, from := range []server{n, n.peer()} { // the owner finds the second push in the log only
		request := pushOf(`{"a": [{"n":1},{"n":2},{"n":4},{"n":8},{"n":16}], "b": [{"n":100}]}`, waiting)
		request.Source, request.Return = "", []string{"sums", "counts"}
		want(t, fmt.Sprintf("%s", from.send(request).Outputs), `map[counts:[] sums:[{"sum":103} {"sum":12} {"sum":16}]]`)
		request.Body = []byte(`{"c": []}`)
		want(t, fmt.Sprintf("%s", from.send(request).Outputs), `map[counts:[{"n":0}] sums:[]]`)
	}
}

func TestRacedKeysAreStoredOnce(t *testing.T) {
	t.Parallel()
	const keys, racers = 30, 6
	n := startWith(t, totals)
	nodes := []server{n, n.peer()}
	var firsts atomic.Int64
	var ids [keys][racers]store.BatchID
	var clients sync.WaitGroup
	for key := range keys {
		for racer := range racers {
			clients.Go(func() {
				receipt, err := nodes[racer%2].Writes.Push(t.Context(), pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{IdempotencyKey: fmt.Sprint(key)}))
				if err != nil {
					t.Error(err)
				} else if ids[key][racer] = receipt.BatchID; !receipt.Replayed {
					firsts.Add(1)
				}
			})
		}
	}
	clients.Wait()
	for _, answers := range ids {
		for _, id := range answers {
			want(t, id, answers[0])
		}
	}
	want(t, firsts.Load(), keys)
	want(t, n.status().AcceptedBatchID, keys)
	want(t, n.totals(keys), fmt.Sprintf(`{"key":"a","total":%d}`, keys))
}

func TestStalledJobTakesPushesUpToItsBacklog(t *testing.T) {
	t.Parallel()
	n, ctx := start(t, Config{MaxBacklog: 1}), t.Context()
	n.create(totals)
	release := n.holdCommits()
	want(t, n.send(pushOf(`{"key":"a","n":1}{"key":"a","n":1}`, ingest.WriteOptions{Wait: true})).Committed, false)
	want(t, n.status().Lag, 2)
	_, err := n.Writes.Push(ctx, pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{}))
	wantError(t, err, joberr.ErrBacklog, "limit")
	_, err = n.Reads.ReadState(ctx, read.StateRequest{Topology: "t", State: "totals", Limit: 1, Freshness: read.Freshness{After: 1}})
	wantError(t, err, joberr.ErrTimeout, "batch 1")

	release()
	want(t, n.totals(1), `{"key":"a","total":2}`)
	want(t, n.push(`{"key":"a","n":1}`), 2)
}

func TestDrainEndsWaitsAndCloseEndsPushes(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	release := n.holdCommits()
	n.Drain()
	want(t, n.send(pushOf(`{"key":"a","n":1}`, waiting)).Committed, false)
	release()
	n.Close()
	_, err := n.Writes.Push(t.Context(), pushOf(`[]`, waiting))
	wantError(t, err, joberr.ErrUnavailable, "")
}

func BenchmarkPush(b *testing.B) {
	for _, c := range []struct {
		clients, tuples int
		options         ingest.WriteOptions
	}{{1, 1, waiting}, {64, 1, ingest.WriteOptions{}}, {16, 1000, ingest.WriteOptions{}}} {
		b.Run(fmt.Sprintf("clients=%d,tuples=%d,wait=%t", c.clients, c.tuples, c.options.Wait), func(b *testing.B) {
			n := startWith(b, strings.Replace(totals, "      - output: changes\n", "", 1))
			request := pushOf(strings.Repeat(`{"key":"a","n":1}`+"\n", c.tuples), c.options)
			var sent atomic.Int64
			var clients sync.WaitGroup
			b.ResetTimer()
			for range c.clients {
				clients.Go(func() {
					for sent.Add(1) <= int64(b.N) {
						if _, err := n.Writes.Push(b.Context(), request); err != nil {
							b.Error(err)
						}
					}
				})
			}
			clients.Wait()
			n.totals(store.BatchID(b.N))
			b.StopTimer()
		})
	}
}
