package api_test

import "testing"

func TestAQueryIsExported(t *testing.T) {
	c := newClient(t, `
name: echo
sources: {s: {fields: {n: int}}}
streams: {x: {from: s, steps: [{output: out}]}}
queries:
  echo: {fields: {last: int, say: text}, steps: [{explode: {n: "generate_series(1, last)"}}, {map: {n: n, say: say}}]}
`)
	const echo = "/v1/topologies/echo/queries/echo"
	c.get(echo+"?last=2&say=%3D1", asCSV).isText("n,say\n1,\"'=1\"\n2,\"'=1\"\n")
	c.get(echo+"?last=0&say=x", asCSV).isText("n,say\n")
	c.post(echo, `{"last": 1, "say": "=1"}`, asNDJSON).isText(`{"n":1,"say":"=1"}` + "\n")
	c.get(echo+"?last=two&say=x", asCSV).isProblem(422, "last")
}
