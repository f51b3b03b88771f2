package engine

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
)

var topologies = flag.Int("topologies", 300, "how many random topologies to compare with the reference evaluator")

func TestEngineAgreesWithReference(t *testing.T) {
	for seed := range uint64(*topologies) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := generate(rand.New(rand.NewPCG(seed, 0)))
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(g.document(""))
				}
			})
			compareWithReference(t, g)
		})
	}
}

func compareWithReference(t *testing.T, g *generated) {
	p := mustPlan(t, g.document(""), nil)
	updated := mustPlan(t, g.document(`extra: "avg(b) + count(distinct a)", `), nil)
	g.parallelism = map[string]int{}
	for _, stage := range p.Streams.Stages {
		for _, path := range stage.Paths {
			g.parallelism[path] = stage.Parallelism
		}
	}
	var batches []*Batch
	for id := 1; id <= 12; id++ {
		var sources map[string][]tuple
		batch := &Batch{ID: BatchID(id), Tick: true}
		if id == 1 || g.IntN(3) > 0 {
			sources = map[string][]tuple{"s": g.tuples(), "t": g.tuples()}
			body, _ := json.Marshal(sources)
			batch = batchOf(t, p, id, string(body))
		}
		g.runBatch(sources)
		batch.Now, batches = g.now()*1e6, append(batches, batch)
	}
	var firstDeadLetters []string
	for i, options := range []Options{
		{}, {VectorSize: 1, Workers: 1}, {VectorSize: 3, Workers: 4, ExchangeBytes: 1}, {VectorSize: 7, Workers: 2, ExchangeBytes: 100},
		withTinyBudget(g.Rand),
	} {
		db := runWithUpsets(t, []*plan.Plan{p, updated}, options, batches, g.Rand)
		checkAgainstReference(t, p, db, g.reference)
		if i == 0 {
			firstDeadLetters = db.feeds[DeadLetterFeed]
		}
		wantLines(t, "dead letters under other options", db.feeds[DeadLetterFeed], firstDeadLetters...)
	}
}

// withTinyBudget returns options under which batches spill and write in pieces, at points that follow from the budget.
func withTinyBudget(r *rand.Rand) Options {
	return withBudget(Options{VectorSize: 1 + r.IntN(8), Workers: 1 + r.IntN(3)}, 1+r.Int64N(1<<r.IntN(15)))
}

// runWithUpsets commits late and in steps, evicts, restarts, and changes between versions, all at random.
// It leaves the state as the first version has it.
func runWithUpsets(t *testing.T, versions []*plan.Plan, options Options, batches []*Batch, r *rand.Rand) *committed {
	db, p := newCommitted(t), versions[0]
	e := New(p, db, options)
	var taken *Changes
	unconfirmed := false
	// advance takes the next of a commit's three steps.
	advance := func() {
		switch {
		case !unconfirmed:
			taken, unconfirmed = e.Take(), true
		case taken != nil:
			db.apply(taken)
			taken = nil
		default:
			e.Confirm()
			unconfirmed = false
		}
	}
	settle := func() {
		for unconfirmed {
			advance()
		}
		db.apply(e.Take())
	}
	for _, batch := range batches {
		tx := &transaction{db: db, awaitCommit: func() {
			if taken != nil {
				db.apply(taken)
				taken = nil
			}
		}}
		batch.Transaction = tx
		if err := e.Run(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
		if tx.commitIfOpen(e) {
			unconfirmed = false
		}
		for range r.IntN(4) {
			advance()
		}
		switch r.IntN(6) {
		case 0:
			settle()
			p = db.update(p, versions[r.IntN(len(versions))])
			if options.Account != nil {
				options.Account.Set(0)
			}
			e = New(p, db, options)
		case 1, 2:
			e.Trim(r.IntN(2) * e.CacheBytes() / 2)
		}
	}
	settle()
	db.update(p, versions[0])
	return db
}

func checkAgainstReference(t *testing.T, p *plan.Plan, db *committed, want *reference) {
	for _, output := range p.Outputs {
		wantLines(t, "output "+output.Name, db.feeds[output.Name], want.outputs[output.Name]...)
	}
	for name := range want.next {
		state := p.State(name)
		var rows []string
		for _, key := range slices.Sorted(maps.Keys(want.next[state.Name])) {
			row := want.next[state.Name][key]
			rows = append(rows, row.line(row.batch))
		}
		wantLines(t, "state "+state.Name, db.state(state), rows...)
	}
	deadLetters := map[string]int{}
	for _, line := range db.feeds[DeadLetterFeed] {
		batch, text, _ := strings.Cut(line, " ")
		var letter struct{ Step string }
		if err := json.Unmarshal([]byte(text), &letter); err != nil {
			t.Fatal(err)
		}
		deadLetters[batch+" "+letter.Step]++
	}
	if !maps.Equal(deadLetters, want.deadLetters) {
		t.Fatalf("dead letters: got %v, want %v", deadLetters, want.deadLetters)
	}
}
