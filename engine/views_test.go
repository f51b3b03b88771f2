package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// viewRun runs a view called v, with a new engine for each batch.
type viewRun struct {
	t       *testing.T
	plan    *plan.Plan
	db      *committed
	batches int
	now     time.Time
}

func newViewRun(t *testing.T, source, sql string) *viewRun {
	p := mustPlan(t, fmt.Sprintf("sources: {s: %s}\nviews:\n  v: |\n    %s", source, sql), nil)
	return &viewRun{t: t, plan: p, db: newCommitted(t), now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
}

func (r *viewRun) push(tuples ...string) *viewRun {
	r.t.Helper()
	r.batches++
	batch, e := batchOf(r.t, r.plan, r.batches, `{"s": [`+strings.Join(tuples, ",")+`]}`), New(r.plan, r.db, Options{})
	batch.Now, batch.Tick = r.now.UnixMicro(), len(tuples) == 0
	if err := e.Run(r.t.Context(), batch); err != nil {
		r.t.Fatal(err)
	}
	r.db.apply(e.Take())
	return r
}

func (r *viewRun) rows() (rows []string) {
	fields, shown := r.plan.State("v").Visible()
	stored := r.db.all(r.plan.State("v"))
	for row := range stored.Len {
		rows = append(rows, string(codec.AppendTuple(nil, fields, column.Pick(stored.Cols, shown), row)))
	}
	return slices.Sorted(slices.Values(rows))
}

func (r *viewRun) has(want ...string) *viewRun {
	r.t.Helper()
	wantLines(r.t, fmt.Sprint("after batch ", r.batches), r.rows(), want...)
	return r
}

func (r *viewRun) fails(failing int64, letters int) *viewRun {
	r.t.Helper()
	got := int64(0)
	if progress := r.db.all(r.plan.Views[0].Progress); progress.Len > 0 {
		got = progress.Cols[plan.Failing].Ints[0]
	}
	if written := r.db.feeds[DeadLetterFeed]; got != failing || len(written) != letters {
		r.t.Fatalf("after batch %d, %d rows fail, want %d; dead letters: %v, want %d", r.batches, got, failing, written, letters)
	}
	return r
}

func TestAWithdrawalIsExact(t *testing.T) {
	newViewRun(t, "{key: [id], fields: {id: int, f: float, d: decimal}}", "select sum(f) as f, stddev_pop(f) = 0 as even, sum(d) as d from s").
		push(`{"id": 1, "f": 1e20, "d": 0.001}`, `{"id": 2, "f": 0.1, "d": 2}`).has(`{"f":100000000000000000000,"even":false,"d":2.001}`).
		push(`{"id": 1, "f": 0.1, "d": 1.5}`).has(`{"f":0.2,"even":true,"d":3.5}`)
}

func TestARowIsLeftOutForAsLongAsItFails(t *testing.T) {
	const source = "{key: [id], delete_if: n < 0, fields: {id: int, n: int}}"
	newViewRun(t, source, "select sum(12 / n) as total from s").
		push(`{"id": 1, "n": 0}`, `{"id": 2, "n": 4}`, `{"id": 3, "n": 0}`).has(`{"total":3}`).fails(2, 2).
		push(`{"id": 1, "n": 6}`).has(`{"total":5}`).fails(1, 2).
		push(`{"id": 3, "n": -1}`).has(`{"total":5}`).fails(0, 2)
	newViewRun(t, source, "select id, (select id from s other where other.n = s.id) as follower from s").
		push(`{"id": 1, "n": 2}`, `{"id": 2, "n": 2}`).has(`{"id":1,"follower":null}`).fails(1, 1).
		push(`{"id": 2, "n": 1}`).has(`{"id":1,"follower":2}`, `{"id":2,"follower":1}`).fails(0, 1)
}

func TestATotalFailsForAsLongAsItOverflows(t *testing.T) {
	const huge = "60000000000000000000000000000000000000"
	row := func(id int, d string) string { return fmt.Sprintf(`{"id": %d, "d": %s}`, id, d) }
	newViewRun(t, "{key: [id], fields: {id: int, d: decimal}}", "select sum(d) from s").
		push(row(1, huge), row(2, huge)).has().fails(1, 1).push(row(3, "1")).has().fails(1, 1).
		push(row(2, "-1")).has(`{"sum":`+huge+`}`).fails(0, 1)
	newViewRun(t, "{key: [id], fields: {id: int, d: decimal}}", "select sum(d) over (order by id) from s").
		push(row(1, huge), row(2, huge), row(3, "-"+huge)).has(`{"sum":`+huge+`}`, `{"sum":`+huge+`}`).fails(1, 1).
		push(row(1, "0")).has(`{"sum":0}`, `{"sum":0}`, `{"sum":`+huge+`}`).fails(0, 1)
	newViewRun(t, "{fields: {id: int, d: decimal}}", "select id, sum(d) from s group by id").
		push(row(1, huge), row(1, huge)).has(`{"id":1,"sum":null}`).fails(1, 1).push(row(1, "1")).fails(1, 1).
		push(row(1, "-1"), row(1, "-"+huge)).has(`{"id":1,"sum":`+huge+`}`).fails(0, 1)
}

func TestAFinalRowStaysInViews(t *testing.T) {
	r := newViewRun(t, "{key: [id], final_after: 1h, fields: {id: int, n: int}}", "select id, n from s")
	r.push(`{"id": 1, "n": 1}`).push(`{"id": 1, "n": 2}`).has(`{"id":1,"n":2}`)
	r.now = r.now.Add(2 * time.Hour)
	r.push().has(`{"id":1,"n":2}`).push(`{"id": 1, "n": 2}`).has(`{"id":1,"n":2}`, `{"id":1,"n":2}`)
}

func TestRowsEnterAndLeaveWithTheClock(t *testing.T) {
	for condition, holds := range map[string]func(id int, at, now time.Time) bool{
		"at > now() - interval '2 days'":                func(_ int, at, now time.Time) bool { return at.After(now.AddDate(0, 0, -2)) },
		"now() - at <= interval '48 hours'":             func(_ int, at, now time.Time) bool { return now.Sub(at) <= 48*time.Hour },
		"at + interval '1 day' < now()":                 func(_ int, at, now time.Time) bool { return at.AddDate(0, 0, 1).Before(now) },
		"at between now() - interval '1 day' and now()": func(_ int, at, now time.Time) bool { return !at.Before(now.AddDate(0, 0, -1)) && !at.After(now) },
		"id = 3 or at > now() - interval '1 month'": func(id int, at, now time.Time) bool {
			first := time.Date(now.Year(), now.Month(), 1, now.Hour(), 0, 0, 0, time.UTC)
			monthAgo := first.AddDate(0, -1, min(now.Day(), first.AddDate(0, 0, -1).Day())-1)
			return id == 3 || at.After(monthAgo)
		},
		"at::date = current_date":          func(_ int, at, now time.Time) bool { return at.YearDay() == now.YearDay() },
		"at >= date_trunc('month', now())": func(_ int, at, now time.Time) bool { return at.Month() >= now.Month() },
	} {
		t.Run(condition, func(t *testing.T) {
			r, random := newViewRun(t, "{key: [id], fields: {id: int, at: timestamp}}", "select id from s where "+condition), rand.New(rand.NewPCG(1, 2))
			times := map[int]time.Time{}
			for range 80 {
				r.now = r.now.Add(time.Duration(random.IntN(5)) * 6 * time.Hour)
				var tuples, want []string
				for range random.IntN(3) {
					id := random.IntN(10)
					times[id] = r.now.Add(time.Duration(random.IntN(25)-oneOf(random, 12, 12, 130)) * 6 * time.Hour)
					tuples = append(tuples, fmt.Sprintf(`{"id": %d, "at": %q}`, id, times[id].Format(time.RFC3339)))
				}
				for id := range 10 {
					if at, exists := times[id]; exists && holds(id, at, r.now) {
						want = append(want, fmt.Sprintf(`{"id":%d}`, id))
					}
				}
				r.push(tuples...).has(want...)
			}
		})
	}
}

func TestWhatHasLeftForGoodIsNotStored(t *testing.T) {
	r := newViewRun(t, "{fields: {at: timestamp}}", "select count(*) as n from s where at > now() - interval '1 hour'")
	var tuples []string
	for second := range 3000 {
		tuples = append(tuples, fmt.Sprintf(`{"at": %q}`, r.now.Add(-time.Duration(second)*time.Second).Format(time.RFC3339)))
	}
	r.push(tuples...).has(`{"n":3000}`)
	if due, err := New(r.plan, r.db, Options{}).NextDue(t.Context()); err != nil || due != r.now.Add(601*time.Second).UnixMicro() {
		t.Errorf("a tick is due at %v (%v), and not when the oldest row leaves", time.UnixMicro(due).UTC(), err)
	}
	r.now = r.now.Add(time.Hour)
	r.push().has(`{"n":0}`)
	if blobs := len(r.db.rows["views.v 1 clock"]); blobs != 1 {
		t.Errorf("the clock's table has %d rows, want only its place", blobs)
	}
}

// With 20,000 rows in one group, the trees have three levels.
func TestACorrectionReadsLittleOfALargeGroup(t *testing.T) {
	const rows = 20_000
	for sql, want := range map[string]string{
		"select max(n) as v from s":                                                          `{"v":19998}`,
		"select count(distinct n) as v from s":                                               `{"v":19999}`,
		"select percentile_disc(1) within group (order by n) as v from s":                    `{"v":19998}`,
		"select n as v from s order by n desc limit 1":                                       `{"v":19998}`,
		"select min(step) as v from (select n - lag(n) over (order by id) as step from s) t": `{"v":-19998}`,
		"select count(*) as v from s join s other on other.id = s.n where other.n = 0":       `{"v":2}`,
	} {
		r := newViewRun(t, "{key: [id], fields: {id: int, n: int}}", sql)
		for part := range slices.Chunk(rand.New(rand.NewPCG(3, 4)).Perm(rows), rows/4) {
			var tuples []string
			for _, id := range part {
				tuples = append(tuples, fmt.Sprintf(`{"id": %d, "n": %[1]d}`, id))
			}
			r.push(tuples...)
		}
		before := map[string]map[string]storedRow{}
		for name, table := range r.db.rows {
			before[name] = maps.Clone(table)
		}
		r.db.reads = 0
		r.push(fmt.Sprintf(`{"id": %d, "n": 0}`, rows-1))
		reads, written := r.db.reads, 0
		for name, table := range r.db.rows {
			for key, row := range table {
				if before[name][key] != row {
					written++
				}
			}
		}
		if r.has(want); reads > 30 || written > 15 {
			t.Errorf("%s: one correction made %d reads, and wrote %d rows", sql, reads, written)
		}
	}
}

func TestAViewReadsTheIntervalsOfAnother(t *testing.T) {
	newViewRun(t, "{fields: {hours: int}}", "select max(length) from lengths\n  lengths: select interval '1 hour' * hours as length from s").
		push(`{"hours": 100}`, `{"hours": 99}`).has(`{"max":"100:00:00"}`)
}

func TestAViewDividesTheCountsOfAnotherAsIntegers(t *testing.T) {
	newViewRun(t, "{fields: {n: int}}", "select hits / 2 as pairs from counted\n  counted: select sum(1) as hits from s").
		push(`{"n": 1}`, `{"n": 1}`, `{"n": 1}`).has(`{"pairs":1}`)
}

func TestAGroupCanChangeAFieldThatDependsOnItsKey(t *testing.T) {
	newViewRun(t, "{key: [id], fields: {id: int, name: text}}", "select id, name, count(*) as n from s group by id").
		push(`{"id": 1, "name": "a"}`).push(`{"id": 1, "name": "b"}`, `{"id": 1, "name": "c"}`).has(`{"id":1,"name":"c","n":1}`)
}
