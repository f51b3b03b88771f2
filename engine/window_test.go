package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// timeline runs each batch on a new engine, at a chosen time.
type timeline struct {
	*committed
	t    *testing.T
	plan *plan.Plan
	last int
}

func newTimeline(t *testing.T, document string) *timeline {
	return &timeline{committed: newCommitted(t), t: t, plan: mustPlan(t, document, testOperators())}
}

func (l *timeline) run(now time.Duration, batch *Batch) {
	l.t.Helper()
	l.last++
	batch.ID, batch.Now = BatchID(l.last), now.Microseconds()
	e := New(l.plan, l.committed, Options{})
	if err := e.Run(l.t.Context(), batch); err != nil {
		l.t.Fatal(err)
	}
	l.apply(e.Take())
}

func (l *timeline) push(now time.Duration, tuples ...string) {
	l.t.Helper()
	l.run(now, batchOf(l.t, l.plan, 0, `{"s": [`+strings.Join(tuples, ",")+`]}`))
}

func (l *timeline) wantDue(want int64) {
	l.t.Helper()
	if due, err := New(l.plan, l.committed, Options{}).NextDue(l.t.Context()); err != nil || due != want {
		l.t.Fatalf("the next window is due at %d (%v), want %d", due, err, want)
	}
}

func at(ts string) string { return `{"ts": "` + ts + `"}` }

func TestTickMovesTheWatermarkOfAWindowDownstream(t *testing.T) {
	l := newTimeline(t, `
sources: {s: {fields: {n: int}}}
streams:
  minutes:
    from: s
    steps:
      - window: {size: 10s, values: {n: sum(n)}}
      - map: {at: window_start, n: n}
      - window: {size: 1m, time: at, idle: 1h, values: {n: sum(n)}}
      - project: [n]
      - output: minutes`)
	l.push(3*time.Second, `{"n": 5}`)
	l.run(10*time.Second, &Batch{Tick: true})
	l.push(63*time.Second, `{"n": 7}`)
	wantLines(t, "before the second minute is seen", l.feeds["minutes"])
	l.run(70*time.Second, &Batch{Tick: true})
	wantLines(t, "minutes", l.feeds["minutes"], `4 {"n":5}`)
	l.wantDue((70*time.Second + time.Hour).Microseconds())
}

func TestTickRunsOnlyDueWindowsAndWhatFollows(t *testing.T) {
	l := newTimeline(t, `
sources: {s: {fields: {n: int}}}
streams:
  soon: {from: s, steps: [{window: {size: 10s, values: {n: sum(n)}}}, {aggregate: {n: sum(n)}}, {output: soon}]}
  later: {from: s, steps: [{window: {gap: 1m, values: {n: sum(n)}}}, {aggregate: {n: sum(n)}}, {output: later}]}
  beside: {from: s, steps: [{aggregate: {n: count(*)}}, {output: beside}]}`)
	l.wantDue(Never)
	l.push(3*time.Second, `{"n": 5}`)
	l.wantDue(10e6)
	l.run(11*time.Second, &Batch{Tick: true})
	l.wantDue(63e6)
	l.run(63*time.Second, &Batch{Tick: true})
	l.wantDue(Never)
	wantLines(t, "soon", l.feeds["soon"], `1 {"n":0}`, `2 {"n":5}`)
	wantLines(t, "later", l.feeds["later"], `1 {"n":0}`, `3 {"n":5}`)
	wantLines(t, "beside", l.feeds["beside"], `1 {"n":1}`)
}

func TestIdleMovesTheWatermarkOnWithTheClock(t *testing.T) {
	l := newTimeline(t, oneStream("{ts: timestamp}", `[{window: {size: 1m, time: ts, lateness: 5s, idle: 10s, state: open, values: {n: count(*)}}}, {output: out}]`))
	l.push(time.Hour, at("1969-12-31T23:59:59Z"), at("1970-01-01T00:00:03Z"))
	l.wantDue((time.Hour + 10*time.Second).Microseconds())
	l.run(time.Hour+10*time.Second, &Batch{Tick: true})
	wantLines(t, "closed", l.feeds["out"], `2 {"window_start":"1969-12-31T23:59:00Z","window_end":"1970-01-01T00:00:00Z","n":1}`)
	wantLines(t, "open", l.state(l.plan.State("open")), `1 {"window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:01:00Z","n":1}`)
	l.wantDue((time.Hour + 62*time.Second).Microseconds())
}

func TestWrongTimesAreDeadLettersAndCloseNothing(t *testing.T) {
	l := newTimeline(t, oneStream("{ts: timestamp or null}", `[{window: {size: 1m, time: ts, values: {n: count(*)}}}, {project: [n]}, {output: out}]`))
	l.push(time.Hour, at("1970-01-01T00:05:00Z"), at("1971-01-01T00:00:00Z"), `{}`, at("0001-01-01T00:00:00Z"))
	l.wantDue(Never)
	l.push(time.Hour, at("1970-01-01T00:04:59Z"), at("1970-01-01T00:05:01Z"))
	for i, code := range []string{CodeAhead, CodeInvalid, CodeInvalid, CodeLate} {
		if letters := l.feeds[DeadLetterFeed]; len(letters) != 4 || !strings.Contains(letters[i], `"code":"`+code) {
			t.Fatalf("dead letter %d is not %s: %q", i, code, letters)
		}
	}
	byHand := batchOf(t, l.plan, 0, `{"s": []}`)
	byHand.Watermark = new(column.MaxTimestamp)
	l.run(time.Hour, byHand)
	l.push(time.Hour, at("1970-01-02T01:00:00Z"))
	wantLines(t, "closed", l.feeds["out"], `3 {"n":2}`)
	if len(l.feeds[DeadLetterFeed]) != 4 {
		t.Fatalf("ahead did not bound the watermark: %q", l.feeds[DeadLetterFeed])
	}
}

func TestGeneralAggregatorInGoSpansBatches(t *testing.T) {
	l := newTimeline(t, oneStream("{w: text}", `[{window: {count: 3, values: {c: changes(w)}}}, {output: out}]`))
	l.push(0, `{"w": "a"}`, `{"w": "a"}`)
	l.push(0, `{"w": "bc"}`)
	wantLines(t, "output", l.feeds["out"], `2 {"c_word":"a","c_n":1}`, `2 {"c_word":"bc","c_n":2}`, `2 {"c_word":"batch","c_n":2}`)
}

func TestWindowsTakeArgumentsTooLargeToComputeTogether(t *testing.T) {
	for _, form := range []string{"count: 12", "gap: 1s", "size: 2s, slide: 1s, state: open"} {
		l := newTimeline(t, oneStream("{n: int}", `[{explode: {i: "generate_series(1, n)"}},
			{window: {`+form+`, values: {n: count(*), v: "count(repeat('x', 2000000 + i))"}}}, {project: [n, v]}, {output: out}]`))
		l.push(0, `{"n": 12}`)
		l.run(time.Second, &Batch{Tick: true})
		if out := l.feeds["out"]; len(out) != 1 || !strings.HasSuffix(out[0], `{"n":12,"v":12}`) {
			t.Errorf("%s: got %q", form, out)
		}
	}
}

func TestClosedWindowsFreeTheirMemory(t *testing.T) {
	for _, form := range []string{"size: 2s", "size: 4s, slide: 1s", "gap: 2s"} {
		p := mustPlan(t, oneStream("{n: int}", fmt.Sprintf(
			`[{explode: {k: "generate_series(n * 50, n * 50 + 99)"}}, {group_by: [k]}, {window: {%s, values: {n: count(*)}}}, {aggregate: {n: sum(n)}}]`, form)), nil)
		db := newCommitted(t)
		e := New(p, db, Options{})
		for id := 1; id <= 300; id++ {
			batch := batchOf(t, p, id, fmt.Sprintf(`{"s": [{"n": %d}]}`, id))
			batch.Now = int64(id) * 1e6
			if err := e.Run(t.Context(), batch); err != nil {
				t.Fatal(err)
			}
			if id%3 == 0 {
				db.apply(e.Take())
				e.Confirm()
			}
		}
		if rows := len(db.rows[p.States[0].Name]); e.CacheBytes() > 400_000 || rows == 0 || rows > 400 {
			t.Errorf("%s: %d bytes cached, %d rows stored", form, e.CacheBytes(), rows)
		}
	}
}

func TestHistoryHasAVersionForEachBatch(t *testing.T) {
	p := mustPlan(t, oneStream("{k: text, v: int}", `[{partition_persist: {state: t, key: [k], values: [v], delete_if: v = 0, history: 1d}}]`), nil)
	e := New(p, newCommitted(t), Options{})
	for i, v := range []int{7, 8, 0} {
		if err := e.Run(t.Context(), batchOf(t, p, i+1, fmt.Sprintf(`{"s": [{"k": "a", "v": 1}, {"k": "a", "v": %d}]}`, v))); err != nil {
			t.Fatal(err)
		}
	}
	changes := e.Take().States[0]
	got := fmt.Sprint(changes.Versions.BatchIDs, changes.Versions.Cols[1].Ints[:2], changes.Versions.Gone, changes.Inserts.Len)
	wantLines(t, "versions", []string{got}, "[1 2 3] [7 8] [false false true] 0")
}

func TestRollupMergesAccumulators(t *testing.T) {
	l := newTimeline(t, oneStream("{site: text, day: int, user: text, ms: int}", `[{group_by: [site, day]}, {persistent_aggregate: {state: t, ttl: 1h, values: {
		users: count(distinct user), about: approx_count_distinct(user), mean: avg(ms)::int, slowest: "approx_percentile(ms, 1)",
		latest: last(user), tagged: site || count(*), dated: day + count(*)}}}]`))
	visit := func(site string, day int, user string, ms int) string {
		return fmt.Sprintf(`{"site": %q, "day": %d, "user": %q, "ms": %d}`, site, day, user, ms)
	}
	l.push(0, visit("a", 1, "expired", 1000))
	l.push(time.Hour, visit("a", 1, "u", 10), visit("a", 1, "u", 10), visit("a", 2, "u", 40), visit("b", 2, "v", 5))
	state := l.plan.State("t")
	for want, kept := range map[string][]int{
		`{"site":"a","users":1,"about":1,"mean":20,"slowest":40,"latest":null,"tagged":"a3","dated":null}`: {0},
		`{"users":2,"about":2,"mean":16,"slowest":40,"latest":null,"tagged":null,"dated":null}`:            {},
	} {
		rollup := NewRollup(state, kept, 2, 0)
		rollup.Add(l.all(state).Rows())
		rollup.AddMembers(0, l.all(state.Sets[0]).Rows())
		schema, table, err := rollup.Result()
		if err != nil {
			t.Fatal(err)
		}
		wantLines(t, "roll-up", []string{string(codec.AppendTuple(nil, schema, table.Cols, 0))}, want)
	}
}
