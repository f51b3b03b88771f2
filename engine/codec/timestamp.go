package codec

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // zones must work on a machine that has no zone files

	"github.com/tine-stream/tine/engine/column"
)

const (
	microsPerSecond = 1_000_000
	secondsPerDay   = 86_400
)

var zones sync.Map

// LoadZone returns the IANA time zone of this name.
func LoadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// To package time, "Local" is the machine's zone, which would make results differ between nodes.
	zone, err := time.LoadLocation(name)
	if err != nil || !zoneName.MatchString(name) || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %s: use an IANA name such as Europe/Paris or UTC", quote(name))
	}
	zones.Store(name, zone)
	return zone, nil
}

// zoneName keeps out the other files of a machine's zone folder, and the endless spellings of a file's path.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+)*$`)

// reading is what a calendar and a clock show.
type reading struct {
	year, month, day, hour, minute, second, micros int
	// offset is in seconds east of UTC.
	offset    int
	hasOffset bool
}

var (
	errNoSuchTime = errors.New("there is no such date or time of day")
	errTimeRange  = errors.New("it is out of range: the years are 1 to 9999")
)

// instant returns the reading's microseconds since 1970. A leap second is the next minute's first.
func (r *reading) instant(zone *time.Location) (int64, error) {
	if r.month < 1 || r.month > 12 || r.day < 1 || r.day > daysIn(r.year, r.month) || r.hour > 23 || r.minute > 59 || r.second > 60 {
		return 0, errNoSuchTime
	}
	seconds := daysSince1970(r.year, r.month, r.day)*secondsPerDay + int64(r.hour*3600+r.minute*60+r.second)
	if r.hasOffset {
		seconds -= int64(r.offset)
	} else if zone != nil {
		seconds -= offsetOfClock(seconds, zone)
	}
	micros := seconds*microsPerSecond + int64(r.micros)
	if !isTimestamp(micros) {
		return 0, errTimeRange
	}
	return micros, nil
}

// daysSince1970 spares each tuple a call of time.Date. It counts years from March, so that a leap day is a year's
// last, and from 400 years before the year 0, so that none is negative.
func daysSince1970(year, month, day int) int64 {
	const daysTo1970 = 719_468 + 146_097
	years, months := uint32(year+400), uint32(month-3)
	if month < 3 {
		years, months = years-1, months+12
	}
	return int64(365*years+years/4-years/100+years/400+(153*months+2)/5) + int64(day-1-daysTo1970)
}

func isTimestamp(micros int64) bool {
	return column.MinTimestamp <= micros && micros <= column.MaxTimestamp
}

var monthLengths = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return monthLengths[month]
}

// offsetOfClock returns the zone's offset when its clocks show this. As in PostgreSQL, a reading that a change
// of offset repeats takes the offset after the change, and one that it skips takes the offset before.
func offsetOfClock(clock int64, zone *time.Location) int64 {
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return int64(offset)
	}
	if after := offsetAt(clock + secondsPerDay); offsetAt(clock-after) == after {
		return after
	}
	return offsetAt(clock - secondsPerDay)
}

// ParseTimestamp reads RFC 3339 and its common relaxations, as microseconds since 1970.
// A time with no offset is in zone, or in UTC if that is nil.
func ParseTimestamp(text []byte, zone *time.Location) (int64, error) {
	var r reading
	s := timeScanner{text: bytes.TrimSpace(text)}
	if !s.wholeTimestamp(&r) {
		return 0, notTimestamp(text, spellingAdvice(s.text, "2025-06-01T09:15:00Z"))
	}
	micros, err := r.instant(zone)
	if err != nil {
		return 0, notTimestamp(text, err.Error())
	}
	return micros, nil
}

func notTimestamp(text []byte, why string) error { return notTime(text, column.Timestamp, why) }

func notTime(text []byte, kind column.Kind, why string) error {
	return fmt.Errorf("%s is not a %s: %s", quote(text), kind, why)
}

var yearLast = regexp.MustCompile(`^\d\d?[/.-]\d\d?[/.-]\d\d`)

func spellingAdvice(text []byte, example string) string {
	if n, ok := splitNumber(text); ok {
		return numberAdvice(&n)
	}
	if yearLast.Match(text) {
		return "the order of day and month is ambiguous, so the field needs a format such as %d/%m/%Y or %m/%d/%Y"
	}
	return "write it like " + example + ", or give the field a format"
}

// numberAdvice guesses what a bare number is. It names a unit only for a large one: as unix, a spreadsheet's date is in 1970.
func numberAdvice(n *number) string {
	const needsFormat = "a bare number needs the field's format (unix, unix_ms, unix_us, unix_ns or a pattern)"
	switch whole, _, fits := n.floor(0); {
	case fits && 10_000 <= whole && whole < 80_000:
		return "it looks like a spreadsheet's serial number of days, which no format reads: format the column as a date, such as 2025-06-01, and save the file again"
	case fits && 1900_01_01 <= whole && whole < 2100_01_01:
		return needsFormat + "; this one looks like %Y%m%d"
	case fits && 1900_01_01_000000 <= whole && whole < 2100_01_01_000000:
		return needsFormat + "; this one looks like %Y%m%d%H%M%S"
	case fits && whole < 100_000_000:
		return needsFormat
	}
	return needsFormat + "; this one looks like " + likelyUnit(n)
}
