package api_test

import (
	"net/url"
	"testing"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const (
	quotients   = "/v1/topologies/ratios/outputs/out"
	deadLetters = "/v1/topologies/ratios/dead-letters"
)

func after(page answer) string {
	return "cursor=" + url.QueryEscape(decode[wire.OutputPage](page).Cursor)
}

func TestAnOutputIsReadOldestFirst(t *testing.T) {
	c := newClient(t, ratios)
	c.post(pairs, `[{"a": 1, "b": 1}, {"a": 2, "b": 1}]`).is(202)
	c.post(pairs+"?wait=true", `{"a": 3, "b": 1}`).is(200)

	page := c.get(quotients+"?limit=1").has("items", `[{"batch_id": 1, "tuple": {"q": 1}}]`)
	page = c.get(quotients+"?"+after(page)).has("items", `[{"batch_id": 1, "tuple": {"q": 2}}, {"batch_id": 2, "tuple": {"q": 3}}]`)
	page = c.get(quotients+"?timeout=1ms&"+after(page)).has("items", `[]`)
	c.get(quotients+"?from_batch=2").has("items", `[{"batch_id": 2, "tuple": {"q": 3}}]`)
	next := c.get(quotients+"?from_batch=next").has("items", `[]`)

	c.post(pairs+"?wait=true", `{"a": 9007199254740993, "b": 1}`).is(200)
	for _, query := range []string{after(page), after(next), "from_batch=next&" + after(next)} {
		c.get(quotients+"?"+query).has("items", `[{"batch_id": 3, "tuple": {"q": 9007199254740993}}]`)
	}
}

func TestAFeedWaitsForAnItem(t *testing.T) {
	c, open := newGatedClient(t, jobs.Config{})
	c.post("/v1/topologies/gated/sources/s", `{"n": 5}`).is(202)
	c.get("/v1/topologies/gated/outputs/out").has("items", "[]")
	go open()
	c.get("/v1/topologies/gated/outputs/out?timeout=1m").has("items", `[{"batch_id": 1, "tuple": {"n": 5}}]`)
}

func TestDeadLettersAreFiltered(t *testing.T) {
	c := newClient(t, ratios)
	c.post(pairs+"?on_error=skip&wait=true", `[{"a": 1}, {"a": 1, "b": 0}]`).has("dead_letters", "2")

	const failed = `[{"batch_id": 1, "step": "streams.divided.steps[0]", "code": "expression", "error": "division by zero", "tuple": {"a": 1, "b": 0}}]`
	c.get(deadLetters+"?code=expression").has("items", failed)
	c.get(deadLetters+"?step=streams.divided.steps[0]").has("items", failed)
	c.get(deadLetters+"?step=streams.divided.steps[0]&code=invalid").has("items", "[]")
	c.get(deadLetters+"?"+after(c.get(deadLetters+"?limit=1"))).has("items", failed)
}

func TestAFeedRefusesBadParameters(t *testing.T) {
	c := newClient(t, ratios)
	c.get(quotients+"?code=invalid").isProblem(400, "code")
	c.get(quotients+"?from_batch=last").isProblem(400, "last")
	c.get(quotients+"?cursor=forged").isProblem(400, "cursor")
	c.get(deadLetters+"?limit=0").isProblem(400, "limit")
	c.get(quotients, "Accept: text/csv").isProblem(406, "text/event-stream")
}

func TestAFreshReadOfAFeedWaitsForAllThatWasAccepted(t *testing.T) {
	c := newClient(t, ratios)
	const job = "/v1/topologies/ratios"
	c.post(job+"/job/pause", "").is(200)
	c.post(job+"/sources/pairs", `[{"a": 6, "b": 3}, {"a": 1, "b": 0}]`).is(202)
	for _, feed := range []string{"/outputs/out", "/dead-letters"} {
		c.get(job+feed+"?fresh=true&timeout=10ms").isProblem(504, "paused")
	}
	c.post(job+"/job/resume", "").is(200)
	c.get(job+"/outputs/out?fresh=true").has("items", `[{"batch_id":1,"tuple":{"q":2}}]`)
}

func TestAFieldNamedFreshStillChoosesRows(t *testing.T) {
	c := newClient(t, "name: fruit\nsources: {crates: {key: [fresh], fields: {fresh: bool}}}")
	c.post("/v1/topologies/fruit/sources/crates?wait=true", `[{"fresh": true}, {"fresh": false}]`).is(200)
	c.get("/v1/topologies/fruit/states/crates?fresh=true").has("rows", `[{"fresh":true}]`)
}
