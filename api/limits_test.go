package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs"
)

const notes = "/v1/topologies/ratios/sources/notes"

func TestManyPushersShareLittleMemory(t *testing.T) {
	const pushers, tuples = 24, 20_000
	c := newClientWith(t, jobs.Config{}, api.Config{Memory: 8 << 20}, wordcount)
	body := strings.Repeat(`{"sentence": "word"}`+"\n", tuples)
	bodies := [][2]string{{"identity", body}, {"gzip", gzipped(body)}, {"zstd", zstandard(body)}}
	var all sync.WaitGroup
	for i := range pushers {
		all.Go(func() {
			if a := c.post("/v1/topologies/wc/sources/sentences", bodies[i%3][1], "Content-Encoding: "+bodies[i%3][0]); a.status != 202 {
				t.Error(a)
			}
		})
	}
	all.Wait()
	c.get(fmt.Sprint("/v1/topologies/wc/states/counts?after=", pushers)).has("rows", fmt.Sprintf(`[{"word": "word", "count": %d}]`, pushers*tuples))
}

func TestAWaitingPushHoldsNoMemory(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{Memory: 8}, ratios)
	c.post("/v1/topologies/ratios/job/pause", "").is(200)
	body := strings.Repeat(`{"note": "x"}`, 10_000)
	var waiters sync.WaitGroup
	for range 3 {
		waiters.Go(func() {
			if a := c.post(notes+"?wait=true&timeout=5m", body); a.status != 200 {
				t.Error(a)
			}
		})
	}
	c.awaitJob("ratios", func(job wire.Job) bool { return job.AcceptedBatchID == 3 })
	c.post("/v1/topologies/ratios/job/resume", "").is(200)
	waiters.Wait()
}

func TestWhatAPushDecodesToIsLimited(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxDecodedBytes: 100_000}, api.Config{}, ratios)
	c.post(notes, strings.Repeat("x\n", 20_000), "Content-Type: text/plain").isProblem(422, "decoded", "100000")
}

func TestAStalledBodyTimesOut(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{Token: adminToken, ClientTimeout: 10 * time.Millisecond})
	stall := func(o operation) answer {
		never, closer := io.Pipe()
		defer closer.Close()
		return c.do(c.request(o.method, o.examplePath(), io.MultiReader(strings.NewReader(`{"a": `), never)))
	}
	// An upload finds its source before it reads anything.
	stall(operations(t)["uploadFile"]).isProblem(404)
	operations(t)["createTopology"].try(c, "application/yaml")
	eachWith(t, 408, func(o operation) { stall(o).isProblem(408, "10ms", "--client-timeout") })
}

func TestAWaitMayOutlastTheClientTimeout(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{ClientTimeout: 500 * time.Millisecond}, wordcount)
	c.post("/v1/topologies/wc/queries/total?after=1&timeout=600ms", `{"args": "a"}`).isProblem(504, "batch 1")
}

func TestAReadHasATimeLimit(t *testing.T) {
	c := newClientWith(t, jobs.Config{QueryTimeout: 10 * time.Millisecond, MaxQueryFanOut: 1e12}, api.Config{}, numbers)
	c.get("/v1/topologies/numbers/queries/series?last=1000000").isProblem(504, "10ms", "--query-timeout")

	c.post(upTo, `{"last": 4000, "text": "x"}`).is(200)
	slow := allNumbers + "?where=" + url.QueryEscape("upper(repeat(text, 100000 + n)) = 'y'")
	c.get(slow).isProblem(504, "--query-timeout")
}

func TestAReadIsLimitedInFanOutAndDepth(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxQueryFanOut: 1000, Limits: topology.Limits{ExpressionDepth: 10}}, api.Config{}, numbers)
	c.get("/v1/topologies/numbers/queries/series?last=3").has("rows", `[{"sum": 18}]`)
	c.get("/v1/topologies/numbers/queries/series?last=100").isProblem(422, "1000")
	c.get(allNumbers+"?where="+strings.Repeat("not+", 20)+"true").isProblem(400, "10 levels")
}

func TestAQuerysResultIsLimited(t *testing.T) {
	c := newClientWith(t, jobs.Config{Memory: 64 << 20}, api.Config{}, strings.Replace(numbers, "{aggregate: {sum: sum(m)}}", `{map: {t: "repeat('x', 1000000 + m)"}}`, 1))
	c.get("/v1/topologies/numbers/queries/series?last=100").isProblem(422, "64 MiB")
}

func TestAMisspeltArgumentIsNotIgnored(t *testing.T) {
	newClient(t, shops).post("/v1/topologies/shops/queries/share", `{"of": 1, "timeuot": 2}`).isProblem(400, "timeuot", `"timeout"`)
}

func TestAQueryStopsWhenItsClientLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	node := jobs.Config{Operators: &operator.Registry{}, QueryTimeout: time.Hour, MaxQueryFanOut: 1e12}
	node.Operators.AddFilter("leave", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(operator.Tuple) (bool, error) { leave(); return true, nil }, nil
	})
	c := newClientWith(t, node, api.Config{}, strings.Replace(numbers, "steps: [{", "steps: [{call: {function: leave, input: [last]}}, {", 1))
	request := c.request(http.MethodGet, "/v1/topologies/numbers/queries/series?last=1000000", nil)
	if response, err := c.server.Client().Do(request.WithContext(ctx)); err == nil {
		response.Body.Close()
		t.Fatal("the query was answered")
	}
	c.server.Close() // This waits for the handler, which would otherwise run for hours.
}
