package expr

import (
	"strconv"
	"strings"
)

func timestampToChar(dst []byte, c *call, row int) ([]byte, error) {
	items, err := parsed(c, 1, row, parseTimePattern)
	if len(c.text(1, row)) == 0 {
		c.out.SetNull(row)
	}
	for _, item := range items {
		dst = item.appendOfTimestamp(dst, c.int(0, row), c.expr.args[0].isLocal())
	}
	return dst, err
}

var intervalKeywords = strings.Fields("YYYY MM DD HH24 HH12 HH MI SS SSSS SSSSS MS US FF1 FF2 FF3 FF4 FF5 FF6")

func parseIntervalPattern(text []byte) ([]timeItem, error) {
	return parseTimePatternOf(text, intervalKeywords, "for an interval")
}

func intervalToChar(dst []byte, c *call, row int) ([]byte, error) {
	items, err := parsed(c, 1, row, parseIntervalPattern)
	if len(c.text(1, row)) == 0 {
		c.out.SetNull(row)
	}
	i := c.interval(0, row)
	for _, item := range items {
		switch item.keyword {
		case "YYYY":
			dst = item.appendNumber(dst, i.wholePart(year), 4)
		case "MM":
			dst = item.appendNumber(dst, i.wholePart(month), 2)
		case "DD":
			// Here PostgreSQL counts a minus sign as one of the two digits.
			dst = item.appendNumber(dst, i.wholePart(day), 2-int(boolInt(i.days < 0)))
		default:
			dst = item.appendOfClock(dst, i.micros)
		}
	}
	return dst, err
}

var romanMonths = [...]string{1: "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"}

// appendOfTimestamp appends the item if it is a word, and otherwise leaves it to appendOfCalendar.
func (item timeItem) appendOfTimestamp(dst []byte, instant int64, isLocal bool) []byte {
	const longestName, longestNumeral = len("September"), len("VIII")
	switch t := utc(instant); item.keyword {
	case "MONTH":
		return item.appendName(dst, t.Month().String(), longestName)
	case "MON":
		return item.appendName(dst, t.Month().String()[:3], 0)
	case "RM":
		return item.appendName(dst, romanMonths[t.Month()], longestNumeral)
	case "DAY":
		return item.appendName(dst, t.Weekday().String(), longestName)
	case "DY":
		return item.appendName(dst, t.Weekday().String()[:3], 0)
	case "AM", "PM":
		return item.appendName(dst, [...]string{"AM", "PM"}[t.Hour()/12], 0)
	case "A.M.", "P.M.":
		return item.appendName(dst, [...]string{"A.M.", "P.M."}[t.Hour()/12], 0)
	case "AD", "BC":
		return item.appendName(dst, "AD", 0)
	case "A.D.", "B.C.":
		return item.appendName(dst, "A.D.", 0)
	case "TZ":
		if isLocal {
			return dst
		}
		return item.appendName(dst, "UTC", 0)
	case "TZH", "OF":
		if item.keyword == "OF" && item.isUnpadded {
			return append(dst, "+0"...)
		}
		return append(dst, "+00"...)
	case "TZM":
		return append(dst, "00"...)
	case "FX":
		return dst
	default:
		return item.appendOfCalendar(dst, instant)
	}
}

// appendOfCalendar appends the item if it is a number that depends on the date, and otherwise leaves it to appendOfClock.
func (item timeItem) appendOfCalendar(dst []byte, instant int64) []byte {
	part := func(u unit) int64 { return wholePart(instant, u) }
	switch length := len(item.keyword); item.keyword {
	case "YYYY", "YYY", "YY", "Y":
		return item.appendNumber(dst, part(year)%powerOfTen(length), length)
	case "IYYY", "IYY", "IY", "I":
		return item.appendNumber(dst, part(isoYear)%powerOfTen(length), length)
	case "Y,YYY":
		item.isUnpadded = false
		return item.appendNumber(append(strconv.AppendInt(dst, part(year)/1000, 10), ','), part(year)%1000, 3)
	case "CC":
		return item.appendNumber(dst, part(century), 2)
	case "Q":
		return item.appendNumber(dst, part(quarter), 1)
	case "MM":
		return item.appendNumber(dst, part(month), 2)
	case "WW":
		return item.appendNumber(dst, (part(dayOfYear)+6)/7, 2)
	case "IW":
		return item.appendNumber(dst, part(week), 2)
	case "W":
		return item.appendNumber(dst, (part(day)+6)/7, 1)
	case "DDD":
		return item.appendNumber(dst, part(dayOfYear), 3)
	case "IDDD":
		return item.appendNumber(dst, (part(week)-1)*7+part(isoDayOfWeek), 3)
	case "DD":
		return item.appendNumber(dst, part(day), 2)
	case "D":
		return item.appendNumber(dst, part(dayOfWeek)+1, 1)
	case "ID":
		return item.appendNumber(dst, part(isoDayOfWeek), 1)
	case "J":
		return item.appendNumber(dst, julianDay(instant), 1)
	default:
		return item.appendOfClock(dst, floorMod(instant, perDay))
	}
}

// appendOfClock appends plain text, or a part of a time of day. An interval's time may be negative, or pass 24 hours.
func (item timeItem) appendOfClock(dst []byte, micros int64) []byte {
	switch item.keyword {
	case "":
		return append(dst, item.written...)
	case "HH24":
		return item.appendNumber(dst, micros/perHour, 2)
	case "HH12", "HH":
		if hours := micros / perHour; hours%12 == 0 {
			return item.appendNumber(dst, 12, 2+int(boolInt(hours < 0)))
		}
		return item.appendNumber(dst, micros/perHour%12, 2)
	case "MI":
		return item.appendNumber(dst, micros/perMinute%60, 2)
	case "SS":
		return item.appendNumber(dst, micros/perSecond%60, 2)
	case "SSSS", "SSSSS":
		return item.appendNumber(dst, micros/perSecond, 1)
	default:
		// A fraction keeps its zeros even after FM, and a minus sign counts as one of its digits.
		item.isUnpadded = false
		digits := item.fractionDigits()
		fraction := micros % perSecond / powerOfTen(6-digits)
		return item.appendNumber(dst, fraction, digits-int(boolInt(fraction < 0)))
	}
}

// appendNumber appends a number with zeros before it, up to this many digits.
func (item timeItem) appendNumber(dst []byte, n int64, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], n, 10)
	dst = append(item.appendPadding(dst, '0', width-len(digits)), digits...)
	if item.ordinal != "" {
		return appendOrdinal(dst, digits, item.ordinal)
	}
	return dst
}

// appendName appends a name with spaces after it, up to this width.
func (item timeItem) appendName(dst []byte, name string, width int) []byte {
	return item.appendPadding(append(dst, inCaseOf(item.written, name)...), ' ', width-len(name))
}

func (item timeItem) appendPadding(dst []byte, fill byte, count int) []byte {
	for ; count > 0 && !item.isUnpadded; count-- {
		dst = append(dst, fill)
	}
	return dst
}
