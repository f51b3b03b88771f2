package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

const year = 365 * 24 * time.Hour

// countingWindow emits each window's start, in minutes since 1970, and its count.
func countingWindow(form string) string {
	return oneStream("{ts: timestamp}", `[{window: {`+form+`, values: {n: count(*)}}},
		{map: {minute: "extract(epoch from window_start)::int / 60", n: n}}, {output: out}]`)
}

func timed(t time.Duration) string {
	return at(time.UnixMicro(t.Microseconds()).UTC().Format(time.RFC3339Nano))
}

func (l *timeline) closeAll(now time.Duration, tuples ...string) {
	l.t.Helper()
	batch := batchOf(l.t, l.plan, 0, `{"s": [`+strings.Join(tuples, ",")+`]}`)
	batch.Watermark = new(column.MaxTimestamp)
	l.run(now, batch)
}

// tickAfter runs a tick at the end of an uptime, which is given as the start and end of each period.
func (l *timeline) tickAfter(bounds ...time.Duration) {
	l.t.Helper()
	batch := &Batch{Tick: true}
	for i := 0; i < len(bounds); i += 2 {
		batch.Uptime = append(batch.Uptime, Period{Since: bounds[i].Microseconds(), Until: bounds[i+1].Microseconds()})
	}
	l.run(bounds[len(bounds)-1], batch)
}

func (l *timeline) setBack(from, to time.Duration) {
	l.t.Helper()
	l.run(from, &Batch{Tick: true, SetBackTo: new(to.Microseconds())})
}

// wantWindows also wants that no tuple was a dead letter.
func (l *timeline) wantWindows(want ...string) {
	l.t.Helper()
	wantLines(l.t, "dead letters", l.feeds[DeadLetterFeed])
	wantLines(l.t, "windows", l.feeds["out"], want...)
}

func window(batchID int, start time.Duration, n int) string {
	return fmt.Sprintf(`%d {"minute":%d,"n":%d}`, batchID, start/time.Minute, n)
}

func TestTupleFromAFastClockMakesNoOtherLate(t *testing.T) {
	const now = 10*time.Hour + 10*time.Second
	for _, form := range []string{"size: 1m", "size: 2m, slide: 1m", "size: 2m, slide: 1m, state: open", "gap: 15s"} {
		l := newTimeline(t, countingWindow(form+", time: ts, lateness: 30s"))
		l.push(now, timed(now+3*time.Hour))
		l.push(now, timed(now), timed(now-25*time.Second))
		l.wantWindows()
	}

	l := newTimeline(t, countingWindow("size: 1m, time: ts"))
	l.push(now, timed(now-time.Minute), timed(now), timed(now+3*time.Hour))
	l.push(now, timed(now))
	l.push(now+4*time.Hour, timed(now+4*time.Hour))
	l.wantWindows(window(1, now-time.Minute, 1), window(3, now, 2), window(3, now+3*time.Hour, 1))
}

// localWindow is countingWindow of one minute in a zone's local time. It emits the start as an instant.
func localWindow(zone, more string) string {
	return oneStream("{ts: timestamp}", `[{each: {l: "ts at time zone '`+zone+`'"}}, {map: {l: "date_trunc('second', l)"}},
		{window: {size: 1m, time: l, `+more+` values: {n: count(*)}}},
		{map: {minute: "extract(epoch from window_start at time zone '`+zone+`')::int / 60", n: n}}, {output: out}]`)
}

func TestWatermarkOfLocalTimesIsHeldToNowInTheirZone(t *testing.T) {
	const now = 100*time.Hour + 10*time.Second
	for _, zone := range []string{"Asia/Tokyo", "America/Los_Angeles"} {
		l := newTimeline(t, localWindow(zone, ""))
		l.push(now, timed(now-time.Minute), timed(now), timed(now+3*time.Hour))
		l.push(now, timed(now))
		l.closeAll(now)
		l.push(now+time.Minute, timed(now+time.Minute))
		l.wantWindows(window(1, now-time.Minute, 1), window(3, now, 2))

		l = newTimeline(t, localWindow(zone, "idle: 5s,"))
		l.push(now, timed(now))
		l.wantDue((now + 50*time.Second).Microseconds())
	}
}

func TestAheadLetsTheWatermarkPassNow(t *testing.T) {
	l := newTimeline(t, countingWindow("size: 1m, time: ts, ahead: 24h"))
	l.push(time.Hour, timed(time.Hour), timed(4*time.Hour))
	l.closeAll(time.Hour)
	l.wantWindows(window(1, time.Hour, 1), window(2, 4*time.Hour, 1))

	without := mustPlan(t, countingWindow("size: 1m, time: ts"), nil)
	for _, mapping := range layout.Compare(l.plan.Layout(), without.Layout()).Mappings {
		if mapping.From == nil {
			t.Fatal("leaving out ahead: 24h drops the open windows")
		}
	}
}

func TestRequestedWatermarkClosesOnlyWindowsThatHaveBegun(t *testing.T) {
	const now, later = 10*time.Hour + 30*time.Second, 10*time.Hour + time.Minute
	for form, want := range map[string][]string{
		"size: 1m":                         {window(2, now, 2)},
		"gap: 1m":                          {window(2, now, 2)},
		"size: 2m, slide: 1m":              {window(2, now-time.Minute, 2), window(2, now, 2)},
		"size: 2m, slide: 1m, state: open": {window(2, now-time.Minute, 2), window(2, now, 2)},
	} {
		l := newTimeline(t, countingWindow(form+", time: ts"))
		l.push(now, timed(now), timed(now+3*time.Hour))
		l.closeAll(now, timed(now))
		l.push(later, timed(later))
		l.wantWindows(want...)
	}
}

func TestClosingTheWindowsOfAnOldFileLeavesTodayOpen(t *testing.T) {
	const now = 10*24*time.Hour + time.Hour
	for _, form := range []string{"size: 1d", "gap: 1d"} {
		l := newTimeline(t, countingWindow(form+", time: ts"))
		l.closeAll(now, timed(0))
		l.push(now, timed(now-time.Second))
		l.wantWindows(window(1, 0, 1))
	}
}

func TestIdleDoesNotCarryARequestedWatermarkAheadOfTheClock(t *testing.T) {
	l := newTimeline(t, countingWindow("size: 1h, time: ts, idle: 1m"))
	l.closeAll(10*time.Hour, timed(10*time.Hour), timed(12*time.Hour))
	l.wantDue((13 * time.Hour).Microseconds())
	l.tickAfter(0, 12*time.Hour)
	l.wantWindows(window(1, 10*time.Hour, 1))
	l.tickAfter(0, 13*time.Hour)
	l.wantWindows(window(1, 10*time.Hour, 1), window(3, 12*time.Hour, 1))
}

func TestOutageIsNotIdleness(t *testing.T) {
	const s, pushed = time.Second, 100 * time.Hour
	for name, c := range map[string]struct {
		form   string
		uptime []time.Duration
		// closes is when the window does, if the last period goes on.
		closes time.Duration
	}{
		"no outage":                        {"size: 1m", []time.Duration{0, pushed}, pushed + 60*s},
		"the watermark stands still in it": {"size: 1m", []time.Duration{0, pushed + 20*s, pushed + 500*s, 0}, pushed + 540*s},
		"producers get idle again":         {"gap: 1s", []time.Duration{0, pushed + 9*s, pushed + 500*s, 0}, pushed + 510*s},
		"but less after a short one":       {"gap: 1s", []time.Duration{0, pushed + 9*s, pushed + 11*s, 0}, pushed + 14*s},
		"a second one adds to that":        {"gap: 1s", []time.Duration{0, pushed, pushed + 500*s, pushed + 504*s, pushed + 505*s, 0}, pushed + 512*s},
		"one before the push is nothing":   {"size: 1m", []time.Duration{0, time.Hour, pushed - s, 0}, pushed + 60*s},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTimeline(t, countingWindow(c.form+", time: ts, idle: 10s"))
			l.push(pushed, timed(0))
			c.uptime[len(c.uptime)-1] = c.closes - 1
			l.tickAfter(c.uptime...)
			l.wantWindows()
			c.uptime[len(c.uptime)-1] = c.closes
			l.tickAfter(c.uptime...)
			l.wantWindows(window(3, 0, 1))
		})
	}
}

func TestTickThatKnowsOfNoUptimeClosesNothingByIdle(t *testing.T) {
	l := newTimeline(t, countingWindow("size: 1m, time: ts, idle: 10s"))
	l.push(time.Hour, timed(0))
	l.run(2*time.Hour, &Batch{Tick: true, Uptime: Uptime{}})
	l.wantWindows()
}

func TestWindowsFollowAClockThatIsSetBack(t *testing.T) {
	const now, ahead, later = time.Hour, time.Hour + year, time.Hour + 5*time.Minute
	for _, form := range []string{"size: 1m", "gap: 1m", "size: 1m, time: ts", "gap: 1m, time: ts, idle: 1m", "size: 1m, time: ts, ahead: 1h"} {
		l := newTimeline(t, countingWindow(form))
		l.push(now, timed(now))
		l.push(ahead, timed(ahead), timed(ahead))
		l.setBack(ahead, now)
		l.push(now, timed(now), timed(now), timed(now))
		l.push(later, timed(later))
		l.wantWindows(window(2, now, 1), window(3, ahead, 2), window(5, now, 3))
	}
}

func TestSettingTheClockBackCountsNoTupleTwiceInASlidingWindow(t *testing.T) {
	const m = time.Minute
	l := newTimeline(t, countingWindow("size: 3m, slide: 1m"))
	l.push(60*m, timed(0))
	l.run(61*m, &Batch{Tick: true})
	l.setBack(61*m, 60*m)
	l.run(70*m, &Batch{Tick: true})
	l.wantWindows(window(2, 58*m, 1), window(3, 59*m, 1), window(3, 60*m, 1))
}

func TestSettingTheClockBackWithinAWindowLeavesItOpen(t *testing.T) {
	for _, form := range []string{"size: 1d", "size: 1d, time: ts", "gap: 1d"} {
		l := newTimeline(t, countingWindow(form))
		l.push(2*time.Hour, timed(2*time.Hour))
		l.setBack(2*time.Hour, time.Hour)
		l.push(time.Hour, timed(time.Hour))
		l.push(year, timed(year))
		if out := l.feeds["out"]; len(out) != 1 || !strings.HasSuffix(out[0], `"n":2}`) {
			t.Errorf("%s: got %q, want one window of 2", form, out)
		}
	}
}

func TestSettingTheClockBackEmptiesWindowsDownstreamToo(t *testing.T) {
	l := newTimeline(t, oneStream("{ts: timestamp}", `[{window: {size: 1m, values: {n: count(*)}}}, {map: {at: window_start, n: n}},
		{window: {size: 1h, time: at, values: {n: sum(n)}}}, {project: [n]}, {output: out}]`))
	l.push(year, timed(0), timed(0))
	l.setBack(year, time.Hour)
	l.wantWindows(`2 {"n":2}`)
}

func TestDedupeMakesDeadLettersOfTuplesWithoutAKey(t *testing.T) {
	p := mustPlan(t, oneStream("{a: text or null, b: int or null, note: text}",
		`[{parallelism_hint: 2}, {dedupe: {key: [a, b], within: 1h}}, {aggregate: {n: count(*)}}, {output: out}]`), nil)
	db := newCommitted(t)
	e := New(p, db, Options{})
	for id := 1; id <= 2; id++ {
		if err := e.Run(t.Context(), batchOf(t, p, id, `{"s": [{"note": "kept"}, {"a": "x", "note": ""}, {"b": 1, "note": ""}, {"b": 1, "note": ""}]}`)); err != nil {
			t.Fatal(err)
		}
	}
	changes := e.Take()
	db.apply(changes)
	wantLines(t, "passed on", db.feeds["out"], `1 {"n":2}`, `2 {"n":0}`)
	if letters := db.feeds[DeadLetterFeed]; len(letters) != 2 || !strings.Contains(letters[1], `"code":"invalid"`) || !strings.Contains(letters[1], "kept") {
		t.Errorf("got the dead letters %q, want the first tuple of each batch, whole", letters)
	}
	if duplicates := e.flow.countDuplicates(changes.Steps); duplicates != 4 {
		t.Errorf("%d duplicates are counted, want 4", duplicates)
	}
}

func TestDedupeTakesJSONNullForNoKey(t *testing.T) {
	l := newTimeline(t, oneStream("{payload: json}", `[{map: {id: "payload->'id'"}}, {dedupe: {key: [id], within: 1h}}, {output: out}]`))
	l.push(0, `{"payload": {"id": null}}`, `{"payload": {"id": null}}`, `{"payload": {}}`, `{"payload": {"id": "null"}}`)
	wantLines(t, "passed on", l.feeds["out"], `1 {"id":"null"}`)
	if letters := l.feeds[DeadLetterFeed]; len(letters) != 3 {
		t.Errorf("got the dead letters %q, want 3", letters)
	}
}
