package plan_test

import (
	"fmt"
	"strings"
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

func TestEveryDrawingShowsTheConnectors(t *testing.T) {
	p, err := steps.Build([]byte(`
sources:
  a: {postgres: {connection: app, table: public.a}, key: [k], fields: {k: text}}
  b: {kafka: {connection: bus, topic: clicks}, fields: {k: text}}
  c: {verify: {scheme: github, connection: hook}, fields: {k: text}}
streams:
  both: {merge: [b, c], steps: [repartition: shuffle, output: kept]}
sinks:
  out: {from: kept, webhook: {connection: ops}}
  alarm: {from: dead-letters, webhook: {connection: ops}}`), testOptions())
	if err != nil {
		t.Fatal(err)
	}
	text, err := p.Text()
	if err != nil {
		t.Fatal(err)
	}
	for _, stage := range p.Describe().Stages {
		if len(stage.Steps) == 0 {
			t.Errorf("stage %d is drawn with no step", stage.ID)
		}
	}
	writer := p.Output("kept").Writer.Stage.ID
	for drawing, want := range map[string]string{
		text: `
source a    postgres public.a, connection app
source b    kafka clicks, connection bus
source c    verify github, connection hook
sink out    webhook of kept, connection ops
sink alarm  webhook of dead-letters, connection ops
`,
		p.Mermaid(): fmt.Sprintf("  c3([\"sink out<br/>webhook of kept, connection ops\"])\n  s%d --> c3\n", writer),
		p.Dot():     "  c0 [label=\"source a\\npostgres public.a, connection app\", style=rounded];\n  c0 -> s0;\n",
	} {
		if !strings.Contains(drawing, want) {
			t.Errorf("got:\n%s\nwant it to have:\n%s", drawing, want)
		}
	}
}
