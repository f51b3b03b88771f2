package expr

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

const quantity = `([-+]?(?:\d+\.?\d*|\.\d+))`

var (
	clockTerm    = regexp.MustCompile(`^([-+]?)(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d*)?))?[\s,]*`)
	quantityTerm = regexp.MustCompile(`^` + quantity + `\s*([a-z]*)[\s,]*`)
	isoInterval  = regexp.MustCompile(strings.ReplaceAll(`^P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", quantity))
)

// term is a number of some unit, as it is written.
type term struct {
	count string
	unit  unit
}

func parseStoredInterval(text []byte) (column.Dec, error) {
	spelling, isAgo := strings.CutSuffix(string(trimBlanks(text)), " ago")
	terms := isoTerms(spelling)
	if terms == nil {
		terms = verboseTerms(strings.TrimLeft(strings.ToLower(spelling), "@ "))
	}
	if terms == nil {
		return column.Dec{}, fmt.Errorf("%w, such as '15 minutes' or '1 day 02:30'", errInvalid(text, "interval"))
	}
	var sum interval
	for _, t := range terms {
		part, err := t.interval()
		if err == nil {
			sum, err = sum.plus(part)
		}
		if err != nil {
			return column.Dec{}, errOutOfRange(text, "an interval")
		}
	}
	if isAgo {
		sum, err := sum.negated()
		return sum.stored(), err
	}
	return sum.stored(), nil
}

// isoTerms reads ISO 8601's form, such as P1DT12H.
func isoTerms(text string) (terms []term) {
	counts := isoInterval.FindStringSubmatch(text)
	for i, u := range []unit{year, month, week, day, hour, minute, second} {
		if counts != nil && counts[i+1] != "" {
			terms = append(terms, term{counts[i+1], u})
		}
	}
	return terms
}

// verboseTerms reads numbers with units, and a time of day. It returns nil if the text is anything else.
func verboseTerms(text string) (terms []term) {
	for text != "" {
		if m := clockTerm.FindStringSubmatch(text); m != nil {
			terms = append(terms, term{m[1] + m[2], hour}, term{m[1] + m[3], minute}, term{m[1] + cmp.Or(m[4], "0"), second})
			text = text[len(m[0]):]
			continue
		}
		m := quantityTerm.FindStringSubmatch(text)
		if m == nil {
			return nil
		}
		text = text[len(m[0]):]
		u, ok := unitsBySpelling[m[2]]
		switch {
		case m[2] == "" && text == "":
			u = second
		case m[2] == "" && clockTerm.MatchString(text):
			u = day
		case !ok || u > millennium || u == quarter:
			return nil
		}
		terms = append(terms, term{m[1], u})
	}
	return withoutRepeats(terms)
}

// withoutRepeats returns nil if a unit comes twice.
func withoutRepeats(terms []term) []term {
	var seen [millennium + 1]bool
	for _, t := range terms {
		if seen[t.unit] {
			return nil
		}
		seen[t.unit] = true
	}
	return terms
}

// interval spills a fraction into the smaller units, but one of a year only as far as months.
func (t term) interval() (interval, error) {
	wholeText, fractionText, _ := strings.Cut(t.count, ".")
	if strings.Trim(wholeText, "+-") == "" {
		wholeText = "0"
	}
	whole, err := strconv.ParseInt(wholeText, 10, 64)
	fraction, _ := strconv.ParseFloat("0."+fractionText, 64)
	if t.count[0] == '-' {
		fraction = -fraction
	}
	if err != nil || t.unit >= day && whole != int64(int32(whole)) {
		return interval{}, errIntervalRange
	}
	switch {
	case t.unit > month:
		months := unitMonths[t.unit]
		return newInterval(whole*months+int64(math.RoundToEven(fraction*float64(months))), 0, 0)
	case t.unit == month:
		days, rest := math.Modf(fraction * daysPerMonth)
		return newInterval(whole, int64(days), fractionOf(perDay, rest))
	case t.unit >= day:
		length := unitMicros[t.unit] / perDay
		days, rest := math.Modf(fraction * float64(length))
		return newInterval(0, whole*length+int64(days), fractionOf(perDay, rest))
	}
	micros, err := multiplyInts(whole, unitMicros[t.unit])
	if err != nil {
		return interval{}, errIntervalRange
	}
	return interval{micros: micros}.plus(interval{micros: fractionOf(unitMicros[t.unit], fraction)})
}

// fractionOf rounds a half toward zero, as PostgreSQL does here.
func fractionOf(micros int64, fraction float64) int64 {
	whole, rest := math.Modf(fraction * float64(micros))
	return int64(whole) + boolInt(rest > 0.5) - boolInt(rest < -0.5)
}
