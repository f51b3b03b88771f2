package plan_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

// The documents have no identity of their own, so each one in a plan is an edge that the planner cut.
func TestAnEdgeIsCutOnlyWhereFusingWouldMakeACycle(t *testing.T) {
	random, cuts := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		document := randomGraph(random)
		p, err := steps.Build([]byte(document), testOptions())
		if err != nil {
			t.Fatalf("%s\n%v", document, err)
		}
		checkResult(t, p, nil)
		edges := p.Describe().Edges
		for _, edge := range edges {
			if edge.Grouping != string(plan.Identity) {
				continue
			}
			if cuts++; !reachesByShuffle(edges, edge.From, edge.To, false) {
				t.Fatalf("stages %d and %d could be fused in\n%s", edge.From, edge.To, document)
			}
		}
	}
	if cuts == 0 {
		t.Fatal("no document needed a cut")
	}
}

func randomGraph(random *rand.Rand) string {
	names := []string{"a", "b", "c"}
	var streams []string
	for i := range 2 + random.IntN(10) {
		var inputs []string
		for range 1 + random.IntN(3) {
			inputs = append(inputs, names[random.IntN(len(names))])
		}
		step := []string{"repartition: shuffle", "filter: n > 0", fmt.Sprint("parallelism_hint: ", i+1)}[random.IntN(3)]
		names = append(names, fmt.Sprint("s", i))
		streams = append(streams, fmt.Sprintf("  s%d: {merge: [%s], steps: [%s]}\n", i, strings.Join(inputs, ", "), step))
	}
	random.Shuffle(len(streams), func(i, j int) { streams[i], streams[j] = streams[j], streams[i] })
	return "sources: {a: {fields: {n: int}}, b: {fields: {n: int}}, c: {fields: {n: float}}}\nstreams:\n" + strings.Join(streams, "")
}

func reachesByShuffle(edges []plan.EdgeDescription, from, to int, shuffled bool) bool {
	for _, edge := range edges {
		if edge.From == from && reachesByShuffle(edges, edge.To, to, shuffled || edge.Grouping == string(plan.Shuffle)) {
			return true
		}
	}
	return from == to && shuffled
}

func TestDrawingsEscapeUsersText(t *testing.T) {
	p, err := steps.Build([]byte(`
sources: {s: {fields: {"a\"]|<b>\\\n#": int}}}
streams: {x: {from: s, steps: [partition_by: ["a\"]|<b>\\\n#"], parallelism_hint: 2]}}`), testOptions())
	if err != nil {
		t.Fatal(err)
	}
	const mermaid = `flowchart TD
  s0["stage 0 × 1<br/>sources.s"]
  s1["stage 1 × 2<br/>streams.x.steps[0]<br/>streams.x.steps[1]"]
  s0 -->|"partition_by a#34;]#124;#60;b#62;#92;#10;#35;"| s1
`
	const dot = `digraph "test" {
  node [shape=box];
  s0 [label="stage 0 × 1\nsources.s"];
  s1 [label="stage 1 × 2\nstreams.x.steps[0]\nstreams.x.steps[1]"];
  s0 -> s1 [label="partition_by a&#34;]&#124;&#60;b&#62;&#92;&#10;&#35;"];
}
`
	if got := p.Mermaid(); got != mermaid {
		t.Errorf("Mermaid:\n%s", got)
	}
	if got := p.Dot(); got != dot {
		t.Errorf("Dot:\n%s", got)
	}
}
