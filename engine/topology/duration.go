package topology

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	durationPattern = regexp.MustCompile(`^([0-9]+)(ms|s|m|h|d)$`)
	durationUnits   = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
)

// ParseDuration parses a duration such as 10s. Its error completes the sentence "the value must be ...".
func ParseDuration(text string) (time.Duration, error) {
	parts := durationPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, errors.New("a duration such as 500ms, 10s, 5m, 2h or 7d")
	}
	unit := durationUnits[parts[2]]
	n, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || n > math.MaxInt64/int64(unit) {
		return 0, errors.New("under 292 years")
	}
	return time.Duration(n) * unit, nil
}

// FormatDuration writes a whole number of milliseconds in the largest unit that divides it.
func FormatDuration(d time.Duration) string {
	largest := "ms"
	for name, unit := range durationUnits {
		if d%unit == 0 && unit > durationUnits[largest] {
			largest = name
		}
	}
	return fmt.Sprint(int64(d/durationUnits[largest]), largest)
}

// Duration is a length of time above zero.
func Duration(dst *time.Duration) Form {
	return DurationOrZero(dst).Then(func(r *Reader, v *Value) { r.expect(*dst > 0, v, "above zero") })
}

// DurationOrZero is a length of time, such as 10s.
func DurationOrZero(dst *time.Duration) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			d, err := ParseDuration(v.text)
			if r.expect(err == nil, v, fmt.Sprint(err)) {
				*dst = d
			}
		},
		schema: func() Schema { return Schema{"type": "string", "pattern": durationPattern.String()} },
	}
}

// Forever is what the word forever stands for. It is longer than any duration that can be written.
const Forever time.Duration = math.MaxInt64

// DurationOrForever is Duration, or else the word forever.
func DurationOrForever(dst *time.Duration) Form {
	const word = "forever"
	return Form{
		read: func(r *Reader, v *Value) {
			switch _, err := ParseDuration(v.text); {
			case strings.TrimSpace(v.text) == word:
				*dst = Forever
			case r.expect(err == nil, v, fmt.Sprint(err, ", or ", word)):
				Duration(dst).read(r, v)
			}
		},
		schema: func() Schema { return Schema{"anyOf": []Schema{Duration(dst).schema(), {"const": word}}} },
	}
}
