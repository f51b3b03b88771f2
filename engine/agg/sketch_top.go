package agg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

const (
	largestK = 1000
	// A sketch keeps at least this many counters, and this many for each value asked for.
	leastCounters = 500
	countersPerK  = 10
)

// topSketch is the frequent-items summary of Misra and Gries. It lets its counters double, then lowers all by the
// count of the first that does not fit. A count is thus short by at most the tuples over the counters.
type topSketch struct {
	counters int
	// The values are in the order of their first tuples, which settles ties.
	values *column.Vector
	counts []int64
	keys   column.KeySet
}

func approxTopK(value column.Type, k float64) (*function, error) {
	if value.IsArray {
		return nil, needs("a value that is not an array", value)
	}
	if k < 1 || k > largestK || k != float64(int(k)) {
		return nil, fmt.Errorf("needs a whole number from 1 to %d as its second argument", largestK)
	}
	stored, empty := []column.Type{value.Array(), column.Int.Array()}, topSketch{counters: max(leastCounters, countersPerK*int(k))}
	f := sketching(stored[0], stored, empty, func(s *topSketch, out *column.Vector) {
		s.appendValues(out, s.byCount()[:min(int(k), len(s.counts))])
	})
	f.keeps = keepsAll
	return f, nil
}

func (s *topSketch) size() int {
	if s.values == nil {
		return 0
	}
	const vectorOverhead = 320
	return vectorOverhead + s.values.Size() + 8*cap(s.counts) + s.keys.Size()
}

func (s *topSketch) add(values *column.Vector, row int) { s.count(values, row, 1) }

func (s *topSketch) count(values *column.Vector, row int, n int64) {
	var key [64]byte
	id, added := s.keys.Add(column.AppendKey(key[:0], values, row))
	if !added {
		s.counts[id] += n
		return
	}
	if s.values == nil {
		s.values = column.NewVector(values.Type)
	}
	s.values.Append(values, row)
	s.counts = append(s.counts, n)
	if len(s.counts) > 2*s.counters {
		s.prune()
	}
}

// prune leaves even a stream with no repeats some values to answer with, by lowering no count below zero.
func (s *topSketch) prune() {
	order, old := s.byCount(), *s
	floor := old.counts[order[s.counters]]
	*s = topSketch{counters: s.counters}
	for _, id := range slices.Sorted(slices.Values(order[:s.counters])) {
		s.count(old.values, int(id), old.counts[id]-floor)
	}
}

func (s *topSketch) byCount() []int32 {
	order := slices.Clone(column.All(len(s.counts)))
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(s.counts[b], s.counts[a]) })
	return order
}

func (s *topSketch) appendValues(out *column.Vector, ids []int32) {
	if len(ids) == 0 {
		out.AppendNull()
		return
	}
	start := out.Elems.Len()
	out.Elems.AppendRows(s.values, ids)
	out.AppendSpan(start, out.Elems.Len())
}

func (s *topSketch) save(stored []*column.Vector) {
	s.appendValues(stored[0], column.All(len(s.counts)))
	counts := stored[1].Elems
	counts.Ints = append(counts.Ints, s.counts...)
	stored[1].AppendSpan(len(counts.Ints)-len(s.counts), len(counts.Ints))
}

func (s *topSketch) merge(stored []*column.Vector, row int) {
	values, counts := stored[0].Spans[row], stored[1].Spans[row]
	for i := range values.Len() {
		s.count(stored[0].Elems, int(values.Start)+i, stored[1].Elems.Ints[int(counts.Start)+i])
	}
}
