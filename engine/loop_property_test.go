package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
)

// The reference for loops knows nothing of batches or partitions. It takes each pushed tuple all the way through the
// streams before the next, and a write is seen at once.

// posting is a tuple of every stream in a generated loop. Either of its texts can be a key.
type posting struct {
	K string `json:"k"`
	J string `json:"j"`
	A int64  `json:"a"`
	B int64  `json:"b"`
}

func (p posting) line(batch int) string {
	text, _ := json.Marshal(p)
	return fmt.Sprint(batch, " ", string(text))
}

type postedRow struct {
	posting
	batch, expires int
}

// postings is a stream, with what its readers do to each of its tuples.
type postings struct {
	name    string
	readers []func(posting)
	// inLoop says that a state has been looked up on the way here, and is yet to be written.
	inLoop bool
}

func (s *postings) emit(p posting) {
	for _, read := range s.readers {
		read(p)
	}
}

type loopGenerator struct {
	*rand.Rand
	streams []string
	batch   int
	states  map[string]map[string]postedRow
	outputs map[string][]string
	failed  int
}

func (g *loopGenerator) stream(definition string) *postings {
	s := &postings{name: fmt.Sprint("x", len(g.streams))}
	g.streams = append(g.streams, fmt.Sprintf("  %s: {%s}\n", s.name, definition))
	return s
}

// then adds a stream of these steps, which do what run does.
func (g *loopGenerator) then(in *postings, run func(p posting, emit func(posting)), steps ...string) *postings {
	out := g.stream(fmt.Sprintf("from: %s, steps: [{%s}]", in.name, strings.Join(steps, "}, {")))
	in.readers, out.inLoop = append(in.readers, func(p posting) { run(p, out.emit) }), in.inLoop
	return out
}

func passPosting(p posting, emit func(posting)) { emit(p) }

// steps adds a few random steps, some of which look these states up.
func (g *loopGenerator) steps(s *postings, states []string, depth int) *postings {
	for range g.IntN(4) {
		switch kind := g.IntN(12); {
		case kind < 3:
			moves := []string{"repartition: shuffle", "repartition: batch_global", "repartition: identity", "partition_by: [k]", "partition_by: [j]"}
			s = g.then(s, passPosting, moves[g.IntN(len(moves))], fmt.Sprint("parallelism_hint: ", 1+g.IntN(3)))
		case kind < 5 && len(states) > 0:
			s = g.lookUp(s, states[g.IntN(len(states))])
		case kind == 5 && depth < 2:
			s = g.branches(s, states, depth+1)
		case kind == 6 && s.inLoop:
			s = g.dedupe(s)
		case kind == 7:
			s = g.output(s)
		default:
			s = g.local(s)
		}
	}
	return s
}

func (g *loopGenerator) local(s *postings) *postings {
	switch g.IntN(7) {
	case 0, 1:
		return g.then(s, func(p posting, emit func(posting)) {
			if (p.A+p.B)%4 != 0 {
				emit(p)
			}
		}, "filter: (a + b) % 4 <> 0")
	case 2:
		return g.then(s, func(p posting, emit func(posting)) { emit(posting{p.J, p.K, p.A, p.B}) }, "map: {k: j, j: k, a: a, b: b}")
	case 3:
		return g.then(s, func(p posting, emit func(posting)) { emit(posting{fmt.Sprint(p.B % 5), p.J, p.A, p.B}) },
			`map: {k: "(b % 5)::text", j: j, a: a, b: b}`)
	case 4:
		return g.then(s, func(p posting, emit func(posting)) {
			if p.B%7 == 0 {
				g.failed++
			} else {
				emit(posting{p.K, p.J, 60 / (p.B % 7), p.B})
			}
		}, "map: {k: k, j: j, a: 60 / (b % 7), b: b}")
	case 5:
		return g.then(s, func(p posting, emit func(posting)) {
			for i := range p.A%3 + 1 {
				emit(posting{p.K, p.J, p.A + i, p.B})
			}
		}, `explode: {i: "generate_series(0, a % 3)"}`, "filter: i >= 0", "map: {k: k, j: j, a: a + i, b: b}")
	default:
		return g.then(s, func(p posting, emit func(posting)) {
			emit(p)
			emit(posting{p.J, p.J, p.A, p.B})
		}, `explode: {w: "array[k, j]"}`, "map: {k: w, j: j, a: a, b: b}")
	}
}

func (g *loopGenerator) lookUp(s *postings, state string) *postings {
	field := []string{"k", "k", "k", "j"}[g.IntN(4)]
	out := g.then(s, func(p posting, emit func(posting)) {
		row := g.states[state][map[string]string{"k": p.K, "j": p.J}[field]]
		if row.expires <= g.batch {
			row.B = 0
		}
		emit(posting{p.K, p.J, p.A, (p.A + p.B + 3*row.B) % 101})
	}, fmt.Sprintf("state_query: {state: %s, key: [%s], values: {old: b}}", state, field),
		`map: {k: k, j: j, a: a, b: "(a + b + 3 * coalesce(old::int, 0)) % 101"}`)
	out.inLoop = true
	return out
}

// branches splits a stream and merges it again. The merge may list the branches in the other order than the document.
func (g *loopGenerator) branches(s *postings, states []string, depth int) *postings {
	first := g.steps(g.local(s), states, depth)
	second := g.steps(g.local(s), states, depth)
	if g.IntN(2) == 0 {
		first, second = second, first
		slices.Reverse(s.readers)
	}
	return g.merge(first, second)
}

func (g *loopGenerator) merge(first, second *postings) *postings {
	out := g.stream(fmt.Sprintf("merge: [%s, %s]", first.name, second.name))
	first.readers, second.readers = append(first.readers, out.emit), append(second.readers, out.emit)
	out.inLoop = first.inLoop || second.inLoop
	return out
}

func (g *loopGenerator) dedupe(s *postings) *postings {
	seenIn := map[int64]int{}
	return g.then(s, func(p posting, emit func(posting)) {
		if seenIn[p.A] != g.batch {
			seenIn[p.A] = g.batch
			emit(p)
		}
	}, "dedupe: {key: [a], within: 1s}")
}

func (g *loopGenerator) output(s *postings) *postings {
	name := fmt.Sprint("out", len(g.streams))
	return g.then(s, func(p posting, emit func(posting)) {
		g.outputs[name] = append(g.outputs[name], p.line(g.batch))
		emit(p)
	}, "output: "+name)
}

// persist writes a state, after at least one lookup of it.
func (g *loopGenerator) persist(s *postings, state string, readable []string) *postings {
	s = g.steps(s, readable, 0)
	if g.IntN(4) == 0 {
		// Only one of two branches is sure to look the state up.
		s = g.merge(g.lookUp(g.local(s), state), g.local(s))
	} else {
		s = g.lookUp(s, state)
	}
	s = g.steps(s, readable, 0)
	ttl := []int{1000, 2}[g.IntN(2)]
	out := g.then(s, func(p posting, emit func(posting)) {
		if p.B%9 == 0 {
			delete(g.states[state], p.K)
			return
		}
		g.states[state][p.K] = postedRow{p, g.batch, g.batch + ttl}
		emit(p)
	}, fmt.Sprintf("partition_persist: {state: %s, key: [k], values: [j, a, b], delete_if: b %% 9 = 0, ttl: %ds}", state, ttl),
		fmt.Sprint("parallelism_hint: ", 1+g.IntN(3)))
	out.inLoop = false
	return g.output(out)
}

// generateLoops returns a topology whose sources are s and t, and those two.
func generateLoops(r *rand.Rand) (g *loopGenerator, document string, sources []*postings) {
	g = &loopGenerator{Rand: r, states: map[string]map[string]postedRow{"one": {}}, outputs: map[string][]string{}}
	sources = []*postings{{name: "s"}, {name: "t"}}
	hinted := g.then(sources[0], passPosting, fmt.Sprint("parallelism_hint: ", 1+g.IntN(3)))
	s := g.merge(g.steps(hinted, []string{"one"}, 1), g.steps(sources[1], []string{"one"}, 1))
	switch g.IntN(4) {
	case 0: // One loop feeds another.
		g.states["two"] = map[string]postedRow{}
		g.persist(g.persist(s, "one", []string{"one"}), "two", []string{"two"})
	case 1: // Two states may read each other.
		g.states["two"] = map[string]postedRow{}
		g.persist(g.persist(s, "one", []string{"one", "two"}), "two", []string{"two"})
	default:
		g.persist(s, "one", []string{"one"})
	}
	const fields = "{fields: {k: text, j: text, a: int, b: int}}"
	return g, "sources: {s: " + fields + ", t: " + fields + "}\nstreams:\n" + strings.Join(g.streams, ""), sources
}

// push runs a random batch through the reference, and returns it.
func (g *loopGenerator) push(t *testing.T, p *plan.Plan, sources []*postings) *Batch {
	g.batch++
	body, keys := map[string][]posting{}, 1+g.IntN(8)
	for _, source := range sources {
		for range g.IntN(12) {
			one := posting{fmt.Sprint(g.IntN(keys)), fmt.Sprint(g.IntN(keys)), g.Int64N(30), g.Int64N(30)}
			body[source.name] = append(body[source.name], one)
			source.emit(one)
		}
	}
	text, _ := json.Marshal(body)
	batch := batchOf(t, p, g.batch, string(text))
	batch.Now = int64(g.batch) * 1e6
	return batch
}

func (g *loopGenerator) check(t *testing.T, p *plan.Plan, db *committed) {
	for name, rows := range g.states {
		var want []string
		for _, key := range slices.Sorted(maps.Keys(rows)) {
			want = append(want, rows[key].line(rows[key].batch))
		}
		wantLines(t, "state "+name, db.state(p.State(name)), want...)
	}
	for _, output := range p.Outputs {
		got, want := slices.Values(db.feeds[output.Name]), slices.Values(g.outputs[output.Name])
		wantLines(t, "output "+output.Name, slices.Sorted(got), slices.Sorted(want)...)
	}
	if got := len(db.feeds[DeadLetterFeed]); got != g.failed {
		t.Fatalf("got %d dead letters, want %d", got, g.failed)
	}
}

func TestLoopsAgreeWithOneTupleAtATime(t *testing.T) {
	for seed := range uint64(*topologies / 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g, document, sources := generateLoops(rand.New(rand.NewPCG(seed, 1)))
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(document)
				}
			})
			p := mustPlan(t, document, nil)
			var batches []*Batch
			for range 5 {
				batches = append(batches, g.push(t, p, sources))
			}
			var first *committed
			for _, options := range []Options{{}, {VectorSize: 1, Workers: 1}, {VectorSize: 3, Workers: 4, ExchangeBytes: 1}, withTinyBudget(g.Rand)} {
				db := runWithUpsets(t, []*plan.Plan{p}, options, batches, g.Rand)
				g.check(t, p, db)
				first = cmp.Or(first, db)
				for name, lines := range first.feeds {
					wantLines(t, fmt.Sprintf("the order of the feed %q under other options", name), db.feeds[name], lines...)
				}
			}
		})
	}
}
