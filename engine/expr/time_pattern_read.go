package expr

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

var (
	gregorianKeywords = strings.Fields("YYYY YYY YY Y MM MONTH MON DDD DD")
	isoWeekKeywords   = strings.Fields("IYYY IW ID")
	readingKeywords   = slices.Concat(gregorianKeywords, isoWeekKeywords,
		strings.Fields("DAY DY HH24 HH12 HH AM PM A.M. P.M. MI SS MS US FF1 FF2 FF3 FF4 FF5 FF6 TZH TZM FX"))

	errMixedCalendars = errors.New("a pattern cannot mix IYYY, IW and ID with the years, months and days of the calendar")
)

// readingPattern is a pattern of to_timestamp or to_date.
type readingPattern []timeItem

func parseReadingPattern(text []byte) (readingPattern, error) {
	items, err := parseTimePatternOf(text, readingKeywords, "for reading a time")
	hasAny := func(keywords []string) bool {
		return slices.ContainsFunc(items, func(item timeItem) bool { return slices.Contains(keywords, item.keyword) })
	}
	if hasAny(gregorianKeywords) && hasAny(isoWeekKeywords) {
		return nil, errMixedCalendars
	}
	return items, err
}

// reading makes the kernel that reads a text by a pattern, and gives what build makes of the parts.
func reading(build func(*timeParts) (int64, error)) kernel {
	return perRow(func(c *call, row int) error {
		pattern, err := parsed(c, 1, row, parseReadingPattern)
		if err != nil {
			return err
		}
		r := timeReader{text: c.text(0, row)}
		err = r.read(pattern)
		if err == nil {
			c.out.Ints[row], err = build(&r.timeParts)
		}
		if err != nil {
			return fmt.Errorf("cannot read %s as %s: %w", quote(r.text), quote(c.text(1, row)), err)
		}
		return nil
	})
}

// timeReader reads a text as leniently as PostgreSQL does: any separator matches any other or none, other plain text
// skips a character whatever that is, and the text or the pattern may end first.
type timeReader struct {
	timeParts
	text []byte
	at   int
	err  error
	// isExact is set by FX. From then on no blanks are skipped, and each character of plain text skips exactly one.
	isExact bool
	// surplus is how many more characters have been skipped since the last keyword than the pattern had there.
	surplus int
}

func (r *timeReader) read(pattern readingPattern) error {
	for i := 0; i < len(pattern) && r.at < len(r.text) && r.err == nil; i++ {
		item := pattern[i]
		if item.keyword == "FX" {
			r.isExact = true
		}
		if i == 0 || item.keyword != "" {
			r.skipBlanks()
		}
		if item.keyword == "" {
			r.skipPlainText(item)
			continue
		}
		r.readKeyword(item, pattern.isFixedWidth(i))
		if !r.isExact {
			r.surplus = 0
		}
		r.skipBlanks()
	}
	return r.err
}

// isFixedWidth reports whether a number must have exactly its usual digits, because the pattern has a digit next.
func (p readingPattern) isFixedWidth(i int) bool {
	if p[i].isUnpadded || p[i].ordinal != "" || i == len(p)-1 {
		return false
	}
	switch next := p[i+1]; next.keyword {
	case "":
		return isDigit(next.written[0])
	case "MONTH", "MON", "DAY", "DY", "AM", "PM", "A.M.", "P.M.", "TZH", "FX":
		return false
	default:
		return true
	}
}

// peek returns the next byte, or 0 at the end.
func (r *timeReader) peek() byte {
	if r.at == len(r.text) {
		return 0
	}
	return r.text[r.at]
}

func (r *timeReader) skipCharacter() {
	_, size := utf8.DecodeRune(r.text[r.at:])
	r.at += size
}

func (r *timeReader) skipBlanks() {
	for !r.isExact && isBlank(r.peek()) {
		r.at, r.surplus = r.at+1, r.surplus+1
	}
}

// isSeparator reports whether c is a blank, or ASCII punctuation.
func isSeparator(c byte) bool {
	isLetter := 'a' <= c|0x20 && c|0x20 <= 'z'
	return isBlank(c) || ' ' < c && c <= '~' && !isLetter && !isDigit(c)
}

func (r *timeReader) skipPlainText(item timeItem) {
	wantsSeparator := !item.isQuoted && isSeparator(item.written[0])
	switch {
	case r.isExact, wantsSeparator && isSeparator(r.peek()), !wantsSeparator && r.surplus <= 0:
		r.skipCharacter()
	default:
		r.surplus--
	}
}

func (r *timeReader) readKeyword(item timeItem, isFixed bool) {
	switch item.keyword {
	case "FX":
	case "MONTH", "MON":
		r.set(&r.month, item, 1+r.name(item, 12, func(i int) string { return time.Month(i + 1).String() }))
	case "DAY", "DY":
		r.set(&r.weekday, item, r.name(item, 7, func(i int) string { return time.Weekday(i).String() }))
		r.weekday++
	case "AM", "PM":
		r.hasTwelveHours = true
		r.set(&r.halfOfDay, item, r.name(item, 2, func(i int) string { return [...]string{"AM", "PM"}[i] }))
	case "A.M.", "P.M.":
		r.hasTwelveHours = true
		r.set(&r.halfOfDay, item, r.name(item, 2, func(i int) string { return [...]string{"A.M.", "P.M."}[i] }))
	case "TZH":
		r.readOffsetSign()
		r.readNumber(&r.offsetHours, item, 2, isFixed)
	case "TZM":
		r.readNumber(&r.offsetMinutes, item, 2, isFixed)
	default:
		r.readPart(item, isFixed)
		if item.ordinal != "" {
			r.skipCharacter()
			r.skipCharacter()
		}
	}
}

// readPart reads one of the numbers that may have an ordinal's suffix.
func (r *timeReader) readPart(item timeItem, isFixed bool) {
	read := func(part *int64, width int) int { return r.readNumber(part, item, width, isFixed) }
	switch item.keyword {
	case "YYYY", "IYYY":
		read(&r.year, 4)
	case "YYY", "YY", "Y":
		if read(&r.year, len(item.keyword)) < 4 {
			r.year = yearNear2020(r.year)
		}
	case "MM":
		read(&r.month, 2)
	case "DD":
		read(&r.day, 2)
	case "DDD":
		read(&r.dayOfYear, 3)
	case "IW":
		read(&r.isoWeek, 2)
	case "ID":
		read(&r.weekday, 1)
		r.weekday++
		if r.weekday > 7 {
			r.weekday = 1
		}
	case "HH24", "HH12", "HH":
		r.hasTwelveHours = r.hasTwelveHours || item.keyword != "HH24"
		read(&r.hour, 2)
	case "MI":
		read(&r.minute, 2)
	case "SS":
		read(&r.second, 2)
	case "MS":
		length := read(&r.millis, 3)
		r.millis *= powerOfTen(max(0, 3-length))
	default:
		length := read(&r.micros, item.fractionDigits())
		r.micros *= powerOfTen(max(0, 6-length))
		if item.keyword != "US" {
			r.precision = item.fractionDigits()
		}
	}
}

func (r *timeReader) readOffsetSign() {
	if c := r.peek(); c == '+' || c == '-' || c == ' ' {
		r.isWest = c == '-'
		r.at++
		return
	}
	// The minus sign may have been skipped as a separator.
	r.isWest = r.surplus > 0 && r.text[r.at-1] == '-'
}

// readNumber reads a number that may have a sign, and returns how many characters it took.
func (r *timeReader) readNumber(part *int64, item timeItem, width int, isFixed bool) (length int) {
	rest := bytes.TrimLeft(r.text[r.at:], blanks)
	skipped := len(r.text) - r.at - len(rest)
	if isFixed {
		rest = rest[:min(width, len(rest))]
	}
	end := 0
	for end < len(rest) && (isDigit(rest[end]) || end == 0 && (rest[0] == '-' || rest[0] == '+')) {
		end++
	}
	n, err := strconv.ParseInt(string(rest[:end]), 10, 32)
	switch {
	case err != nil:
		r.err = fmt.Errorf("expected a number for %s at %s", item.written, quote(r.text[r.at:]))
	case isFixed && end < width:
		r.err = fmt.Errorf("expected %d digits for %s at %s", width, item.written, quote(r.text[r.at:]))
	}
	r.at += skipped + end
	r.set(part, item, n)
	return skipped + end
}

// name reads one of count names in any case, and returns its position. MON and DY take the first three letters.
func (r *timeReader) name(item timeItem, count int, nameOf func(int) string) int64 {
	for i := range count {
		name := nameOf(i)
		if item.keyword == "MON" || item.keyword == "DY" {
			name = name[:3]
		}
		if end := r.at + len(name); end <= len(r.text) && strings.EqualFold(string(r.text[r.at:end]), name) {
			r.at = end
			return int64(i)
		}
	}
	r.err = fmt.Errorf("expected a name for %s at %s", item.written, quote(r.text[r.at:]))
	return 0
}

func (r *timeReader) set(part *int64, item timeItem, value int64) {
	if *part != 0 && *part != value && r.err == nil {
		r.err = fmt.Errorf("%s contradicts an earlier part of the text", item.written)
	}
	*part = value
}

// yearNear2020 completes a year of up to three digits.
func yearNear2020(year int64) int64 {
	switch {
	case year < 70:
		return year + 2000
	case year < 100:
		return year + 1900
	case year < 520:
		return year + 2000
	case year < 1000:
		return year + 1000
	default:
		return year
	}
}
