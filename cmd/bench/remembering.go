package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

// These measure the steps that remember something of every tuple.

const dedupedTuples = 3_000_000 // at scale 1

func rememberingMeasurements() []measurement {
	r := rand.New(rand.NewPCG(42, 4))
	uuid := func(int) string {
		return fmt.Sprintf(`"%08x-%04x-%04x-%04x-%012x"`, r.Uint32(), r.IntN(1<<16), r.IntN(1<<16), r.IntN(1<<16), r.Int64N(1<<48))
	}
	return []measurement{
		{"dedupe-ids", deduping("int", func(i int) string { return fmt.Sprint(i) })},
		{"dedupe-uuids", deduping("text", uuid)},
		{"dedupe-oversized", deduping("text", uuid, "--memory", smallMemory)},
		{"growth-array-agg", costsAt(longArrayCosts).measure},
	}
}

// deduping measures dedupe on keys of which one in a hundred repeats an earlier one.
func deduping(keyType string, key func(i int) string, flags ...string) func(context.Context, *bench) (string, error) {
	return func(ctx context.Context, b *bench) (string, error) {
		var in input
		for i := range max(int(dedupedTuples*b.scale), 1000) {
			if i%100 == 99 {
				in.lines, in.counts = append(in.lines, in.lines[i/2]), append(in.counts, 0)
			} else {
				in.lines, in.counts = append(in.lines, fmt.Appendf(nil, `{"id":%s,"amount":%d}`+"\n", key(i), i%200)), append(in.counts, 1)
			}
		}
		w := variant("", `
sources: {in: {fields: {id: `+keyType+`, amount: int}}}
streams:
  totals:
    from: in
    steps:
      - dedupe: {key: [id], within: 1h}`+totals, nil)
		pushes := in.pushes(w.perPush)
		r, err := b.medianRun(func() (result, error) {
			return w.onTine(ctx, b, []load{{pushes: pushes, n: len(pushes), clients: w.clients}}, flags...)
		})
		return r.String(), err
	}
}

// longArrayCosts gives the mean time of a commit that adds one element to an array_agg. There are so many that the few
// which write the whole array count too.
func longArrayCosts(ctx context.Context, b *bench, length int) ([]timedRequest, error) {
	const topology = `
sources: {in: {fields: {n: int}}}
streams:
  totals: {from: in, steps: [{persistent_aggregate: {state: totals, values: {n: count(*), list: array_agg(n)}}}]}`
	const mostCommits, mostTime = 2000, 30 * time.Second
	element := func(i int) string { return fmt.Sprintf(`{"n":%d}`, uint32(i)*2654435761) }
	var mean time.Duration
	err := b.withJob(ctx, topology, func(j *job) error {
		err := j.fill(ctx, "in", length, element)
		started, commits := time.Now(), 0
		for ; err == nil && commits < mostCommits && time.Since(started) < mostTime; commits++ {
			_, err = call(ctx, http.MethodPost, j.source()+waitForCommit, push{body: []byte(element(length + commits))})
		}
		if err != nil {
			return err
		}
		mean = (time.Since(started) / time.Duration(commits)).Round(10 * time.Microsecond)
		stored, err := b.ask(ctx, "SELECT cardinality(list) FROM "+j.schema()+".totals")
		return cmp.Or(err, checkTotal("the array", int64(stored), int64(length+commits)))
	})
	return []timedRequest{{"a commit that adds one element to an array_agg", mean}}, err
}
