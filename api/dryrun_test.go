package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
)

// A dry run stores nothing, so these servers have no manager.

func caseOf(topology, rest string) string {
	return "topology:" + strings.ReplaceAll(topology, "\n", "\n  ") + "\n" + rest
}

func TestADryRunAnswersWithWhatHappened(t *testing.T) {
	c := clientOf(t, api.New(nil, api.Config{}))
	c.post("/v1/dry-run", caseOf(wordcount, `
batches: [{push: {sentences: [[b a]]}}, {push: {sentences: [{sentence: a}]}}]
queries: [{name: total, args: {args: a b}}]
`)).
		has("batches", `[
			{"batch_id": 1, "outputs": {"changed": [{"word": "b", "count": 1}, {"word": "a", "count": 1}]}, "dead_letters": []},
			{"batch_id": 2, "outputs": {"changed": [{"word": "a", "count": 2}]}, "dead_letters": []}]`).
		has("states", `{"counts": [{"word": "a", "count": 2}, {"word": "b", "count": 1}]}`).
		has("queries", `[{"name": "total", "rows": [{"total": 3}]}]`).
		has("differences", `[]`)

	wrong := c.post("/v1/dry-run", caseOf(wordcount, "states: {counts: [[a, 1]]}")).is(200)
	if run := decode[wire.DryRun](wrong); len(run.Differences) != 1 || len(run.Plan.Stages) != 2 {
		t.Errorf("%v\nwant a plan and a difference", wrong)
	}
}

func TestADryRunRefusesAFaultyCase(t *testing.T) {
	c := clientOf(t, api.New(nil, api.Config{}))
	c.post("/v1/dry-run", "topology: [").isProblem(400, "YAML")
	c.post("/v1/dry-run", "").isProblem(422, "one case")
	c.post("/v1/dry-run", "topology: wordcount.yaml").isProblem(422, "path")
	c.post("/v1/dry-run", caseOf(wordcount, "bacthes: []")).isProblem(422, `"batches"`)
	c.post("/v1/dry-run", caseOf(ratios, "batches: [{push: {pairs: [[1, x]]}}]")).isProblem(422, "batches[0].push.pairs[0]")
	c.post("/v1/dry-run", caseOf(strings.Replace(ratios, "a / b", "a / c", 1), "")).isProblem(422, "streams.divided.steps[0]")
}

func TestADryRunIsBounded(t *testing.T) {
	series := func(steps, push string) string {
		return `{topology: {sources: {s: {fields: {n: int}}}, streams: {x: {from: s, steps: [{explode: {i: "generate_series(1, n)"}}, ` +
			steps + `]}}}, batches: [{push: {s: ` + push + `}}]}`
	}
	c := clientOf(t, api.New(nil, api.Config{DryRunTimeout: time.Hour}))
	c.post("/v1/dry-run", strings.Repeat(" ", 2<<20+1)).isProblem(413, "2 MiB")
	c.post("/v1/dry-run", series(`{aggregate: {c: count(*)}}, {output: o}`, "[[600000], [600000]]")).isProblem(422, "streams.x.steps[0]")
	c.post("/v1/dry-run", series(`{each: {t: "repeat('x', 10000)"}}, {output: o}`, "[[4000]]")).isProblem(422, "too much data")

	hurried := clientOf(t, api.New(nil, api.Config{DryRunTimeout: time.Nanosecond}))
	hurried.post("/v1/dry-run", series(`{output: o}`, "[[1]]")).isProblem(422, "limited to 1ns")
}
