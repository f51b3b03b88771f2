package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// BenchmarkRun takes batches of 1,000 tuples through the engine, with the whole state in the cache.
func BenchmarkRun(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	zipf := rand.NewZipf(r, 1.01, 1, 50_000)
	sentence := func() string {
		words := make([]string, 10)
		for i := range words {
			words[i] = fmt.Sprintf("%x", zipf.Uint64()*7919)
		}
		return `{"w": "` + strings.Join(words, " ") + `"}`
	}
	event := func(keys int) func() string {
		return func() string {
			key := r.IntN(keys)
			return fmt.Sprintf(`{"a": "C%02d", "b": "product-%03d", "v": %d.5}`, key%100, key/100, r.IntN(100))
		}
	}
	totals := oneStream("{a: text, b: text, v: float}",
		`[{filter: v >= 20}, {group_by: [a, b]}, {persistent_aggregate: {state: t, values: {n: count(*), s: sum(v), m: max(v)}}}]`)
	windowed := func(form string) string {
		return oneStream("{a: text, b: text, v: float}",
			`[{filter: v >= 20}, {group_by: [a, b]}, {window: {`+form+`, values: {n: count(*), s: sum(v), m: max(v)}}}]`)
	}
	balances := func(key string) string {
		return oneStream("{a: text, b: text, v: float}", `[{state_query: {state: t, key: [a, b], values: {old: total}}}, `+
			`{map: {a: `+key+`, b: b, total: "coalesce(old::float, 0) + v"}}, {partition_persist: {state: t, key: [a, b], values: [total]}}]`)
	}
	for _, c := range []struct {
		name, document string
		tuple          func() string
		batches        int
	}{
		{"words", oneStream("{w: text}",
			`[{explode: {word: "string_to_array(w, ' ')"}}, {group_by: [word]}, {persistent_aggregate: {state: t, values: {n: count(*)}}}]`), sentence, 100},
		{"tumbling", windowed("size: 1m"), event(10_000), 100},
		{"sliding", windowed("size: 1h, slide: 1m"), event(10_000), 100},
		{"sessions", windowed("gap: 1m"), event(10_000), 100},
		{"few keys", totals, event(10_000), 100},
		{"turns of many keys", balances("a"), event(10_000), 100},
		{"turns of one key", balances("a"), event(1), 100},
		{"turns of a computed key", balances("upper(a)"), event(10_000), 100},
		{"many keys", totals, event(1_000_000), 1000},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := mustPlan(b, c.document, nil)
			batches := make([]*Batch, c.batches)
			for i := range batches {
				tuples := make([]string, 1000)
				for j := range tuples {
					tuples[j] = c.tuple()
				}
				batches[i] = batchOf(b, p, i+1, `{"s": [`+strings.Join(tuples, ",")+`]}`)
			}
			e := New(p, newCommitted(b), Options{})
			for i := 0; b.Loop(); i++ {
				batch := batches[i%len(batches)]
				batch.ID, batch.Now = BatchID(i+1), int64(i)*7e6
				if err := e.Run(b.Context(), batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
