package expr

import (
	"math/bits"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// divideDecimals is Dec.Quo, but needs no big arithmetic for operands of up to 18 digits.
func divideDecimals(a, b column.Dec) (column.Dec, error) {
	x, xFits := shortCoefficient(a)
	y, yFits := shortCoefficient(b)
	if !xFits || !yFits || y == 0 {
		return a.Quo(b)
	}
	xWeight, xFirst := leadingGroup(x, a.Scale())
	yWeight, yFirst := leadingGroup(y, b.Scale())
	scale := resultScale(4*(xWeight-yWeight-int(boolInt(xFirst <= yFirst))), a, b)
	shift := scale + b.Scale() - a.Scale()
	if shift < 0 || countDigits(x)+shift > column.MaxDigits {
		return a.Quo(b)
	}
	hi, lo := shiftDigits(uint64(x), shift)
	hi, rest := bits.Div64(0, hi, uint64(y))
	lo, rest = bits.Div64(rest, lo, uint64(y))
	lo, carry := bits.Add64(lo, uint64(boolInt(2*rest >= uint64(y))), 0)
	quotient := column.DecFromParts(int64(hi+carry), lo, scale)
	if a.Sign() != b.Sign() {
		return quotient.Neg(), nil
	}
	return quotient, nil
}

// shortCoefficient returns the coefficient without its sign, and whether it has at most 18 digits.
func shortCoefficient(d column.Dec) (int64, bool) {
	n, ok := absDecimal(d).Small()
	return n, ok && n < 1e18
}

func countDigits(n int64) int {
	count, _ := slices.BinarySearch(powersOfTen[:], n+1)
	return count
}

// leadingGroup returns the power of 10000 and the value of the first base-10000 digit of n / 10^scale.
// PostgreSQL estimates the size of a quotient from them.
func leadingGroup(n int64, scale int) (weight int, first int64) {
	if n == 0 {
		return 0, 0
	}
	weight = (countDigits(n) - scale - 1) >> 2
	if below := scale + 4*weight; below >= 0 {
		return weight, n / powersOfTen[below]
	}
	return weight, n * powersOfTen[-scale-4*weight]
}

// shiftDigits returns n * 10^count, which must fit 128 bits.
func shiftDigits(n uint64, count int) (hi, lo uint64) {
	for lo = n; count > 0; count -= len(powersOfTen) - 1 {
		factor := uint64(powersOfTen[min(count, len(powersOfTen)-1)])
		carry, low := bits.Mul64(lo, factor)
		hi, lo = hi*factor+carry, low
	}
	return hi, lo
}
