package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/steps"
)

// numbered repeats format for each number below n, with @ for the number and ^ for the next.
func numbered(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("@", fmt.Sprint(i), "^", fmt.Sprint(i+1)).Replace(format)
	}
	return strings.Join(parts, ", ")
}

func largeDocuments() []struct{ name, document, diagnostic string } {
	const source = "sources: {s: {fields: {k: int}}}\n"
	wide := "sources: {s: {fields: {" + numbered(20_000, "f@: int") + "}}}\n"
	return []struct{ name, document, diagnostic string }{
		{"many steps", source + "streams: {x: {from: s, steps: [" + numbered(1000, "each: {f@: k + 1}") + "]}}", ""},
		{"many fields", wide + "streams: {x: {from: s, steps: [project: [" + numbered(20_000, "f@") + "]]}}", ""},
		{"many streams", source + "streams: {" + numbered(10_000, "x@: {merge: [x^, s]}") + ", x10000: {from: s}}", ""},
		{"each state typed by the next", source + "streams: {" + numbered(499,
			"x@: {from: s, steps: [state_query: {state: t^, key: [k], values: {v: v}}, partition_persist: {state: t@, key: [k], values: [v]}]}") +
			", last: {from: s, steps: [each: {v: 0.5}, partition_persist: {state: t499, key: [k], values: [v]}]}}", ""},
		{"many steps on many fields", wide + "streams: {x: {from: s, steps: [" + numbered(1000, "each: {g@: 1}") + "]}}", "too large to check"},
		{"a state wider than a table", wide + "streams: {x: {from: s, steps: [partition_persist: {state: t, key: [" + numbered(2000, "f@") + "]}]}}", "2000 columns"},
	}
}

func TestLargeDocuments(t *testing.T) {
	for _, test := range largeDocuments() {
		t.Run(test.name, func(t *testing.T) {
			_, err := steps.Build([]byte(test.document), testOptions())
			if (err == nil) != (test.diagnostic == "") || err != nil && !strings.Contains(err.Error(), test.diagnostic) {
				t.Errorf("got %.500v, want %q", err, test.diagnostic)
			}
		})
	}
}

func BenchmarkBuild(b *testing.B) {
	for _, test := range largeDocuments() {
		if test.diagnostic != "" {
			continue
		}
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := steps.Build([]byte(test.document), testOptions()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
