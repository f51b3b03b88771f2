package sparksql

import (
	"fmt"
	"math"
)

var numberRules = map[string]rule{
	"+(int, int)":   nullOnFailure("try_add($1, $2)"),
	"-(int, int)":   nullOnFailure("try_subtract($1, $2)"),
	"*(int, int)":   nullOnFailure("try_multiply($1, $2)"),
	"/(int, int)":   divideInts,
	"%(int, int)":   failing("try_mod($1, $2)", "$2 = 0"),
	"mod(int, int)": failing("try_mod($1, $2)", "$2 = 0"),
	"+(int)":        total("$1"),
	"-(int)":        nullOnFailure("try_subtract(0L, $1)"),
	"abs(int)":      nullOnFailure("try_multiply($1, IF($1 < 0, -1L, 1L))"),

	"+(float, float)": failing("($1 + $2)", overflows),
	"-(float, float)": failing("($1 - $2)", overflows),
	"*(float, float)": failing("($1 * $2)", overflows+" OR $0 = 0 AND $1 <> 0 AND $2 <> 0"),
	"/(float, float)": failing("try_divide($1, $2)", "$2 = 0 OR "+overflows+" OR $0 = 0 AND $1 <> 0"),
	"+(float)":        total("$1"),
	"-(float)":        total("(- $1)"),
	"abs(float)":      total("abs($1)"),
	"sign(float)":     total("(signum($1) + 0D)"), // The sum turns -0 to 0.
	"round(float)":    total("rint($1)"),
	"sqrt(float)":     failing("sqrt($1)", "$1 < 0"),
	// Spark's own ceil and floor give a BIGINT.
	"ceil(float)":  total("IF(rint($1) < $1, -(-1D - rint($1)), rint($1))"),
	"floor(float)": total("IF(rint($1) > $1, rint($1) - 1D, rint($1))"),
	"trunc(float)": total("IF(abs(rint($1)) > abs($1), signum($1) * (abs(rint($1)) - 1D), rint($1))"),

	"round(float, int)":                      roundFloat,
	"width_bucket(float, float, float, int)": floatBucket,
	"width_bucket(int, int array)":           thresholdBucket,
	"width_bucket(float, float array)":       thresholdBucket,
	"width_bucket(decimal, decimal array)":   thresholdBucket,
}

const overflows = "abs($0) = double('inf')"

func divideInts(c *call) Value {
	if !c.CanFail {
		return Value{SQL: "($1 div $2)"}
	}
	return Value{SQL: "IF($2 = -1, try_subtract(0L, $1), $1 div IF($2 IN (0, -1), NULL, $2))", Fails: isNull}
}

// roundFloat follows the engine, which rounds first to 15 significant digits. So a float goes up from half a unit of
// its 15th digit below a tie. Whether it lies right at that edge is more than floats can tell.
func roundFloat(c *call) Value {
	digits := c.constantInt(2, "number of digits", 0, 12)
	unit := fmt.Sprintf("1E%dD", digits)
	scaled := "(abs($1) * " + unit + ")"
	// The product is off by at most 1.2E-16 of itself, and half a unit is at least 5E-16 of it.
	halfUnit := "(5E-15D * pow(10D, floor(log10(" + scaled + " + 0.1D))))"
	pastEdge := "(" + scaled + " % 1D - 0.5D + " + halfUnit + ")"
	whole := "(" + scaled + " - " + scaled + " % 1D)"
	return Value{
		SQL:    "(signum($1) * (" + whole + " + IF(" + pastEdge + " > 0, 1D, 0D)) / " + unit + " + 0D)",
		Beyond: scaled + " >= 1E13D OR abs" + pastEdge + " <= " + scaled + " * 1.2E-16D",
	}
}

// floatBucket takes the engine's steps, each of which rounds.
func floatBucket(c *call) Value {
	count := c.constantInt(4, "count", 1, math.MaxInt32)
	position := fmt.Sprintf("try_divide(%dD * ($1 - $2), $3 - $2)", count)
	return Value{
		SQL: fmt.Sprintf("CASE WHEN $1 IS NULL OR $2 IS NULL OR $3 IS NULL THEN NULL WHEN IF($2 < $3, $1 < $2, $1 > $2) THEN 0L "+
			"WHEN IF($2 < $3, $1 >= $3, $1 <= $3) THEN %dL ELSE least(try_cast(%s AS BIGINT), %dL) + 1L END", count+1, position, count-1),
		Fails:  "$2 = $3",
		Beyond: "greatest(abs($2), abs($3)) > 1E290D",
	}
}

func thresholdBucket(c *call) Value {
	if _, ok := c.constant(2, "array of thresholds"); !ok {
		return Value{}
	}
	thresholds := c.Args[1].Outermost().Value
	literals, err := elementLiterals(thresholds, 0)
	c.check(err)
	for at := thresholds.Spans[0].Start; at < thresholds.Spans[0].End; at++ {
		if thresholds.Elems.IsNull(int(at)) {
			return c.refuse("a threshold is null")
		}
	}
	// This is the engine's binary search, so it agrees even if the thresholds are not sorted.
	var search func(low, high int) string
	search = func(low, high int) string {
		if low == high {
			return long(int64(low))
		}
		middle := (low + high) / 2
		return fmt.Sprintf("IF(%s < %s, %s, %s)", c.ordered("$1"), c.ordered(literals[middle]), search(low, middle), search(middle+1, high))
	}
	return Value{SQL: "IF($1 IS NULL, NULL, " + search(0, len(literals)) + ")"}
}
