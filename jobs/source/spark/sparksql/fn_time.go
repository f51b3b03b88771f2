package sparksql

import (
	"fmt"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Even in a row that has failed, a timestamp is null or close to its range, so that no sum here overflows.
var timeRules = map[string]rule{
	"+(timestamp, interval)":  shift(1, 2, 1),
	"+(interval, timestamp)":  shift(2, 1, 1),
	"-(timestamp, interval)":  shift(1, 2, -1),
	"-(timestamp, timestamp)": total("($1 - $2)"),
	"at time zone":            atTimeZone,
	"date_trunc":              dateTrunc,
	"date_bin":                dateBin,
	// PostgreSQL counts from the year 2000, and the rounding depends on that.
	"to_timestamp(float)": nullOnFailure(inRange("try_add(try_cast(rint(($1 - 946684800D) * 1000000D) AS BIGINT), 946684800000000L)")),
}

var unitMicros = map[string]int64{
	"microseconds": 1, "milliseconds": 1000, "second": perSecond, "minute": perMinute, "hour": perHour, "day": perDay,
}

// inRange is null for what is no timestamp.
func inRange(micros string) string {
	return fmt.Sprintf("IF(%[1]s >= %[2]d AND %[1]s <= %[3]d, %[1]s, NULL)", micros, column.MinTimestamp, column.MaxTimestamp)
}

func dateOf(micros string) string { return "date(timestamp_micros(" + micros + "))" }

func midnightOf(date string) string { return fmt.Sprintf("(unix_date(%s) * %dL)", date, perDay) }

func (c *call) constantInterval(n int) (months, micros int64) {
	if _, ok := c.constant(n, "interval"); !ok {
		return 0, 0
	}
	months, micros, err := intervalParts(c.Args[n-1].Outermost())
	c.check(err)
	return months, micros
}

func (c *call) unit() string {
	name, err := expr.UnitName(c.constantText(1, "unit"))
	c.check(err)
	return name
}

func shift(timestampArg, intervalArg int, sign int64) rule {
	return func(c *call) Value {
		months, micros := c.constantInterval(intervalArg)
		instant := c.placeholders()[timestampArg-1]
		if months != 0 {
			date := fmt.Sprintf("add_months(%s, %d)", dateOf(instant), sign*months)
			instant = fmt.Sprintf("%s + pmod(%s, %d)", midnightOf(date), instant, perDay)
		}
		return Value{SQL: inRange(instant + " + " + long(sign*micros)), Fails: isNull}
	}
}

func dateBin(c *call) Value {
	months, stride := c.constantInterval(1)
	if months != 0 || stride <= 0 {
		return c.refuse("the stride must be greater than zero, and have no months")
	}
	return Value{SQL: inRange(fmt.Sprintf("$2 - pmod($2 - $3, %d)", stride)), Fails: isNull}
}

// truncate returns the start of the unit that holds a clock reading.
func (c *call) truncate(reading, unit string) string {
	switch {
	case unit == "day":
		return midnightOf(dateOf(reading))
	case unitMicros[unit] > 0:
		return fmt.Sprintf("(%[1]s - pmod(%[1]s, %[2]d))", reading, unitMicros[unit])
	case unit == "week", unit == "month", unit == "quarter", unit == "year":
		return midnightOf("trunc(" + dateOf(reading) + ", '" + unit + "')")
	default:
		return c.refuse("on Spark the unit is a length of time up to a year").SQL
	}
}

func dateTrunc(c *call) Value {
	unit := c.unit()
	if len(c.Args) == 2 {
		return Value{SQL: c.truncate("$2", unit)}
	}
	z := c.zone(3)
	start := z.instant(c.truncate(z.reading("$2"), unit))
	// A unit shorter than a day keeps its offset, so the two hours that share a reading in autumn stay apart.
	if length := unitMicros[unit]; 0 < length && length < perDay {
		start = fmt.Sprintf("($2 - pmod(%s, %d))", z.reading("$2"), length)
	}
	if z.name != "" {
		return Value{SQL: start, Beyond: z.isUnsure("$2")} // Only a start before the year 1 is out of range.
	}
	return Value{SQL: inRange(start), Fails: isNull}
}

func atTimeZone(c *call) Value {
	z := c.zone(2)
	if c.typeOf(1).Local {
		return Value{SQL: inRange(z.instant("$1")), Fails: isNull, Beyond: z.isUnsure("$1")}
	}
	return Value{SQL: inRange(z.reading("$1")), Fails: isNull, Beyond: z.isUnsure("$1")}
}

// zone has the literal of an IANA name, or else a fixed offset in microseconds.
type zone struct {
	name   string
	offset int64
}

func (c *call) zone(n int) zone {
	location, err := expr.Zone(c.constantText(n, "zone"))
	if c.check(err); err != nil {
		return zone{}
	}
	sample := time.Unix(0, 0).In(location)
	if start, end := sample.ZoneBounds(); start.IsZero() && end.IsZero() {
		_, seconds := sample.Zone()
		return zone{offset: int64(seconds) * perSecond}
	}
	if !strings.Contains(location.String(), "/") {
		c.refuse("Java may read the zone's name differently; use one such as Europe/Paris")
	}
	return zone{name: Text(location.String())}
}

// reading returns what the zone's clocks show at an instant.
func (z zone) reading(instant string) string {
	if z.name == "" {
		return "(" + instant + " + " + long(z.offset) + ")"
	}
	return "unix_micros(from_utc_timestamp(timestamp_micros(" + instant + "), " + z.name + "))"
}

// instant returns when the zone's clocks have this reading. Spark takes the earlier of a reading that came twice, and
// the engine the later, which has the offset of the day after.
func (z zone) instant(reading string) string {
	if z.name == "" {
		return "(" + reading + " - " + long(z.offset) + ")"
	}
	later := fmt.Sprintf("(2 * %s + %d - %s)", reading, perDay, z.reading(fmt.Sprintf("%s + %d", reading, perDay)))
	return fmt.Sprintf("IF(%s = %s, %s, unix_micros(to_utc_timestamp(timestamp_micros(%[2]s), %[4]s)))", z.reading(later), reading, later, z.name)
}

// isUnsure is true up to 1970, for which the copies of the zone database differ.
func (z zone) isUnsure(instant string) string {
	if z.name == "" {
		return ""
	}
	return fmt.Sprintf("%s < %d", instant, 366*perDay)
}
