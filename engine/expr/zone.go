package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/codec"
)

// abbreviations are fixed offsets, in hours east of Greenwich, even where a zone with summer time has the same name.
var abbreviations = map[string]int{
	"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "BST": 1, "CET": 1, "MET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9,
	"AEST": 10, "AEDT": 11, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "HST": -10,
}

// posixZone is an offset such as UTC+5 or -05:30. POSIX, and so PostgreSQL, counts it west of Greenwich.
var posixZone = regexp.MustCompile(`^(?:UTC|GMT)?([-+]?)(\d\d?)(?::([0-5]\d))?$`)

func parseZone(text []byte) (*time.Location, error) {
	name := strings.ToUpper(string(text))
	if hours, ok := abbreviations[name]; ok {
		return time.FixedZone(name, hours*3600), nil
	}
	if m := posixZone.FindStringSubmatch(name); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + cmp.Or(m[3], "0"))
		return time.FixedZone(name, -hours*3600-minutes*60), nil
	}
	// PostgreSQL ignores the case of a name, and nearly all names are spelled in title case.
	for _, spelling := range []string{string(text), titleCase(name)} {
		if zone, err := codec.LoadZone(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %s; use an IANA name such as Europe/Paris", quote(text))
}

var letterRun = regexp.MustCompile(`[A-Z]+`)

func titleCase(upper string) string {
	return letterRun.ReplaceAllStringFunc(upper, func(word string) string { return word[:1] + strings.ToLower(word[1:]) })
}

// offsetAt returns how many microseconds a zone's clocks are ahead of UTC at an instant.
func offsetAt(instant int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * perSecond
}

// ReadingAt returns what a zone's clocks show at an instant.
func ReadingAt(instant int64, zone *time.Location) int64 { return instant + offsetAt(instant, zone) }

// InstantOf returns when a zone's clocks have this reading. As in PostgreSQL, a reading that came twice
// is the later one, and one that was skipped has the offset from before the change.
func InstantOf(reading int64, zone *time.Location) int64 {
	if after := offsetAt(reading+perDay, zone); offsetAt(reading-after, zone) == after {
		return reading - after
	}
	return reading - offsetAt(reading-perDay, zone)
}
