package codec

import (
	"bytes"
	"sync"
	"time"
)

// namedMonthFormats are the usual spellings of a time whose month has an English name. None leaves a doubt which number is the day.
var namedMonthFormats = sync.OnceValue(func() (formats []TimeFormat) {
	for _, day := range []string{"%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y"} {
		for _, clock := range []string{"", " %H:%M", " %H:%M:%S", " %H:%M:%S %z", " %I:%M %p", " %I:%M:%S %p"} {
			formats = append(formats, TimeFormat{name: day + clock, pattern: day + clock})
		}
	}
	const accessLog = "%d/%b/%Y:%H:%M:%S %z"
	return append(formats, TimeFormat{name: accessLog, pattern: accessLog})
})

// formatWithMonthName returns the one of those that a text has, or nil. A field with no format takes them too.
func formatWithMonthName(text []byte) *TimeFormat {
	formats := namedMonthFormats()
	for i := range formats {
		if _, fits := formats[i].readPattern(text); fits {
			return &formats[i]
		}
	}
	return nil
}

func parseUsualTimestamp(text []byte, zone *time.Location) (int64, error) {
	micros, err := ParseTimestamp(text, zone)
	if err != nil {
		if format := formatWithMonthName(bytes.TrimSpace(text)); format != nil {
			return format.parsePattern(bytes.TrimSpace(text), zone)
		}
	}
	return micros, err
}

func parseUsualDate(text []byte) (int64, error) {
	date, err := ParseDate(text)
	if err != nil {
		if format := formatWithMonthName(bytes.TrimSpace(text)); format != nil {
			return format.parseDate(bytes.TrimSpace(text))
		}
	}
	return date, err
}
