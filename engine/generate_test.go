package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/exec"
)

// generated is a random topology, as a document and as functions for the reference evaluator.
type generated struct {
	*rand.Rand
	*reference
	streams []*generatedStream
	// written lists the states so far; all of them are keyed by k.
	written []string
}

type generatedStream struct {
	name, head string
	steps      []string
	start      func(flows map[string]partitions) partitions
	run        []func(partitions) partitions
}

func generate(r *rand.Rand) *generated {
	g := &generated{Rand: r, reference: &reference{
		outputs: map[string][]string{}, deadLetters: map[string]int{},
		next: map[string]map[string]referenceRow{},
	}}
	names := []string{"s", "t"}
	for i := range 1 + r.IntN(4) {
		s := &generatedStream{name: fmt.Sprint("x", i)}
		g.head(s, names[r.IntN(len(names))], names[r.IntN(len(names))])
		kinds := []func(*generatedStream){
			g.local, g.local, g.repartition, g.hint, g.hint, g.aggregate, g.top, g.write, g.read,
			g.dedupe, g.countWindow, g.timeWindow, g.timeWindow,
		}
		for range r.IntN(6) {
			kinds[r.IntN(len(kinds))](s)
		}
		if r.IntN(4) > 0 {
			g.output(s)
		}
		g.streams, names = append(g.streams, s), append(names, s.name)
	}
	return g
}

// placeOfNewValue is where an update adds a value, which moves the state's other columns.
const placeOfNewValue = "<new value>"

func (g *generated) document(newValue string) string {
	const fields = "{fields: {k: text or null, a: int or null, b: int or null}}"
	text := "aggregators:" + referenceAggregators + "\nsources: {s: " + fields + ", t: " + fields + "}\nstreams:\n"
	for _, s := range g.streams {
		text += fmt.Sprintf("  %s: {%s, steps: [{%s}]}\n", s.name, s.head, strings.Join(s.steps, "}, {"))
	}
	return strings.NewReplacer("[{}]", "[]", placeOfNewValue, newValue).Replace(text)
}

// runBatch runs a push, or a tick if there are no sources. A stream that a tick does not reach is nil.
func (g *generated) runBatch(sources map[string][]tuple) {
	g.batch, g.tick = g.batch+1, sources == nil
	g.states = map[string]map[string]referenceRow{}
	for name, rows := range g.next {
		g.states[name] = maps.Clone(rows)
		maps.DeleteFunc(g.states[name], func(_ string, row referenceRow) bool { return row.expires <= g.now() })
	}
	flows := map[string]partitions{}
	for name, tuples := range sources {
		flows[name] = cut(tuples, g.parallelism["sources."+name])
	}
	for _, stream := range g.streams {
		flow := stream.start(flows)
		for _, step := range stream.run {
			flow = step(flow)
		}
		flows[stream.name] = flow
	}
}

// add appends steps of which the at-th does what run does, with the parallelism of its stage.
func (g *generated) add(s *generatedStream, at int, run func(in partitions, n int, path string) partitions, steps ...string) {
	g.addTimed(s, at, func(in partitions, n int, path string) partitions {
		if in == nil {
			return nil
		}
		return run(in, n, path)
	}, steps...)
}

// addTimed is add for a step that a tick may run.
func (g *generated) addTimed(s *generatedStream, at int, run func(in partitions, n int, path string) partitions, steps ...string) {
	path := fmt.Sprintf("streams.%s.steps[%d]", s.name, len(s.steps)+at)
	s.steps = append(s.steps, steps...)
	s.run = append(s.run, func(in partitions) partitions { return run(in, g.parallelism[path], path) })
}

func (g *generated) head(s *generatedStream, left, right string) {
	switch leftOptional, rightOptional := g.IntN(2) == 0, g.IntN(2) == 0; {
	case g.IntN(2) == 0 || left == right:
		s.head, s.start = "from: "+left, func(flows map[string]partitions) partitions { return flows[left] }
	case g.IntN(2) == 0:
		s.head = fmt.Sprintf("merge: [%s, %s]", left, right)
		s.start = func(flows map[string]partitions) partitions {
			merged := slices.Clone(flows[left])
			if merged == nil {
				return flows[right]
			}
			for p, tuples := range flows[right] {
				merged[p] = slices.Concat(merged[p], tuples)
			}
			return merged
		}
	default:
		s.head = fmt.Sprintf("join: [{from: %s, key: [k], optional: %v}, {from: %s, key: [k], optional: %v}], fields: [k, a, b1, a2, b]",
			left, leftOptional, right, rightOptional)
		s.steps = []string{"project: [k, a, b]"}
		s.start = func(flows map[string]partitions) partitions {
			if flows[left] == nil && flows[right] == nil {
				return nil
			}
			n := g.parallelism["streams."+s.name]
			rights := flows[right].byKey(n)
			return flows[left].byKey(n).each(func(p int, lefts []tuple) []tuple { return joinTuples(lefts, rights[p], leftOptional, rightOptional) })
		}
	}
}

func (g *generated) local(s *generatedStream) {
	perTuple := func(f func(p int, t tuple, path string) []tuple, steps ...string) {
		g.add(s, 0, func(in partitions, _ int, path string) partitions {
			return in.flatMap(func(p int, t tuple) []tuple { return f(p, t, path) })
		}, steps...)
	}
	switch g.IntN(5) {
	case 0:
		perTuple(func(_ int, t tuple, _ string) []tuple {
			return where([]tuple{t}, func(t tuple) bool { return t.A != nil && *t.A != 2 })
		}, "filter: a <> 2")
	case 1:
		perTuple(func(_ int, t tuple, path string) []tuple {
			if t.A == nil {
				return []tuple{{t.K, t.B, nil}}
			}
			if *t.A == 0 {
				g.reject(path)
				return nil
			}
			return []tuple{{t.K, t.B, new(12 / *t.A)}}
		}, "map: {k: k, a: b, b: 12 / a}")
	case 2:
		perTuple(func(p int, t tuple, _ string) []tuple { return []tuple{{t.K, t.A, new(int64(p))}} }, "drop: [b]", "each: {b: partition_index()}")
	case 3:
		perTuple(func(_ int, t tuple, _ string) (out []tuple) {
			for i := int64(0); t.A != nil && i <= *t.A%3; i++ {
				out = append(out, tuple{t.K, new(i), t.B})
			}
			return out
		}, `explode: {i: "generate_series(0, a % 3)"}`, "map: {k: k, a: i, b: b}")
	default:
		perTuple(func(_ int, t tuple, _ string) []tuple { return []tuple{{t.K, t.A, t.B}, {new("z"), t.A, t.B}} },
			`explode: {w: "array[k, 'z']"}`, "map: {k: w, a: a, b: b}")
	}
}

func (g *generated) hint(s *generatedStream) {
	s.steps = append(s.steps, fmt.Sprint("parallelism_hint: ", 1+g.IntN(4)))
}

func (g *generated) repartition(s *generatedStream) {
	steps := []string{
		"repartition: shuffle", "repartition: broadcast", "repartition: global", "repartition: batch_global",
		"repartition: identity", "partition_by: [k]", "partition: a",
	}
	kind := g.IntN(len(steps))
	g.add(s, 0, func(in partitions, n int, path string) partitions {
		return in.move(n, func(t tuple, from, i int) []int {
			targets := [][]int{{(from + i) % n}, exec.Positions(n), {0}, {g.batch % n}, {from}, {exec.PartitionOf([]byte(t.key()), n)}, nil}
			if t.A != nil {
				targets[6] = []int{(int(*t.A)%n + n) % n}
			}
			if targets[kind] == nil {
				g.reject(path)
			}
			return targets[kind]
		})
	}, steps[kind])
}

// values returns two random aggregates, and the tuple that they make of a group.
func (g *generated) values() (string, func(group []tuple) tuple) {
	a, b := aggregates[g.IntN(len(aggregates))], aggregates[g.IntN(len(aggregates))]
	return fmt.Sprintf(`{a: "%s", b: "%s"}`, a.text, b.text), func(group []tuple) tuple {
		return tuple{nil, a.compute(group), b.compute(group)}
	}
}

func (g *generated) aggregate(s *generatedStream) {
	values, compute := g.values()
	moves := g.IntN(2) == 0
	step := map[bool]string{true: "aggregate: ", false: "partition_aggregate: "}[moves] + values
	if g.IntN(2) == 0 {
		g.add(s, 1, func(in partitions, n int, _ string) partitions {
			if moves {
				in = in.byKey(n)
			}
			return in.eachGroup(func(group []tuple) []tuple { return []tuple{{group[0].K, compute(group).A, compute(group).B}} })
		}, "group_by: [k]", step)
		return
	}
	g.add(s, 0, func(in partitions, n int, _ string) partitions {
		if moves {
			in = in.allTo(n, g.batch%n)
		}
		return in.each(func(p int, tuples []tuple) []tuple {
			return where([]tuple{compute(tuples)}, func(tuple) bool { return !moves || p == g.batch%n })
		})
	}, step, `map: {k: "null::text", a: a, b: b}`)
}

func (g *generated) top(s *generatedStream) {
	most := 1 + g.IntN(3)
	best := func(tuples []tuple) []tuple {
		rank := func(t tuple) int64 { return -*cmp.Or(t.A, new(int64(-1<<40))) }
		return slices.SortedStableFunc(slices.Values(tuples), func(x, y tuple) int { return cmp.Compare(rank(x), rank(y)) })[:min(most, len(tuples))]
	}
	step := fmt.Sprintf("top: {n: %d, by: [-a]}", most)
	if g.IntN(2) == 0 {
		g.add(s, 1, func(in partitions, n int, _ string) partitions { return in.byKey(n).eachGroup(best) }, "group_by: [k]", step)
		return
	}
	g.add(s, 0, func(in partitions, n int, _ string) partitions {
		return in.allTo(n, 0).each(func(_ int, tuples []tuple) []tuple { return best(tuples) })
	}, step)
}

func (g *generated) write(s *generatedStream) {
	name := fmt.Sprint("state", len(g.written))
	rows, folded := map[string]referenceRow{}, map[string][]tuple{}
	g.written, g.next[name] = append(g.written, name), rows
	ttl, settings := int64(1000), name
	if g.IntN(3) == 0 {
		ttl = 3 + g.Int64N(5)
		settings += fmt.Sprintf(", ttl: %ds", ttl)
	}
	store := func(t tuple) []tuple {
		rows[t.key()] = referenceRow{t, g.batch, g.now() + ttl}
		return []tuple{t}
	}
	if g.IntN(3) == 0 {
		g.add(s, 0, func(in partitions, n int, _ string) partitions {
			return in.byKey(n).eachGroup(func(group []tuple) []tuple {
				last := group[len(group)-1]
				if last.A != nil && *last.A < 1 {
					delete(rows, last.key())
					return nil
				}
				return store(last)
			})
		}, fmt.Sprintf("partition_persist: {state: %s, key: [k], values: [a, b], delete_if: a < 1}", settings), "as_events: true")
		return
	}
	values, compute := g.values()
	g.add(s, 1, func(in partitions, n int, _ string) partitions {
		return in.byKey(n).eachGroup(func(group []tuple) []tuple {
			key := group[0].key()
			if rows[key].expires <= g.now() {
				folded[key] = nil
			}
			folded[key] = append(folded[key], group...)
			return store(tuple{group[0].K, compute(folded[key]).A, compute(folded[key]).B})
		})
	}, "group_by: [k]", fmt.Sprintf("persistent_aggregate: {state: %s, values: {%s%s}", settings, placeOfNewValue, values[1:]),
		"project: [k, a, b]", "as_events: true")
}

func (g *generated) read(s *generatedStream) {
	if len(g.written) == 0 {
		return
	}
	name := g.written[g.IntN(len(g.written))]
	if g.IntN(3) > 0 {
		g.add(s, 0, func(in partitions, _ int, _ string) partitions {
			return in.flatMap(func(_ int, t tuple) []tuple { return []tuple{{t.K, t.A, g.states[name][t.key()].A}} })
		}, "drop: [b]", fmt.Sprintf("state_query: {state: %s, key: [k], values: {b: a}}", name))
		return
	}
	g.add(s, 0, func(in partitions, n int, _ string) partitions {
		return in.flatMap(func(p int, t tuple) (out []tuple) {
			for _, key := range slices.Sorted(maps.Keys(g.states[name])) {
				if row := g.states[name][key]; exec.PartitionOf([]byte(key), n) == p {
					out = append(out, tuple{row.K, t.A, row.B})
				}
			}
			return out
		})
	}, "project: [a]", fmt.Sprintf("state_query: {state: %s, scan: true, values: {k: k, b: b}}", name), "project: [k, a, b]")
}

func (g *generated) output(s *generatedStream) {
	g.add(s, 0, func(in partitions, _ int, _ string) partitions {
		for _, t := range slices.Concat(in...) {
			g.outputs[s.name] = append(g.outputs[s.name], t.line(g.batch))
		}
		return in
	}, "output: "+s.name)
}

func (g *generated) tuples() []tuple {
	orNull := func() *int64 { return []*int64{nil, new(g.Int64N(7) - 2)}[min(g.IntN(6), 1)] }
	tuples := make([]tuple, g.IntN(12))
	for i := range tuples {
		tuples[i] = tuple{[]*string{nil, new(""), new("p"), new("q"), new("z"), new(strings.Repeat("long", 80))}[g.IntN(6)], orNull(), orNull()}
	}
	return tuples
}
