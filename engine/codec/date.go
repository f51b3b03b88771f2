package codec

import (
	"bytes"
	"fmt"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// AppendDate appends a date as 2025-06-01.
func AppendDate(dst []byte, date int64) []byte {
	return time.UnixMicro(date).UTC().AppendFormat(dst, time.DateOnly)
}

// ParseDate reads 20250601, or anything that ParseTimestamp reads. As in PostgreSQL, the date is the one that is
// written: a time of day and an offset after it are checked, and then dropped.
func ParseDate(text []byte) (int64, error) {
	var r reading
	s := timeScanner{text: bytes.TrimSpace(text)}
	if digits, rest := cutDigits(s.text); len(digits) == len("20250601") && len(rest) == 0 {
		r.year, r.month, r.day = s.number(4, 4), s.number(2, 2), s.number(2, 2)
	} else if !s.wholeTimestamp(&r) {
		return 0, notTime(text, column.Date, spellingAdvice(s.text, "2025-06-01"))
	}
	date, err := r.date()
	if err != nil {
		return 0, notTime(text, column.Date, err.Error())
	}
	return date, nil
}

// date returns the day that the reading shows, whatever its offset.
func (r reading) date() (int64, error) {
	r.hasOffset = false
	if r.second == 60 {
		r.second = 59 // A leap second must not reach into the next day.
	}
	micros, err := r.instant(nil)
	return column.DateOf(micros), err
}

// parseDate reads a date in this format. A count since 1970 gives its day in UTC.
func (f *TimeFormat) parseDate(text []byte) (int64, error) {
	switch {
	case f.name == "":
		return parseUsualDate(text)
	case f.isCount():
		micros, err := f.parseCount(text, column.Date)
		return column.DateOf(micros), err
	}
	r, ok := f.readPattern(text)
	if !ok {
		return 0, notTime(text, column.Date, "it does not match the format "+quote(f.name))
	}
	date, err := r.date()
	if err != nil {
		return 0, notTime(text, column.Date, fmt.Sprintf("read as %s, %v", quote(f.name), err))
	}
	return date, nil
}
