package agg

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// picking returns an aggregator that keeps the arguments of one tuple, and gives the first of them.
// Its accumulator looks like a tuple, so one kernel folds and merges; a null last column means no tuple.
func picking(args []column.Type, pick kernel) *function {
	return withCells(function{result: args[0], stored: args, keeps: keepsOne}, cellRules{fold: pick, merge: pick})
}

// beats reports whether a row of in is to replace a group's kept tuple.
type beats func(in []*column.Vector, row int, kept []*column.Vector, group int) bool

// pickWhere keeps each tuple that is a group's first, or that beats the kept one.
func pickWhere(better beats) kernel {
	return func(acc []*column.Vector, groupOf []int32, in column.Rows) {
		candidates, kept := in.Cols[len(acc)-1], acc[len(acc)-1]
		for _, selected := range in.Sel {
			row, group := int(selected), int(groupOf[selected])
			if !candidates.IsNull(row) && (kept.IsNull(group) || better(in.Cols, row, acc, group)) {
				for i, col := range acc {
					col.Set(group, in.Cols[i], row)
				}
			}
		}
	}
}

// pickFirstBy keeps the tuple that comes first in this order, and the earlier of two that tie.
func pickFirstBy(order ...column.Order) kernel {
	return pickWhere(func(in []*column.Vector, row int, kept []*column.Vector, group int) bool {
		return column.CompareRows(order, in, row, kept, group) < 0
	})
}

// withPlaces gives f its placed form, which orders tuples by these terms and then by their places.
func withPlaces(f *function, latest bool, order ...column.Order) *function {
	place := column.Order{Field: len(f.stored), Descending: latest}
	f.byPlace = picking(append(slices.Clip(f.stored), column.Int.Type()), pickFirstBy(append(order, place)...))
	f.byPlace.skipNull, f.byPlace.placed, f.byPlace.followsOrder = len(f.stored), true, f.followsOrder
	return f
}

// pickExtremeNumber keeps the least of one column of machine numbers for direction -1, and the greatest for 1.
func pickExtremeNumber[T cmp.Ordered](direction int, values func(*column.Vector) []T) kernel {
	return func(acc []*column.Vector, groupOf []int32, in column.Rows) {
		kept, empty, candidates := values(acc[0]), acc[0].Nulls, values(in.Cols[0])
		for _, row := range in.Sel {
			group, x := groupOf[row], candidates[row]
			if in.Cols[0].IsNull(int(row)) {
				continue
			}
			if empty[group] || direction > 0 && x > kept[group] || direction < 0 && x < kept[group] {
				kept[group], empty[group] = x, false
			}
		}
	}
}

func extreme(direction int) func([]column.Type) (*function, error) {
	return func(args []column.Type) (*function, error) {
		switch args[0].Layout() {
		case column.InInts:
			return picking(args, pickExtremeNumber(direction, func(v *column.Vector) []int64 { return v.Ints })), nil
		case column.InFloats:
			return picking(args, pickExtremeNumber(direction, func(v *column.Vector) []float64 { return v.Floats })), nil
		default:
			return extremeBy(direction)(args)
		}
	}
}

func extremeBy(direction int) func([]column.Type) (*function, error) {
	return func(args []column.Type) (*function, error) {
		if by := args[len(args)-1]; !by.HasOrder() {
			return nil, needs("a type that has an order", by)
		}
		by := column.Order{Field: len(args) - 1, Descending: direction > 0}
		return withPlaces(picking(args, pickFirstBy(by)), false, by), nil
	}
}

func boolExtreme(direction int) func([]column.Type) (*function, error) {
	return func(args []column.Type) (*function, error) {
		if !args[0].Is(column.Bool) {
			return nil, needs("a bool", args[0])
		}
		return extreme(direction)(args)
	}
}

func first(args []column.Type) (*function, error) { return atEnd(args, false), nil }

func last(args []column.Type) (*function, error) { return atEnd(args, true), nil }

func atEnd(args []column.Type, latest bool) *function {
	f := picking(args, pickWhere(func([]*column.Vector, int, []*column.Vector, int) bool { return latest }))
	f.followsOrder = true
	return withPlaces(f, latest)
}
