package agg

import (
	"cmp"

	"github.com/tine-stream/tine/engine/column"
)

// picking returns an aggregator that keeps the arguments of one tuple, and gives the first of them.
// Its accumulator looks like a tuple, so one kernel folds and merges; a null last column means no tuple.
func picking(args []column.Type, pick kernel) *function {
	return withCells(function{result: args[0], stored: args}, cellRules{fold: pick, merge: pick})
}

// pickWhere keeps each tuple that is a group's first, or whose last column beats the kept one.
func pickWhere(beats func(in *column.Vector, row int, kept *column.Vector, group int) bool) kernel {
	return func(acc []*column.Vector, groupOf []int32, in column.Rows, _ failFunc) {
		candidates, kept := in.Cols[len(acc)-1], acc[len(acc)-1]
		for _, selected := range in.Sel {
			row, group := int(selected), int(groupOf[selected])
			if !candidates.IsNull(row) && (kept.IsNull(group) || beats(candidates, row, kept, group)) {
				for i, col := range acc {
					col.Set(group, in.Cols[i], row)
				}
			}
		}
	}
}

// pickExtreme keeps the first least tuple for direction -1, and the first greatest for 1.
func pickExtreme(direction int) kernel {
	return pickWhere(func(in *column.Vector, row int, kept *column.Vector, group int) bool {
		return column.Compare(in, row, kept, group)*direction > 0
	})
}

// pickExtremeNumber is pickExtreme for one column of machine numbers.
func pickExtremeNumber[T cmp.Ordered](direction int, values func(*column.Vector) []T) kernel {
	return func(acc []*column.Vector, groupOf []int32, in column.Rows, _ failFunc) {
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
		return picking(args, pickExtreme(direction)), nil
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

func first(args []column.Type) (*function, error) {
	return picking(args, pickWhere(func(*column.Vector, int, *column.Vector, int) bool { return false })), nil
}

func last(args []column.Type) (*function, error) {
	return picking(args, pickWhere(func(*column.Vector, int, *column.Vector, int) bool { return true })), nil
}
