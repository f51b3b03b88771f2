package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// timeLike matches what starts like a date, in any spelling.
var timeLike = regexp.MustCompile(`^(\d{1,4}[-/]\d\d?[-/]\d|\d\d?\.\d\d?\.\d\d(\d\d)?($|[ ,])|\d{4}\.\d\d?\.\d\d?($| )|(19|20)\d\d([-/]\d\d$|年))|` +
	`^(\pL+,? )?(\d\d?[-/ ])?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*[-/ ]+\d`)

// daySerial matches the numbers by which spreadsheets count the days from 1995 to 2036.
var daySerial = regexp.MustCompile(`^(3[5-9]|4\d)\d{3}([.,]\d+)?$`)

// A time's format is one of dayFormats and one of clockFormats.
var (
	dayFormats = []string{
		"%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%m-%d-%Y", "%d-%m-%Y", "%m-%d-%y", "%d-%m-%y", "%d.%m.%Y", "%d.%m.%y",
		"%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y",
		"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y-%m", "%Y/%m", "%Y年%m月", "%b %Y", "%b-%Y",
	}
	clockFormats = []string{
		"", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S,%f", " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", ", %I:%M %p", ", %I:%M:%S %p",
		" %H:%M:%S %z", " %H:%M:%S.%f %z", ":%H:%M:%S %z",
	}
)

// timeReadings lists the ordinary spelling, and each format that reads one of a field's first values.
func (s *source) timeReadings(f *field) []reading {
	kind := column.Date
	if slices.ContainsFunc(f.distinct, func(value string) bool { return strings.Contains(value, ":") }) {
		kind = column.Timestamp
	}
	readings, scratch := []reading{{kind: kind}}, column.NewVector(kind.Type())
	reads := func(pattern string) bool {
		format, _ := codec.ParseTimeFormat(pattern) // The formats are this package's own.
		as := codec.Field{Field: column.Field{Type: kind.Type()}, Format: format}
		return slices.ContainsFunc(f.distinct[:min(len(f.distinct), 5)], func(value string) bool {
			return codec.ParseValue(as, []byte(strings.ReplaceAll(s.textOf(value), `\/`, "/")), scratch) == nil
		})
	}
	for _, day := range dayFormats {
		for _, clock := range clockFormats {
			if (clock == "") == (kind == column.Date) && reads(day+clock) {
				readings = append(readings, reading{kind, day + clock})
			}
		}
	}
	// Where another column shows whether the file has days or months first, that settles it.
	if settled := slices.IndexFunc(readings, func(r reading) bool { return s.dayOrder != "" && strings.HasPrefix(r.format, s.dayOrder) }); settled >= 0 {
		return readings[settled : settled+1]
	}
	return readings
}

// counts are the spellings of times as bare numbers, from 2001 to 2033 for those since 1970.
var counts = []struct {
	pattern *regexp.Regexp
	reading
}{
	{regexp.MustCompile(`^(19|20)\d\d[01]\d[0-3]\d$`), reading{kind: column.Date}},
	{regexp.MustCompile(`^1\d{9}(\.\d+)?$`), reading{column.Timestamp, "unix"}},
	{regexp.MustCompile(`^1\d{12}(\.\d+)?$`), reading{column.Timestamp, "unix_ms"}},
	{regexp.MustCompile(`^1\d{15}$`), reading{column.Timestamp, "unix_us"}},
	{regexp.MustCompile(`^1\d{18}$`), reading{column.Timestamp, "unix_ns"}},
}

// countReadings has the reading of a number as a time, if its name and its size both suggest one.
func (s *source) countReadings(f *field) []reading {
	for _, count := range counts {
		if timeName.MatchString(f.words) && s.mostly(f, count.pattern) {
			return []reading{count.reading}
		}
	}
	return nil
}

// findRival returns another format that also takes all of a field's values, but as other times.
func (s *source) findRival(f *field, o *outcome, others []reading) (rival reading, found bool) {
	for _, other := range others {
		if other.format == "" {
			continue
		}
		if theirs, _ := s.tryField(f, other); len(theirs.refused) == 0 && !slices.Equal(intsOf(theirs.read), intsOf(o.read)) {
			return other, true
		}
	}
	return reading{}, false
}

func ambiguity(example string, one, other reading) string {
	return fmt.Sprintf("the sample does not show whether the day or the month is first in %q, so declare it as {type: %s, format: %q} or with %q",
		example, one.kind, one.format, other.format)
}

// settleDayAndMonth tries the times that were kept as text again, in the order of day and month that another column has shown.
func (s *source) settleDayAndMonth(tuples int) {
	for _, f := range s.fields {
		if strings.HasPrefix(f.format, "%m/") || strings.HasPrefix(f.format, "%d/%m") {
			s.dayOrder = f.format[:len("%m/%d")]
		}
	}
	for _, f := range s.fields {
		if s.dayOrder != "" && f.note != "" {
			s.chooseType(f, tuples)
		}
	}
}

// intsOf returns the ints, times or dates that are not null.
func intsOf(v *column.Vector) (ints []int64) {
	for row := range v.Len() {
		if !v.IsNull(row) {
			ints = append(ints, v.Ints[row])
		}
	}
	return ints
}
