package topology

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Period is a length of time that may be in units of the calendar. At most one of Length and Months is set.
type Period struct {
	Length time.Duration
	// InWeeks says that Length was written in weeks, which start on a Monday, and not in days.
	InWeeks bool
	Months  int64
}

// mostMonths is about as long as the longest duration.
const mostMonths = 292 * 12

var (
	periodPattern = regexp.MustCompile(`^([0-9]+) *(ms|s|m|h|d|w|mo|y|(millisecond|second|minute|hour|day|week|month|quarter|year)s?)$`)
	periodUnits   = map[string]Period{
		"ms": {Length: time.Millisecond}, "millisecond": {Length: time.Millisecond},
		"s": {Length: time.Second}, "second": {Length: time.Second},
		"m": {Length: time.Minute}, "minute": {Length: time.Minute},
		"h": {Length: time.Hour}, "hour": {Length: time.Hour},
		"d": {Length: 24 * time.Hour}, "day": {Length: 24 * time.Hour},
		"w": {Length: 7 * 24 * time.Hour, InWeeks: true}, "week": {Length: 7 * 24 * time.Hour, InWeeks: true},
		"mo": {Months: 1}, "month": {Months: 1},
		"quarter": {Months: 3},
		"y":       {Months: 12}, "year": {Months: 12},
	}
)

// parsePeriod parses a period such as 10s or 3 months. Its error completes the sentence "the value must be ...".
func parsePeriod(text string) (Period, error) {
	parts := periodPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Period{}, errors.New("a length of time such as 10s, 5m, 2h, 1d, 1 week, 3 months or 1 year")
	}
	unit := periodUnits[cmp.Or(parts[3], parts[2])]
	switch n, err := strconv.ParseInt(parts[1], 10, 64); {
	case err != nil, unit.Months > 0 && n >= mostMonths/unit.Months, unit.Length > 0 && n > int64(math.MaxInt64/unit.Length):
		return Period{}, errors.New("under 292 years")
	case n == 0:
		return Period{}, errors.New("above zero")
	default:
		return Period{time.Duration(n) * unit.Length, unit.InWeeks, n * unit.Months}, nil
	}
}

// IsSet is false of a period that the document leaves out.
func (p Period) IsSet() bool { return p != Period{} }

// Units returns the months of a period that has them, and the microseconds of any other.
func (p Period) Units() int64 { return p.Months + p.Length.Microseconds() }

// CalendarPeriod is a Duration, or a number of weeks, months, quarters or years.
func CalendarPeriod(dst *Period) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			p, err := parsePeriod(v.text)
			if r.expect(err == nil, v, fmt.Sprint(err)) {
				*dst = p
			}
		},
		schema: func() Schema { return Schema{"type": "string", "pattern": periodPattern.String()} },
	}
}
