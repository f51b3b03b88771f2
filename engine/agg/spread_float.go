package agg

import (
	"math"

	"github.com/tine-stream/tine/engine/column"
)

// The spread of floats stores the count, the mean, and the sum of squared distances from it, which stays accurate far
// from zero. Once that sum is too large for a float its column is null, and a fourth has it times shrink squared.

// shrink is a power of two, so multiplying by it changes no digit. It leaves room for the squares of 2^63 distances
// between the largest floats. It is part of the stored format.
const shrink = 0x1p-600

// moments is the accumulator of some floats but for their count.
type moments struct{ mean, squares float64 }

// plus joins the moments of n floats and of more floats.
func (a moments) plus(n int64, b moments, more int64) moments {
	share, distance := float64(more)/float64(n+more), b.mean-a.mean
	// The conversions forbid fused multiply-adds, so that every processor gives the same result.
	step := float64(distance * share)
	return moments{a.mean + step, b.squares + (a.squares + float64(float64(n)*step*distance))}
}

func (a moments) shrunk() moments { return moments{a.mean * shrink, a.squares * shrink * shrink} }

// shrunkMoments returns the moments that a row's floats would have if each were multiplied by shrink.
func shrunkMoments(cols []*column.Vector, row int) moments {
	if cols[3].IsNull(row) {
		return moments{cols[1].Floats[row], cols[2].Floats[row]}.shrunk()
	}
	return moments{cols[1].Floats[row] * shrink, cols[3].Floats[row]}
}

func foldFloatSpread(acc []*column.Vector, groupOf []int32, in column.Rows) {
	for _, row := range in.Sel {
		group, one := int(groupOf[row]), moments{mean: in.Cols[0].Floats[row]}
		if !addMoments(acc, group, one, 1) {
			addShrunkMoments(acc, group, one.shrunk(), 1)
		}
	}
}

func mergeFloatSpread(acc []*column.Vector, groupOf []int32, in column.Rows) {
	for _, selected := range in.Sel {
		row, group, n := int(selected), int(groupOf[selected]), in.Cols[0].Ints[selected]
		if n > 0 && (!in.Cols[3].IsNull(row) || !addMoments(acc, group, moments{in.Cols[1].Floats[row], in.Cols[2].Floats[row]}, n)) {
			addShrunkMoments(acc, group, shrunkMoments(in.Cols, row), n)
		}
	}
}

// addMoments adds n floats to a group, and reports whether it could. It cannot if the squares overflow, or have before.
func addMoments(acc []*column.Vector, group int, more moments, n int64) bool {
	counts, means, squares := acc[0].Ints, acc[1].Floats, acc[2].Floats
	sum := moments{means[group], squares[group]}.plus(counts[group], more, n)
	fits := sum.squares <= math.MaxFloat64 && acc[3].IsNull(group)
	if fits {
		counts[group], means[group], squares[group] = counts[group]+n, sum.mean, sum.squares
	}
	return fits
}

func addShrunkMoments(acc []*column.Vector, group int, more moments, n int64) {
	sum := shrunkMoments(acc, group).plus(acc[0].Ints[group], more, n)
	acc[0].Ints[group] += n
	acc[1].Floats[group], acc[3].Floats[group] = clampFloat(sum.mean/shrink), sum.squares
	acc[2].SetNull(group)
	setNotNull(acc[3], group)
}

// clampFloat keeps a mean that rounding has carried past the largest float finite.
func clampFloat(f float64) float64 { return min(max(f, -math.MaxFloat64), math.MaxFloat64) }

func (s spread) ofFloats(acc []*column.Vector, group int, out *column.Vector) error {
	n := acc[0].Ints[group]
	if s.divisor(n) < 1 {
		out.AppendNull()
		return nil
	}
	squares, factor := acc[2].Floats[group], 1.0
	if !acc[3].IsNull(group) {
		squares, factor = acc[3].Floats[group], 1/shrink
	}
	result := squares / float64(s.divisor(n))
	if s.root {
		result = math.Sqrt(result) * factor
	} else {
		result = result * factor * factor
	}
	if math.IsInf(result, 0) {
		return errFloatOverflow
	}
	out.AppendFloat(result)
	return nil
}
