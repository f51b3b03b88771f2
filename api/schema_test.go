package api_test

import (
	"strconv"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs/connector"
)

func TestTheSchemaHasEveryFieldThatUsersSee(t *testing.T) {
	c := newClient(t, `
name: s
sources:
  in: {fields: {k: text, n: int or null, tags: {type: text array, default: []}}}
streams:
  x:
    from: in
    steps:
      - dedupe: {key: [k], within: 1h}
      - group_by: [k]
      - persistent_aggregate: {state: means, values: {mean: avg(n)}}
      - output: changes
queries:
  q: {fields: {k: text}, steps: [{project: [k]}]}
`)
	c.get("/v1/topologies/s/schema").
		has("sources", `[{"name": "in", "fields": [
			{"name": "k", "type": "text", "required": true}, {"name": "n", "type": "int"}, {"name": "tags", "type": "text array"}]}]`).
		has("states", `[{"name": "means", "key": [{"name": "k", "type": "text"}], "values": [{"name": "mean", "type": "decimal"}], "rolls_up": true}]`).
		has("outputs", `[{"name": "changes", "fields": [{"name": "k", "type": "text"}, {"name": "mean", "type": "decimal"}]}]`).
		has("queries", `[{"name": "q", "fields": [{"name": "k", "type": "text", "required": true}]}]`)
	c.get("/v1/topologies/other/schema").isProblem(404)
}

func TestATopologyComesBackAsItWasWritten(t *testing.T) {
	first, second := "# first\n"+wordcount, "# second\n"+wordcount
	c := newClient(t, "\ufeff"+first)
	c.put("?dry_run=true", second).is(200)
	c.put("", wordcountWith("count: sum(1)")).isProblem(409)
	c.get(wcPath).has("document", strconv.Quote(first))
	c.put("", second).has("action", `"none"`)
	c.get(wcPath).has("document", strconv.Quote(second)).has("version", "1")
	third := wordcountWith("count: count(*), last: max(now())")
	c.put("", third).is(200)
	c.get(wcPath).has("document", strconv.Quote(third))
}

func TestTheSchemaAndThePlanSayWhereTuplesComeFromAndGo(t *testing.T) {
	node := nodeWithSecrets(t)
	node.Connections.Add(must(connector.NewConnection("ops", "http://127.0.0.1:1/#"+hookSecret))(t)) // No item is made, so none is sent.
	c := newClientWith(t, node, api.Config{}, `
name: s
sources:
  in: {verify: {scheme: github, connection: hook}, fields: {event: {type: text, header: x-github-event}}}
streams:
  x: {from: in, steps: [output: events]}
sinks:
  notify: {from: events, webhook: {connection: ops}}
`)
	const (
		source = `{"name": "in", "kind": "verify", "connection": "hook", "scheme": "github", "stage": 0}`
		sink   = `{"name": "notify", "kind": "webhook", "connection": "ops", "from": "events", "stage": 0}`
	)
	c.get("/v1/topologies/s/plan").has("connectors", "["+source+","+sink+"]")
	c.get("/v1/topologies/s/schema").has("sinks", "["+sink+"]").
		has("sources", `[{"name": "in", "fields": [{"name": "event", "type": "text", "required": true, "header": "X-Github-Event"}], "connector": `+source+`}]`)
}
