package expr

import (
	"errors"
	"math"
	"math/bits"

	"github.com/tine-stream/tine/engine/column"
)

var arithmeticOperators = []*overload{
	define("+", tInt, tInt).gives(tInt, ofTwo(addInts)),
	define("+", tFloat, tFloat).gives(tFloat, ofTwo(addFloats)),
	define("+", tDecimal, tDecimal).gives(tDecimal, ofTwo(column.Dec.Add)),
	define("-", tInt, tInt).gives(tInt, ofTwo(subtractInts)),
	define("-", tFloat, tFloat).gives(tFloat, ofTwo(subtractFloats)),
	define("-", tDecimal, tDecimal).gives(tDecimal, ofTwo(subtractDecimals)),
	define("*", tInt, tInt).gives(tInt, ofTwo(multiplyInts)),
	define("*", tFloat, tFloat).gives(tFloat, ofTwo(multiplyFloats)),
	define("*", tDecimal, tDecimal).gives(tDecimal, ofTwo(column.Dec.Mul)),
	define("/", tInt, tInt).gives(tInt, ofTwo(divideInts)).total().
		unless(refused(1, checkDivisor)).unless(refused(1, checkNegates).sometimes()),
	define("/", tFloat, tFloat).gives(tFloat, ofTwo(divideFloats)),
	define("/", tDecimal, tDecimal).gives(tDecimal, ofTwo(divideDecimals)),
	define("%", tInt, tInt).gives(tInt, ofTwo(modInts)).total().unless(refused(1, checkDivisor)),
	define("%", tDecimal, tDecimal).gives(tDecimal, ofTwo(modDecimals)),
	define("mod", tInt, tInt).gives(tInt, ofTwo(modInts)).total().unless(refused(1, checkDivisor)),
	define("mod", tDecimal, tDecimal).gives(tDecimal, ofTwo(modDecimals)),

	define("-", tInt).gives(tInt, ofOne(func(n int64) (int64, error) { return subtractInts(0, n) })),
	define("-", tFloat).gives(tFloat, ofOne(infallible(func(f float64) float64 { return -f }))).total(),
	define("-", tDecimal).gives(tDecimal, ofOne(infallible(column.Dec.Neg))).total(),
	define("+", tInt).gives(tInt, ofOne(same[int64])).total(),
	define("+", tFloat).gives(tFloat, ofOne(same[float64])).total(),
	define("+", tDecimal).gives(tDecimal, ofOne(same[column.Dec])).total(),
}

var (
	errIntRange       = errors.New("integer out of range: overflow of 64 bits")
	errFloatOverflow  = errors.New("float out of range: overflow")
	errFloatUnderflow = errors.New("float out of range: underflow")
)

func same[T any](value T) (T, error) { return value, nil }

func addInts(a, b int64) (int64, error) {
	if sum := a + b; (a^sum)&(b^sum) >= 0 {
		return sum, nil
	}
	return 0, errIntRange
}

func subtractInts(a, b int64) (int64, error) {
	if difference := a - b; (a^b)&(a^difference) >= 0 {
		return difference, nil
	}
	return 0, errIntRange
}

func multiplyInts(a, b int64) (int64, error) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if signedHi := int64(hi) - (a>>63)&b - (b>>63)&a; signedHi == int64(lo)>>63 {
		return int64(lo), nil
	}
	return 0, errIntRange
}

func divideInts(a, b int64) (int64, error) {
	switch b {
	case 0:
		return 0, column.ErrDivisionByZero
	case -1:
		return subtractInts(0, a)
	default:
		return a / b, nil
	}
}

func modInts(a, b int64) (int64, error) {
	if b == 0 {
		return 0, column.ErrDivisionByZero
	}
	return a % b, nil
}

func checkDivisor(n int64) error {
	_, err := modInts(1, n)
	return err
}

// checkNegates refuses the divisor -1, with which the least int overflows.
func checkNegates(n int64) error {
	_, err := divideInts(math.MinInt64, n)
	return err
}

// checkFloat refuses a result that is infinite, or that is zero only because it is too small.
func checkFloat(f float64, canBeZero bool) (float64, error) {
	switch {
	case math.IsInf(f, 0):
		return 0, errFloatOverflow
	case f == 0 && !canBeZero:
		return 0, errFloatUnderflow
	default:
		return f, nil
	}
}

func addFloats(a, b float64) (float64, error)      { return checkFloat(a+b, true) }
func subtractFloats(a, b float64) (float64, error) { return checkFloat(a-b, true) }
func multiplyFloats(a, b float64) (float64, error) { return checkFloat(a*b, a == 0 || b == 0) }

func divideFloats(a, b float64) (float64, error) {
	if b == 0 {
		return 0, column.ErrDivisionByZero
	}
	return checkFloat(a/b, a == 0)
}

func subtractDecimals(a, b column.Dec) (column.Dec, error) { return a.Add(b.Neg()) }

func modDecimals(a, b column.Dec) (column.Dec, error) {
	if b.Sign() == 0 {
		return column.Dec{}, column.ErrDivisionByZero
	}
	scale := max(a.Scale(), b.Scale())
	if x, ok := smallAt(a, scale); ok {
		if y, ok := smallAt(b, scale); ok {
			return column.NewDec(x%y, scale), nil
		}
	}
	n := a.Big(scale)
	return column.DecFromBig(n.Rem(n, b.Big(scale)), scale)
}
