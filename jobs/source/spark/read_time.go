package spark

import (
	"fmt"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

const (
	microsPerDay  = 86_400_000_000
	offsetPattern = `([Zz]|(?i:UTC|GMT)|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d|(?![\d:])))`
	// usualTime has a group for each of usualDirectives.
	usualTime = `(\d{4})(?:-(?=\d++-)|/(?=\d++/))(\d\d?+)[-/](\d\d?+)` +
		`(?:[Tt ](\d\d?+):(\d\d)(?::(\d\d)(?:[.,](\d++))?+)?+(?: ?` + offsetPattern + `)?+)?+`
	usualDirectives = "YmdHMSfz"
)

var directivePatterns = map[rune]string{
	'Y': `(\d{4})`, 'y': `(\d\d)`, 'm': `(\d\d?+)`, 'd': `(\d\d?+)`, 'H': `(\d\d?+)`, 'M': `(\d\d?+)`, 'S': `(\d\d?+)`,
	'I': `(?=1[0-2]|0[1-9]|[1-9](?!\d))(\d\d?+)`, 'p': `((?i:[AP]M))`, 'f': `(\d++)`, 'z': offsetPattern,
	'b': namesPattern(12, func(i int) string { return time.Month(i + 1).String() }),
	'a': namesPattern(7, func(i int) string { return time.Weekday(i).String() }),
}

func namesPattern(count int, nameOf func(int) string) string {
	var names []string
	for i := range count {
		names = append(names, nameOf(i), nameOf(i)[:3])
	}
	return "((?>(?i:" + strings.Join(names, "|") + ")))"
}

// timePattern returns the regular expression for a format, and the directive of each group.
func timePattern(format string) (pattern, directives string) {
	if format == "" {
		return usualTime, usualDirectives
	}
	var text, letters strings.Builder
	isDirective := false
	for _, c := range format {
		switch {
		case isDirective && c != '%':
			text.WriteString(directivePatterns[c])
			letters.WriteRune(c)
		case !isDirective && c == '%':
		case c == ' ':
			text.WriteString(`[ \t\xA0\u202F]*+`)
		default:
			text.WriteString(literalPattern(string(c)))
		}
		isDirective = !isDirective && c == '%'
	}
	return text.String(), letters.String()
}

// parseTime returns the microseconds that a text stands for, or null unless it is plainly a time.
func (r *reading) parseTime(field codec.Field, text string) string {
	if shift, isCount := field.Format.Shift(); isCount {
		micros := r.column("count", "IF(rlike(%s, %s), try_cast(floor(try_cast(%[1]s AS DECIMAL(28, 9)) * 1E%[3]dBD) AS BIGINT), NULL)",
			text, whole(` *+[-+]?+\d{1,19}+(?:\.\d{1,9}+)?+ *+`), shift)
		r.table("counts")
		misread := []string{"false"}
		for m := range field.Format.Misreadings() {
			misread = append(misread, fmt.Sprintf("%s >= %dL AND %[1]s < %[3]dL", micros, m.From, m.To))
		}
		return fmt.Sprintf("IF((%s) AND %s %% %dL != 0, NULL, %[2]s)", strings.Join(misread, " OR "), micros, microsPerDay)
	}
	pattern, directives := timePattern(field.Format.Pattern())
	matched, groups := r.capture(`replace(trim(`+text+`), '\n', '\r')`, pattern, len(directives))
	clock := r.column("clock", "IF(%s, %s, NULL)", matched, clockMicros(directives, groups))
	r.table("clocks")
	offset := "0"
	if field.Zone != nil {
		offset = offsetOfClock(clock, field.Zone)
	}
	if at := strings.LastIndexByte(directives, 'z'); at >= 0 {
		offset = fmt.Sprintf("CASE WHEN %s = '' THEN %s WHEN left(%[1]s, 1) NOT IN ('+', '-') THEN 0 ELSE IF(left(%[1]s, 1) = '-', -60000000L, 60000000L) * "+
			"(60 * try_cast(substr(%[1]s, 2, 2) AS INT) + IF(length(%[1]s) > 3, try_cast(right(%[1]s, 2) AS INT), 0)) END", groups[at], offset)
	}
	return clock + " - " + offset
}

// clockMicros returns what the calendar and the clock show, as if in UTC.
func clockMicros(directives string, groups []string) string {
	year, month, day, hour, minute, second, micros, afternoon := "", "1", "1", "0", "0", "0", "0", ""
	for i, group := range groups {
		number := "coalesce(try_cast(" + group + " AS INT), 0)"
		switch directives[i] {
		case 'Y':
			year = group
		case 'y':
			year = "1969 + (" + number + " + 31) % 100"
		case 'm':
			month = group
		case 'b':
			month = "find_in_set(lower(left(" + group + ", 3)), 'jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec')"
		case 'd':
			day = group
		case 'H':
			hour = number
		case 'I':
			hour = number + " % 12"
		case 'p':
			afternoon = " + IF(lower(" + group + ") = 'pm', 12, 0)"
		case 'M':
			minute = number
		case 'S':
			second = number
		case 'f':
			micros = "try_cast(rpad(" + group + ", 6, '0') AS INT)"
		}
	}
	days := fmt.Sprintf("unix_date(try_cast(concat_ws('-', string(%s), string(%s), string(%s)) AS DATE))", year, month, day)
	return fmt.Sprintf("IF(%s < 24 AND %s < 60 AND %s <= 60, (((%s * 24L + %[1]s) * 60 + %[2]s) * 60 + %[3]s) * 1000000 + %[5]s, NULL)",
		hour+afternoon, minute, second, days, micros)
}

// offsetOfClock follows the decoder, and not Spark, where the clocks show a time twice.
func offsetOfClock(clock string, zone *time.Location) string {
	offsetAt := func(micros string) string {
		return fmt.Sprintf("(unix_micros(from_utc_timestamp(timestamp_micros(%s), %s)) - (%[1]s))", micros, sparksql.Text(zone.String()))
	}
	after := offsetAt(fmt.Sprint(clock, " + ", microsPerDay))
	return fmt.Sprintf("IF(%s = %s, %[2]s, %s)", offsetAt(clock+" - "+after), after, offsetAt(fmt.Sprint(clock, " - ", microsPerDay)))
}
