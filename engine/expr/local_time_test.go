package expr

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store/pgtest"
)

// aroundClockChanges returns every half hour near some changes of offset, as a field t. Whether they are taken as
// instants or as clock readings, they cross the skipped and the repeated times.
func aroundClockChanges(o *oracle) {
	times := column.NewVector(tTimestamp)
	for day := range strings.FieldsSeq("2026-03-08 2026-11-01 2026-03-29 2026-10-25 2026-04-05 2026-10-04 2018-11-04 2018-02-18 2011-12-30") {
		start, err := time.Parse(time.DateOnly, day)
		if err != nil {
			o.t.Fatal(err)
		}
		for half := -4; half < 24; half++ {
			times.AppendInt(start.UnixMicro() + int64(half)*30*perMinute)
		}
	}
	o.schema, o.table = column.Schema{{Name: "t", Type: tTimestamp}}, &column.Table{Cols: []*column.Vector{times}, Len: times.Len()}
	const fill = `create table tuples as select n::int - 1 as id, to_timestamp(micros / 1000000) as t from unnest($1::int8[]) with ordinality as given (micros, n)`
	if _, err := o.conn.Exec(o.t.Context(), fill, times.Ints); err != nil {
		o.t.Fatal(err)
	}
}

// Each expression is given to PostgreSQL as it is written, so that its own rules decide what is local.
func TestLocalTimesAgreeWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	o := &oracle{t: t, conn: conn}
	o.exec(oracleSetup + `; create function array_of_generate_series(timestamp, timestamp, interval) returns timestamp[] strict language sql
		as 'select array(select generate_series($1, $2, $3))'`)
	aroundClockChanges(o)
	zones := strings.Fields("America/Los_Angeles Europe/Berlin Australia/Lord_Howe America/Sao_Paulo America/Havana Pacific/Apia Asia/Kathmandu PST UTC+5")
	check := func(form, zone string) {
		text := strings.NewReplacer("LOCAL", "(t at time zone '"+zone+"')").Replace("(" + form + ") at time zone '" + zone + "'")
		text = "(" + text + ")::timestamptz"
		o.check(&sample{typ: "timestamp", ours: text, theirs: strings.ReplaceAll(text, "generate_series", "array_of_generate_series")})
	}
	for _, zone := range zones {
		for _, form := range []string{"LOCAL", "t at time zone 'UTC'", "date_trunc('day', LOCAL)", "date_trunc('month', LOCAL)", "LOCAL + interval '1 hour'"} {
			check(form, zone)
		}
	}
	r := rand.New(rand.NewPCG(1, 0))
	for form := range strings.Lines(`t
interval '1 month' + LOCAL
LOCAL - interval '1 day'
t + (LOCAL - t)
LOCAL + (t - LOCAL)
LOCAL at time zone 'Asia/Tokyo'
date_trunc('day', LOCAL, 'Asia/Tokyo')
date_bin('6 hours', LOCAL, '2001-01-01')
date_bin('6 hours', LOCAL, timestamp '2001-01-01')
date_bin('6 hours', LOCAL, '2001-01-01'::timestamp)
date_bin('6 hours', LOCAL, timestamptz '2001-01-01')
date_bin('6 hours', t, timestamp '2001-01-01')
coalesce(null, LOCAL, '2001-01-01')
coalesce(LOCAL, timestamp '2001-01-01')
coalesce(LOCAL, null::timestamp)
coalesce(LOCAL, null::timestamptz)
coalesce(LOCAL, t)
coalesce(LOCAL, now())
coalesce(LOCAL, to_timestamp(0))
case when t > '2026-06-01' then LOCAL end
case when t > '2026-06-01' then LOCAL else t end
case when t > '2026-06-01' then timestamp '2026-03-08 02:30' end
case extract(day from t) when 8 then LOCAL else LOCAL + interval '1 day' end
greatest(LOCAL, timestamp '2026-06-01')
least(LOCAL, t)
nullif(LOCAL, t)
nullif(t, LOCAL)
(array[LOCAL, null])[1]
(array[LOCAL, t])[1]
(array_append(array[LOCAL], LOCAL))[2]
(array[LOCAL] || t)[1]
(array[LOCAL]::timestamp[])[1]
(array[LOCAL]::timestamptz[])[1]
(array[t]::timestamp without time zone[])[1]
(generate_series(LOCAL, LOCAL + interval '1 day', interval '1 day'))[2]
t::date
LOCAL::date
LOCAL::date::timestamp
LOCAL::date::timestamptz
t::date + interval '2 hours'
t::date - interval '2 hours'
date_trunc('month', t::date)
date_bin('6 hours', LOCAL, date '2001-01-01')
coalesce(t::date, LOCAL)
coalesce(t::date, t)
(array[t::date, LOCAL])[1]
(array[t::date]::timestamp[])[1]
(generate_series(t::date, t::date + 1, interval '1 day'))[2]
make_timestamp(2026, 3, 8, 2, 30, 0)
make_timestamptz(2026, 3, 8, 2, 30, 0)
to_timestamp('2026-03-08 02:30', 'YYYY-MM-DD HH24:MI')
LOCAL::timestamp
LOCAL::timestamptz
LOCAL::timestamp with time zone
t::timestamp without time zone
LOCAL::text::timestamp without time zone
'2026-03-08 02:30'
timestamp '2026-03-08 02:30'
'2026-11-01 01:30'::timestamp
timestamp '2026-10-01' + interval '1 month'
timestamptz '2026-03-08 02:30'
timestamp without time zone '2026-03-08 02:30'`) {
		check(strings.TrimSpace(form), pick(r, zones))
	}
}
