package codec

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// TimeFormat is how a field spells its timestamps or dates. The zero value takes what ParseTimestamp takes.
type TimeFormat struct {
	// name is the format as the user wrote it.
	name string
	// pattern has only the directives that timeScanner.directive knows. It is empty for a count since 1970.
	pattern string
	// shift is the power of ten that turns such a count into microseconds.
	shift int
	// trustsUnit lets a count stand that looks like one of a larger unit.
	trustsUnit bool
}

var unitShifts = map[string]int{"unix": 6, "%s": 6, "unix_ms": 3, "unix_us": 0, "unix_ns": -3}

var (
	directives = regexp.MustCompile(`(?s)%[-:]?.?`)
	shorthands = map[string]string{
		"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y",
		"e": "%d", "k": "%H", "l": "%I", "h": "%b", "B": "%b", "A": "%a", "P": "%p", "Z": "%z", "n": " ", "t": " ",
	}
)

const basicDirectives = "YymbdjaHIpMSfz%"

// ParseTimeFormat reads unix, unix_ms, unix_us, unix_ns or a strftime pattern. Empty text gives the zero TimeFormat.
func ParseTimeFormat(text string) (TimeFormat, error) {
	if shift, ok := unitShifts[text]; ok || text == "" {
		return TimeFormat{name: text, shift: shift}, nil
	}
	var seen, unknown string
	pattern := directives.ReplaceAllStringFunc(strings.TrimSpace(text), func(directive string) string {
		letter := strings.TrimLeft(directive[1:], "-:")
		basic, ok := shorthands[letter]
		if !ok {
			basic = "%" + letter
			if len(letter) != 1 || !strings.Contains(basicDirectives, letter) {
				unknown = directive
			}
		}
		seen += basic
		return basic
	})
	switch {
	case seen == "":
		return TimeFormat{}, fmt.Errorf("unknown format %s: use unix, unix_ms, unix_us, unix_ns or a strftime pattern such as %%d/%%m/%%Y", quote(text))
	case unknown != "":
		return TimeFormat{}, fmt.Errorf("format %s has the unknown directive %s", quote(text), quote(unknown))
	case !strings.ContainsAny(seen, "Yy"):
		return TimeFormat{}, fmt.Errorf("format %s has no year: add %%Y or %%y", quote(text))
	case strings.Contains(seen, "d") && !strings.ContainsAny(seen, "mb"):
		return TimeFormat{}, fmt.Errorf("format %s has a day but no month: %%m is the month, and %%M the minute", quote(text))
	case strings.Contains(seen, "M") && !strings.ContainsAny(seen, "HI"):
		return TimeFormat{}, fmt.Errorf("format %s has minutes but no hour: %%m is the month, and %%M the minute", quote(text))
	case strings.Count(seen, "m") > 1:
		return TimeFormat{}, fmt.Errorf("format %s has the month twice: %%m is the month, and %%M the minute", quote(text))
	case strings.Contains(seen, "I") != strings.Contains(seen, "p"):
		return TimeFormat{}, fmt.Errorf("format %s needs both %%I and %%p for a 12-hour clock, or %%H alone", quote(text))
	}
	return TimeFormat{name: text, pattern: pattern}, nil
}

// String returns the text that the format was parsed from.
func (f TimeFormat) String() string { return f.name }

// Pattern returns a strftime pattern with its shorthands spelled out, or "" for a format of another kind.
func (f TimeFormat) Pattern() string { return f.pattern }

// Shift returns the power of ten that turns a count since 1970 into microseconds, if that is the format.
func (f TimeFormat) Shift() (shift int, isCount bool) { return f.shift, f.isCount() }

// isCount reports whether times are numbers of some unit since 1970.
func (f *TimeFormat) isCount() bool { return f.name != "" && f.pattern == "" }

func (f *TimeFormat) parse(text []byte, zone *time.Location) (int64, error) {
	switch {
	case f.name == "":
		return parseUsualTimestamp(text, zone)
	case f.isCount():
		return f.parseCount(text, column.Timestamp)
	default:
		return f.parsePattern(text, zone)
	}
}

func (f *TimeFormat) parseCount(text []byte, kind column.Kind) (int64, error) {
	n, ok := splitNumber(text)
	if !ok {
		return 0, notTime(text, kind, "the format "+f.name+" takes a number")
	}
	micros, _, fits := n.floor(f.shift)
	if !fits || !isTimestamp(micros) {
		return 0, notTime(text, kind, fmt.Sprintf("as %s %v; it looks like %s", f.name, errTimeRange, likelyUnit(&n)))
	}
	if micros < latestMisread {
		if unit := f.largerUnit(micros); unit != "" {
			meant, _, _ := n.floor(unitShifts[unit])
			return 0, notTime(text, kind, fmt.Sprintf("as %s it is in 1970, but with the format %s it is %s", f.name, unit, AppendDate(nil, meant)))
		}
	}
	return micros, nil
}

// Recent times are those of the years 2000 to 2099, in seconds since 1970. The bounds are fixed, so that a file reads the same on any day.
const (
	firstRecent, endOfRecent = 946_684_800, 4_102_444_800
	// latestMisread is where a recent time can end up, in microseconds, if it is read in too small a unit.
	latestMisread = endOfRecent * 1000
)

// Misreading is a range of microseconds since 1970, in which a count lands if it is a recent time in a larger Unit than the field's.
type Misreading struct {
	Unit     string
	From, To int64
}

// Misreadings returns those of a format that is a count. A whole number of days is taken as meant even there: it is a date of birth.
func (f TimeFormat) Misreadings() iter.Seq[Misreading] {
	return func(yield func(Misreading) bool) {
		for i, unit := range [...]string{"unix", "unix_ms", "unix_us"} {
			if gap := 6 - 3*i - f.shift; gap > 0 {
				from, to := firstRecent*microsPerSecond/powersOfTen[gap], endOfRecent*microsPerSecond/powersOfTen[gap]
				if !yield(Misreading{unit, from, to}) {
					return
				}
			}
		}
	}
}

// largerUnit names the unit that a count was most likely meant in, if that is not the format's.
func (f *TimeFormat) largerUnit(micros int64) string {
	for m := range f.Misreadings() {
		if m.From <= micros && micros < m.To && micros%(secondsPerDay*microsPerSecond) != 0 && !f.trustsUnit {
			return m.Unit
		}
	}
	return ""
}

// likelyUnit names the unit in which a count is a time near our own.
func likelyUnit(n *number) string {
	switch digits := len(n.whole) + n.exponent; {
	case digits <= 11:
		return "unix"
	case digits <= 14:
		return "unix_ms"
	case digits <= 17:
		return "unix_us"
	default:
		return "unix_ns"
	}
}

// patternReading is a reading, and the parts that only a pattern gives.
type patternReading struct {
	reading
	dayOfYear int
	afternoon bool
}

func (f *TimeFormat) parsePattern(text []byte, zone *time.Location) (int64, error) {
	r, ok := f.readPattern(text)
	if !ok {
		return 0, notTimestamp(text, "it does not match the format "+quote(f.name))
	}
	micros, err := r.instant(zone)
	if err != nil {
		return 0, notTimestamp(text, fmt.Sprintf("read as %s, %v", quote(f.name), err))
	}
	return micros, nil
}

func (f *TimeFormat) readPattern(text []byte) (_ reading, ok bool) {
	r := patternReading{reading: reading{month: 1, day: 1}}
	s := timeScanner{text: text}
	for i := 0; i < len(f.pattern); i++ {
		switch c := f.pattern[i]; c {
		case '%':
			i++
			s.directive(f.pattern[i], &r)
		case ' ':
			s.at = len(text) - len(bytes.TrimLeft(text[s.at:], " \t\n\u00a0\u202f"))
		default:
			s.require(s.accept(c))
		}
	}
	if s.failed || !s.atEnd() {
		return reading{}, false
	}
	if r.afternoon {
		r.hour += 12
	}
	if r.dayOfYear > 0 {
		for r.month, r.day = 1, r.dayOfYear; r.month < 12 && r.day > daysIn(r.year, r.month); r.month++ {
			r.day -= daysIn(r.year, r.month)
		}
	}
	return r.reading, true
}

func (s *timeScanner) directive(letter byte, r *patternReading) {
	switch letter {
	case 'Y':
		r.year = s.number(4, 4)
	case 'y': // POSIX puts these in 1969 to 2068
		r.year = 1969 + (s.number(2, 2)+31)%100
	case 'm':
		r.month = s.number(1, 2)
	case 'b':
		r.month = 1 + s.name(12, func(i int) string { return time.Month(i + 1).String() })
	case 'd':
		r.day = s.number(1, 2)
	case 'j':
		r.dayOfYear = s.number(1, 3)
		s.require(r.dayOfYear > 0)
	case 'a':
		s.name(7, func(i int) string { return time.Weekday(i).String() })
	case 'H':
		r.hour = s.number(1, 2)
	case 'I':
		hour := s.number(1, 2)
		s.require(1 <= hour && hour <= 12)
		r.hour = hour % 12
	case 'p':
		r.afternoon = s.acceptWord("PM")
		s.require(r.afternoon || s.acceptWord("AM"))
	case 'M':
		r.minute = s.number(1, 2)
	case 'S':
		r.second = s.number(1, 2)
	case 'f':
		r.micros = s.fraction()
	case 'z':
		s.offset(&r.reading)
	case '%':
		s.require(s.accept('%'))
	}
}

// name reads one of count English names, whole or as its first three letters, and returns its position.
func (s *timeScanner) name(count int, nameOf func(int) string) int {
	for i := range count {
		if name := nameOf(i); s.acceptWord(name) || s.acceptWord(name[:3]) {
			return i
		}
	}
	s.failed = true
	return 0
}
