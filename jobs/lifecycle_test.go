package jobs

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func TestCreateListDelete(t *testing.T) {
	t.Parallel()
	n, ctx := startWith(t, totals), t.Context()
	_, created, err := n.Catalog.Create(ctx, []byte("# the same\n"+totals))
	check(t, err)
	want(t, created, false)
	_, _, err = n.Catalog.Create(ctx, []byte(strings.Replace(totals, "100 / n", "10 / n", 1)))
	wantError(t, err, joberr.ErrConflict, `"t"`)

	n.create(strings.Replace(totals, "name: t", "name: a", 1))
	all, err := n.Catalog.List(ctx)
	check(t, err)
	want(t, fmt.Sprintf("%d %s %s %s", len(all), all[0].Name, all[1].Name, all[1].Job.Status), "2 a t running")

	check(t, n.Catalog.Delete(ctx, "t", catalog.DeleteOptions{}))
	wantError(t, n.Catalog.Delete(ctx, "t", catalog.DeleteOptions{}), joberr.ErrNotFound, `no topology "t"`)
	_, err = n.Writes.Push(ctx, pushOf(`[]`, ingest.WriteOptions{}))
	wantError(t, err, joberr.ErrNotFound, `no topology "t"`)
}

func TestRecreatedTopologyStartsFromNothing(t *testing.T) {
	t.Parallel()
	n, ctx := startWith(t, totals), t.Context()
	other := n.peer()
	keyed := pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{IdempotencyKey: "k", Wait: true, Timeout: patience})
	other.send(keyed)
	other.push(`{"key":"b","n":1}`)
	check(t, n.Catalog.Delete(ctx, "t", catalog.DeleteOptions{}))
	n.create(totals)

	// The other server still has the old job in mind.
	receipt := other.send(keyed)
	want(t, fmt.Sprint(receipt.BatchID, receipt.Replayed, receipt.Committed), "1 false true")
	want(t, other.totals(1), `{"key":"a","total":1}`)
}

func TestDeleteEndsWaits(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	j := n.jobs.Cached("t")
	outcome := make(chan error)
	go func() { outcome <- joberr.FromStore(j.Await(t.Context(), 1, patience), "t") }()
	check(t, n.Catalog.Delete(t.Context(), "t", catalog.DeleteOptions{}))
	wantError(t, <-outcome, joberr.ErrNotFound, "no topology")
}

func TestJobResumes(t *testing.T) {
	for name, end := range map[string]func(server){"after Close": server.Close, "after a kill": server.kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startWith(t, totals+"batch_size: 2\n")
			n.send(pushOf(`{"key":"a","n":1}`, waiting))
			request := pushOf(strings.Repeat(`{"key":"a","n":10}`+"\n", 501)+"oops", ingest.WriteOptions{IdempotencyKey: "k"})
			request.SkipInvalid = true
			n.send(request)
			end(n)

			n = n.peer()
			request.Wait, request.Timeout = true, patience
			receipt := n.send(request)
			want(t, fmt.Sprint(receipt.BatchID, receipt.Replayed, receipt.Accepted, receipt.Rejected, receipt.DeadLetters), "252 true 501 1 1")
			want(t, n.totals(0), `{"key":"a","total":5011}`)
			want(t, n.status().Lag, 0)
		})
	}
}

// Two servers push while the owner loses its claim and its connections again and again, with a cache far too small.
func TestEachPushCountsOnceUnderFaults(t *testing.T) {
	t.Parallel()
	const clients, pushes, keys = 6, 25, 40
	n := start(t, Config{Memory: 16 << 10, Logger: slog.New(slog.DiscardHandler)})
	n.create(totals)
	nodes, saboteur := []server{n, n.peer()}, n.session("")
	var body string
	for key := range keys {
		body += fmt.Sprintf(`{"key":"%02d","n":1}`, key)
	}
	acknowledged := make(chan store.BatchID)
	for client := range clients {
		go func() {
			for i := 0; i < pushes && t.Context().Err() == nil; {
				options := ingest.WriteOptions{IdempotencyKey: fmt.Sprint(client, "-", i), Wait: i%5 == 0, Timeout: patience}
				if receipt, err := nodes[client%2].Writes.Push(t.Context(), pushOf(body, options)); err == nil {
					acknowledged <- receipt.BatchID
					i++
				}
			}
		}()
	}
	ids := map[store.BatchID]bool{}
	for i := range clients * pushes {
		ids[<-acknowledged] = true
		sabotage := `UPDATE tine.progress SET token = 0`
		if i%50 == 10 {
			sabotage = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`
		}
		if i%10 == 0 {
			_, err := saboteur.Exec(t.Context(), sabotage)
			check(t, err)
		}
	}
	reader := n.peer()
	want(t, len(ids), clients*pushes)
	want(t, strings.Count(reader.totals(clients*pushes), fmt.Sprintf(`"total":%d}`, clients*pushes)), keys)
	want(t, reader.status().AcceptedBatchID, clients*pushes)
	want(t, len(reader.feed(read.FeedRequest{Output: "changes", Limit: 100_000}).Items), clients*pushes*keys)
}

const guarded = `
name: t
sources:
  in:
    fields: {key: text, n: int}
streams:
  totals:
    from: in
    steps:
      - call: {function: positive, input: [n]}
      - group_by: [key]
      - persistent_aggregate: {state: totals, values: {total: sum(n)}}
`

func startGuarded(t *testing.T) server {
	operators := &operator.Registry{}
	operators.AddFilter("positive", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(input operator.Tuple) (bool, error) {
			if input[0].(int64) < 0 {
				panic("negative")
			}
			return true, nil
		}, nil
	})
	n := start(t, Config{Operators: operators})
	n.create(guarded + "batch_size: 1\n")
	return n
}

func TestFailedJobKeepsTheBatchesBeforeTheFault(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	receipt := n.send(pushOf(`{"key":"a","n":1}{"key":"a","n":2}{"key":"a","n":-1}{"key":"a","n":4}`, waiting))
	want(t, receipt.Committed, false)
	want(t, n.push(`{"key":"a","n":8}`), 5)
	n.Close()

	n = n.peer()
	status := n.status()
	want(t, fmt.Sprintln(status.Status, status.CommittedBatchID, status.Lag), "failed 2 3\n")
	want(t, strings.Contains(status.Error, "batch 3, step streams.totals.steps[0]") && strings.Contains(status.Error, "negative"), true)
	want(t, n.totals(2), `{"key":"a","total":3}`)
	_, err := n.Reads.ReadState(t.Context(), read.StateRequest{Topology: "t", State: "totals", Limit: 1, Freshness: read.Freshness{After: 3, Timeout: patience}})
	wantError(t, err, joberr.ErrTimeout, "the job has failed")
}

func TestRefusedCommitFailsTheBatchAtFault(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals+"batch_size: 1\n")
	n.session(`ALTER TABLE tine.job_1_generation_1_state_0 ADD CHECK (1 / (c0 <> 'poison')::int = 1)`)
	n.send(pushOf(`{"key":"a","n":1}{"key":"a","n":2}{"key":"poison","n":1}{"key":"a","n":4}`, waiting))
	want(t, strings.HasPrefix(n.status().Error, "batch 3: the database refused"), true)
	want(t, n.totals(0), `{"key":"a","total":3}`)
}

func TestServerWithoutAnOperatorLeavesTheJobAlone(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	n.Close()
	plain := start(t, Config{DatabaseURL: n.config.DatabaseURL})
	want(t, plain.status().Status, "failed")
	_, err := plain.Writes.Push(t.Context(), pushOf(`[]`, waiting))
	wantError(t, err, joberr.ErrConflict, "positive")
	want(t, n.peer().send(pushOf(`{"key":"a","n":1}`, waiting)).Committed, true)
}

func TestDamagedLogFailsTheJob(t *testing.T) {
	for cause, damage := range map[string]string{
		"checksum": `UPDATE tine.job_1_log SET data = set_bit(data, 99, 1 - get_bit(data, 99)) WHERE last_id = 3`,
		"format 9": `UPDATE tine.job_1_log SET data = set_byte(data, 0, 9) WHERE last_id = 3`,
		"missing":  `DELETE FROM tine.job_1_log WHERE last_id = 3`,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			n := startWith(t, totals)
			n.send(pushOf(`{"key":"a","n":1}`, waiting))
			n.order(n.Catalog.Pause)
			for range 3 {
				n.push(`{"key":"a","n":1}`)
			}
			n.session(damage)
			n.order(n.Catalog.Resume)
			_, err := n.Reads.ReadState(t.Context(), read.StateRequest{Topology: "t", State: "totals", Limit: 1, Freshness: read.Freshness{After: 4, Timeout: patience}})
			wantError(t, err, joberr.ErrTimeout, cause)
			want(t, n.totals(0), `{"key":"a","total":2}`)
		})
	}
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func TestPeekIsLoggedAtABoundedRate(t *testing.T) {
	t.Parallel()
	var log lockedBuffer
	n := start(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	n.create(`{name: t, batch_size: 1, sources: {in: {fields: {n: int}}}, streams: {s: {from: in, steps: [peek: seen]}}}`)
	n.send(pushOf(strings.Repeat(`{"n":7}`, 2000), waiting))
	n.Close()
	if logged := strings.Count(log.String(), "label=seen"); logged == 0 || logged >= 2000 {
		t.Fatalf("%d of 2000 tuples were logged", logged)
	}
}
