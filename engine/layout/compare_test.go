package layout_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

func TestCompareFindsWhatIsDropped(t *testing.T) {
	totals := func(values string) string {
		return "{group_by: [k]}, {persistent_aggregate: {state: s, values: " + values + "}}"
	}
	const (
		window = "{window: {size: 1m, time: at, values: {n: count(*)}}}"
		dedupe = "{dedupe: {key: [k], within: 1h}}"
		wider  = "{map: {k: k, n: n::decimal}}, "
		ofInts = "{a: sum(distinct n), b: max(n), c: count(distinct n), d: array_agg(n)}"
		hashes = "{a: approx_count_distinct(n), b: 'count(distinct array[n])', c: approx_count_distinct(k)}"
		halves = "{a: max(n) / 2, b: max(n) / 2 > 1, c: max(n) / 2.0, d: max(n) + count(*) / 2}"
	)
	for _, c := range []struct{ name, old, next, dropped string }{
		{"another spelling", totals("{a: sum(n)}"), totals("{a: SUM( (n) )}"), ""},
		{"a change upstream", totals("{a: sum(n)}"), "{filter: n > 1}, " + totals("{a: sum(n)}"), ""},
		{"a rename", totals("{a: sum(n)}"), totals("{b: sum(n), c: avg(n)}"), ""},
		{"another expression", totals("{a: sum(n), b: max(n)}"), totals("{a: sum(n + 1)}"), "states.s.a states.s.b"},
		{"another type upstream", totals("{a: sum(n)}"), "{map: {k: k, n: n::float}}, " + totals("{a: sum(n)}"), "states.s.a"},
		{"a distinct", totals("{a: sum(n)}"), totals("{a: sum(distinct n)}"), "states.s.a"},
		{"distinct values of another type", totals("{a: sum(distinct n)}"), "{map: {k: k, n: n::float}}, " + totals("{a: sum(distinct n)}"), "states.s.a"},
		{"wider values", totals(ofInts), wider + totals(ofInts), ""},
		{"narrower values", wider + totals(ofInts), totals(ofInts), "states.s.a states.s.b states.s.c states.s.d"},
		{"wider hashes", totals(hashes), wider + totals(hashes), "states.s.a states.s.b"},
		{"a division that is no longer of ints", totals(halves), wider + totals(halves), "states.s.a states.s.b"},
		{"an order spelled out", totals("{a: array_agg(k order by n)}"), totals("{a: array_agg(k ORDER BY n ASC NULLS LAST)}"), ""},
		{"another order", totals("{a: array_agg(k order by n)}"), totals("{a: array_agg(k order by n nulls first)}"), "states.s.a"},
		{"another key", totals("{a: sum(n)}"), "{map: {k: n, n: n}}, " + totals("{a: sum(n)}"), "states.s"},
		{"a removed state", totals("{a: sum(n)}"), "{output: o}", "states.s"},
		{"a removed history", totals("{a: sum(n)}, history: 1d"), totals("{a: sum(n)}"), "states.s"},
		{"a ttl and an index", totals("{a: sum(n)}"), totals("{a: sum(n)}, ttl: 1d, index: [a]"), ""},
		{"a persisted field", "{partition_persist: {state: s, key: [k], values: [n, at]}}", "{partition_persist: {state: s, key: [k], values: [at]}}", "states.s.n"},
		{"steps that shift", dedupe + ", " + window, "{filter: n > 0}, " + dedupe + ", " + window, ""},
		{"another window", window, strings.Replace(window, "1m", "2m", 1), "streams.x.steps[0]"},
		{"another dedupe", dedupe, strings.Replace(dedupe, "[k]", "[n]", 1), "streams.x.steps[0]"},
	} {
		if got := dropped(t, c.old, c.next, "a + b"); got != c.dropped {
			t.Errorf("%s: dropped %q, want %q", c.name, got, c.dropped)
		}
	}
	if got := dropped(t, totals("{a: own(n), b: sum(n)}"), totals("{a: own(n), b: sum(n)}"), "a * b"); got != "states.s.a" {
		t.Errorf("another aggregator: dropped %q", got)
	}
}

// dropped compares two streams. The second has this combine in the aggregator named own.
func dropped(t *testing.T, oldSteps, nextSteps, combine string) string {
	build := func(stream, combine string) *plan.Plan {
		p, err := steps.Build(fmt.Appendf(nil, `
name: t
sources: {in: {fields: {k: text, n: int, at: timestamp}}}
aggregators: {own: {args: {x: int}, type: int, zero: 0, init: x, combine: %s}}
streams: {x: {from: in, steps: [%s]}}`, combine, stream), plan.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	var paths []string
	for _, item := range layout.Compare(build(oldSteps, "a + b").Layout(), build(nextSteps, combine).Layout()).Dropped {
		paths = append(paths, item.Path)
	}
	return strings.Join(paths, " ")
}
