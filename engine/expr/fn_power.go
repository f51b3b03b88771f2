package expr

import (
	"errors"
	"math"
)

var powerFunctions = []*overload{
	define("sqrt", tFloat).gives(tFloat, ofOne(sqrtFloat)),
	define("sqrt", tDecimal).gives(tDecimal, ofOne(sqrtDecimal)),
	define("exp", tFloat).gives(tFloat, ofOne(expFloat)),
	define("exp", tDecimal).gives(tDecimal, ofOne(expDecimal)),
	define("ln", tFloat).gives(tFloat, ofOne(lnFloat)),
	define("ln", tDecimal).gives(tDecimal, ofOne(lnDecimal)),
	define("log", tFloat).gives(tFloat, ofOne(log10Float)),
	define("log", tDecimal).gives(tDecimal, ofOne(log10Decimal)),
	define("log", tDecimal, tDecimal).gives(tDecimal, ofTwo(logDecimal)),
	define("power", tFloat, tFloat).gives(tFloat, ofTwo(powerFloat)),
	define("power", tDecimal, tDecimal).gives(tDecimal, ofTwo(powerDecimal)),
	define("^", tFloat, tFloat).gives(tFloat, ofTwo(powerFloat)),
	define("^", tDecimal, tDecimal).gives(tDecimal, ofTwo(powerDecimal)),
}

var (
	errNegativeRoot = errors.New("cannot take the square root of a negative number")
	errLogarithm    = errors.New("cannot take the logarithm of zero or of a negative number")
	errPowerOfZero  = errors.New("zero has no negative power")
	errComplexPower = errors.New("a negative number has only whole powers")
)

func sqrtFloat(f float64) (float64, error) {
	if f < 0 {
		return 0, errNegativeRoot
	}
	return math.Sqrt(f), nil
}

func expFloat(f float64) (float64, error) {
	// math.Exp overflows a little early on some processors.
	if f > 700 {
		return checkFloat(math.Exp(f-1)*math.E, false)
	}
	return checkFloat(math.Exp(f), false)
}

func lnFloat(f float64) (float64, error) {
	switch {
	case f <= 0:
		return 0, errLogarithm
	case f < 0x1p-1022: // math.Log is wrong for subnormal numbers on some processors.
		return math.Log(f*0x1p64) - 64*math.Ln2, nil
	default:
		return math.Log(f), nil
	}
}

// log10Float is exact for powers of ten, which math.Log10 is not: floor(log(1000)) must be 3.
func log10Float(f float64) (float64, error) {
	ln, err := lnFloat(f)
	if whole := math.Round(ln / math.Ln10); f >= 0x1p-1022 && math.Pow10(int(whole)) == f {
		return whole, err
	}
	return ln / math.Ln10, err
}

func powerFloat(base, exponent float64) (float64, error) {
	whole, fraction := math.Modf(exponent)
	switch {
	case base == 0 && exponent < 0:
		return 0, errPowerOfZero
	case base < 0 && fraction != 0:
		return 0, errComplexPower
	case base == 0 || math.Abs(whole) >= 1<<63 || math.Abs(exponent*math.Log2(math.Abs(base))) > 1200:
		return checkFloat(math.Pow(base, exponent), base == 0)
	}
	// math.Pow loses a digit for each tenfold of the exponent, so the whole part is raised at twice the precision.
	result, square := newWideFloat(1), newWideFloat(base)
	for n := int64(math.Abs(whole)); n > 0; n >>= 1 {
		if n&1 == 1 {
			result = result.times(square)
		}
		square = square.times(square)
	}
	if whole < 0 {
		result = result.inverse()
	}
	result = result.times(fractionalPower(base, fraction))
	return checkFloat(math.Ldexp(result.hi+result.lo, result.exponent), false)
}

// fractionalPower returns base^fraction for a fraction between -1 and 1.
func fractionalPower(base, fraction float64) wideFloat {
	if fraction == 0 || fraction == 0.5 {
		return newWideFloat(math.Pow(base, fraction))
	}
	mantissa, exponent := math.Frexp(base)
	twos := float64(float64(exponent) * fraction)
	wholeTwos, rest := math.Modf(twos)
	rest += math.FMA(float64(exponent), fraction, -twos)
	result := newWideFloat(math.Exp2(rest + float64(fraction*math.Log2(mantissa))))
	result.exponent += int(wholeTwos)
	return result
}

// wideFloat is (hi + lo) * 2^exponent, where lo holds what rounding has cut from hi.
type wideFloat struct {
	hi, lo   float64
	exponent int
}

func newWideFloat(f float64) wideFloat {
	mantissa, exponent := math.Frexp(f)
	return wideFloat{hi: mantissa, exponent: exponent}
}

func (a wideFloat) times(b wideFloat) wideFloat {
	product := float64(a.hi * b.hi)
	rest := math.FMA(a.hi, b.hi, -product) + math.FMA(a.hi, b.lo, float64(a.lo*b.hi))
	sum := product + rest
	hi, shift := math.Frexp(sum)
	return wideFloat{hi, math.Ldexp(rest-(sum-product), -shift), a.exponent + b.exponent + shift}
}

func (a wideFloat) inverse() wideFloat {
	hi := 1 / a.hi
	return wideFloat{hi, hi * math.FMA(-hi, a.lo, math.FMA(-hi, a.hi, 1)), -a.exponent}
}
