package api_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

const wcPath = "/v1/topologies/wc"

func (c client) put(query, document string, headers ...string) answer {
	c.Helper()
	return c.send(http.MethodPut, wcPath+query, document, headers...)
}

func wordcountWith(values string) string {
	return strings.Replace(wordcount, "count: count(*)", values, 1)
}

func TestPutCreatesUnderItsName(t *testing.T) {
	c, nameless := newClient(t), strings.Replace(wordcount, "name: wc", "", 1)
	c.put("", ratios).isProblem(422, `"ratios"`, `"wc"`)
	c.send(http.MethodPut, "/v1/topologies/no%20name", nameless).isProblem(422)
	c.put("", wordcount, "If-Match: *").isProblem(412)
	c.put("?dry_run=true", wordcount).has("action", `"create"`).has("version", "0")
	c.get(wcPath).is(404)
	c.put("", nameless, "If-None-Match: *").is(201).hasHeader("Location", wcPath)
	c.put("", wordcount, "If-None-Match: *").isProblem(412)
	c.put("", wordcount).has("action", `"none"`).has("version", "1")
}

func TestPutGuardsAgainstLostUpdates(t *testing.T) {
	c := newClient(t, wordcount)
	first := c.get(wcPath).header.Get("ETag")
	c.post("/v1/topologies", wordcount).hasHeader("ETag", first)
	second := c.put("", wordcountWith("count: count(*), last: max(now())"), `If-Match: "other", `+first).has("version", "2").header.Get("ETag")
	c.get(wcPath).hasHeader("ETag", second)
	c.put("?discard=true", wordcount, "If-Match: "+first).isProblem(412)
	c.delete(wcPath)
	c.put("", wordcount).is(201)
	c.put("", wordcount, "If-Match: "+first).isProblem(412)
}

func TestPutListsWhatItWouldLose(t *testing.T) {
	c, next := newClient(t, wordcount), wordcountWith("count: sum(length(word))")
	c.post(wcPath+"/sources/sentences", `{"sentence": "cat cat"}`).is(202)
	if problem := c.put("", next).isProblem(409, "discard=true", "rebuild=true"); problem.Errors[0].Path != "states.counts.count" {
		t.Errorf("got %v", problem.Errors)
	}
	rehearsed := decode[wire.Update](c.put("?dry_run=true", next).has("version", "1"))
	proposed := rehearsed.Proposed
	if bytes.Equal(proposed.Definition, rehearsed.Definition) || len(proposed.Plan.Stages) == 0 {
		t.Errorf("the dry run proposes %s with the plan %v, want the document's and not the stored topology's", proposed.Definition, proposed.Plan)
	}
	if len(rehearsed.Kept) != 1 || len(rehearsed.Added) != 1 || len(rehearsed.Dropped) != 1 || rehearsed.Refusal == "" {
		t.Errorf("got %+v", rehearsed)
	}
	c.put("?dry_run=true&rebuild=true", next).has("action", `"rebuild"`).has("dropped", "[]")
	c.put("?dry_run=true&rebuild=counts,states.counts&rebuild=counts", next).has("rebuilt", `[{"path":"states.counts","message":"states.counts: its rows"}]`)
	c.put("?rebuild=count", next).isProblem(400, `"counts"`)
	c.put("?discard=true", next).has("version", "2")
	c.get(wcPath+"/states/counts?after=1").has("rows", `[{"word":"cat","count":0}]`)

	status := decode[wire.Update](c.put("?rebuild=true", next)).Job.Status
	for status == "rebuilding" {
		status = decode[wire.Job](c.get(wcPath + "/job")).Status
	}
	c.get(wcPath+"/states/counts").has("rows", `[{"word":"cat","count":6}]`)
}
