package expr

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store/pgtest"
)

// pairOracle compares expressions on two text fields, value and pattern.
type pairOracle struct{ *oracle }

func newPairOracle(t *testing.T) pairOracle {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(t.Context()) })
	o := &oracle{t: t, conn: conn, schema: column.Schema{{Name: "value", Type: tText}, {Name: "pattern", Type: tText}}}
	o.exec(oracleSetup + "; set lc_numeric = 'C'; create table tuples (id int primary key, value text, pattern text)")
	return pairOracle{o}
}

// fill makes a tuple of each value with each pattern.
func (o pairOracle) fill(values, patterns []string) {
	o.table = column.NewTable(o.schema)
	for _, value := range values {
		for _, pattern := range patterns {
			o.table.Cols[0].AppendText([]byte(value))
			o.table.Cols[1].AppendText([]byte(pattern))
			o.table.Len++
		}
	}
	o.exec("truncate tuples")
	const insert = `insert into tuples select (i - 1) * cardinality($2::text[]) + j - 1, value, pattern
		from unnest($1::text[]) with ordinality as v (value, i), unnest($2::text[]) with ordinality as p (pattern, j)`
	if _, err := o.conn.Exec(o.t.Context(), insert, values, patterns); err != nil {
		o.t.Fatal(err)
	}
}

func (o pairOracle) compare(typ, text string) {
	o.check(&sample{typ: typ, ours: text, theirs: postgresTypes(text)})
}

// withRandom adds count random texts for each seed to the chosen ones, which have | between them.
func withRandom(chosen string, count int, random func(*rand.Rand) string) []string {
	texts, r := strings.Split(chosen, "|"), rand.New(rand.NewPCG(*firstSeed, 0))
	for range count * int(*seedCount) {
		texts = append(texts, random(r))
	}
	return texts
}

func TestTimesAreWrittenAsPostgresWritesThem(t *testing.T) {
	o := newPairOracle(t)
	var each []string
	for _, keyword := range timeKeywords {
		each = append(each, fmt.Sprintf("%s/FM%[1]s/%[1]sTH/fm%[1]sth", keyword))
	}
	patterns := withRandom(strings.Join(each, "|")+`||YYYY-MM-DD"T"HH24:MI:SS"Z"|Yyyy mOn|"a\"b" \"Q\" \Q "é|FM|FM-MM|Hello Year`, 30,
		joining(6, "YYYY", "Y", "MM", "Mon", "DD", "D", "day", "HH24", "I", "SS", "FM", "th", "W", " ", "-", `"`, `\`, "é"))
	o.fill(withRandom("0001-01-01|9999-12-31 23:59:59.999999|2021-01-03 12:00:00.05|2024-12-30 00:11:12|2000-09-22 13:01:02.003|1969-08-13 11:59:59.5", 4, randomTimestamp), patterns)
	o.compare("text", "to_char(value::timestamp, pattern)")
	o.compare("text", "to_char(value::date, pattern)")
	o.compare("text", "to_char(value::timestamp at time zone 'UTC', pattern)")

	each = []string{""}
	for _, keyword := range intervalKeywords {
		each = append(each, fmt.Sprintf("%s/FM%[1]s/%[1]sth", keyword))
	}
	o.fill(strings.Split("0|1 year 2 mons 3 days 04:05:06.789|-1 year -2 mons -3 days -04:05:06.007|36 hours|-12 hours|100 days 123:00:01|-00:00:01.25", "|"), each)
	o.compare("text", "to_char(value::interval, pattern)")
}

func TestNumbersAreWrittenAsPostgresWritesThem(t *testing.T) {
	o := newPairOracle(t)
	digits := joining(5, "9", "9", "9", "0", ",")
	patterns := withRandom(`|999|FM999,999,990.00|9G999D99|S999|999S|9S9|MI999|999MI|9SG99|999PR|FM999th|$999.99|990.0%|"No. "999|99.|.99|`+
		`FM9.99999999999999999999|9999999999999999.99 x|fm0.0s|FM999.00TH`, 150, func(r *rand.Rand) string {
		body := digits(r) + pick(r, []string{"", "." + digits(r), "." + digits(r)})
		signed := pick(r, []string{"%s", "%s", "%s", "S%s", "%sS", "MI%s", "%sMI", "SG%s", "%sPR", "9%sth"})
		return pick(r, []string{"", "FM"}) + pick(r, []string{"", "$"}) + fmt.Sprintf(signed, body) + pick(r, []string{"", " x"})
	})
	o.fill(withRandom("0|1|-1|12|-485|0.5|-0.5|0.004|-0.004|0.995|2.5|10.10|999.999|1234.5|-100|1234567.891|123456789012345.678", 2, randomDecimal), patterns)
	o.compare("text", "to_char(value::decimal, pattern)")
	o.compare("text", "to_char(value::float, pattern)")
	o.compare("text", "to_char(value::decimal::int, pattern)")

	o.fill([]string{"1"}, strings.Fields("9.9.9 S9S S9MI 9PR9 th"))
	o.compare("text", "to_char(value::decimal, pattern)")
}

func TestTimesAreReadAsPostgresReadsThem(t *testing.T) {
	o := newPairOracle(t)
	patterns := strings.Split(`YYYY-MM-DD|YYYYMMDD|YYYY-MM-DD HH24:MI:SS|YYYY-MM-DD"T"HH24:MI:SS.MS"Z"|yyyy-mm-dd hh24:mi:ss.us|YYYY-MM-DD HH24:MI:SS.FF2|`+
		`YYYY-MM-DD HH24:MI:SS TZH:TZM|YYYY-MM-DD HH24:MI:SSTZH|DD/MM/YYYY|MM/DD/YY|DD Mon YYYY|Month DDth, YYYY|Dy, DD Mon YYYY HH12:MI AM|Day DD MM YYYY|`+
		`YYYY-MM-DD HH:MI p.m.|YYYYMMDDHH24MISS|FMYYYYMM|YYMMDD|DDMonYY|YYYY-MM|YYYY|Y-MM|YYY MM|YYYY-DDD|IYYY-"W"IW-ID|IYYY-IW|FXYYYY-MM-DD|FXYYYY MM  DD|`+
		`YYYY  MM   DD| YYYY--MM|YYYY"年"MM"月"DD|YYYYxMMxDD|YYYY-MM-DD YYYY`, "|")
	o.fill(withRandom(`2026-03-08|2026-3-8|20260308|2026038|2026-02-30|2026-13-01|2026-00-00|  2026 / 03 / 08|2026--03|2026-03-08 junk|2026-03-08 2025|2026-03-08 2026|`+
		`2026-03-08 23:59:59|2026-03-08 24:00:00|2026-03-08 12:60|2026-03-08T01:02:03.4Z|2026-03-08 01:02:03.045|1999-03-08 01:02:03.045|2026-03-08 01:02:03.1234567|`+
		`2026-03-08 01:02:03 -05:30|2026-03-08 01:02:03+02|2026-03-08 01:02:03-02|2026-03-08 01:02:03 +16|2026-03-08 12:15 a.m.|2026-03-08 1:15 P.M.|08/03/2026|3/8/69|3/8/70|`+
		`8 mar 2026|8 March 2026|MARCH 1st, 2026|Sun, 08 Mar 2026 12:05 AM|Mon, 08 Mar 2026 13:05 pm|Tuesday 8 3 2026|20260308010203|260308|08Mar26|2024-366|2026-067|`+
		`2026-W01-7|2020-W53-1|2026-10|519 1|520 1|2026年3月8|2026x03x08|2026 03  08|0000-01-01|10000-01-01|99999999999|x|`, 5, randomTimestamp), patterns)
	o.compare("timestamp", "to_timestamp(value, pattern)")
	o.compare("date", "to_date(value, pattern)")

	o.fill(withRandom("2021-01-03 12:00:00|2024-02-29 00:00:00.5", 5, randomTimestamp), patterns)
	o.compare("timestamp", "to_timestamp(to_char(value::timestamp, pattern), pattern)")
}

func TestDatesAndOffsetsAreReadAsPostgresReadsThem(t *testing.T) {
	o := newPairOracle(t)
	o.fill(strings.Split("2026-03-08| 2026/3/8 |20260308|20260230|2026-03-08T23:30:00-08:00|2026-03-08 00:30+05|2026-12-31 23:59:60|2026-03-08 25:00|0001-01-01 00:00+01|2026-03|", "|"), []string{""})
	o.compare("date", "value::date")
	o.compare("date", "date(value)")

	o.fill(strings.Fields("0 59.9999996 60 60.1 -0.0000001 -1 1e300"), strings.Fields("+05:30 -0530 +530 -8 +15 +16 5 UTC+5 PST Asia/Tokyo +x"))
	o.compare("timestamp", "make_timestamptz(2026, 12, 31, 23, 59, value::float, pattern)")
	o.compare("timestamp", "make_timestamptz(2026, 12, 31, 24, 0, value::float)")
}
