package agg

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// arrays keeps every tuple's arguments. Its stored form is an array for each, or nulls for no tuples,
// which for one argument is array_agg.
type arrays struct {
	members column.Chains
	values  column.Table
	scratch []*column.Vector
	rows    []int32
}

func arrayTypes(args []column.Type) []column.Type {
	stored := slices.Clone(args)
	for i := range stored {
		stored[i].IsArray = true
	}
	return stored
}

func newArrays(args []column.Type) *arrays {
	return &arrays{values: column.Table{Cols: newVectors(args)}, scratch: newVectors(arrayTypes(args))}
}

func arrayAgg(args []column.Type) (*function, error) {
	if args[0].IsArray {
		return nil, needs("a value that is not an array", args[0])
	}
	stored := arrayTypes(args)
	return &function{
		result: stored[0], stored: stored, resultIsStored: true, followsOrder: true, isList: true, keeps: keepsAll,
		newAccumulators: func(*expr.Context) accumulators { return newArrays(args) },
	}, nil
}

func (a *arrays) grow(n int) { a.members.Grow(n) }

func (a *arrays) size() int { return a.members.Size() + a.values.Size() }

func (a *arrays) clear(group int32) { a.members.Clear(group) }

func (a *arrays) reset() {
	a.members.Reset()
	a.values.Reset()
}

func (a *arrays) fold(groupOf []int32, args column.Rows, _ failFunc) {
	a.values.Append(args)
	for _, row := range args.Sel {
		a.members.Add(groupOf[row])
	}
}

func (a *arrays) merge(groupOf []int32, stored column.Rows, _ failFunc) {
	for _, row := range stored.Sel {
		a.extend(groupOf[row], stored.Cols, row)
	}
}

func (a *arrays) load(groups []int32, stored []*column.Vector, rows []int32) {
	for i, row := range rows {
		a.extend(groups[i], stored, row)
	}
}

func (a *arrays) extend(group int32, stored []*column.Vector, row int32) {
	if stored[0].IsNull(int(row)) {
		return
	}
	for i, col := range a.values.Cols {
		col.AppendRange(stored[i].Elems, int(stored[i].Spans[row].Start), int(stored[i].Spans[row].End))
	}
	for range stored[0].Spans[row].Len() {
		a.members.Add(group)
	}
}

func (a *arrays) stored(groups []int32) ([]*column.Vector, []int32) {
	(&column.Table{Cols: a.scratch}).Reset()
	a.results(groups, a.scratch, nil)
	return a.scratch, column.All(len(groups))
}

func (a *arrays) results(groups []int32, out []*column.Vector, _ failFunc) {
	for _, group := range groups {
		a.rows = slices.AppendSeq(a.rows[:0], a.members.Of(group))
		for i, col := range out {
			appendElements(col, a.values.Cols[i], a.rows)
		}
	}
}

// appendElements appends the array of the values at these rows, or null if there are none.
func appendElements(out, values *column.Vector, rows []int32) {
	if len(rows) == 0 {
		out.AppendNull()
		return
	}
	start := out.Elems.Len()
	out.Elems.AppendRows(values, rows)
	out.AppendSpan(start, out.Elems.Len())
}

// recording returns an aggregator that gives what f gives, however its accumulators are merged. It keeps the tuples'
// arguments and places in the stream, and runs f only for the result.
func recording(f *function, args []column.Type) (*function, error) {
	if slices.ContainsFunc(args, func(t column.Type) bool { return t.IsArray }) {
		return nil, errors.New("must keep its arguments in this window, and cannot keep an array: pass it through to_jsonb")
	}
	args = append(slices.Clip(args), column.Int.Type())
	return &function{
		result: f.result, emits: f.emits, stored: arrayTypes(args), resultCanFail: true, skipNull: f.skipNull, followsOrder: true, placed: true,
		keeps: keepsAll,
		newAccumulators: func(ctx *expr.Context) accumulators {
			return &recorded{newArrays(args), f.newAccumulators(ctx), newVectors(args[:len(args)-1])}
		},
	}, nil
}

type recorded struct {
	*arrays
	replay accumulators
	args   []*column.Vector
}

func (r *recorded) results(groups []int32, out []*column.Vector, fail failFunc) {
	places, only := r.values.Cols[len(r.args)].Ints, column.All(1)
	for _, group := range groups {
		r.rows = slices.AppendSeq(r.rows[:0], r.members.Of(group))
		slices.SortFunc(r.rows, func(a, b int32) int { return cmp.Compare(places[a], places[b]) })
		for i, arg := range r.args {
			arg.View(r.values.Cols[i], r.rows)
		}
		var failure error
		note := func(_ int32, err error) { failure = cmp.Or(failure, err) }
		r.replay.reset()
		r.replay.grow(1)
		if custom, ok := r.replay.(beginner); ok {
			custom.begin(only, note)
		}
		r.replay.fold(make([]int32, len(r.rows)), column.Rows{Cols: r.args, Len: len(r.rows), Sel: column.All(len(r.rows))}, note)
		r.replay.results(only, out, note)
		if failure != nil {
			for _, col := range out {
				col.SetNull(col.Len() - 1)
			}
			fail(group, failure)
		}
	}
}
