package jobs

import (
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/read"
)

func TestASumThatOverflowsRollsUpAndComesBackOnAnotherServer(t *testing.T) {
	n := startWith(t, `
name: t
sources: {in: {fields: {key: text, d: decimal, f: float}}}
streams:
  totals:
    from: in
    steps:
      - group_by: [key]
      - persistent_aggregate: {state: totals, history: 1h, values: {n: count(*), d: sum(d), f: sum(f)}}`)
	const up, down = `{"key":"a","d":9e37,"f":1e308}` + "\n", `{"key":"b","d":-9e37,"f":-1e308}` + "\n"
	rolledUp := func() string {
		rows, err := n.Reads.ReadState(t.Context(), read.StateRequest{Topology: "t", State: "totals", Rollup: new(""), Limit: 10})
		check(t, err)
		return strings.Join(lines(rows), " ")
	}
	want(t, n.totals(n.push(up+up+`{"key":"a","d":0.5,"f":2}`)), `{"key":"a","n":3,"d":null,"f":null}`)
	want(t, rolledUp(), `{"n":3,"d":null,"f":null}`)
	want(t, n.totals(n.push(down+down)), `{"key":"a","n":3,"d":null,"f":null} {"key":"b","n":2,"d":null,"f":null}`)
	want(t, rolledUp(), `{"n":5,"d":0.5,"f":2}`)
	n.kill()

	n = n.peer()
	last := n.push(strings.Repeat(strings.Replace(down, `"b"`, `"a"`, 1), 2))
	want(t, n.totals(last), `{"key":"a","n":5,"d":0.5,"f":2} {"key":"b","n":2,"d":null,"f":null}`)
}
