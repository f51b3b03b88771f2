package sparksql

import (
	"errors"

	"github.com/tine-stream/tine/engine/expr"
)

// Lengths of time in microseconds.
const (
	perSecond = 1_000_000
	perMinute = 60 * perSecond
	perHour   = 60 * perMinute
	perDay    = 24 * perHour
)

// An interval is a constant, or the difference of two timestamps: no rule or choice gives another.
// Its SQL is the microseconds by which intervals are compared, with 30 days to a month.
func intervalLiteral(constant expr.Part) (string, error) {
	if constant.Value.IsNull(0) {
		return "CAST(NULL AS BIGINT)", nil
	}
	months, micros, err := intervalParts(constant)
	return long(months*30*perDay + micros), err
}

// intervalParts refuses an interval so long that sums with it could overflow.
func intervalParts(constant expr.Part) (months, micros int64, err error) {
	const mostMonths, mostMicros = 12 * 10_000, 366 * 10_000 * perDay
	months, micros, err = constant.Interval()
	if err != nil || months < -mostMonths || months > mostMonths || micros < -mostMicros || micros > mostMicros {
		return 0, 0, errors.New("on Spark an interval has at most 10,000 years")
	}
	return months, micros, nil
}
