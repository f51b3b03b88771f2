package engine

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/store/pgtest"
)

const day = 24 * time.Hour

// since1970 turns a time in RFC 3339 into the form that a timeline takes.
func since1970(text string) time.Duration {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return time.Duration(t.UnixNano())
}

func instantText(t time.Duration) string {
	return time.Unix(0, int64(t)).UTC().Format(time.RFC3339Nano)
}

func mustZone(t *testing.T, name string) *time.Location {
	zone, err := codec.LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func boundedWindow(form string) string {
	return oneStream("{ts: timestamp}", `[{window: {`+form+`, values: {n: count(*)}}}, {output: out}]`)
}

func bounded(batchID int, start, end string, n int) string {
	return fmt.Sprintf(`%d {"window_start":%q,"window_end":%q,"n":%d}`, batchID, start, end, n)
}

// awkwardTimes returns times from 1951 to 2020 that are at or near a change of the zone's clocks, or the start of a month.
func awkwardTimes(r *rand.Rand, zone *time.Location) (times []string) {
	for range 60 {
		near := time.Date(1951+r.IntN(70), time.Month(1+r.IntN(12)), 1, 0, 0, 0, 0, zone)
		if change, _ := near.ZoneBounds(); change.Year() >= 1951 && r.IntN(3) > 0 {
			near = change
		}
		for _, distance := range []time.Duration{0, -time.Microsecond, time.Duration(r.IntN(8)-4) * 20 * time.Minute, time.Duration(r.IntN(60)-30) * time.Hour} {
			times = append(times, near.Add(distance).UTC().Format(time.RFC3339Nano))
		}
	}
	return times
}

// emitted runs the times through a stream, closes its windows, and returns these fields of its output, with no repeats.
func emitted(t *testing.T, document string, times []string, fields ...string) (rows []string) {
	l := newTimeline(t, document)
	var tuples []string
	for _, ts := range times {
		tuples = append(tuples, at(ts))
	}
	l.closeAll(100*year, tuples...)
	wantLines(t, "dead letters", l.feeds[DeadLetterFeed])
	for _, line := range l.feeds["out"] {
		var tuple map[string]any
		if err := json.Unmarshal([]byte(strings.TrimPrefix(line, "1 ")), &tuple); err != nil {
			t.Fatal(err)
		}
		var row []string
		for _, field := range fields {
			row = append(row, fmt.Sprint(tuple[field]))
		}
		rows = append(rows, strings.Join(row, " "))
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

// These zones have no midnight that comes twice, where date_trunc can be later than its argument. calendar_windows.yaml has those.
func TestCalendarWindowsAgreeWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	// One and a half units after a window's start is within the next, however long the two are.
	const query = `
		select format('%s %s %s', to_char(start at time zone 'UTC', $5), to_char(date_trunc($2, start + $4::text::interval * 1.5, $3) at time zone 'UTC', $5), n)
		from (select date_trunc($2, t, $3) as start, count(*) as n from unnest($1::text[]::timestamptz[]) t group by 1) windows order by start`
	r := rand.New(rand.NewPCG(1, 9))
	for _, zone := range []string{"UTC", "America/New_York", "Europe/London", "America/Sao_Paulo", "Asia/Kolkata", "Australia/Adelaide", "Pacific/Chatham"} {
		times := awkwardTimes(r, mustZone(t, zone))
		for _, c := range [][2]string{{"hour", "1 hour"}, {"day", "1 day"}, {"week", "1 week"}, {"month", "1 month"}, {"quarter", "3 months"}, {"year", "1 year"}} {
			unit, size := c[0], c[1]
			rows, _ := conn.Query(t.Context(), query, times, unit, zone, size, `YYYY-MM-DD"T"HH24:MI:SS"Z"`)
			want, err := pgx.CollectRows(rows, pgx.RowTo[string])
			if err != nil {
				t.Fatal(err)
			}
			form := fmt.Sprintf("size: %s, zone: %s, time: ts", size, zone)
			wantLines(t, form, emitted(t, boundedWindow(form), times, "window_start", "window_end", "n"), want...)
		}
	}
}

var suggestedStart = regexp.MustCompile(`"select (.*) as window_start`)

func TestSuggestedViewHasTheStartsOfCalendarWindows(t *testing.T) {
	times := awkwardTimes(rand.New(rand.NewPCG(2, 9)), mustZone(t, "Australia/Adelaide"))
	for _, size := range []string{"20m", "1h", "6h", "1d", "7d", "1 week", "2 weeks", "1 month", "1 quarter", "5 months", "1 year", "4 years"} {
		for _, zone := range []string{"", ", zone: Australia/Adelaide"} {
			form := "time: ts, size: " + size + zone
			ofRows := strings.Replace(boundedWindow(form), "{fields:", "{key: [ts], fields:", 1)
			_, err := steps.Build([]byte(ofRows), plan.Options{DefaultName: "test"})
			start := suggestedStart.FindStringSubmatch(fmt.Sprint(err))
			if start == nil {
				t.Fatalf("%s: no view in %v", form, err)
			}
			computed := oneStream("{ts: timestamp}", `[{map: {window_start: "`+start[1]+`"}}, {output: out}]`)
			wantLines(t, start[1], emitted(t, computed, times, "window_start"), emitted(t, boundedWindow(form), times, "window_start")...)
		}
	}
}

// walkedWindows finds the windows of the local clock by watching it, one quarter of an hour at a time.
func walkedWindows(zone *time.Location, from, to, size, slide time.Duration) (windows [][2]time.Duration) {
	var instants, readings []time.Duration
	for t := from; t < to+size+2*day; t += 15 * time.Minute {
		_, offset := time.Unix(0, int64(t)).In(zone).Zone()
		instants, readings = append(instants, t), append(readings, t+time.Duration(offset)*time.Second)
	}
	reaches := func(reading time.Duration) time.Duration {
		return instants[slices.IndexFunc(readings, func(shown time.Duration) bool { return shown >= reading })]
	}
	for reading := readings[0].Truncate(slide) + slide; reaches(reading) < to; reading += slide {
		if reaches(reading) < reaches(reading+slide) {
			windows = append(windows, [2]time.Duration{reaches(reading), reaches(reading + size)})
		}
	}
	return windows
}

// Each batch runs on a new engine, so this also restores the open windows after every one.
func TestWindowsFollowTheLocalClockThroughItsChanges(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 9))
	for _, change := range [][2]string{
		{"America/New_York", "2024-03-10T07:00:00Z"}, {"America/New_York", "1966-10-30T06:00:00Z"}, {"Europe/Berlin", "2024-10-27T01:00:00Z"},
		{"America/Havana", "2024-03-10T05:00:00Z"}, {"America/Havana", "2024-11-03T05:00:00Z"}, {"America/Sao_Paulo", "2018-02-18T02:00:00Z"},
		{"Australia/Lord_Howe", "2024-04-06T15:00:00Z"}, {"Australia/Lord_Howe", "2024-10-05T15:30:00Z"},
		{"Pacific/Apia", "2011-12-30T10:00:00Z"}, {"Pacific/Kwajalein", "1969-09-30T13:00:00Z"},
	} {
		for _, minutes := range [][2]int{{120, 120}, {1440, 1440}, {1440, 30}, {1440, 360}, {300, 120}, {2880, 1440}, {4320, 2880}} {
			size, slide, middle := time.Duration(minutes[0])*time.Minute, time.Duration(minutes[1])*time.Minute, since1970(change[1])
			windows := walkedWindows(mustZone(t, change[0]), middle-10*day, middle+5*day, size, slide)
			for _, state := range []string{"", ", state: open"} {
				form := fmt.Sprintf("size: %dm, slide: %dm, zone: %s, time: ts, lateness: 1h%s", minutes[0], minutes[1], change[0], state)
				checkWindowsAround(t, r, form, middle, min(size/2, 6*time.Hour), windows)
			}
		}
	}
}

// checkWindowsAround pushes times that move past the middle by steps, some of them late, to a window with a lateness of an hour.
func checkWindowsAround(t *testing.T, r *rand.Rand, form string, middle, step time.Duration, windows [][2]time.Duration) {
	const batches = 12
	l, counts, watermark, late := newTimeline(t, boundedWindow(form)), map[[2]time.Duration]int{}, middle-year, 0
	var want []string
	for id := 1; id <= batches; id++ {
		next, tuples := watermark, []string{}
		for range 4 {
			ts := (middle + time.Duration(id-batches/2+r.IntN(4)-2)*step + time.Duration(r.Int64N(int64(step)))).Truncate(15 * time.Minute)
			counted := false
			for _, w := range windows {
				if w[0] <= ts && ts < w[1] && watermark < w[1] {
					counts[w], counted = counts[w]+1, true
				}
			}
			if !counted {
				late++
			}
			next, tuples = max(next, ts-time.Hour), append(tuples, timed(ts))
		}
		if id < batches {
			l.push(100*year, tuples...)
		} else {
			l.closeAll(100*year, tuples...)
			next = 100 * year
		}
		for _, w := range windows {
			if counts[w] > 0 && watermark < w[1] && w[1] <= next {
				want = append(want, bounded(id, instantText(w[0]), instantText(w[1]), counts[w]))
			}
		}
		watermark = next
	}
	wantLines(t, form, l.feeds["out"], want...)
	if letters, left := len(l.feeds[DeadLetterFeed]), len(l.rows[l.plan.States[0].Name]); letters != late || left > 0 {
		t.Fatalf("%s: %d dead letters, want %d; and %d panes are left", form, letters, late, left)
	}
}

func TestCalendarWindowsCloseByTheClock(t *testing.T) {
	for _, c := range []struct{ form, now, start, end string }{
		{"size: 1d, zone: America/New_York", "2024-11-03T12:00:00Z", "2024-11-03T04:00:00Z", "2024-11-04T05:00:00Z"},
		{"size: 1 month, zone: Asia/Kolkata", "2024-01-31T18:30:00Z", "2024-01-31T18:30:00Z", "2024-02-29T18:30:00Z"},
		{"size: 1 year, slide: 1 month, zone: Europe/Paris", "2024-03-15T00:00:00Z", "2023-03-31T22:00:00Z", "2024-03-31T22:00:00Z"},
		{"size: 2 weeks, slide: 1 week, state: open", "2024-05-01T00:00:00Z", "2024-04-22T00:00:00Z", "2024-05-06T00:00:00Z"},
	} {
		for _, eventTime := range []string{"", ", time: ts, idle: 1m"} {
			l, end := newTimeline(t, boundedWindow(c.form+eventTime)), since1970(c.end)
			l.wantDue(Never)
			l.push(since1970(c.now), at(c.now))
			l.wantDue(end.Microseconds())
			l.run(end-time.Microsecond, &Batch{Tick: true})
			l.run(end, &Batch{Tick: true})
			l.wantWindows(bounded(3, c.start, c.end, 1))
		}
	}
}

func TestWatermarkPassesNowOnlyToTheEndOfTheMonth(t *testing.T) {
	const form = "size: 1 month, zone: Asia/Tokyo, time: ts"
	now := since1970("2024-02-29T12:00:00Z")
	february := bounded(1, "2024-01-31T15:00:00Z", "2024-02-29T15:00:00Z", 1)

	l := newTimeline(t, boundedWindow(form))
	l.closeAll(now, timed(now), at("2024-02-29T15:00:00Z"))
	l.push(now+day, timed(now+day))
	l.closeAll(now + day)
	l.wantWindows(february, bounded(3, "2024-02-29T15:00:00Z", "2024-03-31T15:00:00Z", 2))

	l = newTimeline(t, boundedWindow(form+", ahead: 60d"))
	l.push(now, timed(now), at("2024-03-31T14:59:59Z"))
	l.wantWindows(february)
}

func TestClockThatIsSetBackReopensCalendarWindows(t *testing.T) {
	now := since1970("2024-02-10T00:00:00Z")
	for form, windowsOfATuple := range map[string]int{"size: 1 month": 1, "size: 2 months, slide: 1 month": 2} {
		l := newTimeline(t, boundedWindow(form+", zone: Europe/Paris"))
		l.push(now+day, timed(0))
		l.setBack(now+day, now)
		l.wantWindows()
		l.push(now+year, timed(0))
		l.setBack(now+year, now)
		l.push(now, timed(0))
		l.wantDue(since1970("2024-02-29T23:00:00Z").Microseconds())
		if out := l.feeds["out"]; len(out) != 2*windowsOfATuple || len(l.feeds[DeadLetterFeed]) > 0 {
			t.Errorf("%s: got %q and the dead letters %q", form, out, l.feeds[DeadLetterFeed])
		}
	}
}

// A server with newer rules for a zone finds windows whose bounds it would not make. Another zone stands for those rules.
func TestOpenWindowsOutliveAChangeOfTheZonesRules(t *testing.T) {
	now := since1970("2024-03-15T00:00:00Z")
	l := newTimeline(t, boundedWindow("size: 1 month, zone: Europe/Paris"))
	l.push(now, timed(0), timed(0))
	l.plan = mustPlan(t, boundedWindow("size: 1 month, zone: Africa/Lagos"), nil)
	l.push(now, timed(0))
	l.run(now+year, &Batch{Tick: true})
	l.wantWindows(bounded(3, "2024-02-29T23:00:00Z", "2024-03-31T22:00:00Z", 2), bounded(3, "2024-02-29T23:00:00Z", "2024-03-31T23:00:00Z", 1))
}

func TestUpdateKeepsOpenWindowsOnlyIfTheirBoundsStay(t *testing.T) {
	for forms, want := range map[[2]string]bool{
		{"size: 1d", "size: 1 day, zone: UTC"}:                                 true,
		{"size: 1 year", "size: 12 months"}:                                    true,
		{"size: 24h, zone: Europe/Paris", "size: 1d, zone: Europe/Paris"}:      true,
		{"size: 1d", "size: 1d, zone: Europe/Paris"}:                           false,
		{"size: 1d, zone: Europe/London", "size: 1d, zone: Europe/Paris"}:      false,
		{"size: 7d", "size: 1 week"}:                                           false,
		{"size: 7d, zone: Europe/Paris", "size: 1 week, zone: Europe/Paris"}:   false,
		{"size: 1 month", "size: 1 quarter"}:                                   false,
		{"size: 1000 months, zone: Asia/Dubai", "size: 1ms, zone: Asia/Dubai"}: false,
	} {
		for _, state := range []string{"", ", state: open"} {
			old, next := mustPlan(t, boundedWindow(forms[0]+state), nil), mustPlan(t, boundedWindow(forms[1]+state), nil)
			if dropped := layout.Compare(old.Layout(), next.Layout()).Dropped; (len(dropped) == 0) != want {
				t.Errorf("from %s to %s%s drops %v", forms[0], forms[1], state, dropped)
			}
		}
	}
}

func TestCalendarWindowsCloseWithinTheirBudget(t *testing.T) {
	for form, windows := range map[string]int{"size: 1 month": 1500, "size: 2d, slide: 1d": 3000} {
		document := manyWindows(`{group_by: [i]}, {window: {` + form + `, zone: America/New_York, time: at, values: {n: count(*)}}}`)
		want, ample := openAndClose(t, document, 1500, 1<<30)
		got, peak := openAndClose(t, document, 1500, 64<<10)
		if len(want) != windows || !slices.Equal(got, want) || peak >= ample {
			t.Errorf("%s: %d windows in %d bytes, and %d in %d; want the same %d", form, len(want), ample, len(got), peak, windows)
		}
	}
}
