package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// The reference evaluator works a row at a time on whole batches. Every stream has the fields of tuple.

type tuple struct {
	K *string `json:"k"`
	A *int64  `json:"a"`
	B *int64  `json:"b"`
}

func (t tuple) line(batch int) string {
	text, _ := json.Marshal(t)
	return fmt.Sprint(batch, " ", string(text))
}

// key is the encoding that decides a tuple's partition, and the order of scans.
func (t tuple) key() string {
	v := column.NewVector(column.Text.Type())
	if t.K == nil {
		v.AppendNull()
	} else {
		v.AppendText([]byte(*t.K))
	}
	return string(column.AppendKey(nil, v, 0))
}

// partitions holds a batch's tuples in each partition.
type partitions [][]tuple

type referenceRow struct {
	tuple
	batch   int
	expires int64
}

type reference struct {
	batch       int
	tick        bool
	parallelism map[string]int
	outputs     map[string][]string
	// DeadLetters counts by batch and step.
	deadLetters map[string]int
	// states is what lookups see; next becomes that after the batch.
	states, next map[string]map[string]referenceRow
}

func (r *reference) reject(path string) { r.deadLetters[fmt.Sprint(r.batch, " ", path)]++ }

func cut(tuples []tuple, n int) partitions {
	runs := make(partitions, n)
	for p := range runs {
		size := (len(tuples) + n - p - 1) / (n - p)
		runs[p], tuples = tuples[:size], tuples[size:]
	}
	return runs
}

func (in partitions) move(n int, to func(t tuple, from, i int) []int) partitions {
	out := make(partitions, n)
	for from, tuples := range in {
		for i, t := range tuples {
			for _, p := range to(t, from, i) {
				out[p] = append(out[p], t)
			}
		}
	}
	return out
}

func (in partitions) byKey(n int) partitions {
	return in.move(n, func(t tuple, _, _ int) []int { return []int{exec.PartitionOf([]byte(t.key()), n)} })
}

func (in partitions) allTo(n, p int) partitions {
	return in.move(n, func(tuple, int, int) []int { return []int{p} })
}

func (in partitions) each(f func(p int, tuples []tuple) []tuple) partitions {
	out := make(partitions, len(in))
	for p, tuples := range in {
		out[p] = f(p, tuples)
	}
	return out
}

func (in partitions) flatMap(f func(p int, t tuple) []tuple) partitions {
	return in.each(func(p int, tuples []tuple) (out []tuple) {
		for _, t := range tuples {
			out = append(out, f(p, t)...)
		}
		return out
	})
}

func (in partitions) eachGroup(f func(group []tuple) []tuple) partitions {
	return in.each(func(_ int, tuples []tuple) (out []tuple) {
		for i, t := range tuples {
			same := func(other tuple) bool { return other.key() == t.key() }
			if !slices.ContainsFunc(tuples[:i], same) {
				out = append(out, f(where(tuples, same))...)
			}
		}
		return out
	})
}

func where(tuples []tuple, keep func(tuple) bool) []tuple {
	return slices.DeleteFunc(slices.Clone(tuples), func(t tuple) bool { return !keep(t) })
}

func joinTuples(left, right []tuple, leftOptional, rightOptional bool) (out []tuple) {
	all := slices.Concat(left, right)
	for i, t := range all {
		same := func(other tuple) bool { return other.key() == t.key() }
		lefts, rights := where(left, same), where(right, same)
		switch {
		case t.K == nil && i < len(left):
			lefts, rights = []tuple{t}, nil
		case t.K == nil:
			lefts, rights = nil, []tuple{t}
		case slices.ContainsFunc(all[:i], same):
			continue
		}
		if len(lefts) == 0 && leftOptional {
			lefts = []tuple{{}}
		}
		if len(rights) == 0 && rightOptional {
			rights = []tuple{{}}
		}
		for _, l := range lefts {
			for _, r := range rights {
				out = append(out, tuple{t.K, l.A, r.B})
			}
		}
	}
	return out
}

const referenceAggregators = `
  hash: {args: {x: int}, type: int, init: 7, reduce: "(acc * 31 + coalesce(x, 5)) % 1009"}
  total: {args: {x: int}, type: int, zero: 0, init: "coalesce(x, 1)", combine: a + b}`

// aggregates compute a value from all of a group's tuples at once.
var aggregates = []struct {
	text    string
	compute func([]tuple) *int64
}{
	{"count(*)", func(g []tuple) *int64 { return new(int64(len(g))) }},
	{"count(a)", func(g []tuple) *int64 { return new(int64(len(known(g)))) }},
	{"count(*) filter (where a > 1)", func(g []tuple) *int64 {
		return new(int64(len(where(g, func(t tuple) bool { return t.A != nil && *t.A > 1 }))))
	}},
	{"count(distinct a)", func(g []tuple) *int64 { return new(int64(len(slices.Compact(slices.Sorted(slices.Values(known(g))))))) }},
	{"approx_count_distinct(a)", func(g []tuple) *int64 { return new(int64(len(slices.Compact(slices.Sorted(slices.Values(known(g))))))) }},
	{"sum(a)::int", func(g []tuple) *int64 { return new(sumOf(known(g))) }},
	{"sum(a::float)::int", func(g []tuple) *int64 { return new(sumOf(known(g))) }},
	{"min(a)", func(g []tuple) *int64 { return ifAny(known(g), slices.Min) }},
	{"max(a)", func(g []tuple) *int64 { return ifAny(known(g), slices.Max) }},
	{"first(a)", func(g []tuple) *int64 { return ifAny(known(g), func(v []int64) int64 { return v[0] }) }},
	{"last(a)", func(g []tuple) *int64 { return ifAny(known(g), func(v []int64) int64 { return v[len(v)-1] }) }},
	{"max_by(b, a)", func(g []tuple) *int64 {
		if g = where(g, func(t tuple) bool { return t.A != nil }); len(g) == 0 {
			return nil
		}
		return slices.MaxFunc(g, func(x, y tuple) int { return cmp.Compare(*x.A, *y.A) }).B
	}},
	{"(array_agg(a))[3]", func(g []tuple) *int64 {
		if len(g) < 3 {
			return nil
		}
		return g[2].A
	}},
	{"total(a)", func(g []tuple) *int64 { return new(sumOf(known(g)) + int64(len(g)-len(known(g)))) }},
	{"hash(a)", func(g []tuple) *int64 {
		acc := int64(7)
		for _, t := range g {
			acc = (acc*31 + *cmp.Or(t.A, new(int64(5)))) % 1009
		}
		return &acc
	}},
}

func known(tuples []tuple) (values []int64) {
	for _, t := range tuples {
		if t.A != nil {
			values = append(values, *t.A)
		}
	}
	return values
}

func sumOf(values []int64) (sum int64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func ifAny(values []int64, pick func([]int64) int64) *int64 {
	if len(values) == 0 {
		return nil
	}
	return new(pick(values))
}
