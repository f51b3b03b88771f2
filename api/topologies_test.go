package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs"
)

func TestATopologyIsCreatedOnce(t *testing.T) {
	c := newClient(t)
	c.get("/v1/topologies").equals(200, `{"topologies": []}`)
	created := c.post("/v1/topologies", wordcount, "Content-Type: text/csv").is(201).hasHeader("Location", "/v1/topologies/wc")
	c.post("/v1/topologies", wordcount).is(200).hasHeader("Location", "")

	definition := string(decode[wire.Topology](created).Definition)
	c.post("/v1/topologies", definition).is(200)
	c.post("/v1/topologies", strings.Replace(wordcount, "counts", "tally", 2)).isProblem(409, "wc")
	c.get("/v1/topologies/wc").has("name", `"wc"`).has("version", "1").has("definition", definition)
}

func TestTopologiesAreListedByNameWithTheirJobs(t *testing.T) {
	c := newClient(t, wordcount, ratios)
	c.post("/v1/topologies/wc/sources/sentences?wait=true", `{"sentence": "a"}`).is(200)

	all := decode[wire.Topologies](c.get("/v1/topologies").is(200)).Topologies
	if len(all) != 2 || all[0].Name != "ratios" || all[1].Name != "wc" || all[1].Job.CommittedBatchID != 1 || all[1].Definition != nil {
		t.Errorf("got %+v", all)
	}
}

func TestWarningsComeWithANewTopology(t *testing.T) {
	created := newClient(t).post("/v1/topologies", `
name: j
sources: {l: {fields: {k: int}}, r: {fields: {k: int}}}
streams:
  both: {join: [{from: l, key: [k]}, {from: r, key: [k]}], steps: [{output: out}]}
`).is(201)
	if warnings := decode[wire.Topology](created).Warnings; len(warnings) != 1 || warnings[0].Line != 5 {
		t.Errorf("%v\nwant a warning about the join", created)
	}
}

func TestAFaultyTopologyIsRefused(t *testing.T) {
	limits := topology.Limits{Bytes: 2048}
	c := newClientWith(t, jobs.Config{Limits: limits}, api.Config{Limits: limits})
	c.post("/v1/topologies", "name: [").isProblem(400, "YAML")
	c.post("/v1/topologies", "").isProblem(400, "empty")
	c.post("/v1/topologies", wordcount+strings.Repeat("#", 2048)).isProblem(413, "2 KiB")
	c.post("/v1/topologies", "a: &a "+strings.Repeat("x", 1000)+"\nb: [*a, *a, *a]").isProblem(413, "aliases")

	faulty := strings.NewReplacer("[word]\n", "[wrod]\n", "sum(n)", "sum(m)").Replace(wordcount)
	faults := c.post("/v1/topologies", faulty).isProblem(422, "wrod").Errors
	if len(faults) != 2 || faults[0].Path != "streams.words.steps[1]" || faults[0].Line != 10 || faults[0].Column == 0 ||
		!strings.Contains(faults[0].Message, `"word"`) {
		t.Errorf("got %+v", faults)
	}
	c.get("/v1/topologies").has("topologies", "[]")
}

func TestADeletedTopologyStartsFromNothing(t *testing.T) {
	c := newClient(t, wordcount)
	const push = "/v1/topologies/wc/sources/sentences?wait=true"
	c.post(push, `{"sentence": "old"}`, "Idempotency-Key: k").is(200)
	c.delete("/v1/topologies/wc").equals(204, "")
	c.delete("/v1/topologies/wc").isProblem(404, "wc")
	c.post(push, `{"sentence": "lost"}`).isProblem(404, "wc")

	c.post("/v1/topologies", wordcount).is(201)
	c.post(push, `{"sentence": "new"}`, "Idempotency-Key: k").has("batch_id", "1")
	c.get("/v1/topologies/wc/states/counts").has("rows", `[{"word": "new", "count": 1}]`)
}

func TestAJobCountsItsLag(t *testing.T) {
	c, open := newGatedClient(t, jobs.Config{})
	c.post("/v1/topologies/gated/sources/s", `[{"n": 1}, {"n": 2}]`).is(202)
	c.post("/v1/topologies/gated/sources/s", `{"n": 3}`).is(202)
	c.get("/v1/topologies/gated/job").has("status", `"running"`).has("error", "null").
		has("accepted_batch_id", "2").has("committed_batch_id", "0").has("lag", "3")

	open()
	c.get("/v1/topologies/gated/states/total?after=2").is(200)
	job := decode[wire.Job](c.get("/v1/topologies/gated/job"))
	if job.CommittedBatchID != 2 || job.Lag != 0 || job.Node == nil {
		t.Errorf("got %+v", job)
	}
}

func TestAFailedJobSaysWhy(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxFanOut: 2}, api.Config{}, wordcount)
	c.post("/v1/topologies/wc/sources/sentences?wait=true", `{"sentence": "one word"} {"sentence": "too many"}`).is(202)

	job := decode[wire.Job](c.get("/v1/topologies/wc/job"))
	if job.Status != "failed" || job.Error == nil || !strings.Contains(*job.Error, "streams.words.steps[0]") {
		t.Errorf("got %+v", job)
	}
	c.get("/v1/topologies/wc/states/counts?after=1").isProblem(504, "failed")
}

func TestThePlanIsDescribedAndDrawn(t *testing.T) {
	c := newClient(t, wordcount)
	plan := decode[wire.Plan](c.get("/v1/topologies/wc/plan").has("batch_groups", `[["sentences", "words"]]`))
	if len(plan.Stages) != 2 || !slices.Contains(plan.Stages[1].Steps, "streams.words.steps[2]") ||
		len(plan.Edges) != 1 || plan.Edges[0].Grouping != "partition_by" {
		t.Errorf("got %+v", plan)
	}
	for format, opening := range map[string]string{"mermaid": "flowchart", "dot": "digraph"} {
		if drawn := c.get("/v1/topologies/wc/plan?format=" + format).is(200); !strings.HasPrefix(drawn.body, opening) {
			t.Errorf("%v\nwant a %s", drawn, opening)
		}
	}
	c.get("/v1/topologies/wc/plan?format=svg").isProblem(400, "svg", "mermaid")
}

func TestAnUnknownNameComesWithTheNearest(t *testing.T) {
	c := newClient(t, wordcount, ratios)
	c.get("/v1/topologies/ratio").isProblem(404, `"ratios"`)
	c.get("/v1/topologies/ratio/job").isProblem(404, `"ratios"`)
	c.get("/v1/topologies/ratio/plan").isProblem(404, `"ratios"`)
	c.post("/v1/topologies/wc/sources/sentence", "{}").isProblem(404, `"sentences"`)
	c.get("/v1/topologies/wc/states/count").isProblem(404, `"counts"`)
	c.get("/v1/topologies/wc/states/count?word=a").isProblem(404, `"counts"`)
	c.delete("/v1/topologies/wc/states/count?word=a").isProblem(404, `"counts"`)
	c.get("/v1/topologies/wc/queries/totl?args=a").isProblem(404, `"total"`)
	c.get("/v1/topologies/wc/outputs/change").isProblem(404, `"changed"`)
	for _, name := range []string{"%00", "%ff", "a%2Fb", "a'b", strings.Repeat("x", 5000)} {
		c.get("/v1/topologies/" + name).isProblem(404)
		c.delete("/v1/topologies/" + name).isProblem(404)
		c.post("/v1/topologies/"+name+"/sources/s", "{}").isProblem(404)
		c.get("/v1/topologies/wc/outputs/" + name).isProblem(404)
	}
}
