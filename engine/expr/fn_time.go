package expr

import (
	"errors"
	"math"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

var timeFunctions = []*overload{
	define("+", tTimestamp, tInterval).gives(tTimestamp, shift(0, 1, same)),
	define("+", tInterval, tTimestamp).gives(tTimestamp, shift(1, 0, same)),
	define("-", tTimestamp, tInterval).gives(tTimestamp, shift(0, 1, interval.negated)),
	define("-", tTimestamp, tTimestamp).gives(tInterval, ofTwo(subtractTimestamps)).total(),
	define("+", tInterval, tInterval).gives(tInterval, givingInterval(addIntervals)),
	define("-", tInterval, tInterval).gives(tInterval, givingInterval(subtractIntervals)),
	define("-", tInterval).gives(tInterval, givingInterval(negateInterval)),
	define("*", tInterval, tFloat).gives(tInterval, givingInterval(multiplyInterval(0, 1))),
	define("*", tFloat, tInterval).gives(tInterval, givingInterval(multiplyInterval(1, 0))),
	define("/", tInterval, tFloat).gives(tInterval, givingInterval(divideInterval)),

	define("at time zone", tTimestamp, tText).gives(tTimestamp, perRow(readingInZone)).ofKind(local).unless(malformed(1, parseZone)).orIfLocal(
		define("at time zone", tTimestamp, tText).gives(tTimestamp, perRow(instantInZone)).ofKind(instant).unless(malformed(1, parseZone))),
	define("date_trunc", tText, tTimestamp).gives(tTimestamp, dateTrunc).total().
		unless(malformed(0, parseLength)).unless(malformed(0, checkStaysInRange).sometimes()),
	define("date_trunc", tText, tTimestamp, tText).gives(tTimestamp, perRow(dateTruncInZone)).ofKind(instant).
		unless(malformed(0, parseLength)).unless(malformed(2, parseZone)),
	define("date_bin", tInterval, tTimestamp, tTimestamp).gives(tTimestamp, perRow(dateBin)),
	define("to_timestamp", tFloat).gives(tTimestamp, ofOne(toTimestamp)).ofKind(instant),
}

var (
	errTimestampRange = errors.New("timestamp out of range: the years are 1 to 9999")
	errBinMonths      = errors.New("date_bin needs a stride without months or years; use date_trunc")
	errBinStride      = errors.New("date_bin needs a stride greater than zero")
)

// year2000 is the instant from which PostgreSQL counts. Results that are rounded as floats depend on it.
const year2000 = 946_684_800 * perSecond

func checkTimestamp(instant int64) (int64, error) {
	if instant < column.MinTimestamp || instant > column.MaxTimestamp {
		return 0, errTimestampRange
	}
	return instant, nil
}

func utc(instant int64) time.Time { return time.UnixMicro(instant).UTC() }

func midnight(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// addInterval adds the months first, and cuts the day to the month's length: January 31 plus a month is February 28.
func addInterval(instant int64, i interval) (int64, error) {
	const mostMonths = 12 * 280_000 // Microseconds overflow not long after.
	if i.months < -mostMonths || i.months > mostMonths {
		return 0, errTimestampRange
	}
	if i.months != 0 {
		y, m, d := utc(instant).Date()
		m += time.Month(i.months)
		instant = min(midnight(y, m, d), midnight(y, m+1, 0)) + floorMod(instant, perDay)
	}
	fixed, err := i.fixedMicros()
	sum, sumErr := addInts(instant, fixed)
	if err != nil || sumErr != nil {
		return 0, errTimestampRange
	}
	return checkTimestamp(sum)
}

func shift(timestampArg, intervalArg int, direct func(interval) (interval, error)) kernel {
	return perRow(func(c *call, row int) error {
		i, err := direct(c.interval(intervalArg, row))
		if err == nil {
			c.out.Ints[row], err = addInterval(c.int(timestampArg, row), i)
		}
		return err
	})
}

func subtractTimestamps(a, b int64) (column.Dec, error) {
	return interval{days: int32((a - b) / perDay), micros: (a - b) % perDay}.stored(), nil
}

func givingInterval(compute func(c *call, row int) (interval, error)) kernel {
	return perRow(func(c *call, row int) error {
		i, err := compute(c, row)
		c.out.Decimals[row] = i.stored()
		return err
	})
}

func addIntervals(c *call, row int) (interval, error) {
	return c.interval(0, row).plus(c.interval(1, row))
}

func negateInterval(c *call, row int) (interval, error) { return c.interval(0, row).negated() }

func subtractIntervals(c *call, row int) (interval, error) {
	negated, err := c.interval(1, row).negated()
	if err != nil {
		return negated, err
	}
	return c.interval(0, row).plus(negated)
}

func multiplyInterval(intervalArg, factorArg int) func(c *call, row int) (interval, error) {
	return func(c *call, row int) (interval, error) {
		return c.interval(intervalArg, row).scaled(func(part float64) float64 { return float64(part * c.float(factorArg, row)) })
	}
}

func divideInterval(c *call, row int) (interval, error) {
	divisor := c.float(1, row)
	if divisor == 0 {
		return interval{}, column.ErrDivisionByZero
	}
	return c.interval(0, row).scaled(func(part float64) float64 { return part / divisor })
}

func readingInZone(c *call, row int) error {
	zone, err := parsed(c, 1, row, parseZone)
	if err == nil {
		c.out.Ints[row], err = checkTimestamp(ReadingAt(c.int(0, row), zone))
	}
	return err
}

func instantInZone(c *call, row int) error {
	zone, err := parsed(c, 1, row, parseZone)
	if err == nil {
		c.out.Ints[row], err = checkTimestamp(InstantOf(c.int(0, row), zone))
	}
	return err
}

// truncate returns the start of the unit that holds a clock reading.
func truncate(reading int64, u unit) int64 {
	const aMonday = -3 * perDay
	if u <= week {
		return reading - floorMod(reading-aMonday, unitMicros[u])
	}
	y, m, _ := utc(reading).Date()
	// Decades start with the year 0, but centuries and millennia with the year 1.
	months := int64(y)*12 + int64(m-1)
	months -= floorMod(months-12*boolInt(u > decade), unitMonths[u])
	return midnight(0, time.Month(months+1), 1)
}

func checkStaysInRange(text []byte) (int64, error) {
	u, _ := parseLength(text)
	return checkTimestamp(truncate(column.MinTimestamp, u))
}

func dateTrunc(c *call) {
	if u, err := parsed(c, 0, int(c.sel[0]), parseLength); err == nil && u <= day && c.isConstant(0) {
		truncateAll(c.out.Ints, c.args[1].Ints, c.sel, u)
		return
	}
	dateTruncEach(c)
}

// truncateAll spells out the common units, since division by a constant is several times faster.
func truncateAll(results, instants []int64, sel column.Selection, u unit) {
	for _, row := range sel {
		instant := instants[row]
		switch sinceYear1 := uint64(instant - column.MinTimestamp); u {
		case minute:
			results[row] = instant - int64(sinceYear1%perMinute)
		case hour:
			results[row] = instant - int64(sinceYear1%perHour)
		case day:
			results[row] = instant - int64(sinceYear1%perDay)
		default:
			results[row] = instant - int64(sinceYear1%uint64(unitMicros[u]))
		}
	}
}

var dateTruncEach = perRow(func(c *call, row int) error {
	u, err := parsed(c, 0, row, parseLength)
	if err == nil {
		c.out.Ints[row], err = checkTimestamp(truncate(c.int(1, row), u))
	}
	return err
})

func dateTruncInZone(c *call, row int) error {
	u, err := parsed(c, 0, row, parseLength)
	if err != nil {
		return err
	}
	zone, err := parsed(c, 2, row, parseZone)
	if err != nil {
		return err
	}
	offset := offsetAt(c.int(1, row), zone)
	start := truncate(c.int(1, row)+offset, u)
	// A unit shorter than a day keeps its offset, so the two hours that share a reading in autumn stay apart.
	if u < day {
		start -= offset
	} else {
		start = InstantOf(start, zone)
	}
	c.out.Ints[row], err = checkTimestamp(start)
	return err
}

func dateBin(c *call, row int) error {
	stride, instant, origin := c.interval(0, row), c.int(1, row), c.int(2, row)
	length, err := stride.fixedMicros()
	switch {
	case stride.months != 0:
		return errBinMonths
	case err != nil:
		return err
	case length <= 0:
		return errBinStride
	}
	// The origin is in range, so a stride long enough to wrap around lands far outside it.
	c.out.Ints[row], err = checkTimestamp(instant - floorMod(instant-origin, length))
	return err
}

func toTimestamp(seconds float64) (int64, error) {
	micros := math.RoundToEven((seconds - year2000/perSecond) * perSecond)
	if math.Abs(micros) > 1<<62 {
		return 0, errTimestampRange
	}
	return checkTimestamp(int64(micros) + year2000)
}
