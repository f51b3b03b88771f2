package jobs

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func logging(fields string) string {
	return "name: t\nsources: {in: {fields: {" + fields + "}}, other: {fields: {x: int}}}\nstreams: {s: {from: in, steps: [{aggregate: {n: count(*)}}, {output: out}]}}\n"
}

func (n server) tryTuples(request read.TuplesRequest) (*read.TuplePage, error) {
	request.Topology, request.Source, request.Fresh, request.Timeout = "t", "in", true, patience
	if request.Limit == 0 {
		request.Limit = 1000
	}
	return n.Reads.ReadTuples(n.t.Context(), request)
}

func (n server) tuplePage(request read.TuplesRequest) *read.TuplePage {
	n.t.Helper()
	page, err := n.tryTuples(request)
	check(n.t, err)
	return page
}

// itemsOf returns each item as its batch, a colon, and its tuple.
func itemsOf(rows column.Rows) (items []string) {
	for _, row := range rows.Sel {
		items = append(items, fmt.Sprintf("%d:%s", rows.Cols[0].Ints[row], rows.Cols[1].Text(int(row))))
	}
	return items
}

func codesOf(gaps []read.Gap) (codes []string) {
	for _, gap := range gaps {
		codes = append(codes, fmt.Sprintf("%s=%d-%d", gap.Code, gap.FirstID, gap.LastID))
	}
	return codes
}

type itemExporter struct{ items []string }

func (*itemExporter) Start(read.Head) error { return nil }
func (e *itemExporter) Write(rows column.Rows) error {
	e.items = append(e.items, itemsOf(rows)...)
	return nil
}

// tuples returns the gaps of an export and then its items, once it has checked that the pages have the same items.
func (n server) tuples(request read.TuplesRequest) string {
	n.t.Helper()
	var paged, gaps []string
	for paging := request; ; {
		page := n.tuplePage(paging)
		paged = append(paged, itemsOf(page.Items.Rows())...)
		if paging.Cursor = page.Cursor; page.Cursor == "" {
			break
		}
	}
	var exported itemExporter
	request.Topology, request.Source, request.Limit = "t", "in", 0
	check(n.t, n.Reads.ExportTuples(n.t.Context(), request, func(all []read.Gap) { gaps = codesOf(all) }, &exported))
	want(n.t, strings.Join(paged, " "), strings.Join(exported.items, " "))
	return strings.Join(append(gaps, paged...), " ")
}

func matching(where string) read.TuplesRequest {
	return read.TuplesRequest{Filter: filter.Filter{Where: where}}
}

func TestTuplesAreThoseThatWerePushed(t *testing.T) {
	t.Parallel()
	type tuple struct {
		batchID store.BatchID
		key     string
		n       int
	}
	const batchSize = 70
	n, r := startWith(t, logging("key: text, n: int")+fmt.Sprintln("batch_size:", batchSize)), rand.New(rand.NewPCG(1, 18))
	var pushed []tuple
	var last store.BatchID
	for range 25 {
		var own []string
		for i := range []int{0, 1, 30, 70, 200}[r.IntN(5)] {
			pushed = append(pushed, tuple{last + 1 + store.BatchID(i/batchSize), fmt.Sprint("k", r.IntN(4)), len(pushed)})
			own = append(own, fmt.Sprintf(`{"key":%q,"n":%d}`, pushed[len(pushed)-1].key, len(pushed)-1))
		}
		request := pushOf(fmt.Sprintf(`{"other":[%s{"x":1}],"in":[%s]}`, strings.Repeat(`{"x":1},`, r.IntN(150)), strings.Join(own, ",")), waiting)
		request.Source = ""
		last = n.send(request).BatchID
	}
	for range 30 {
		request, low, key := read.TuplesRequest{Limit: 20 + r.IntN(200), FromBatch: store.BatchID(r.IntN(20))}, r.IntN(len(pushed)), fmt.Sprint("k", r.IntN(5))
		request.ToBatch = new(request.FromBatch + store.BatchID(r.IntN(int(last))))
		chooses := []func(tuple) bool{
			func(tuple) bool { return true },
			func(t tuple) bool { return t.key == key || t.key == "k0" },
			func(t tuple) bool { return t.n >= low && t.n < low+300 && t.n%2 == 0 },
			func(t tuple) bool { return t.key == key && (t.n < 10 || t.n > low) },
		}
		choice := r.IntN(len(chooses))
		request.Filter = []filter.Filter{
			{},
			{Equal: map[string][]string{"key": {key, "k0"}}},
			{Where: fmt.Sprintf("n >= %d and n < %d.5 and n %% 2 = 0", low, low+299)},
			{Tenant: filter.Tenant{"key": key}, Where: fmt.Sprintf("n < 10 or n > %d", low)},
		}[choice]
		if r.IntN(3) == 0 {
			request.SearchTime = time.Nanosecond // Each page then ends as soon as it has moved.
		}
		var wanted []string
		for _, each := range pushed {
			if chooses[choice](each) && request.FromBatch <= each.batchID && each.batchID <= *request.ToBatch {
				wanted = append(wanted, fmt.Sprintf(`%d:{"key":%q,"n":%d}`, each.batchID, each.key, each.n))
			}
		}
		want(t, n.tuples(request), strings.Join(wanted, " "))
	}
}

func TestALongSearchForTuplesEndsWithACursor(t *testing.T) {
	t.Parallel()
	n := startWith(t, logging("n: int"))
	n.push(strings.Repeat(`{"n":1}`, 10_000) + `{"n":2}`)
	request := matching("n % 2 = 0")
	want(t, n.tuplePage(request).Items.Len, 1)
	request.SearchTime = time.Nanosecond
	first := n.tuplePage(request)
	want(t, first.Items.Len == 0 && first.Cursor != "", true)
	want(t, n.tuples(request), `1:{"n":2}`)
}

func TestTuplesAreOnlyThoseThatWereRun(t *testing.T) {
	t.Parallel()
	n := startCalling(t, Config{}, func(n int64) {
		if n < 0 {
			panic("negative")
		}
	})
	request := pushOf(`{"key":"a","n":1}{"key":"a","n":-1}{"key":"a","n":"x"}{"key":"a","n":3}`, waiting)
	request.SkipInvalid = true
	n.send(request)
	page, err := n.Reads.ReadTuples(t.Context(), read.TuplesRequest{Topology: "t", Source: "in", Limit: 10})
	check(t, err)
	want(t, fmt.Sprint(page.BatchID, itemsOf(page.Items.Rows())), `1 [1:{"key":"a","n":1}]`)
	n.skip(2)
	want(t, n.tuples(read.TuplesRequest{}), `skipped=2-2 1:{"key":"a","n":1} 3:{"key":"a","n":3}`)
	want(t, n.tuples(read.TuplesRequest{FromBatch: 3}), `3:{"key":"a","n":3}`)
}

func TestTuplesOfADamagedLogAreAnErrorUnlessSkipped(t *testing.T) {
	t.Parallel()
	const damage = `UPDATE tine.job_1_log SET data = set_bit(data, 99, 1 - get_bit(data, 99)) WHERE last_id = `
	n := startWith(t, logging("n: int"))
	n.order(n.Catalog.Pause)
	for i := range 4 {
		n.push(fmt.Sprintf(`{"n":%d}`, i+1))
	}
	n.session(damage + "1")
	n.order(n.Catalog.Resume)
	wantError(t, n.jobs.Cached("t").Await(t.Context(), 1, patience), joberr.ErrTimeout, "cannot be read")
	n.skip(1)
	want(t, n.tuples(read.TuplesRequest{}), `skipped=1-1 2:{"n":2} 3:{"n":3} 4:{"n":4}`)
	n.session(damage + "4")
	_, err := n.tryTuples(read.TuplesRequest{})
	wantError(t, err, joberr.ErrCorrupt, "batch 4 cannot be read from the log: its checksum")
	n.session(`DELETE FROM tine.job_1_log WHERE last_id = 3`)
	_, err = n.tryTuples(read.TuplesRequest{})
	wantError(t, err, joberr.ErrCorrupt, "batch 3 cannot be read from the log: it is missing")
}

func TestTuplesByTimeAndAfterSweeps(t *testing.T) {
	t.Parallel()
	n := startWith(t, logging("n: int"))
	for i := range 5 {
		n.send(pushOf(fmt.Sprintf(`{"n":%d}{"n":0}`, i+1), waiting))
	}
	// Batch i was accepted 6 - i days ago.
	today := time.Now().UnixMicro()
	n.session(fmt.Sprintf(`UPDATE tine.job_1_log SET accepted_at = 'epoch'::timestamptz + %d * interval '1 microsecond' - (6 - last_id) * interval '24 hours'`, today))
	between := func(from, to, plus int64) string {
		request := matching("n > 0")
		request.FromTime, request.ToTime = new(today-(6-from)*column.MicrosPerDay+plus), new(today-(6-to)*column.MicrosPerDay+plus)
		return n.tuples(request)
	}
	want(t, between(2, 4, 0), `2:{"n":2} 3:{"n":3}`)
	want(t, between(2, 4, 1), `3:{"n":3} 4:{"n":4}`)
	want(t, between(-1, 1, 0)+between(6, 9, 0), "")

	early, late := n.tuplePage(read.TuplesRequest{Limit: 3}).Cursor, n.tuplePage(read.TuplesRequest{Limit: 8}).Cursor
	sweep := func(age time.Duration) {
		_, err := n.store.SweepLog(t.Context(), 1, store.Retention{Age: age, Bytes: 1 << 30})
		check(t, err)
	}
	sweep(84 * time.Hour)
	want(t, n.tuples(matching("n > 3")), `swept=1-2 4:{"n":4} 5:{"n":5}`)
	want(t, between(2, 4, 0), `swept=1-2 3:{"n":3}`)
	want(t, between(2, 4, 1), `3:{"n":3} 4:{"n":4}`)
	want(t, n.tuples(read.TuplesRequest{Cursor: late}), `5:{"n":5} 5:{"n":0}`)
	for _, gone := range []read.TuplesRequest{{Cursor: early}, {FromBatch: 2}} {
		_, err := n.tryTuples(gone)
		wantError(t, err, joberr.ErrGone, "from_batch=3")
	}

	// Once a clock has been set back, times are in no order.
	n.session(`UPDATE tine.job_1_log SET accepted_at = accepted_at - interval '48 hours' WHERE last_id = 5;
		INSERT INTO tine.clocks (job_id, set_back_batch, set_back_to) VALUES (1, 5, now()) ON CONFLICT (job_id) DO UPDATE SET set_back_batch = 5`)
	want(t, between(3, 4, 0), `3:{"n":3} 5:{"n":5}`)
	sweep(0)
	want(t, n.tuples(read.TuplesRequest{}), `swept=1-5`)
}

func TestTuplesOfEarlierVersionsHaveThePresentFields(t *testing.T) {
	t.Parallel()
	n := startWith(t, logging("n: int, code: int, gone: text"))
	n.send(pushOf(`{"n":1,"code":7,"gone":"x"}`, waiting))
	n.update(logging("who: {type: text, default: a}, n: decimal, code: text"), catalog.UpdateRequest{Discard: true})
	n.send(pushOf(`{"n":2.5,"code":"7"}`, waiting))
	const first, second = `1:{"who":"a","n":1,"code":7}`, `2:{"who":"a","n":2.5,"code":"7"}`
	want(t, n.tuples(matching("who = 'a'")), first+" "+second)
	want(t, n.tuples(matching("n < 1.5")), first)
	want(t, n.tuples(matching("n > 1.5")), second)
	want(t, n.tuples(matching("code = '7'")), "changed=1-1 "+second)
	want(t, n.tuples(read.TuplesRequest{Filter: filter.Filter{Tenant: filter.Tenant{"who": "a"}}}), "changed=1-1 "+second)
}

func TestATenantsWhereMeetsOnlyItsOwnTuples(t *testing.T) {
	t.Parallel()
	n := startWith(t, logging("key: text, n: int"))
	n.push(`{"key":"b","n":0}{"key":"a","n":1}{"key":"b","n":500}{"key":"a","n":2}`)
	request := read.TuplesRequest{Limit: 1, Filter: filter.Filter{Tenant: filter.Tenant{"key": "a"}, Where: "10 / n > 0"}}
	want(t, n.tuples(request), `1:{"key":"a","n":1} 1:{"key":"a","n":2}`)
	request.Cursor = n.tuplePage(request).Cursor
	request.Tenant = filter.Tenant{"key": "b"}
	_, err := n.tryTuples(request)
	wantError(t, err, joberr.ErrBadParameter, "a token with this where")

	// If this failed only where the chunk is not passed over, it would tell that some tenant has an n above 400.
	want(t, n.tuples(read.TuplesRequest{Filter: filter.Filter{Tenant: filter.Tenant{"key": "a"}, Where: "10 / (n - 1) > 0 and n > 400"}}), "")
	_, err = n.tryTuples(read.TuplesRequest{Filter: filter.Filter{Tenant: filter.Tenant{"customer": "a"}}})
	wantError(t, err, joberr.ErrForbidden, "has no such field")
}

func TestATupleCursorSkipsNothingOnceItsBatchIsRewritten(t *testing.T) {
	t.Parallel()
	n := startWith(t, logging("n: int"))
	n.create(strings.Replace(logging("n: int"), "name: t", "name: rewritten", 1))
	n.push(`{"n":1}{"n":2}{"n":3}{"n":4}{"n":5}{"n":6}`)
	cursor := n.tuplePage(read.TuplesRequest{Limit: 3}).Cursor
	// Only the last case repeats a tuple, since it has lost those on both sides of the cursor.
	for left, rest := range map[string]string{"3456": "456", "1234": "4", "2356": "56", "146": "46", "56": "56", "": "", "125": "125"} {
		var body, wanted strings.Builder
		for _, digit := range left {
			fmt.Fprintf(&body, `{"n":%c}`, digit)
		}
		for _, digit := range rest {
			fmt.Fprintf(&wanted, ` 1:{"n":%c}`, digit)
		}
		n.session(fmt.Sprint(`UPDATE tine.job_1_log SET data = r.data FROM tine.job_2_log r WHERE r.last_id = `, n.pushTo("rewritten", body.String()).BatchID))
		want(t, n.tuples(read.TuplesRequest{Cursor: cursor}), strings.TrimSpace(wanted.String()))
	}
}

func TestATupleCursorIsRefusedAfterARestoreOrADeletion(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	push := func() { n.send(pushOf(`{"key":"a","n":1} {"key":"b","n":1}`, waiting)) }
	push()
	restore := n.backUp()
	push()
	kept, lost := n.tuplePage(read.TuplesRequest{Limit: 1}).Cursor, n.tuplePage(read.TuplesRequest{Limit: 3}).Cursor
	restore()
	n = n.succeed()
	for pushes := range 2 {
		_, err := n.tryTuples(read.TuplesRequest{Cursor: lost})
		wantError(t, err, joberr.ErrGone, "gone back in time")
		want(t, n.tuplePage(read.TuplesRequest{Cursor: kept}).Items.Len, 1+2*pushes)
		push()
	}
	check(t, n.Catalog.Delete(t.Context(), "t", catalog.DeleteOptions{}))
	n.create(summing("{total: sum(n)}"))
	_, err := n.tryTuples(read.TuplesRequest{Cursor: kept})
	wantError(t, err, joberr.ErrBadParameter, "a deleted one of this name")
}

func TestTuplesSayThatRowsWereDeleted(t *testing.T) {
	t.Parallel()
	n := startWith(t, "name: t\nsources: {in: {fields: {n: int}, key: [n]}}")
	n.push(`{"n":1}`)
	n.deleteFromSource("n = 1")
	n.push(`{"n":2}`)
	want(t, n.tuples(read.TuplesRequest{}), `deleted=2-2 1:{"n":1} 3:{"n":2}`)
	want(t, fmt.Sprint(codesOf(n.tuplePage(read.TuplesRequest{}).Gaps)), "[deleted=2-2]")
}

func TestTuplesSayThatInvalidOnesWereRetried(t *testing.T) {
	t.Parallel()
	n := startWith(t, logging("n: int"))
	request := pushOf(`{"n":1}{"n":1.5}`, waiting)
	request.SkipInvalid = true
	n.send(request)
	n.update(logging("n: decimal"), catalog.UpdateRequest{})
	_, err := n.Writes.Retry(t.Context(), ingest.RetryRequest{Topology: "t", ToBatch: 1})
	check(t, err)
	n.push(`{"n":2}`)
	want(t, n.tuples(read.TuplesRequest{}), `retried=2-2 1:{"n":1} 3:{"n":2}`)
}

func TestPagesOfLargeTuplesFitInMemory(t *testing.T) {
	t.Parallel()
	n := start(t, Config{Memory: 32 << 20})
	n.create(logging("text: text"))
	const pushes, perPush = 12, 100
	for range pushes {
		n.push(strings.Repeat(`{"text":"`+strings.Repeat("x", 10_000)+`"}`, perPush))
	}
	page := n.tuplePage(read.TuplesRequest{Limit: 100_000})
	want(t, page.Cursor != "" && page.Items.Size() <= 8<<20, true)
	var rest itemExporter
	check(t, n.Reads.ExportTuples(t.Context(), read.TuplesRequest{Topology: "t", Source: "in", Cursor: page.Cursor}, func([]read.Gap) {}, &rest))
	want(t, page.Items.Len+len(rest.items), pushes*perPush)
}
