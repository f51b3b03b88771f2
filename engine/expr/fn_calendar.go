package expr

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// calendarFunctions build times from years, months and days, and measure in them.
var calendarFunctions = []*overload{
	define("make_date", tInt, tInt, tInt).gives(tDate, perRow(makeDate)),
	define("make_timestamp", tInt, tInt, tInt, tInt, tInt, tFloat).gives(tTimestamp, perRow(makeTimestamp)).ofKind(local),
	define("make_timestamptz", tInt, tInt, tInt, tInt, tInt, tFloat).gives(tTimestamp, perRow(makeTimestamp)).ofKind(instant),
	define("make_timestamptz", tInt, tInt, tInt, tInt, tInt, tFloat, tText).gives(tTimestamp, perRow(makeTimestampInZone)).ofKind(instant).
		unless(malformed(6, parseZoneOrOffset)),
	define("make_interval", tInt, tInt, tInt, tInt, tInt, tInt, tFloat).gives(tInterval, givingInterval(makeInterval)),
	define("age", tTimestamp, tTimestamp).gives(tInterval, givingInterval(ageBetween)).total(),
	define("age", tTimestamp).gives(tInterval, givingInterval(ageToday)).total().contextual(),
}

func daysInMonth(year int, month time.Month) int { return utc(midnight(year, month+1, 0)).Day() }

// calendarDate returns the date with these parts, which unlike those of time.Date must each be in range.
func calendarDate(year, month, day int64) (int64, error) {
	switch {
	case year < 1 || year > 9999:
		return 0, errDateRange
	case month < 1 || month > 12 || day < 1 || day > int64(daysInMonth(int(year), time.Month(month))):
		return 0, fmt.Errorf("there is no date %04d-%02d-%02d", year, month, day)
	default:
		return midnight(int(year), time.Month(month), int(day)), nil
	}
}

func makeDate(c *call, row int) (err error) {
	c.out.Ints[row], err = calendarDate(c.int(0, row), c.int(1, row), c.int(2, row))
	return err
}

// makeTimestamp takes a 60th second and the time 24:00:00, as PostgreSQL does.
func makeTimestamp(c *call, row int) error {
	date, err := calendarDate(c.int(0, row), c.int(1, row), c.int(2, row))
	if err != nil {
		return err
	}
	hours, minutes, micros := c.int(3, row), c.int(4, row), math.RoundToEven(c.float(5, row)*perSecond)
	clock := hours*perHour + minutes*perMinute + int64(micros)
	if hours < 0 || hours > 24 || minutes < 0 || minutes > 59 || micros < 0 || micros > perMinute || clock > perDay {
		return fmt.Errorf("there is no time of day %02d:%02d:%02g", hours, minutes, c.float(5, row))
	}
	c.out.Ints[row], err = checkTimestamp(date + clock)
	return err
}

func makeTimestampInZone(c *call, row int) error {
	zone, err := parsed(c, 6, row, parseZoneOrOffset)
	if err == nil {
		err = makeTimestamp(c, row)
	}
	if err == nil {
		c.out.Ints[row], err = checkTimestamp(InstantOf(c.out.Ints[row], zone))
	}
	return err
}

var isoOffset = regexp.MustCompile(`^([-+])(0?\d|1[0-5])(?::?([0-5]\d))?$`)

// parseZoneOrOffset reads the zone of make_timestamptz. Only there does PostgreSQL count a bare offset, such as
// +05:30, east of Greenwich.
func parseZoneOrOffset(text []byte) (*time.Location, error) {
	if m := isoOffset.FindStringSubmatch(string(text)); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + cmp.Or(m[3], "0"))
		return time.FixedZone(m[0], hours*3600+minutes*60), nil
	}
	if len(text) > 0 && (isDigit(text[0]) || text[0] == '+' || text[0] == '-') {
		return nil, fmt.Errorf("%s is not an offset; write one from -15:59 to +15:59, with its sign", quote(text))
	}
	return parseZone(text)
}

func makeInterval(c *call, row int) (interval, error) {
	micros, err := floatToInt(c.float(6, row) * perSecond)
	if err != nil {
		return interval{}, errIntervalRange
	}
	sum := interval{micros: micros}
	for arg, u := range []unit{year, month, week, day, hour, minute} {
		part, err := intervalOfUnits(c.int(arg, row), u)
		if err == nil {
			sum, err = sum.plus(part)
		}
		if err != nil {
			return interval{}, errIntervalRange
		}
	}
	return sum, nil
}

func intervalOfUnits(count int64, u unit) (interval, error) {
	switch {
	case u < day:
		micros, err := multiplyInts(count, unitMicros[u])
		return interval{micros: micros}, err
	case count != int64(int32(count)):
		return interval{}, errIntervalRange
	case u < month:
		return newInterval(0, count*(unitMicros[u]/perDay), 0)
	default:
		return newInterval(count*unitMonths[u], 0, 0)
	}
}

func ageBetween(c *call, row int) (interval, error) { return age(c.int(0, row), c.int(1, row)), nil }

func ageToday(c *call, row int) (interval, error) {
	return age(column.DateOf(c.ctx.Now), c.int(0, row)), nil
}

// age subtracts part by part. A month that is borrowed has as many days as the month of the earlier time.
func age(end, start int64) interval {
	if end < start {
		i := age(start, end)
		return interval{-i.months, -i.days, -i.micros}
	}
	endYear, endMonth, endDay := utc(end).Date()
	startYear, startMonth, startDay := utc(start).Date()
	months, days := (endYear-startYear)*12+int(endMonth-startMonth), endDay-startDay
	micros := floorMod(end, perDay) - floorMod(start, perDay)
	if micros < 0 {
		micros, days = micros+perDay, days-1
	}
	if days < 0 {
		days, months = days+daysInMonth(startYear, startMonth), months-1
	}
	return interval{int32(months), int32(days), micros}
}
