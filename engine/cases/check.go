package cases

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

const (
	// mostShown bounds the rows that one difference lists under each heading.
	mostShown = 10
	// mostHinted bounds the differences that come with the nearest names, which are slow to find among many.
	mostHinted = 100
)

// Difference is one way in which a result is not what its case expects.
type Difference struct {
	// Line is that of the expectation, or else of its case.
	Line int `json:"line"`
	// Text is for people. Any lines after its first are indented.
	Text string `json:"message"`
}

func (d Difference) String() string { return d.Text }

// Check describes, for people, each way in which a result differs from what its case expects.
// Matching rows in any order takes quadratic time, which ctx can cut short.
func Check(ctx context.Context, c *Case, result *Result) ([]Difference, error) {
	k := &checker{line: c.At.Line}
	if c.Refused != nil || result.Refusal != nil {
		k.refusal(c.Refused, result.Refusal)
		return k.differences, ctx.Err()
	}
	k.stages(c, result.Plan)
	for i, batch := range c.Batches {
		for _, want := range batch.Outputs {
			k.named(ctx, fmt.Sprintf("push %d, output", i+1), result.Batches[i].Outputs, want, c.Ordered)
		}
		k.line = batch.At.Line
		k.deadLetters(i+1, result.Batches[i].DeadLetters, batch.DeadLetters)
	}
	for _, want := range c.States {
		k.named(ctx, "state", result.States, want, false)
	}
	for i, query := range c.Queries {
		if query.Rows != nil {
			k.line = query.At.Line
			k.rows(ctx, fmt.Sprintf("query %s %s", query.Name, query.Args.JSON), result.Queries[i], query.Rows, c.Ordered)
		}
	}
	return k.differences, errors.Join(k.err, ctx.Err())
}

type checker struct {
	// line is that of the expectation at hand.
	line        int
	differences []Difference
	err         error
}

func (k *checker) differ(format string, args ...any) {
	k.differences = append(k.differences, Difference{k.line, fmt.Sprintf(format, args...)})
}

func (k *checker) refusal(words []string, refusal *topology.Error) {
	if refusal == nil {
		k.differ("the topology was accepted, and should be refused")
		return
	}
	diagnostics := listed("error", refusal.Diagnostics, topology.Diagnostic.String)
	if words == nil {
		k.differ("the topology was refused%s", diagnostics)
	}
	for _, word := range words {
		says := func(diagnostic topology.Diagnostic) bool {
			return strings.Contains(diagnostic.Path+": "+diagnostic.Message, word)
		}
		if !slices.ContainsFunc(refusal.Diagnostics, says) {
			k.differ("the refusal does not say %q%s", word, diagnostics)
		}
	}
}

func (k *checker) stages(c *Case, described plan.Description) {
	stages := map[string]plan.StageDescription{}
	for _, stage := range described.Stages {
		for _, path := range stage.Steps {
			stages[path] = stage
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.Parallelism)) {
		if stage, ok := find(k, "plan, step", stages, path); ok && stage.Parallelism != c.Parallelism[path] {
			k.differ("%s: parallelism %d, want %d", path, stage.Parallelism, c.Parallelism[path])
		}
	}
	firstIn := map[int]string{}
	for _, paths := range c.Fused {
		for i, path := range paths {
			stage, ok := find(k, "plan, step", stages, path)
			switch {
			case !ok:
			case i > 0 && stage.ID != stages[paths[0]].ID:
				k.differ("%s and %s are in different stages, and should share one", paths[0], path)
			case i == 0 && firstIn[stage.ID] != "":
				k.differ("%s and %s share a stage, and should not", firstIn[stage.ID], path)
			case i == 0:
				firstIn[stage.ID] = path
			}
		}
	}
}

func find[T any](k *checker, kind string, all map[string]T, name string) (T, bool) {
	found, ok := all[name]
	if !ok {
		var known []string
		if len(k.differences) < mostHinted {
			known = slices.Collect(maps.Keys(all))
		}
		k.differ("%s %s: there is none of that name%s", kind, name, nearest.Hint(name, known))
	}
	return found, ok
}

func (k *checker) deadLetters(push int, got []DeadLetter, want int) {
	if len(got) != want {
		k.differ("push %d: %s, want %d%s", push, counted(len(got), "dead letter"), want, listed("got", got, func(d DeadLetter) string {
			return fmt.Sprintf("%s: %s: %s", d.Step, d.Error, d.Tuple)
		}))
	}
}

// listed puts the first few items on lines of their own, each after the label.
func listed[T any](label string, items []T, text func(T) string) string {
	var lines strings.Builder
	for _, item := range items[:min(len(items), mostShown)] {
		fmt.Fprintf(&lines, "\n  %-10s %s", label, text(item))
	}
	if len(items) > mostShown {
		fmt.Fprintf(&lines, "\n  %-10s and %d more", label, len(items)-mostShown)
	}
	return lines.String()
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
