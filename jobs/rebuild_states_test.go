package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
)

func rebuildOf(states ...string) catalog.UpdateRequest {
	return catalog.UpdateRequest{RebuildStates: states}
}

func pathsOf(items []layout.Item) string {
	var paths []string
	for _, item := range items {
		paths = append(paths, item.Path)
	}
	return strings.Join(paths, " ")
}

// rebuildStates puts a document, waits until it serves, and returns the paths of what was rebuilt.
func (n server) rebuildStates(document string, states ...string) string {
	n.t.Helper()
	update := n.update(document, rebuildOf(states...))
	n.switched()
	return pathsOf(update.Rebuilt)
}

// metering prices events by a lookup. What continues from totals, looks it up or reads it depends on it.
const metering = `
name: t
sources:
  prices: {key: [key], history: 1d, fields: {key: text, price: int}}
  in: {fields: {id: int, key: text, n: int}}
  other: {fields: {key: text}}
streams:
  priced:
    from: in
    steps:
      - dedupe: {key: [id], within: 1d}
      - state_query: {state: prices, key: [key], values: {price: price}}
      - map: {key: key, cost: 100 / n * price}
      - group_by: [key]
      - persistent_aggregate: {state: totals, history: 1d, values: {total: sum(cost)}}
      - output: changes
      - partition_persist: {state: latest, key: [key], values: [total]}
  counted: {from: in, steps: [group_by: [key], persistent_aggregate: {state: counts, history: 1d, values: {tuples: count(*)}}]}
  asked:
    from: other
    steps:
      - state_query: {state: totals, key: [key], values: {total: total}}
      - window: {count: 2, values: {total: sum(total)}}
      - persistent_aggregate: {state: answers, values: {total: sum(total)}}
views:
  means: select key, total / tuples as mean from totals join counts using (key)
  busiest: select max(tuples) as tuples from counts
`

var meteringViews = []string{"means", "select key, total / tuples as mean from totals join counts using (key)", "busiest", "select max(tuples) as tuples from counts"}

func TestARebuildOfAStateTakesItsDependentsAndLeavesTheRest(t *testing.T) {
	t.Parallel()
	n := startWith(t, metering)
	n.commit("prices", `{"key":"a","price":1} {"key":"b","price":1}`)
	first := n.commit("in", `{"id":1,"key":"a","n":100} {"id":2,"key":"b","n":100} {"id":3,"key":"a","n":0}`)
	n.commit("other", `{"key":"a"}`)
	n.commit("prices", `{"key":"a","price":10}`)
	n.commit("in", `{"id":1,"key":"a","n":100} {"id":4,"key":"a","n":100}`)
	for _, state := range []string{"totals", "counts"} {
		_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: state, Filter: filter.Filter{Where: "key = 'b'"}})
		check(t, err)
	}
	n.commit("other", `{"key":"a"} {"key":"a"}`)
	outputs, letters := n.changes(0), n.deadLetters()
	const untouched = `SELECT key, tuples, _batch_id FROM tine_t.counts UNION ALL SELECT key, price, _batch_id FROM tine_t.prices
		UNION ALL SELECT '', tuples, _batch_id FROM tine_t.busiest`
	n.session("CREATE TABLE before AS " + untouched)

	// The filter would change counts too, if that were rebuilt.
	next := strings.NewReplacer("sum(cost)", "sum(2 * cost)", "{from: in, steps: [", "{from: in, steps: [filter: n > 0, ").Replace(metering)
	rehearsed := n.update(next, catalog.UpdateRequest{RebuildStates: []string{"totals"}, DryRun: true})
	want(t, pathsOf(rehearsed.Kept), "states.prices states.prices.price states.counts states.counts.tuples views.busiest")
	want(t, fmt.Sprintf("%s %s%v%v", rehearsed.Action, rehearsed.Job.Status, rehearsed.Added, rehearsed.Dropped), "rebuild running[][]")
	want(t, n.rebuildStates(next, "totals"), "states.totals states.latest states.answers streams.priced.steps[0] streams.asked.steps[1] views.means")

	want(t, n.totals(0), `{"key":"a","total":22}`)
	want(t, n.rowsOf("latest", 0, nil), `{"key":"a","total":22} {"key":"b","total":2}`)
	want(t, n.rowsOf("answers", 0, nil), `{"total":24}`)
	n.wantViews(meteringViews...)
	n.wantCount(4, "before NATURAL JOIN ("+untouched+") after")
	want(t, n.rowsOf("totals", 0, &first), `{"key":"a","total":1} {"key":"b","total":1}`)
	want(t, n.rowsOf("counts", 0, &first), `{"key":"a","tuples":2} {"key":"b","tuples":1}`)
	want(t, n.changes(0)+n.deadLetters(), outputs+letters)

	n.commit("in", `{"id":4,"key":"a","n":100} {"id":5,"key":"a","n":100}`)
	n.commit("other", `{"key":"a"}`)
	want(t, n.rowsOf("answers", 0, nil), `{"total":88}`)
	n.wantViews(meteringViews...)
	check(t, n.store.DropReplaced(t.Context()))
	n.countComesTo(len(n.jobs.Cached("t").Tables)+3, stateTables) // Three have a history.
}

func TestWhatARebuildCanName(t *testing.T) {
	t.Parallel()
	document := strings.NewReplacer("state: answers", "state: 'true'", "state: latest", "state: t").Replace(metering)
	n := startWith(t, document)
	const all = "states.prices states.totals states.t states.counts states.true streams.priced.steps[0] streams.asked.steps[1] views.means views.busiest"
	for names, rebuilt := range map[string]string{
		"true":                all,
		"1":                   all,
		"false":               "",
		"prices counts":       all,
		"t":                   "states.t",
		"states.true":         "states.true streams.asked.steps[1]",
		"counts counts":       "states.counts views.means views.busiest",
		"views.means busiest": "views.means views.busiest",
	} {
		want(t, names+": "+pathsOf(n.update(document, catalog.UpdateRequest{RebuildStates: strings.Fields(names), DryRun: true}).Rebuilt), names+": "+rebuilt)
	}
	for names, words := range map[string]string{"count": `no state "count"`, "": `no state ""`, "in": "has no key", "true counts": "states.true"} {
		_, err := n.tryUpdate(document, rebuildOf(strings.Split(names, " ")...))
		wantError(t, err, joberr.ErrBadParameter, words)
	}
}

func TestOtherChangesBesideARebuildAreThoseOfAnUpdate(t *testing.T) {
	t.Parallel()
	n := startWith(t, metering)
	n.commit("prices", `{"key":"a","price":1}`)
	n.commit("in", `{"id":1,"key":"a","n":100}`)
	_, err := n.tryUpdate(strings.Replace(metering, "count(*)", "count(n)", 1), rebuildOf("totals"))
	wantError(t, err, joberr.ErrConflict, "states.counts.tuples")
	_, err = n.tryUpdate(strings.Replace(metering, "totals, history: 1d", "totals", 1), rebuildOf("totals"))
	wantError(t, err, joberr.ErrConflict, "states.totals: its history")

	next := strings.NewReplacer("count(*)", "count(*), most: max(n)", "price: int", "price: decimal", "total: sum(cost)", "total: sum(cost), least: min(cost)").Replace(metering)
	want(t, pathsOf(n.update(next, rebuildOf("totals")).Added), "states.counts.most")
	n.switched()
	want(t, n.rowsOf("counts", 0, nil), `{"key":"a","tuples":1,"most":null}`)
	n.commit("prices", `{"key":"a","price":1.5}`)
	want(t, n.totals(n.commit("in", `{"id":2,"key":"a","n":100}`)), `{"key":"a","total":2.5,"least":1}`)
}

func TestOnlyTheSourcesThatFeedARebuildNeedTheirLog(t *testing.T) {
	t.Parallel()
	n := startWith(t, metering)
	n.commit("prices", `{"key":"a","price":1}`)
	n.sweepLog()
	n.commit("in", `{"id":1,"key":"a","n":100}`)
	n.rebuildStates(strings.Replace(metering, "count(*)", "2 * count(*)", 1), "counts")
	want(t, n.rowsOf("counts", 0, nil), `{"key":"a","tuples":2}`)
	_, err := n.tryUpdate(metering, rebuildOf("counts", "totals"))
	wantError(t, err, joberr.ErrConflict, "no longer reaches back")

	n.sweepLog()
	_, err = n.tryUpdate(metering, rebuildOf("counts"))
	wantError(t, err, joberr.ErrConflict, "no longer reaches back")
}

func TestARebuiltViewIsLookedUpAsItWas(t *testing.T) {
	t.Parallel()
	const looking = shop + `  asked: {from: events, steps: [state_query: {state: joined, key: [key], values: {sum: n}}, persistent_aggregate: {state: answers, values: {all: array_agg(sum)}}]}`
	document := func(factor int) (string, []string) {
		views := []string{"joined", fmt.Sprintf(`select key, sum(%d * (n + total)) as n from "in" join totals using (key) group by key`, factor)}
		return looking + viewsOf(views...), views
	}
	first, _ := document(1)
	n := startWith(t, first)
	n.commit("in", `{"id":1,"key":"a","n":1}`)
	for range 3 {
		n.commit("events", `{"key":"a","n":10}`)
	}
	next, views := document(2)
	want(t, n.rebuildStates(next, "joined"), "states.answers views.joined")
	want(t, n.rowsOf("answers", 0, nil), `{"all":[null,22,42]}`)
	n.commit("events", `{"key":"a","n":10}`)
	n.wantViews(views...)

	// The served totals have counted tuples that the filter now keeps from the log's.
	filtered := strings.Replace(next, "steps: [group_by", "steps: [filter: n < 10, group_by", 1)
	n.update(filtered, rebuildOf("joined"))
	want(t, strings.Contains(n.rebuilt().Job.Rebuild.Error, `reads "totals", and the log gives it other rows`), true)
	n.rebuildStates(filtered, "joined", "totals")
	n.wantViews(views...)
}

func TestASharedWindowStaysUnlessAllThatItFeedsIsRebuilt(t *testing.T) {
	t.Parallel()
	const document = `
name: t
sources: {in: {fields: {n: int}}}
streams:
  pairs: {from: in, steps: [window: {count: 2, values: {n: sum(n)}}]}
  summed: {from: pairs, steps: [persistent_aggregate: {state: totals, values: {total: sum(n)}}]}
  counted: {from: pairs, steps: [persistent_aggregate: {state: counts, values: {windows: count(*)}}]}`
	n := startWith(t, document)
	n.commit("in", `{"n":1} {"n":2} {"n":4}`)
	want(t, n.rebuildStates(document, "totals"), "states.totals")
	want(t, n.totals(n.commit("in", `{"n":8}`)), `{"total":15}`)

	triples := strings.Replace(document, "count: 2", "count: 3", 1)
	_, err := n.tryUpdate(triples, rebuildOf("totals"))
	wantError(t, err, joberr.ErrConflict, `starts empty unless "counts" is rebuilt too`)
	n.rebuildStates(triples, "totals", "counts")
	want(t, n.totals(n.commit("in", `{"n":16} {"n":32}`)), `{"total":63}`)
}

func TestNewFailuresStopARebuildOfAState(t *testing.T) {
	t.Parallel()
	dividing := func(by string) string {
		return totalsOf(keyAndNumber, "{map: {key: key, n: 6 / "+by+"}}, ", "{total: sum(n)}") + viewsOf("inverse", "select 1 / (total - total) as n from totals")
	}
	stops := func(n server, document string) {
		t.Helper()
		n.update(document, rebuildOf("totals"))
		failed := n.rebuilt().Job.Rebuild
		want(t, failed != nil && strings.Contains(failed.Error, "1 more tuple would fail"), true)
	}
	n := startWith(t, dividing("n"))
	n.commit("in", `{"key":"a","n":0} {"key":"a","n":1} {"key":"a","n":2}`)
	letters := n.deadLetters()
	n.rebuildStates(dividing("(n + 1)"), "totals")
	want(t, n.totals(0)+n.deadLetters(), `{"key":"a","total":11}`+letters)
	stops(n, dividing("n")) // The tuple has a letter, but has counted since.
	stops(n, dividing("(n - 1)"))

	n.update(dividing("(n - 1)"), catalog.UpdateRequest{RebuildStates: []string{"totals"}, Discard: true})
	n.switched()
	n.rebuildStates(dividing("(n - 1)"), "totals")
	want(t, len(n.feed(read.FeedRequest{Limit: 100}).Items), strings.Count(letters, "expression")+1)
}

func TestARebuildOfAStateSurvivesItsServer(t *testing.T) {
	t.Parallel()
	document := func(totals string) string {
		return strings.Replace(totals, "streams: {", "streams: {y: {from: in, steps: [persistent_aggregate: {state: counts, values: {last: max(batch_id())}}]}, ", 1)
	}
	config, reached, open := gatedConfig()
	n := start(t, config)
	t.Cleanup(open)
	n.create(document(summing("{total: sum(n)}")))
	n.push(`{"key":"a","n":1}`)
	n.commit("in", `{"key":"a","n":2}`)
	want(t, n.update(document(gatedSum), rebuildOf("totals", "counts")).Action, catalog.ActionRebuild)
	want(t, n.update(document(gatedSum), rebuildOf("totals")).Action, catalog.ActionRebuild)
	want(t, n.update(document(gatedSum), rebuildOf("totals")).Action, catalog.ActionNone)
	await(t, "the rebuild to reach the gate", reached)
	want(t, n.totals(n.push(`{"key":"a","n":4}`)), `{"key":"a","total":7}`)
	n.kill()
	open()
	successor := n.peer()
	want(t, successor.switched().Version, 2)
	want(t, successor.totals(0), `{"key":"a","total":70}`)
	successor.wantCount(1, "tine_t.counts WHERE _batch_id = 3")
}
