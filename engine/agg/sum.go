package agg

import (
	"errors"
	"math"

	"github.com/tine-stream/tine/engine/column"
)

var errFloatOverflow = errors.New("float out of range: overflow")

func count(args []column.Type) (*function, error) {
	f := function{result: column.Int.Type(), stored: []column.Type{column.Int.Type()}, skipNull: len(args)}
	return withCells(f, cellRules{zeros: 1, fold: countRows, merge: addCounts}), nil
}

func countRows(acc []*column.Vector, groupOf []int32, in column.Rows, _ failFunc) {
	counts := acc[0].Ints
	for _, row := range in.Sel {
		counts[groupOf[row]]++
	}
}

func addCounts(acc []*column.Vector, groupOf []int32, in column.Rows, _ failFunc) {
	counts, more := acc[0].Ints, in.Cols[0].Ints
	for _, row := range in.Sel {
		counts[groupOf[row]] += more[row]
	}
}

// summing returns what sum and avg share. Ints cannot overflow their decimal total: that would take 10^19 of them.
func summing(arg column.Type) (function, error) {
	if !arg.IsNumber() {
		return function{}, needs("a number", arg)
	}
	total, _ := column.Common(arg, column.Decimal.Type())
	return function{result: total, stored: []column.Type{total}, skipNull: 1, seeded: !arg.Is(column.Int)}, nil
}

func sum(args []column.Type) (*function, error) {
	f, err := summing(args[0])
	return withCells(f, cellRules{zeros: 1, fold: addNumbers, merge: addNumbers}), err
}

func addNumbers(acc []*column.Vector, groupOf []int32, in column.Rows, fail failFunc) {
	numbers := in.Cols[0]
	if numbers.Type.Is(column.Float) {
		totals := acc[0].Floats
		for _, row := range in.Sel {
			group := groupOf[row]
			if totals[group] += numbers.Floats[row]; math.Abs(totals[group]) > math.MaxFloat64 {
				totals[group] = 0
				fail(group, errFloatOverflow)
			}
		}
		return
	}
	totals := acc[0].Decimals
	for _, row := range in.Sel {
		group := groupOf[row]
		var err error
		if totals[group], err = totals[group].Add(decimalAt(numbers, row)); err != nil {
			fail(group, err)
		}
	}
}

func decimalAt(numbers *column.Vector, row int32) column.Dec {
	if numbers.Type.Kind == column.Int {
		return column.NewDec(numbers.Ints[row], 0)
	}
	return numbers.Decimals[row]
}

// avg stores the total, then the count.
func avg(args []column.Type) (*function, error) {
	f, err := summing(args[0])
	f.stored = append(f.stored, column.Int.Type())
	return withCells(f, cellRules{
		zeros: 2,
		fold: func(acc []*column.Vector, groupOf []int32, in column.Rows, fail failFunc) {
			addNumbers(acc, groupOf, in, fail)
			countRows(acc[1:], groupOf, in, fail)
		},
		merge: func(acc []*column.Vector, groupOf []int32, in column.Rows, fail failFunc) {
			addNumbers(acc, groupOf, in, fail)
			in.Cols = in.Cols[1:]
			addCounts(acc[1:], groupOf, in, fail)
		},
		result: mean,
	}), err
}

func mean(acc []*column.Vector, group int, out *column.Vector) error {
	switch n := acc[1].Ints[group]; {
	case n == 0:
		out.AppendNull()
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
