package plan_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

var update = flag.Bool("update", false, "rewrite the expected results in testdata")

// example is one part of a file in testdata: "=== name", a document, "--- gives", and its mistakes or its plan.
type example struct{ name, document, want string }

const (
	nameMark   = "=== "
	resultMark = "--- gives\n"
)

func readExamples(t testing.TB) map[string][]example {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	examples := map[string][]example{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, part := range strings.Split("\n"+string(text), "\n"+nameMark)[1:] {
			name, rest, _ := strings.Cut(part, "\n")
			document, want, _ := strings.Cut(rest, resultMark)
			examples[file] = append(examples[file], example{name, document, strings.TrimSpace(want)})
		}
	}
	return examples
}

func TestExamples(t *testing.T) {
	for file, examples := range readExamples(t) {
		var rewritten []string
		for _, e := range examples {
			t.Run(e.name, func(t *testing.T) {
				p, err := steps.Build([]byte(e.document), testOptions())
				got := render(p, err)
				rewritten = append(rewritten, nameMark+e.name+"\n"+e.document+resultMark+got+"\n")
				if got != e.want && !*update {
					t.Errorf("%s:\n%s\nwant:\n%s", file, got, e.want)
				}
				checkResult(t, p, err)
			})
		}
		if *update && len(rewritten) == len(examples) {
			if err := os.WriteFile(file, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func FuzzBuild(f *testing.F) {
	for _, examples := range readExamples(f) {
		for _, e := range examples {
			f.Add(e.document)
		}
	}
	f.Fuzz(func(t *testing.T, document string) {
		p, err := steps.Build([]byte(document), testOptions())
		checkResult(t, p, err)
	})
}

func testOptions() plan.Options {
	var operators operator.Registry
	operators.AddFilter("longer", func(_ operator.Partition, config operator.Config) (operator.Filter, error) {
		if _, ok := config["than"].(float64); !ok {
			return nil, errors.New("than must be a number")
		}
		return func(operator.Tuple) (bool, error) { return true, nil }, nil
	})
	operators.AddFunction("careless", func(_ operator.Partition, config operator.Config) (operator.Function, error) {
		separator := config["separator"].(string)
		return func(_ operator.Tuple, emit operator.Emit) error { emit(separator); return nil }, nil
	})
	operators.AddAggregator("bounds", []string{"int"}, []operator.Field{{Name: "low", Type: "int"}, {Name: "high", Type: "int"}},
		func(operator.Partition) operator.Aggregator { return nil })
	return plan.Options{Operators: &operators, DefaultName: "test"}
}

func render(p *plan.Plan, err error) string {
	if refusal, ok := errors.AsType[*topology.Error](err); ok && refusal.Unparsable {
		return "unparsable: " + err.Error()
	} else if err != nil {
		return err.Error()
	}
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	d := p.Describe()
	for _, stage := range d.Stages {
		add("stage %d × %d: %s", stage.ID, stage.Parallelism, strings.Join(stage.Steps, " "))
	}
	for _, edge := range d.Edges {
		add("edge %d -> %d: %s %v", edge.From, edge.To, edge.Grouping, edge.Key)
	}
	add("batch groups: %v", d.BatchGroups)
	for _, view := range d.Views {
		for i, operator := range view.Operators {
			add("view %s, %d of %v: %s; stores %q, grows %t", view.Name, i, operator.Inputs, operator.Does, operator.Stores, operator.Grows)
		}
	}
	for _, state := range p.States {
		if state.View != nil && state.Internal {
			continue
		}
		add("state %s: %v %v", state.Name, state.Fields()[:state.KeyCount], state.Fields()[state.KeyCount:])
	}
	for _, output := range p.Outputs {
		add("output %s: %v", output.Name, output.Writer.Schema)
	}
	for _, query := range p.Queries {
		add("query %s: %v in %d stage(s)", query.Name, query.Flow.Nodes[len(query.Flow.Nodes)-1].Schema, len(query.Flow.Stages))
	}
	for _, warning := range p.Warnings {
		add("warning: %s", warning)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), " []\n", "\n")
}

// checkResult checks what must hold of any document's plan or refusal.
func checkResult(t *testing.T, p *plan.Plan, err error) {
	t.Helper()
	if err != nil {
		if refusal, ok := errors.AsType[*topology.Error](err); !ok || len(refusal.Diagnostics) == 0 {
			t.Fatalf("refused with no fault: %#v", err)
		}
		return
	}
	checkFlow(t, p.Streams)
	for _, query := range p.Queries {
		checkFlow(t, query.Flow)
	}
	again, err := steps.Build(p.Definition, plan.Options{Operators: testOptions().Operators})
	if err != nil {
		t.Fatalf("the definition %s is refused: %v", p.Definition, err)
	}
	p.Warnings, again.Warnings = nil, nil // their lines differ
	if string(again.Definition) != string(p.Definition) || render(again, nil) != render(p, nil) {
		t.Fatalf("the definition %s gives another plan:\n%s\n%s", p.Definition, again.Definition, render(again, nil))
	}
}

func checkFlow(t *testing.T, flow *plan.Flow) {
	t.Helper()
	for id, node := range flow.Nodes {
		if node.ID != id || flow.Stages[node.Stage.ID] != node.Stage || !slices.Contains(node.Stage.Nodes, node) {
			t.Fatalf("%s is misplaced", node.Path)
		}
		if slices.ContainsFunc(node.Schema, func(f column.Field) bool { return f.Type.Kind == column.Unknown || f.Name == "" }) {
			t.Fatalf("%s has the fields %v", node.Path, node.Schema)
		}
		for _, edge := range node.Inputs {
			from, to := edge.From.Stage, node.Stage
			switch {
			case edge.From.ID >= id || from.ID > to.ID:
				t.Fatalf("%s comes before its input", node.Path)
			case (edge.Grouping == plan.Fused) != (from == to):
				t.Fatalf("%s has the grouping %q from stage %d to %d", node.Path, edge.Grouping, from.ID, to.ID)
			case edge.Grouping == plan.Identity && from.Parallelism != to.Parallelism:
				t.Fatalf("%s has an identity from %d partitions to %d", node.Path, from.Parallelism, to.Parallelism)
			case from.BatchGroup != to.BatchGroup && !node.IsForViews(): // Views run in every batch.
				t.Fatalf("%s reads another batch group", node.Path)
			}
		}
	}
}
