package api_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

// eventually polls, for what no request can wait on.
func (c client) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatal("gave up waiting for " + what)
		}
	}
}

func (c client) awaitJob(name string, holds func(wire.Job) bool) {
	c.Helper()
	c.eventually("the job "+name, func() bool { return holds(decode[wire.Job](c.get("/v1/topologies/" + name + "/job"))) })
}

// tooManyNumbers passes a --max-fan-out of 10, which neither of its tuples does alone.
const tooManyNumbers = `{"last": 6, "text": "too"} {"last": 5, "text": "many"}`

func TestAPausedJobAcceptsPushesAndGoesOnWhenResumed(t *testing.T) {
	c := newClient(t, ratios)
	const job = "/v1/topologies/ratios/job"
	for range 2 {
		c.post(job+"/pause", "").has("status", `"paused"`)
	}
	c.post(pairs+"?wait=true&timeout=10ms", `[{"a": 6, "b": 2}, {"a": 8, "b": 2}]`).is(202)
	c.get(job).has("status", `"paused"`).has("lag", "2").has("committed_batch_id", "0").has("accepted_tuples", "2").has("committed_tuples", "0")

	c.post(job+"/resume", "").has("status", `"running"`)
	c.get(quotients+"?timeout=1m").has("items", `[{"batch_id": 1, "tuple": {"q": 3}}, {"batch_id": 1, "tuple": {"q": 4}}]`)
	c.get(job).has("lag", "0").has("accepted_tuples", "2").has("committed_tuples", "2")
	c.post("/v1/topologies/ratio/job/pause", "").isProblem(404, `"ratios"`)
}

func TestAFailedBatchIsSkipped(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxFanOut: 10}, api.Config{}, numbers)
	const job = "/v1/topologies/numbers/job"
	c.post(job+"/skip?batch_id=1", "").isProblem(409)
	c.post(upTo, tooManyNumbers).is(202)
	c.post(upTo, `{"last": 1, "text": "fine"}`).is(202)
	if failed := decode[wire.Job](c.get(job).has("status", `"failed"`)); !strings.Contains(*failed.Error, "streams.all.steps[0]") {
		t.Errorf("the error %q does not name the step", *failed.Error)
	}

	c.post(job+"/skip", "").isProblem(400, "batch_id")
	c.post(job+"/skip?batch_id=2", "").isProblem(409)
	c.post(job+"/skip?batch_id=1", "").has("status", `"running"`)
	c.get(allNumbers+"?after=2").has("rows", `[{"n": 1, "text": "fine"}]`)
	if letters := decode[wire.DeadLetterPage](c.get("/v1/topologies/numbers/dead-letters")).Items; len(letters) != 2 || letters[0].BatchID != 1 || letters[1].BatchID != 1 {
		t.Errorf("got %+v", letters)
	}
}

func TestCommitsCountEachStepsTuples(t *testing.T) {
	c := newClient(t, ratios)
	const commits = "/v1/topologies/ratios/commits"
	c.get(commits).has("commits", "[]")
	c.post(pairs+"?wait=true", "[]").is(200)
	c.post(pairs+"?wait=true", `[{"a": 6, "b": 2}, {"a": 1, "b": 0}]`).is(200)

	got := decode[wire.Commits](c.get(commits + "?limit=1")).Commits
	if len(got) != 1 || got[0].FirstBatchID != 2 || got[0].LastBatchID != 2 || got[0].Tuples != 2 || got[0].CommittedAt.IsZero() || got[0].Seconds <= 0 ||
		!slices.Contains(got[0].Steps, wire.StepCounts{Step: "streams.divided.steps[0]", In: 2, Out: 1, Failed: 1}) {
		t.Errorf("got %+v", got)
	}
}

func TestACursorOlderThanWhatIsRetainedIsGone(t *testing.T) {
	c := newClient(t, ratios+"retain: 1ms\n")
	start := after(c.get(quotients + "?from_batch=next"))
	c.post(pairs+"?wait=true", `{"a": 6, "b": 2} {"a": 1, "b": 0}`).is(200)
	for _, swept := range []string{quotients + "?" + start, "/v1/topologies/ratios/dead-letters?from_batch=1"} {
		c.eventually("the sweep", func() bool { return c.get(swept).status != 200 })
		c.get(swept).isProblem(410)
	}
	c.get(quotients).has("items", "[]")
}

func TestABatchOlderThanTheHistoryIsGone(t *testing.T) {
	c := newClient(t, strings.Replace(wordcount, "state: counts, values", "state: counts, history: 1ms, values", 1))
	const first = "/v1/topologies/wc/states/counts?as_of=1"
	c.eventually("the history to move on", func() bool {
		c.post("/v1/topologies/wc/sources/sentences?wait=true", `{"sentence": "a"}`).is(200)
		return c.get(first).status != 200
	})
	c.get(first).isProblem(410, "history")
}

func TestReturnSaysWhatItLeftOut(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxReturnBytes: 1}, api.Config{}, ratios)
	c.post(pairs+"?return=out", strings.Repeat(`{"a": 6, "b": 2}`, 3)).has("incomplete", `["out"]`)
}
