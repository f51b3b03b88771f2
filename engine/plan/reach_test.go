package plan_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

func TestAPushIsRefusedOnlyIfAJoinWouldLoseItsTuples(t *testing.T) {
	const (
		sources = "sources: {a: {fields: {k: int}}, b: {fields: {k: int}}, c: {fields: {k: int}}}\nstreams:\n  "
		inner   = "j: {join: [{from: a, key: [k]}, {from: b, key: [k]}], steps: [output: o]}"
		left    = "j: {join: [{from: a, key: [k]}, {from: b, key: [k], optional: true}], steps: [output: o]}"
		joinX   = "\n  j: {join: [{from: x, key: [k]}, {from: b, key: [k]}], steps: [output: o]}"
	)
	for _, test := range []struct {
		name, streams string
		// The tuples are those of the first source named. missing is empty if the push is accepted.
		named, missing string
	}{
		{"one side", inner, "a", "b"},
		{"the other side", inner, "b", "a"},
		{"both sides", inner, "a b", ""},
		{"one side and a third source", inner, "a c", "b"},
		{"a source that nothing reads", inner, "c", ""},
		{"the required side of an outer join", left, "a", ""},
		{"its optional side", left, "b", "a"},
		{"a full outer join", strings.Replace(left, "[k]}", "[k], optional: true}", 1), "b", ""},
		{"a branch to a state", inner + "\n  x: {from: a, steps: [persistent_aggregate: {state: t, values: {n: count(*)}}]}", "a", ""},
		{"a branch to nowhere", inner + "\n  x: {from: a, steps: [peek: x]}", "a", "b"},
		{"a state before the join", "x: {from: a, steps: [partition_persist: {state: t, key: [k]}]}" + joinX, "a", ""},
		{"a dedupe before the join", "x: {from: a, steps: [dedupe: {key: [k], within: 1h}]}" + joinX, "a", "b"},
		{"a join that leads nowhere", strings.Replace(inner, "output: o", "peek: o", 1), "a", ""},
		{"a total after the join", strings.Replace(inner, "output: o", "aggregate: {n: count(*)}, output: o", 1), "a", "b"},
		{"a join with itself", "j: {join: [{from: a, key: [k]}, {from: a, key: [k]}], steps: [output: o]}", "a", ""},
		{"a merge on one side", "x: {merge: [a, c]}" + joinX, "c b", ""},
		{"a merge that has both sides", "x: {merge: [a, b]}" + joinX, "b", ""},
		{"a side that has a tuple in every batch", "x: {from: a, steps: [aggregate: {k: count(*)}]}" + joinX, "b", ""},
		{"a side that time can fill", "x: {from: a, steps: [window: {size: 1m, values: {k: count(*)}}]}" + joinX, "b", ""},
		{"a window that keeps the tuples", "x: {from: a, steps: [window: {size: 1m, values: {k: count(*)}}]}" + joinX, "a", ""},
		{"a side that only tuples can fill", "x: {from: a, steps: [window: {count: 2, values: {k: count(*)}}]}" + joinX, "b", "a"},
		{"two of three sides", strings.Replace(inner, "}]", "}, {from: c, key: [k]}]", 1), "a b", "c"},
		{"an optional third side", strings.Replace(inner, "}]", "}, {from: c, key: [k], optional: true}]", 1), "a", "b"},
		{"one join after another", "x: {join: [{from: a, key: [k]}, {from: c, key: [k]}]}" + joinX, "a", "b c"},
	} {
		p, err := steps.Build([]byte(sources+test.streams), plan.Options{DefaultName: "test"})
		if err != nil {
			t.Fatalf("%s: %v", test.name, err)
		}
		named := strings.Fields(test.named)
		err = p.CheckPush(p.Source(named[0]), func(source *plan.Source) bool { return slices.Contains(named, source.Name) })
		var missing []string
		if refusal, ok := errors.AsType[*plan.UnmatchedError](err); ok {
			missing = refusal.Missing
		}
		if got := strings.Join(missing, " "); got != test.missing || (err == nil) != (test.missing == "") {
			t.Errorf("%s: got the missing sources %q (%v), want %q", test.name, got, err, test.missing)
		}
	}
}
