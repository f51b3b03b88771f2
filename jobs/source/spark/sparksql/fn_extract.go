package sparksql

import (
	"fmt"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
)

var extractRules = map[string]rule{"extract": extract, "date_part": datePart}

// The parts without a fraction, as SQL on $2.
var (
	timestampParts = map[string]string{
		"minute":     fmt.Sprintf("(pmod($2, %d) div %d)", perHour, perMinute),
		"hour":       fmt.Sprintf("(pmod($2, %d) div %d)", perDay, perHour),
		"day":        "day(" + dateOf("$2") + ")",
		"week":       "weekofyear(" + dateOf("$2") + ")",
		"month":      "month(" + dateOf("$2") + ")",
		"quarter":    "quarter(" + dateOf("$2") + ")",
		"year":       "year(" + dateOf("$2") + ")",
		"decade":     "(year(" + dateOf("$2") + ") div 10)",
		"century":    "((year(" + dateOf("$2") + ") + 99) div 100)",
		"millennium": "((year(" + dateOf("$2") + ") + 999) div 1000)",
		"dow":        "(dayofweek(" + dateOf("$2") + ") - 1)",
		"isodow":     "(weekday(" + dateOf("$2") + ") + 1)",
		"doy":        "dayofyear(" + dateOf("$2") + ")",
		"isoyear":    "extract(YEAROFWEEK FROM " + dateOf("$2") + ")",
	}
	intervalWholeParts = map[string]string{
		"minute": fmt.Sprintf("($2 %% %d div %d)", perHour, perMinute),
		"hour":   fmt.Sprintf("($2 %% %d div %d)", perDay, perHour),
		"day":    fmt.Sprintf("($2 div %d)", perDay),
	}
	// secondScales has the digits after the point in each unit up to a second.
	secondScales = map[string]int{"microseconds": 0, "milliseconds": 3, "second": 6}
)

func (c *call) wholePart(unit string) string {
	parts := timestampParts
	if c.typeOf(2).Is(column.Interval) {
		parts = intervalWholeParts
	}
	if parts[unit] == "" {
		c.refuse("the part " + unit + " is not translated")
	}
	return parts[unit]
}

// microsOfMinute has the sign of an interval, and none for a timestamp.
func (c *call) microsOfMinute() string {
	if c.typeOf(2).Is(column.Interval) {
		return fmt.Sprintf("($2 %% %d)", perMinute)
	}
	return fmt.Sprintf("pmod($2, %d)", perMinute)
}

func extract(c *call) Value {
	scaled := func(coefficient string, scale int) Value {
		return Value{SQL: Decimal(Number(fmt.Sprintf("string(%s) || 'E-%d'", coefficient, scale)), strconv.Itoa(scale))}
	}
	unit := c.unit()
	if scale, ok := secondScales[unit]; ok {
		return scaled(c.microsOfMinute(), scale)
	}
	if unit == "epoch" {
		return scaled("$2", 6)
	}
	return Value{SQL: "string(" + c.wholePart(unit) + ")"}
}

// datePart takes the engine's steps, each of which rounds.
func datePart(c *call) Value {
	unit := c.unit()
	_, isSeconds := secondScales[unit]
	switch length := unitMicros[unit]; {
	case isSeconds:
		return Value{SQL: fmt.Sprintf("(double(%[1]s div %[2]d * %[3]d) + %[1]s %% %[2]d / %[4]dD)", c.microsOfMinute(), perSecond, perSecond/length, length)}
	case unit != "epoch":
		return Value{SQL: "double(" + c.wholePart(unit) + ")"}
	case c.typeOf(2).Is(column.Interval):
		return Value{SQL: fmt.Sprintf("($2 %% %[1]d / %[2]dD + double($2 div %[1]d * %[3]d))", perDay, perSecond, perDay/perSecond)}
	default:
		return Value{SQL: fmt.Sprintf("(double($2) / %dD)", perSecond)}
	}
}
