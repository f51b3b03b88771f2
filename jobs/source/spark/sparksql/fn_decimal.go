package sparksql

import (
	"fmt"
	"math"
	"strconv"
)

var decimalRules = map[string]rule{
	"+(decimal, decimal)":   aligned("try_add", ""),
	"-(decimal, decimal)":   aligned("try_subtract", ""),
	"%(decimal, decimal)":   aligned("try_mod", Number("$2")+" = 0"),
	"mod(decimal, decimal)": aligned("try_mod", Number("$2")+" = 0"),
	"*(decimal, decimal)":   multiplyDecimals,
	"+(decimal)":            total("$1"),
	"-(decimal)":            total("IF(startswith($1, '-') OR btrim($1, '0.') = '', ltrim('-', $1), '-' || $1)"),
	"abs(decimal)":          total("ltrim('-', $1)"),
	"sign(decimal)":         total("string(int(signum(double($1))))"),
	"ceil(decimal)":         rounding("ceil(%s, %d)"),
	"floor(decimal)":        rounding("floor(%s, %d)"),
	"round(decimal)":        rounding(halfAway),
	"round(decimal, int)":   rounding(halfAway),
	"trunc(decimal)":        rounding(towardZero),
	"trunc(decimal, int)":   rounding(towardZero),

	"cast to decimal(decimal)":                     fitDecimal,
	"width_bucket(decimal, decimal, decimal, int)": decimalBucket,
}

// The ways to round a number to some digits.
const (
	halfAway   = "round(%s, %d)"
	towardZero = "IF(%[1]s < 0, ceil(%[1]s, %[2]d), floor(%[1]s, %[2]d))"
)

// aligned is an operation whose result has the larger scale of its operands.
func aligned(function, fails string) rule {
	return func(*call) Value {
		number := function + "(" + Number("$1") + ", " + Number("$2") + ")"
		v := Value{SQL: Decimal(number, "greatest("+Scale("$1")+", "+Scale("$2")+")"), Fails: fails}
		if fails == "" {
			v.Beyond = number + " IS NULL"
		}
		return v
	}
}

// multiplyDecimals multiplies the coefficients, since the product of two Numbers has room for only two whole digits.
func multiplyDecimals(*call) Value {
	coefficient := func(decimal string) string { return "try_cast(replace(" + decimal + ", '.') AS DECIMAL(38, 0))" }
	scale := "(" + Scale("$1") + " + " + Scale("$2") + ")"
	number := Number("string(try_multiply(" + coefficient("$1") + ", " + coefficient("$2") + ")) || 'E-' || string" + scale)
	return Value{
		SQL:    Decimal(number, scale),
		Beyond: fmt.Sprintf("length($1) + length($2) > %d AND (%s > %[1]d OR %[3]s IS NULL)", maxScale, scale, number),
	}
}

func rounding(format string) rule {
	return func(c *call) Value {
		if len(c.Args) == 1 {
			return rounded(format, 0)
		}
		return rounded(format, c.constantInt(2, "number of digits", -maxScale, maxScale))
	}
}

func rounded(format string, digits int64) Value {
	// Rounding up can add a whole digit, for which Spark finds room only if it drops one of the fraction.
	number := Number("$1")
	if digits < maxScale {
		number = Number(fmt.Sprintf(format, number, digits))
	}
	return Value{
		SQL:    Decimal(number, strconv.FormatInt(max(digits, 0), 10)),
		Beyond: fmt.Sprintf("length($1) >= %d AND %s IS NULL", maxWhole, number),
	}
}

// fitDecimal is the cast to decimal(precision, scale).
func fitDecimal(c *call) Value {
	if c.Scale < 0 || c.Scale > min(maxScale, c.Precision) {
		return c.refuse("on Spark the scale is from 0 to 18, and no more than the precision")
	}
	v := rounded(halfAway, int64(c.Scale))
	v.Fails = fmt.Sprintf("length(ltrim('-0', substring_index($0, '.', 1))) > %d", c.Precision-c.Scale)
	return v
}

func decimalBucket(c *call) Value {
	count := c.constantInt(4, "count", 1, math.MaxInt32)
	x, from, to := Number("$1"), Number("$2"), Number("$3")
	bucket := fmt.Sprintf("try_multiply(try_subtract(%s, %s), %dBD) div try_subtract(%s, %[2]s)", x, from, count, to)
	// The divisor is not 0, and the quotient is small, since the branches before take all but what lies between the bounds.
	return Value{
		SQL: fmt.Sprintf("CASE WHEN $1 IS NULL OR $2 IS NULL OR $3 IS NULL THEN NULL WHEN IF(%[2]s < %[3]s, %[1]s < %[2]s, %[1]s > %[2]s) THEN 0L "+
			"WHEN IF(%[2]s < %[3]s, %[1]s >= %[3]s, %[1]s <= %[3]s) THEN %[4]dL ELSE %[5]s + 1L END", x, from, to, count+1, bucket),
		Fails:  from + " = " + to,
		Beyond: isNull,
	}
}
