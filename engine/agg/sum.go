package agg

import (
	"math/big"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

func count(args []column.Type) (*function, error) {
	f := function{result: column.Int.Type(), stored: []column.Type{column.Int.Type()}, skipNull: len(args)}
	return withCells(f, cellRules{zeros: 1, fold: countRows, merge: addCounts}), nil
}

func countRows(acc []*column.Vector, groupOf []int32, in column.Rows) {
	counts := acc[0].Ints
	for _, row := range in.Sel {
		counts[groupOf[row]]++
	}
}

func addCounts(acc []*column.Vector, groupOf []int32, in column.Rows) {
	counts, more := acc[0].Ints, in.Cols[0].Ints
	for _, row := range in.Sel {
		counts[groupOf[row]] += more[row]
	}
}

// summing returns what sum and avg share. It stores the two columns of totals, with those of more between them.
// Ints are stored as decimals are, so that a total can go on when an update changes its argument from one to the other.
func summing(arg column.Type, more ...column.Type) (function, error) {
	if !arg.IsNumber() {
		return function{}, needs("a number", arg)
	}
	total, _ := column.Common(arg, column.Decimal.Type())
	stored := slices.Concat([]column.Type{total}, more, []column.Type{column.Bytes.Type()})
	// Floats are added to the stored total one by one, since their sum depends on how they are grouped.
	return function{result: total, stored: stored, appended: 1, skipNull: 1, seeded: arg.Is(column.Float)}, nil
}

func sum(args []column.Type) (*function, error) {
	f, err := summing(args[0])
	rules := cellRules{zeros: 1, fold: addNumbers, merge: addTotals, whyNull: column.ErrDecimalRange}
	if args[0].Is(column.Float) {
		rules.whyNull = errFloatOverflow
	}
	return withCells(f, rules), err
}

func addNumbers(acc []*column.Vector, groupOf []int32, in column.Rows) {
	totalsIn(acc).add(groupOf, in.Cols[0], in.Sel)
}

func addTotals(acc []*column.Vector, groupOf []int32, in column.Rows) {
	totalsIn(acc).merge(groupOf, totalsIn(in.Cols), in.Sel)
}

func decimalAt(numbers *column.Vector, row int32) column.Dec {
	if numbers.Type.Kind == column.Int {
		return column.NewDec(numbers.Ints[row], 0)
	}
	return numbers.Decimals[row]
}

// avg stores the count after the total.
func avg(args []column.Type) (*function, error) {
	f, err := summing(args[0], column.Int.Type())
	return withCells(f, cellRules{
		zeros: 2,
		fold: func(acc []*column.Vector, groupOf []int32, in column.Rows) {
			addNumbers(acc, groupOf, in)
			countRows(acc[1:], groupOf, in)
		},
		merge: func(acc []*column.Vector, groupOf []int32, in column.Rows) {
			addTotals(acc, groupOf, in)
			in.Cols = in.Cols[1:]
			addCounts(acc[1:], groupOf, in)
		},
		result: mean,
	}), err
}

func mean(acc []*column.Vector, group int, out *column.Vector) error {
	switch n := acc[1].Ints[group]; {
	case n == 0:
		out.AppendNull()
	case !totalsIn(acc).exact.IsNull(group):
		return wideMean(totalsIn(acc).at(group), n, out)
	case out.Type.Is(column.Float):
		out.AppendFloat(acc[0].Floats[group] / float64(n))
	default:
		quotient, err := acc[0].Decimals[group].Quo(column.NewDec(n, 0))
		if err != nil {
			return err
		}
		out.AppendDecimal(quotient)
	}
	return nil
}

// wideMean divides a total that may itself be out of range. The mean lies between the values, so it is in range.
func wideMean(total wide, n int64, out *column.Vector) error {
	if out.Type.Is(column.Float) {
		out.AppendFloat(clampFloat(total.floatOver(n)))
		return nil
	}
	quotient, err := column.DecFromBig(column.QuoBig(total.coefficient, total.scale, big.NewInt(n), 0))
	if err == nil {
		out.AppendDecimal(quotient)
	}
	return err
}
