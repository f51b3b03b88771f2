package agg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Results computes a step's values from accumulators.
type Results struct {
	// OmitsLists gives null for the values in Aggregation.Lists, which spares copying them.
	OmitsLists bool

	aggregation *Aggregation
	ctx         *expr.Context
	calls       [][]*column.Vector
	// failed has, for each call, the rows at which its result failed.
	failed []column.Selection
	around []*expr.Evaluator
	// patched holds a value whose expression failed for some groups.
	patched  []*column.Vector
	scope    []*column.Vector
	values   []*column.Vector
	failures []expr.Failure
}

// NewResults returns an evaluator for one goroutine.
func (a *Aggregation) NewResults(ctx *expr.Context) *Results {
	r := &Results{aggregation: a, ctx: ctx, failed: make([]column.Selection, len(a.calls)), scope: make([]*column.Vector, a.inputWidth)}
	for _, call := range a.calls {
		resultTypes := []column.Type{call.result}
		if call.emits != nil {
			resultTypes = nil
			for _, field := range call.emits {
				resultTypes = append(resultTypes, field.Type.Kind.Array())
			}
		}
		r.calls = append(r.calls, newVectors(resultTypes))
	}
	r.around, r.patched = make([]*expr.Evaluator, len(a.values)), make([]*column.Vector, len(a.values))
	for i, v := range a.values {
		if v.around != nil {
			r.around[i], r.patched[i] = v.around.NewEvaluator(), column.NewVector(v.around.Type())
		}
	}
	return r
}

// General returns, for each general aggregator, the positions in Schema that it fills.
// Compute gives those as arrays, with an element for each tuple that the aggregator emitted.
func (a *Aggregation) General() [][]int {
	var all [][]int
	for _, v := range a.values {
		if v.around == nil && a.calls[v.calls[0]].emits != nil {
			var positions []int
			for i := range a.calls[v.calls[0]].emits {
				positions = append(positions, v.at+i)
			}
			all = append(all, positions)
		}
	}
	return all
}

// Compute returns a vector for each value, with a row for each of these groups, as keys has for each key field.
// A value that fails is null, and has an entry in failures, which are in row order. All is valid until the next call.
func (r *Results) Compute(from *Groups, groups []int32, keys []*column.Vector) (values []*column.Vector, failures []expr.Failure) {
	r.values, r.failures = r.values[:0], r.failures[:0]
	for index := range r.calls {
		r.computeCall(index, from, groups)
	}
	for i, key := range keys {
		r.scope[r.aggregation.Key[i]] = key
	}
	for i, v := range r.aggregation.values {
		if v.around == nil {
			r.values = append(r.values, r.calls[v.calls[0]]...)
		} else {
			r.values = append(r.values, r.computeAround(i, len(groups)))
		}
	}
	slices.SortStableFunc(r.failures, func(x, y expr.Failure) int { return cmp.Compare(x.Row, y.Row) })
	return r.values, r.failures
}

func (r *Results) computeCall(index int, from *Groups, groups []int32) {
	out, call := r.calls[index], r.aggregation.calls[index]
	for _, col := range out {
		col.Reset()
	}
	row := 0
	r.failed[index] = r.failed[index][:0]
	if r.OmitsLists && slices.Contains(r.aggregation.lists, index) {
		out[0].AppendNulls(len(groups))
		return
	}
	from.calls[index].results(groups, out, func(group int32, err error) {
		row += slices.Index(groups[row:], group)
		r.failed[index] = append(r.failed[index], int32(row))
		r.failures = append(r.failures, expr.Failure{Row: int32(row), Err: fmt.Errorf("%s: %w", call.name, err)})
	})
}

func (r *Results) computeAround(index, n int) *column.Vector {
	v := r.aggregation.values[index]
	r.scope = r.scope[:r.aggregation.inputWidth]
	sound := column.All(n)
	for _, call := range v.calls {
		r.scope = append(r.scope, r.calls[call][0])
		// A call that failed makes the whole value null, or coalesce(sum(x), 0) would show an overflow as 0.
		if len(r.failed[call]) > 0 {
			sound = column.Without(nil, sound, r.failed[call])
		}
	}
	result, ok, failures := r.around[index].Eval(r.ctx, column.Rows{Cols: r.scope, Len: n, Sel: sound})
	if len(ok) == n {
		return result
	}
	for _, failure := range failures {
		r.failures = append(r.failures, expr.Failure{Row: failure.Row, Err: fmt.Errorf("%s: %w", v.name, failure.Err)})
	}
	patched := r.patched[index]
	patched.Reset()
	patched.AppendNulls(n)
	patched.SetRows(ok, result, ok)
	return patched
}
