package expr

import (
	"fmt"

	"github.com/tine-stream/tine/engine/column"
)

var extractFunctions = []*overload{
	define("extract", tText, tTimestamp).gives(tDecimal, withUnit(extractFromTimestamp)).total().unless(malformed(0, parseUnit)),
	define("extract", tText, tInterval).gives(tDecimal, withUnit(extractFromInterval)).total().unless(malformed(0, parseIntervalUnit)),
	define("date_part", tText, tTimestamp).gives(tFloat, withUnit(partOfTimestamp)).total().unless(malformed(0, parseUnit)),
	define("date_part", tText, tInterval).gives(tFloat, withUnit(partOfInterval)).total().unless(malformed(0, parseIntervalUnit)),
}

const (
	julianDayOf1970 = 2_440_588
	// secondsPerYear is what a year counts as in an interval's epoch: 365.25 days.
	secondsPerYear = 31_557_600
	secondsPerDay  = perDay / perSecond
)

func julianDay(instant int64) int64 { return floorDiv(instant, perDay) + julianDayOf1970 }

func parseIntervalUnit(text []byte) (unit, error) {
	u, err := parseUnit(text)
	if u == week || u > millennium && u != epoch {
		return 0, fmt.Errorf("an interval has no %s", u)
	}
	return u, err
}

func withUnit(compute func(c *call, row int, u unit) error) kernel {
	return perRow(func(c *call, row int) error {
		parse := parseUnit
		if c.typeOf(1) == tInterval {
			parse = parseIntervalUnit
		}
		u, err := parsed(c, 0, row, parse)
		if err != nil {
			return err
		}
		return compute(c, row, u)
	})
}

// secondsAsDecimal returns the seconds of a minute, given in microseconds, in a unit up to a second.
func secondsAsDecimal(micros int64, u unit) column.Dec { return column.NewDec(micros, 3*int(u)) }

// secondsAsFloat is secondsAsDecimal with PostgreSQL's steps, each of which rounds.
func secondsAsFloat(micros int64, u unit) float64 {
	return float64(micros/perSecond*(perSecond/unitMicros[u])) + float64(micros%perSecond)/float64(unitMicros[u])
}

func extractFromTimestamp(c *call, row int, u unit) (err error) {
	switch instant := c.int(1, row); {
	case u <= second:
		c.out.Decimals[row] = secondsAsDecimal(floorMod(instant, perMinute), u)
	case u == epoch:
		c.out.Decimals[row] = column.NewDec(instant, 6)
	case u == julian:
		fraction, _ := column.NewDec(floorMod(instant, perDay), 0).Quo(column.NewDec(perDay, 0))
		c.out.Decimals[row], err = fraction.Add(column.NewDec(julianDay(instant), 0))
	default:
		c.out.Decimals[row] = column.NewDec(wholePart(instant, u), 0)
	}
	return err
}

func partOfTimestamp(c *call, row int, u unit) error {
	switch instant := c.int(1, row); {
	case u <= second:
		c.out.Floats[row] = secondsAsFloat(floorMod(instant, perMinute), u)
	case u == epoch:
		c.out.Floats[row] = float64(instant) / perSecond
	case u == julian:
		c.out.Floats[row] = float64(julianDay(instant)) + secondsAsFloat(floorMod(instant, perDay), second)/secondsPerDay
	default:
		c.out.Floats[row] = float64(wholePart(instant, u))
	}
	return nil
}

// wholePart returns one of the parts of a timestamp that have no fraction.
func wholePart(instant int64, u unit) int64 {
	switch t := utc(instant); u {
	case minute:
		return int64(t.Minute())
	case hour:
		return int64(t.Hour())
	case day:
		return int64(t.Day())
	case month:
		return int64(t.Month())
	case quarter:
		return int64(t.Month()+2) / 3
	case year, decade:
		return int64(t.Year()) * 12 / unitMonths[u]
	case century, millennium:
		return int64(t.Year()-1)*12/unitMonths[u] + 1
	case dayOfWeek:
		return int64(t.Weekday())
	case isoDayOfWeek:
		return int64(t.Weekday()+6)%7 + 1
	case dayOfYear:
		return int64(t.YearDay())
	case week:
		_, number := t.ISOWeek()
		return int64(number)
	case isoYear:
		number, _ := t.ISOWeek()
		return int64(number)
	default: // The offset of UTC.
		return 0
	}
}

func extractFromInterval(c *call, row int, u unit) (err error) {
	switch i := c.interval(1, row); {
	case u <= second:
		c.out.Decimals[row] = secondsAsDecimal(i.micros%perMinute, u)
	case u == epoch:
		seconds := int64(i.months/12)*secondsPerYear + (int64(i.months%12)*daysPerMonth+int64(i.days))*secondsPerDay
		c.out.Decimals[row], err = column.NewDec(seconds, 0).Add(column.NewDec(i.micros, 6))
	default:
		c.out.Decimals[row] = column.NewDec(i.wholePart(u), 0)
	}
	return err
}

func partOfInterval(c *call, row int, u unit) error {
	switch i := c.interval(1, row); {
	case u <= second:
		c.out.Floats[row] = secondsAsFloat(i.micros%perMinute, u)
	case u == epoch:
		c.out.Floats[row] = float64(i.micros)/perSecond + float64(int64(i.months/12)*secondsPerYear) +
			float64(int64(i.months%12)*daysPerMonth*secondsPerDay) + float64(int64(i.days)*secondsPerDay)
	default:
		c.out.Floats[row] = float64(i.wholePart(u))
	}
	return nil
}

func (i interval) wholePart(u unit) int64 {
	switch months := int64(i.months); u {
	case minute:
		return i.micros / perMinute % 60
	case hour:
		return i.micros / perHour
	case day:
		return int64(i.days)
	case month:
		return months % 12
	case quarter:
		return months%12/3 + 1
	default:
		return months / unitMonths[u]
	}
}
