package expr

import (
	"fmt"
	"strings"

	"github.com/tine-stream/tine/engine/nearest"
)

// unit is a unit of time, or another part of a timestamp that extract can give.
type unit uint8

const (
	microsecond unit = iota
	millisecond
	second
	minute
	hour
	day
	week
	month
	quarter
	year
	decade
	century
	millennium
	// The rest are not lengths of time.
	dayOfWeek
	isoDayOfWeek
	dayOfYear
	isoYear
	epoch
	julian
	zoneOffset
)

// Lengths of time in microseconds.
const (
	perSecond = 1_000_000
	perMinute = 60 * perSecond
	perHour   = 60 * perMinute
	perDay    = 24 * perHour
)

// unitMicros and unitMonths have the length of the units up to a week, and of those from a month on.
var (
	unitMicros = [...]int64{1, 1000, perSecond, perMinute, perHour, perDay, 7 * perDay}
	unitMonths = [...]int64{month: 1, quarter: 3, year: 12, decade: 120, century: 1200, millennium: 12000}
)

// unitSpellings has each unit's name, and then its other spellings.
var unitSpellings = [...]string{
	microsecond: "microseconds microsecond us usec usecs usecond useconds",
	millisecond: "milliseconds millisecond ms msec msecs msecond mseconds",
	second:      "second seconds s sec secs",
	minute:      "minute minutes m min mins",
	hour:        "hour hours h hr hrs",
	day:         "day days d",
	week:        "week weeks w",
	month:       "month months mon mons",
	quarter:     "quarter qtr",
	year:        "year years y yr yrs",
	decade:      "decade decades dec decs",
	century:     "century centuries c cent",
	millennium:  "millennium millennia mil mils",

	dayOfWeek: "dow", isoDayOfWeek: "isodow", dayOfYear: "doy", isoYear: "isoyear", epoch: "epoch", julian: "julian",
	zoneOffset: "timezone timezone_hour timezone_minute",
}

var unitsBySpelling = func() map[string]unit {
	units := map[string]unit{}
	for u, spellings := range unitSpellings {
		for spelling := range strings.FieldsSeq(spellings) {
			units[spelling] = unit(u)
		}
	}
	return units
}()

func (u unit) String() string {
	name, _, _ := strings.Cut(unitSpellings[u], " ")
	return name
}

func parseUnit(text []byte) (unit, error) { return parseUnitUpTo(text, zoneOffset) }

// parseLength reads a unit that is a length of time.
func parseLength(text []byte) (unit, error) { return parseUnitUpTo(text, millennium) }

func parseUnitUpTo(text []byte, last unit) (unit, error) {
	if u, ok := unitsBySpelling[strings.ToLower(string(text))]; ok && u <= last {
		return u, nil
	}
	var known []string
	for u := range last + 1 {
		known = append(known, u.String())
	}
	return 0, fmt.Errorf("unknown unit of time %s%s", quote(text), nearest.Hint(string(text), known))
}
