package agg

import (
	"math/big"

	"github.com/tine-stream/tine/engine/column"
)

// spread is the variance of a sample or of a population, or its root: a float for floats, and otherwise an exact decimal.
type spread struct{ root, ofPopulation bool }

var spreads = map[string]spread{
	"variance": {}, "var_samp": {}, "var_pop": {ofPopulation: true},
	"stddev": {root: true}, "stddev_samp": {root: true}, "stddev_pop": {root: true, ofPopulation: true},
}

// divisor returns what the squared distances of n numbers from their mean are divided by. Below 1 there is no result.
func (s spread) divisor(n int64) int64 {
	if s.ofPopulation {
		return n
	}
	return n - 1
}

func (s spread) resolve(args []column.Type) (*function, error) {
	n, float, decimal, bytes := column.Int.Type(), column.Float.Type(), column.Decimal.Type(), column.Bytes.Type()
	switch {
	case args[0] == float:
		f := function{result: float, stored: []column.Type{n, float, float, float}, appended: 1, skipNull: 1, seeded: true}
		return withCells(f, cellRules{zeros: 3, fold: foldFloatSpread, merge: mergeFloatSpread, result: s.ofFloats}), nil
	case args[0].IsNumber():
		f := function{result: decimal, stored: []column.Type{n, decimal, decimal, bytes, bytes}, skipNull: 1, resultCanFail: true}
		return withCells(f, cellRules{zeros: 3, fold: foldExactSpread, merge: mergeExactSpread, result: s.ofExact}), nil
	default:
		return nil, needs("a number", args[0])
	}
}

// Ints and decimals store the count, then the exact sums of the numbers and of their squares.

func exactSums(cols []*column.Vector) (numbers, squares exactSum) {
	return exactSum{cols[1], cols[3]}, exactSum{cols[2], cols[4]}
}

func foldExactSpread(acc []*column.Vector, groupOf []int32, in column.Rows) {
	countRows(acc, groupOf, in)
	numbers, squares := exactSums(acc)
	for _, row := range in.Sel {
		x := decimalAt(in.Cols[0], row)
		numbers.add(int(groupOf[row]), x)
		squares.addSquare(int(groupOf[row]), x)
	}
}

func mergeExactSpread(acc []*column.Vector, groupOf []int32, in column.Rows) {
	addCounts(acc, groupOf, in)
	numbers, squares := exactSums(acc)
	moreNumbers, moreSquares := exactSums(in.Cols)
	for _, row := range in.Sel {
		numbers.merge(int(groupOf[row]), moreNumbers, int(row))
		squares.merge(int(groupOf[row]), moreSquares, int(row))
	}
}

func (s spread) ofExact(acc []*column.Vector, group int, out *column.Vector) error {
	n := acc[0].Ints[group]
	if s.divisor(n) < 1 {
		out.AppendNull()
		return nil
	}
	numbers, squares := exactSums(acc)
	return s.appendExact(n, numbers.total(group), squares.total(group), out)
}

// appendExact appends the spread of n numbers that have these sums.
func (s spread) appendExact(n int64, total, squares wide, out *column.Vector) error {
	excess := squares.times(wide{big.NewInt(n), 0}).plus(total.times(total).times(wide{big.NewInt(-1), 0}))
	if excess.coefficient.Sign() <= 0 {
		out.AppendDecimal(column.Dec{})
		return nil
	}
	pairs := new(big.Int).Mul(big.NewInt(n), big.NewInt(s.divisor(n)))
	coefficient, scale := column.QuoBig(excess.coefficient, excess.scale, pairs, 0)
	if s.root {
		// One digit more than the scale, to round on.
		coefficient = column.QuoRound(coefficient.Sqrt(coefficient.Mul(coefficient, column.Pow10(scale+2))), column.Pow10(1))
	}
	result, err := column.DecFromBig(coefficient, scale)
	if err == nil {
		out.AppendDecimal(result)
	}
	return err
}
