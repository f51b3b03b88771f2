package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// interval keeps months, days and the rest apart, as PostgreSQL does.
type interval struct {
	months, days int32
	micros       int64
}

// daysPerMonth is what a month counts as wherever there is no calendar.
const daysPerMonth = 30

var errIntervalRange = errors.New("interval out of range")

// intervalAt reads an interval from a vector. Intervals never leave an expression, so column has no layout wide
// enough for them, and they travel in the 128 bits of a decimal's coefficient.
func intervalAt(v *column.Vector, row int) interval {
	hi, lo, _ := v.Decimals[row].Parts()
	return interval{int32(hi >> 32), int32(hi), int64(lo)}
}

func (i interval) stored() column.Dec {
	return column.DecFromParts(int64(i.months)<<32|int64(uint32(i.days)), uint64(i.micros), 0)
}

func (c *call) interval(arg, row int) interval { return intervalAt(c.args[arg], row) }

func newInterval(months, days, micros int64) (interval, error) {
	if months != int64(int32(months)) || days != int64(int32(days)) {
		return interval{}, errIntervalRange
	}
	return interval{int32(months), int32(days), micros}, nil
}

func (i interval) compare(other interval) int {
	days := func(i interval) int64 {
		return int64(i.months)*daysPerMonth + int64(i.days) + floorDiv(i.micros, perDay)
	}
	return cmp.Or(cmp.Compare(days(i), days(other)), cmp.Compare(floorMod(i.micros, perDay), floorMod(other.micros, perDay)))
}

func floorDiv(a, b int64) int64 { return a/b - boolInt(a%b < 0) }

func floorMod(a, b int64) int64 {
	rest := a % b
	return rest + rest>>63&b
}

// fixedMicros returns the length without the months. In UTC every day has 24 hours.
func (i interval) fixedMicros() (int64, error) {
	days, err := multiplyInts(int64(i.days), perDay)
	sum, sumErr := addInts(days, i.micros)
	if err != nil || sumErr != nil {
		return 0, errIntervalRange
	}
	return sum, nil
}

func (i interval) plus(other interval) (interval, error) {
	micros, err := addInts(i.micros, other.micros)
	if err != nil {
		return i, errIntervalRange
	}
	return newInterval(int64(i.months)+int64(other.months), int64(i.days)+int64(other.days), micros)
}

func (i interval) negated() (interval, error) {
	if i.micros == math.MinInt64 {
		return i, errIntervalRange
	}
	return newInterval(-int64(i.months), -int64(i.days), -i.micros)
}

// scaled multiplies or divides each part. A fraction of a month goes to the days, and one of a day to the time.
func (i interval) scaled(scale func(float64) float64) (interval, error) {
	if i.months == 0 && i.days == 0 {
		micros, err := floatToInt(scale(float64(i.micros)))
		if err != nil {
			return i, errIntervalRange
		}
		return newInterval(0, 0, micros)
	}
	toMicros := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	months, monthFraction := math.Modf(scale(float64(i.months)))
	days, dayFraction := math.Modf(scale(float64(i.days)))
	spilledDays, spilledFraction := math.Modf(toMicros(monthFraction * daysPerMonth))
	seconds := toMicros((dayFraction + (spilledDays + spilledFraction) - spilledDays) * secondsPerDay)
	wholeDays := math.Trunc(seconds / secondsPerDay)
	seconds -= float64(wholeDays * secondsPerDay)
	micros, err := floatToInt(scale(float64(i.micros)) + float64(seconds*perSecond))
	if err != nil || math.Abs(months) > 1<<31 || math.Abs(days) > 1<<31 {
		return i, errIntervalRange
	}
	return newInterval(int64(months), int64(days+spilledDays+wholeDays), micros)
}

// append prints the interval as PostgreSQL does: 1 year 2 mons -3 days +04:05:06.7.
func (i interval) append(dst []byte) []byte {
	var parts []string
	plus := "" // A part that follows a negative one shows its sign.
	for n, count := range []int32{i.months / 12, i.months % 12, i.days} {
		if count == 0 {
			continue
		}
		part := fmt.Sprintf("%d %s", count, []string{"year", "mon", "day"}[n])
		if count != 1 {
			part += "s"
		}
		if count < 0 {
			parts, plus = append(parts, part), "+"
		} else {
			parts, plus = append(parts, plus+part), ""
		}
	}
	if i.micros != 0 || len(parts) == 0 {
		parts = append(parts, spellClock(i.micros, plus))
	}
	return append(dst, strings.Join(parts, " ")...)
}

func spellClock(micros int64, plus string) string {
	sign, size := plus, uint64(micros)
	if micros < 0 {
		sign, size = "-", -size
	}
	clock := fmt.Sprintf("%s%02d:%02d:%02d.%06d", sign, size/perHour, size/perMinute%60, size/perSecond%60, size%perSecond)
	return strings.TrimSuffix(strings.TrimRight(clock, "0"), ".")
}
