package expr

import (
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// dateFunctions has what PostgreSQL defines on dates themselves. Every other function of time takes a date by
// widening it to a timestamp, which is the same number.
var dateFunctions = []*overload{
	define("+", tDate, tInt).gives(tDate, ofTwo(addDays)),
	define("+", tInt, tDate).gives(tDate, ofTwo(func(days, date int64) (int64, error) { return addDays(date, days) })),
	define("-", tDate, tInt).gives(tDate, ofTwo(func(date, days int64) (int64, error) { return addDays(date, -days) })),
	define("-", tDate, tDate).gives(tInt, ofTwo(func(a, b int64) (int64, error) { return (a - b) / perDay, nil })).total(),
	define("+", tDate, tInterval).gives(tTimestamp, shift(0, 1, same)).ofKind(local),
	define("+", tInterval, tDate).gives(tTimestamp, shift(1, 0, same)).ofKind(local),
	define("-", tDate, tInterval).gives(tTimestamp, shift(0, 1, interval.negated)).ofKind(local),

	define("date", tTimestamp).gives(tDate, ofOne(infallible(column.DateOf))).total(),
	define("date", tText).gives(tDate, ofText(codec.ParseDate)),
	define("extract", tText, tDate).gives(tDecimal, perRow(extractFromDate)).total().unless(malformed(0, parseDateUnit)),
}

var errDateRange = errors.New("date out of range: the years are 1 to 9999")

func (e *Expr) isDate() bool { return e.typ == tDate }

func checkDate(date int64) (int64, error) {
	if _, err := checkTimestamp(date); err != nil {
		return 0, errDateRange
	}
	return date, nil
}

func addDays(date, days int64) (int64, error) {
	const mostDays = (column.MaxTimestamp - column.MinTimestamp) / perDay
	if days < -mostDays || days > mostDays {
		return 0, errDateRange
	}
	return checkDate(date + days*perDay)
}

func parseDateUnit(text []byte) (unit, error) {
	u, err := parseUnit(text)
	if err == nil && (u < day || u == zoneOffset) {
		return 0, fmt.Errorf("a date has no %s", u)
	}
	return u, err
}

// extractFromDate gives whole numbers, even for the parts that have a fraction in a timestamp.
func extractFromDate(c *call, row int) error {
	u, err := parsed(c, 0, row, parseDateUnit)
	switch date := c.int(1, row); {
	case err != nil:
		return err
	case u == epoch:
		c.out.Decimals[row] = column.NewDec(date/perSecond, 0)
	case u == julian:
		c.out.Decimals[row] = column.NewDec(julianDay(date), 0)
	default:
		c.out.Decimals[row] = column.NewDec(wholePart(date, u), 0)
	}
	return nil
}
