package codec

import (
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

func TestTimestampsRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pattern, err := ParseTimeFormat("%a %d %b %Y %I:%M:%S.%f %p %z")
	if err != nil {
		t.Fatal(err)
	}
	const day = secondsPerDay * microsPerSecond
	for range 10_000 {
		want := column.MinTimestamp + day + r.Int64N(column.MaxTimestamp-column.MinTimestamp-2*day)
		at := time.UnixMicro(want).In(time.FixedZone("", (r.IntN(96)-48)*900))
		for layout, format := range map[string]TimeFormat{time.RFC3339Nano: {}, "Mon 2 January 2006 3:04:05.000000 PM -0700": pattern} {
			if got, err := format.parse([]byte(at.Format(layout)), nil); got != want || err != nil {
				t.Fatalf("%s gives %d, %v; want %d", at.Format(layout), got, err, want)
			}
		}
	}
}

func TestTimestampRefusesAnyWrongByte(t *testing.T) {
	const text = "2025-06-11T19:15:00Z"
	for at := range len(text) {
		for _, c := range []byte("\x00#;?x\xb5") {
			damaged := []byte(text)
			damaged[at] = c
			if _, err := ParseTimestamp(damaged, nil); err == nil {
				t.Errorf("%q is taken", damaged)
			}
		}
	}
}

// FuzzTimestamp wants every result in range, and agreement with package time on RFC 3339.
func FuzzTimestamp(f *testing.F) {
	f.Add("2025-06-01T09:15:00.123456789+05:30", "")
	f.Add("9999/12/31 23:59:60", "")
	f.Add("-1.5e10", "unix")
	f.Add("Sun 152 25 1:05 PM", "%a %j %y %l:%M %p")
	validOffset := regexp.MustCompile(`(Z|([01]\d|2[0-3]):[0-5]\d)$`)
	f.Fuzz(func(t *testing.T, text, pattern string) {
		format, err := ParseTimeFormat(pattern)
		if err != nil {
			return
		}
		got, err := format.parse([]byte(text), nil)
		if err == nil && !isTimestamp(got) {
			t.Fatalf("%d is out of range", got)
		}
		want, wantErr := time.Parse(time.RFC3339, text)
		if pattern == "" && wantErr == nil && validOffset.MatchString(text) && isTimestamp(want.UnixMicro()) && (err != nil || got != want.UnixMicro()) {
			t.Fatalf("got %d, %v; want %d", got, err, want.UnixMicro())
		}
	})
}

func TestDaysSince1970AgreeWithPackageTime(t *testing.T) {
	for day := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 10_000; day = day.Add(13 * 24 * time.Hour) {
		if got := daysSince1970(day.Year(), int(day.Month()), day.Day()); got*secondsPerDay != day.Unix() {
			t.Fatalf("%v is day %d", day, got)
		}
	}
}

// The first tuple teaches the decoder its shape, so only the second takes the fast path.
func TestTimestampsAreReadAlikeInAKnownShape(t *testing.T) {
	fields := fieldsOf(t, "at timestamp zone=Europe/Paris")
	for _, clock := range []string{"2025-06-01T09:15:00", "2024-02-29 23:59:60", "2025-02-29 00:00:00", "0000-01-01T00:00:00", "2025-06-01"} {
		for _, rest := range []string{"", "Z", "z", " ", " UTC", ".5", ",1234567", ".", "+05", "-0530", " +05:30", "+5", "+24", "Z ", `\u005a`, "x"} {
			tuple := `{"at":"` + clock + rest + `"}`
			alone, aloneErr := NewDecoder("in", fields).Decode([]byte(tuple), Options{})
			second, err := NewDecoder("in", fields).Decode([]byte(`{"at":"2025-01-01"}`+tuple), Options{})
			if (err == nil) != (aloneErr == nil) || err == nil && second.Tables[0].Cols[0].Ints[1] != alone.Tables[0].Cols[0].Ints[0] {
				t.Errorf("%s is read differently after another tuple: %v, and alone %v", tuple, err, aloneErr)
			}
		}
	}
}
