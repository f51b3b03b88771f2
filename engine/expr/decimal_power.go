package expr

import (
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/tine-stream/tine/engine/column"
)

// PostgreSQL gives an inexact decimal result at least significantDigits digits, and at most inexactScale after the point.
const (
	significantDigits = 16
	inexactScale      = 1000
	// guardDigits are computed beyond those that are kept.
	guardDigits = 6
)

// resultScale returns the scale of a result whose first digit stands near this power of ten.
func resultScale(weight int, args ...column.Dec) int {
	scale := significantDigits - weight
	for _, arg := range args {
		scale = max(scale, arg.Scale())
	}
	return min(scale, inexactScale)
}

func sqrtDecimal(d column.Dec) (column.Dec, error) {
	if d.Sign() < 0 {
		return d, errNegativeRoot
	}
	weight := 1
	if d.Sign() > 0 {
		weight += 2 * (magnitude(d) >> 2) // PostgreSQL counts in groups of four digits.
	}
	scale := resultScale(weight, d)
	// One digit more than is kept decides the rounding.
	extended := max(scale+1, d.Scale())
	root := new(big.Int).Sqrt(d.Big(2 * extended))
	return rounded(root, extended, scale)
}

// rounded returns coefficient / 10^scale with this many digits after the point, or as many as a decimal can have.
func rounded(coefficient *big.Int, scale, digits int) (column.Dec, error) {
	if digits >= scale {
		return column.DecFromBig(coefficient.Mul(coefficient, column.Pow10(digits-scale)), digits)
	}
	return column.DecFromBig(column.QuoRound(coefficient, column.Pow10(scale-digits)), digits)
}

func toAPD(d column.Dec) *apd.Decimal {
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(d.Big(d.Scale())), -int32(d.Scale()))
}

// inexact computes a result whose logarithm to base 10 is near weight, and rounds it to this scale.
func inexact(weight float64, scale int, compute func(*apd.ErrDecimal, *apd.Decimal)) (column.Dec, error) {
	switch {
	case weight > column.MaxDigits+1:
		return column.Dec{}, column.ErrDecimalRange
	case weight < -inexactScale-2:
		return column.NewDec(0, inexactScale), nil
	}
	precision := min(max(int(weight)+scale, significantDigits), column.MaxDigits) + guardDigits
	calculator, result := apd.MakeErrDecimal(apd.BaseContext.WithPrecision(uint32(precision))), new(apd.Decimal)
	compute(&calculator, result)
	if calculator.Err() != nil {
		return column.Dec{}, column.ErrDecimalRange
	}
	coefficient := result.Coeff.MathBigInt()
	if result.Negative {
		coefficient.Neg(coefficient)
	}
	return rounded(coefficient, -int(result.Exponent), scale)
}

func expDecimal(d column.Dec) (column.Dec, error) {
	weight := min(max(d.Float64()*math.Log10E, -2*inexactScale), 2*inexactScale)
	return inexact(weight, resultScale(int(weight), d), func(calculator *apd.ErrDecimal, result *apd.Decimal) {
		calculator.Exp(result, toAPD(d))
	})
}

// roughLn estimates the logarithm of a positive number, to a few digits even where a float could not hold the number.
func roughLn(d column.Dec) float64 {
	if distance, err := subtractDecimals(d, decimalOne); err == nil && math.Abs(distance.Float64()) < 0.5 {
		return math.Log1p(distance.Float64())
	}
	hi, lo, scale := d.Parts()
	return math.Log(column.DecFromParts(hi, lo, 0).Float64()) - float64(float64(scale)*math.Ln10)
}

// lnWeight is PostgreSQL's estimate of the power of ten at which a logarithm's first digit stands.
func lnWeight(d column.Dec) int {
	distance, err := subtractDecimals(d, decimalOne)
	switch {
	case err != nil || absDecimal(distance).Cmp(column.NewDec(1, 1)) > 0:
		return int(math.Log10(math.Abs(roughLn(d))))
	case distance.Sign() == 0:
		return 0
	default:
		return magnitude(distance)
	}
}

func lnDecimal(d column.Dec) (column.Dec, error) {
	if d.Sign() <= 0 {
		return d, errLogarithm
	}
	weight := lnWeight(d)
	return inexact(float64(weight), resultScale(weight, d), func(calculator *apd.ErrDecimal, result *apd.Decimal) {
		calculator.Ln(result, toAPD(d))
	})
}

func log10Decimal(d column.Dec) (column.Dec, error) { return logDecimal(column.NewDec(10, 0), d) }

func logDecimal(base, d column.Dec) (column.Dec, error) {
	switch {
	case base.Sign() <= 0 || d.Sign() <= 0:
		return d, errLogarithm
	case base.Cmp(decimalOne) == 0:
		return d, column.ErrDivisionByZero
	}
	weight := lnWeight(d) - lnWeight(base)
	return inexact(float64(weight), resultScale(weight, base, d), func(calculator *apd.ErrDecimal, result *apd.Decimal) {
		calculator.Quo(result, calculator.Ln(new(apd.Decimal), toAPD(d)), calculator.Ln(new(apd.Decimal), toAPD(base)))
	})
}

func powerDecimal(base, exponent column.Dec) (column.Dec, error) {
	fraction, _ := modDecimals(exponent, decimalOne)
	switch {
	case base.Sign() == 0 && exponent.Sign() < 0:
		return base, errPowerOfZero
	case base.Sign() < 0 && fraction.Sign() != 0:
		return base, errComplexPower
	case base.Sign() == 0:
		return rescale(column.NewDec(boolInt(exponent.Sign() == 0), 0), int64(resultScale(0, base)), halfAway)
	}
	weight := min(max(exponent.Float64()*roughLn(absDecimal(base))*math.Log10E, -2*inexactScale), 2*inexactScale)
	scale := resultScale(int(weight), base, exponent)
	if fraction.Sign() == 0 && weight > -1 {
		scale = resultScale(0, base)
	}
	return inexact(weight, scale, func(calculator *apd.ErrDecimal, result *apd.Decimal) {
		raise(calculator, result, absDecimal(base), exponent)
		parity, _ := modDecimals(exponent, column.NewDec(2, 0))
		result.Negative = base.Sign() < 0 && parity.Sign() != 0
	})
}

// raise multiplies for a small whole exponent, which is fast and exact, and otherwise goes through the logarithm.
func raise(calculator *apd.ErrDecimal, result *apd.Decimal, base, exponent column.Dec) {
	const mostMultiplied = 1000
	if n, err := toAPD(exponent).Int64(); err == nil && -mostMultiplied <= n && n <= mostMultiplied {
		calculator.Pow(result, toAPD(base), apd.New(n, 0))
		return
	}
	calculator.Exp(result, calculator.Mul(new(apd.Decimal), toAPD(exponent), calculator.Ln(new(apd.Decimal), toAPD(base))))
}
