package jobs

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// shop has a keyed source, a source of events, and a state of steps.
const shop = `
name: t
sources:
  in: {key: [id], fields: {id: int, key: text, n: int}}
  events: {fields: {key: text, n: int}}
streams:
  counted: {from: events, steps: [group_by: [key], persistent_aggregate: {state: totals, values: {total: sum(n)}}]}
`

const (
	sumsSQL    = "select key, sum(n) as n from \"in\" group by key"
	doubledSQL = "select key, sum(2 * n) as n from \"in\" group by key"
	joinedSQL  = "select key, n + total as n from \"in\" join totals using (key)"
)

// backfill puts a document, and waits until it serves.
func (n server) backfill(document string) *catalog.Topology {
	n.t.Helper()
	want(n.t, n.update(document, catalog.UpdateRequest{}).Action, catalog.ActionRebuild)
	return n.switched()
}

// switched waits for a rebuild, which must succeed.
func (n server) switched() *catalog.Topology {
	n.t.Helper()
	topology := n.rebuilt()
	if topology.Job.Rebuild != nil {
		n.t.Fatalf("the rebuild has failed: %s", topology.Job.Rebuild.Error)
	}
	return topology
}

func (n server) sweepLog() {
	n.t.Helper()
	swept, err := n.store.SweepLog(n.t.Context(), n.jobs.Cached("t").ID, store.Retention{})
	check(n.t, err)
	want(n.t, swept.Rows > 0, true)
}

// changes spells the output of that name, from a batch on.
func (n server) changes(from store.BatchID) string {
	var changes []string
	for _, item := range n.feed(read.FeedRequest{Output: "changes", FromBatch: from, Limit: 1000}).Items {
		changes = append(changes, fmt.Sprintf("%d %s", item.BatchID, item.Tuple))
	}
	return strings.Join(changes, ", ")
}

func TestViewsOfTablesAreAddedWithNoLog(t *testing.T) {
	t.Parallel()
	n := startWith(t, shop+viewsOf("sums", sumsSQL, "repeated", `select key from "in"`))
	n.commit("in", `{"id":1,"key":"a","n":1} {"id":2,"key":"a","n":2} {"id":3,"key":"b","n":3}`)
	n.commit("events", `{"key":"a","n":10}`)
	n.sweepLog()
	const files = `SELECT sum(relfilenode::bigint)::bigint FROM pg_class WHERE relkind = 'r' AND relname LIKE 'job%generation%'`
	n.session(`CREATE TABLE before AS SELECT oid AS id FROM pg_class WHERE relkind = 'r' AND relname LIKE 'job%generation%'`)
	before := n.numbers()(files)

	views := []string{
		"sums", sumsSQL, "repeated", `select key from "in"`, "joined", joinedSQL,
		"most", "select max(n) as n from sums", "copies", "select count(*) as n from repeated", "none", `select count(*) as n from "in" where n < 0`,
	}
	rehearsed := n.update(shop+viewsOf(views...), catalog.UpdateRequest{DryRun: true})
	want(t, fmt.Sprintln(rehearsed.Action, len(rehearsed.Rebuilt), rehearsed.Dropped, rehearsed.Job.Status), "rebuild 4 [] running\n")
	want(t, n.backfill(shop+viewsOf(views...)).Version, 2)
	n.wantViews(views...)
	want(t, n.numbers()(files+" AND oid IN (TABLE before)"), before)
	want(t, n.update(shop+viewsOf(views...), catalog.UpdateRequest{}).Action, catalog.ActionNone)

	n.commit("in", `{"id":1,"key":"b","n":-5}`)
	n.deleteFromSource("id = 3")
	n.commit("events", `{"key":"b","n":20} {"key":"a","n":1}`)
	n.wantViews(views...)
	check(t, n.store.DropReplaced(t.Context()))
	n.countComesTo(len(n.jobs.Cached("t").Tables), stateTables)
}

func TestAChangedViewRecordsTheDifferenceAtABatchOfItsOwn(t *testing.T) {
	t.Parallel()
	document := func(sql string) string {
		return shop + "views:\n  sums: {history: 1d, output: changes, index: [n], sql: '" + sql + "'}\n  most: {history: 1d, sql: select max(n) as n from sums}"
	}
	n := startWith(t, document(sumsSQL))
	n.commit("in", `{"id":1,"key":"a","n":1} {"id":2,"key":"b","n":0}`)
	reader := n.role()
	n.session(`GRANT SELECT ON tine_t.sums TO ` + reader + `; CREATE VIEW invoices AS SELECT key, n FROM tine_t.sums`)

	want(t, n.backfill(document(doubledSQL)).Job.CommittedBatchID, 2)
	want(t, n.changes(2), `2 {"key":"a","n":1,"_change":"delete"}, 2 {"key":"a","n":2,"_change":"insert"}`)
	n.commit("in", `{"id":1,"key":"a","n":5}`)
	want(t, n.changes(3), `3 {"key":"a","n":2,"_change":"delete"}, 3 {"key":"a","n":10,"_change":"insert"}`)
	for id, sum := range map[store.BatchID]int{1: 1, 2: 2, 3: 10} {
		want(t, n.rowsOf("sums", 0, &id), fmt.Sprintf(`{"key":"a","n":%d} {"key":"b","n":0}`, sum))
		want(t, n.rowsOf("most", 0, &id), fmt.Sprintf(`{"n":%d}`, sum))
	}
	n.wantCount(1, "invoices WHERE n = 10 AND has_table_privilege('"+reader+"', 'tine_t.sums', 'SELECT')")

	_, err := n.tryUpdate(document(strings.Replace(sumsSQL, "key,", "key as who,", 1)), catalog.UpdateRequest{Discard: true})
	wantError(t, err, joberr.ErrConflict, "is used by view")

	n.update(document(doubledSQL), rebuilding)
	want(t, n.switched().Job.CommittedBatchID, 4)
	want(t, n.changes(4), "")
	want(t, n.rowsOf("sums", 0, new(store.BatchID(1))), `{"key":"a","n":1} {"key":"b","n":0}`)
	n.commit("in", `{"id":3,"key":"b","n":50}`)
	n.wantViews("sums", doubledSQL, "most", "select max(n) as n from sums")
}

func TestBackfillsUnderPushesCorrectionsAndDeletions(t *testing.T) {
	t.Parallel()
	n := startWith(t, shop)
	var clients sync.WaitGroup
	stop := make(chan struct{})
	clients.Go(func() {
		for random := rand.New(rand.NewPCG(1, 2)); ; {
			select {
			case <-stop:
				return
			default:
			}
			n.push(fmt.Sprintf(`{"id":%d,"key":"k%d","n":%d}`, random.IntN(30), random.IntN(4), random.IntN(9)))
			n.deleteFromSource(fmt.Sprint("id = ", random.IntN(60)))
			n.commit("events", fmt.Sprintf(`{"key":"k%d","n":1}`, random.IntN(4)))
		}
	})
	finish := sync.OnceFunc(func() { close(stop); clients.Wait() })
	defer finish()
	for i := range 3 {
		n.totals(n.status().AcceptedBatchID + 10)
		views := []string{"joined", fmt.Sprint(joinedSQL, " where n > ", i), "top", "select n from joined order by n desc limit 3"}
		mixed := fmt.Sprintf(`select key, sum(e.n + %d) as n from events e join "in" using (key) group by key`, i)
		want(t, n.backfill(shop+viewsOf(append(views, "mixed", mixed)...)).Version, i+2)
		n.wantViews(views...)
		n.wantViews("mixed", fmt.Sprintf(`select key, sum(total * %d) as n from totals join "in" using (key) group by key`, 1+i))
	}
}

func TestAViewOfEventsNeedsTheLog(t *testing.T) {
	t.Parallel()
	n := startWith(t, shop)
	n.commit("events", `{"key":"a","n":1}`)
	n.backfill(shop + viewsOf("seen", "select sum(n) as n from events"))
	want(t, n.rowsOf("seen", 0, nil), `{"n":1}`)
	n.sweepLog()
	n.commit("events", `{"key":"a","n":2}`)

	next := shop + viewsOf("seen", "select sum(10 * n) as n from events")
	_, err := n.tryUpdate(next, catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "no longer reaches back")
	want(t, n.update(next, catalog.UpdateRequest{DryRun: true}).Refusal != nil, true)
	n.update(next, catalog.UpdateRequest{Discard: true})
	n.switched()
	want(t, n.rowsOf("seen", 0, nil), `{"n":20}`)
	want(t, n.totals(0), `{"key":"a","total":3}`)
}

func TestABackfillRunsNoOtherStreamAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	var held sync.RWMutex
	calls := make(chan int64, 10)
	n := startCalling(t, Config{}, func(n int64) {
		calls <- n
		held.RLock()
		defer held.RUnlock()
	})
	n.commit("in", `{"key":"a","n":1}`)
	<-calls
	serving := guarded + "batch_size: 1\n" + viewsOf("sums", sumsSQL)
	n.backfill(serving)
	want(t, len(calls), 0)
	want(t, n.rowsOf("sums", 0, nil), `{"key":"a","n":1}`)

	// The job stands in a batch, so the switch cannot come.
	held.Lock()
	release := sync.OnceFunc(held.Unlock)
	defer release()
	last := n.push(`{"key":"a","n":2}`)
	<-calls
	next := guarded + "batch_size: 1\n" + viewsOf("sums", doubledSQL)
	want(t, n.update(next, catalog.UpdateRequest{}).Job.Status, catalog.StatusRebuilding)
	want(t, n.update(next, catalog.UpdateRequest{}).Action, catalog.ActionNone)
	want(t, n.update(serving, catalog.UpdateRequest{}).Job.Status, catalog.StatusRunning)
	release()
	want(t, n.rowsOf("sums", last, nil), `{"key":"a","n":3}`)
	check(t, n.store.DropReplaced(t.Context()))
	n.countComesTo(len(n.jobs.Cached("t").Tables), stateTables)
}

func TestBackfillOfAJobThatIsNewOrPaused(t *testing.T) {
	t.Parallel()
	document := func(factor int) string {
		return shop + fmt.Sprintf(`views: {v: {history: 1d, output: changes, sql: 'select %d * count(*) as n from "in"'}}`, factor)
	}
	n := startWith(t, shop)
	n.backfill(document(1))
	want(t, n.rowsOf("v", 0, nil), `{"n":0}`)
	n.commit("in", `{"id":1,"key":"a","n":1}`)
	n.order(n.Catalog.Pause)
	n.push(`{"id":2,"key":"a","n":1}`)
	for _, factor := range []int{10, 100} {
		want(t, n.backfill(document(factor)).Job.Status, catalog.StatusPaused)
		want(t, n.rowsOf("v", 0, nil), fmt.Sprintf(`{"n":%d}`, factor))
	}
	n.order(n.Catalog.Resume)
	want(t, n.rowsOf("v", n.status().AcceptedBatchID, nil), `{"n":200}`)
	want(t, n.rowsOf("v", 0, new(store.BatchID(2))), `{"n":1}`)
	want(t, strings.NewReplacer(`{"n":`, "", `,"_change":"insert"}`, "+", `,"_change":"delete"}`, "-").Replace(n.changes(0)),
		"1 0+, 2 0-, 2 1+, 2 1-, 2 10+, 2 10-, 2 100+, 3 100-, 3 200+")
}

func TestABackfillThatAlsoAddsFieldsAndChangesATTL(t *testing.T) {
	t.Parallel()
	n := startWith(t, shop)
	n.commit("in", `{"id":1,"key":"a","n":1}`)
	n.commit("events", `{"key":"a","n":10}`)
	next := strings.Replace(shop, "id: int,", "plan: {type: text, default: free}, id: int,", 1)
	next = strings.Replace(next, "{total: sum(n)}", "{pushes: count(*), total: sum(n)}, ttl: 1h", 1)
	views := []string{"plans", `select plan, pushes, total from "in" join totals using (key)`}
	n.backfill(next + viewsOf(views...))
	want(t, n.rowsOf("plans", 0, nil), `{"plan":"free","pushes":0,"total":10}`)
	n.commit("in", `{"id":1,"key":"a","n":1,"plan":"pro"}`)
	n.commit("events", `{"key":"a","n":10}`)
	n.wantViews(views...)

	n.backfill(strings.Replace(next, "ttl: 1h", "ttl: 2h", 1) + viewsOf(views...))
	want(t, n.rowsOf("plans", 0, nil), `{"plan":"pro","pushes":1,"total":20}`)
	n.backfill(strings.Replace(next, "ttl: 1h", "ttl: 1ms", 1) + viewsOf(views...))
	n.commitsUntil(0, "tine_t.plans")
}

func TestABackfillOfALargeTableSurvivesItsServer(t *testing.T) {
	t.Parallel()
	const document = `
name: t
sources: {in: {fields: {first: int}}}
streams:
  s: {from: in, steps: [explode: {id: "generate_series(first, first + 69999)"}, partition_persist: {state: totals, key: [id], values: [first]}]}
`
	n := start(t, Config{Memory: 16 << 20})
	n.create(document)
	for i := range 3 {
		n.commit("in", fmt.Sprintf(`{"first":%d}`, i*70_000))
	}
	views := []string{"sums", "select first, sum(id) as ids from totals group by 1"}
	n.update(document+viewsOf(append(views, "shares", "select sum(100 / (id % 10000)) as n from totals")...), catalog.UpdateRequest{})
	eventually(t, "some rows have been copied", func() bool {
		status := n.status()
		return status.Rebuild == nil || status.Rebuild.DeadLetters > 0
	})
	n = n.succeed()
	n.switched()
	n.wantViews(views...)
	want(t, n.failing("shares"), 21)
	want(t, len(n.feed(read.FeedRequest{Limit: 100}).Items), 21)
}

func TestABackfillGoesWithChangesToSourcesThatItDoesNotReplay(t *testing.T) {
	t.Parallel()
	const document = "name: t\nsources: {in: {fields: {key: text, n: int}}, %s}\n"
	n := startWith(t, fmt.Sprintf(document, "old: {fields: {n: int}}, other: {fields: {n: int}}")+viewsOf("sums", sumsSQL))
	n.commit("in", `{"key":"a","n":1}`)
	n.commit("old", `{"n":1}`)
	n.commit("other", `{"n":1}`)
	n.backfill(fmt.Sprintf(document, "other: {fields: {n: text}}") + viewsOf("sums", doubledSQL))
	want(t, n.rowsOf("sums", 0, nil), `{"key":"a","n":2}`)
	want(t, n.deadLetters(), "")

	n.order(n.Catalog.Pause)
	request := pushOf(`{"n":"waits"}`, waiting)
	request.Source, request.Wait = "other", false
	n.send(request)
	_, err := n.tryUpdate(fmt.Sprintf(document, "")+viewsOf("sums", sumsSQL), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "sources.other: the pushes that wait to be processed, because the source is removed (1 tuple)")
}

func TestABackfillDoesNotSwitchAheadOfPushesThatItCannotRead(t *testing.T) {
	t.Parallel()
	var held sync.RWMutex
	n := startCalling(t, Config{}, func(int64) {
		held.RLock()
		defer held.RUnlock()
	})
	n.update(strings.Replace(guarded, "sources:", "sources:\n  old: {fields: {n: int}}", 1), catalog.UpdateRequest{})
	held.Lock()
	release := sync.OnceFunc(held.Unlock)
	defer release()
	last := n.push(`{"key":"a","n":1}`)
	n.update(guarded+viewsOf("sums", sumsSQL), catalog.UpdateRequest{})
	eventually(t, "the switch has its batch", func() bool { return n.status().AcceptedBatchID > last })
	request := pushOf(`{"n":1}`, waiting)
	request.Source, request.Wait = "old", false
	last = n.send(request).BatchID
	release()
	topology := n.rebuilt()
	want(t, topology.Version, 2)
	want(t, strings.Contains(topology.Job.Rebuild.Error, `the source "old"`), true)
	n.totals(last)
	want(t, n.deadLetters(), "")
	want(t, n.backfill(guarded+viewsOf("sums", sumsSQL)).Version, 3)
}

func TestGivingASourceAKeyDoesNotEmptyItsViewsInSilence(t *testing.T) {
	t.Parallel()
	n := startWith(t, strings.Replace(shop, "key: [id], ", "", 1)+viewsOf("sums", sumsSQL))
	n.commit("in", `{"id":1,"key":"a","n":1} {"id":1,"key":"a","n":2}`)
	_, err := n.tryUpdate(shop+viewsOf("sums", sumsSQL), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "views.sums: its rows, because")
	n.update(shop+viewsOf("sums", sumsSQL), rebuilding)
	n.switched()
	want(t, n.rowsOf("sums", 0, nil), `{"key":"a","n":2}`)
}

func TestAViewOfAStreamSeesItsLookupsAsTheyWere(t *testing.T) {
	t.Parallel()
	const document = shop + "  enriched: {from: events, steps: [state_query: {state: sums, key: [key], values: {sum: n}}]}"
	n := startWith(t, document+viewsOf("sums", sumsSQL))
	n.commit("in", `{"id":1,"key":"a","n":1} {"id":2,"key":"a","n":2}`)
	n.commit("events", `{"key":"a","n":0}`)
	n.deleteFromSource("id = 2")
	n.commit("events", `{"key":"a","n":0}`)
	n.backfill(document + viewsOf("sums", sumsSQL, "seen", "select e.sum, s.n from enriched e join sums s using (key) order by 1"))
	want(t, n.rowsOf("seen", 0, nil), `{"sum":1,"n":1} {"sum":3,"n":1}`)

	next := document + viewsOf("sums", sumsSQL, "seen", `select e.sum, i.n from enriched e join "in" i using (key) order by 1`)
	_, err := n.tryUpdate(next, catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "rebuild=true")
	n.update(next, rebuilding)
	n.switched()
	want(t, n.rowsOf("seen", 0, nil), `{"sum":1,"n":1} {"sum":3,"n":1}`)
}

func TestViewsOfEveryTypeThroughUpdates(t *testing.T) {
	t.Parallel()
	const fields = "d: decimal, f: float, b: bool, at: timestamp, day: date, j: json, list: 'text[]', note: text or null"
	document := func(more, where string) string {
		return keyedWith("", more+fields) + viewsOf("kept", `select a.d, b.j, a.list from "in" a join "in" b using (day)`) +
			`  v: {output: changes, history: 1d, sql: 'select d, f, b, at, day, j, list, note from "in" where ` + where + `'}`
	}
	row := func(id int, d string) string {
		return fmt.Sprintf(`{"id":%d,"d":%s,"f":0.5,"b":true,"at":"2020-01-01T00:00:00Z","day":"2020-01-01","j":{"a":[1]},"list":["x"]}`, id, d)
	}
	n := startWith(t, document("", "id < 3"))
	n.commit("in", row(1, "1.5")+row(2, "1.50")+row(3, "1.50"))
	n.backfill(document("first: int or null, ", "id > 1"))
	const rest = `"f":0.5,"b":true,"at":"2020-01-01T00:00:00Z","day":"2020-01-01","j":{"a": [1]},"list":["x"],"note":null,"_change":`
	want(t, n.changes(2), `2 {"d":1.5,`+rest+`"delete"}, 2 {"d":1.50,`+rest+`"insert"}`)

	n.deleteFromSource("id = 2")
	n.commit("in", row(1, "7"))
	n.wantViews("v", `select d, f, b, at, day, j, list, note from "in" where id > 1`, "kept", `select a.d, b.j, a.list from "in" a join "in" b using (day)`)
}

func TestARowThatExpiresDuringTheSwitchIsInAViewAsInItsState(t *testing.T) {
	t.Parallel()
	var held sync.RWMutex
	n := startCalling(t, Config{}, func(int64) {
		held.RLock()
		defer held.RUnlock()
	})
	n.update(strings.Replace(guarded, "state: totals", "state: sums, ttl: 3s", 1), catalog.UpdateRequest{Discard: true})
	n.commit("in", `{"key":"a","n":1}`)
	held.Lock()
	release := sync.OnceFunc(held.Unlock)
	defer release()
	n.push(`{"key":"b","n":1}`)
	views := []string{"keys", "select key from sums"}
	n.update(strings.Replace(guarded, "state: totals", "state: sums", 1)+viewsOf(views...), catalog.UpdateRequest{})
	n.countComesTo(0, "tine_t.sums")
	release()
	n.switched()
	n.wantViews(views...)
}
