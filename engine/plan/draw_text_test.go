package plan_test

import (
	"testing"

	"github.com/tine-stream/tine/engine/steps"
)

func TestTextShowsEachStepAndEdge(t *testing.T) {
	p, err := steps.Build([]byte(`
sources: {a: {fields: {k: text}}, b: {fields: {k: text}}}
streams:
  both: {merge: [a, b]}
  counted: {from: both, steps: [group_by: [k], persistent_aggregate: {state: counts, values: {n: count(*)}}, parallelism_hint: 4]}
  long:
    from: both
    steps:
      - repartition: shuffle
      - filter: "k <> '\e[2J' and\n  k <> 'a text that is far too long to be shown whole in a drawing'"
      - output: kept
queries:
  twice: {fields: {n: int}, steps: [map: {m: 2 * n}]}`), testOptions())
	if err != nil {
		t.Fatal(err)
	}
	const want = `┌─ stage 0 × 1
│  sources.a     fields: {k: text}
│  sources.b     fields: {k: text}
│  streams.both  merge: [a, b]
├─▶ stage 1: partition_by k
└─▶ stage 2: shuffle

┌─ stage 1 × 4
│  streams.counted.steps[0]  group_by: [k]
│  streams.counted.steps[1]  persistent_aggregate: {state: counts, values: {n: count(*)}}
│  streams.counted.steps[2]  parallelism_hint: 4
└─

┌─ stage 2 × 1
│  streams.long.steps[0]  repartition: shuffle
│  streams.long.steps[1]  filter: k <> '�[2J' and k <> 'a text that is far too long to be shown w…
│  streams.long.steps[2]  output: kept
└─

state   counts  (k text) → n int
output  kept    k text
query   twice   (n int) → m int
`
	if got, err := p.Text(); err != nil || got != want {
		t.Errorf("got %v:\n%s", err, got)
	}
}
