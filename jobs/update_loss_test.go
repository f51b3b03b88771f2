package jobs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

func TestAPushDuringAnUpdateOfAPausedJobIsNotDiscarded(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.order(n.Catalog.Pause)
	// The reader keeps the update between its first look at the backlog and its switch.
	reader, ended := n.session(`BEGIN; SELECT FROM tine_t.totals`), make(chan error)
	go func() {
		_, err := n.tryUpdate(totalsOf("{key: text, n: int, by: int}", "", "{total: sum(n)}"), catalog.UpdateRequest{})
		ended <- err
	}()
	n.countComesTo(1, `pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'`)
	n.push(`{"key":"a","n":1} {"key":"a","n":2}`)
	check(t, reader.Close(t.Context()))
	wantError(t, <-ended, joberr.ErrConflict, `the new field "by" has no default, and is not "or null" (2 tuples)`)
	n.order(n.Catalog.Resume)
	want(t, n.totals(1), `{"key":"a","total":3}`)
}

func TestRefusalsSayHowMuchWouldBeLost(t *testing.T) {
	t.Parallel()
	steps := "{dedupe: {key: [n], within: 1h}}, "
	document := totalsOf(keyAndNumber, steps, "{total: sum(n), most: max(n)}, history: 1d") + "\nbatch_size: 2"
	n := startWith(t, document)
	n.send(pushOf(`{"key":"a","n":1} {"key":"b","n":2} {"key":"a","n":3} {"key":"c","n":4} {"key":"c","n":5}`, waiting))
	for _, c := range [][3]string{
		{"state: totals", "state: sums", "states.totals: its rows, because the state is removed (3 rows)"},
		{", most: max(n)", "", "states.totals.most: the value is removed (3 rows)"},
		{", history: 1d", "", "states.totals: its history, because history or ttl is removed (5 rows)"},
		{steps, "", "removed (1 row)"}, // The five keys share it.
	} {
		next := strings.Replace(document, c[0], c[1], 1)
		for _, request := range []catalog.UpdateRequest{{}, rebuilding} {
			_, err := n.tryUpdate(next, request)
			wantError(t, err, joberr.ErrConflict, c[2])
			request.DryRun = true
			want(t, n.update(next, request).Refusal.Error(), err.Error())
		}
	}
	retyped := strings.Replace(document, keyAndNumber, "{key: text, n: int, by: int}", 1)
	_, err := n.tryUpdate(retyped, rebuilding)
	wantError(t, err, joberr.ErrConflict, `is not "or null" (5 tuples)`)

	_, err = n.store.SweepLog(t.Context(), n.jobs.Cached("t").ID, store.Retention{})
	check(t, err)
	n.send(pushOf(`{"key":"a","n":6}`, waiting))
	_, err = n.tryUpdate(document, rebuilding)
	wantError(t, err, joberr.ErrConflict, "no longer reaches back to the first tuple (5 tuples)")
}

func TestOnlyTheWaitingTuplesOfAChangedSourceRefuseAnUpdate(t *testing.T) {
	t.Parallel()
	two := func(other string) string {
		return strings.Replace(totalsOf(keyAndNumber, explosive, "{total: count(*)}"), "sources: {", "batch_size: 1\nsources: {other: {fields: {x: "+other+"}}, ", 1)
	}
	n := startExplosive(t, two("int"))
	n.send(pushOf(`{"key":"a","n":1} {"key":"a","n":1000} {"key":"a","n":1}`, waiting))
	want(t, n.status().Status, catalog.StatusFailed)
	_, err := n.tryUpdate(strings.Replace(two("int"), keyAndNumber, "{key: text, n: int, by: int}", 1), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "(2 tuples)")
	want(t, n.update(two("text"), catalog.UpdateRequest{}).Version, 2)
}

func TestRebuildAppliesANewDefaultAndRefusesWhatItCannotApply(t *testing.T) {
	t.Parallel()
	const fields = `{key: text, n: int or null, at: {type: timestamp, format: unix}, day: {type: timestamp, format: "%Y-%m-%d"}, by: {type: int, default: 7}}`
	document := totalsOf(fields, "", "{total: sum(n)}")
	n := startWith(t, document)
	n.send(pushOf(`{"key":"a","n":1,"at":5,"day":"2020-01-01"} {"key":"a","at":5,"day":"2020-01-01","by":1} {"key":"a","at":5,"day":"2020-01-01","by":2}`, waiting))
	for _, c := range [][3]string{
		{"format: unix", "format: unix_ms", `the new format of the field "at".* (3 tuples)`},
		{`%d"`, `%d", zone: Asia/Tokyo`, `the new zone of the field "day".* (3 tuples)`},
		{"key: text", "key: {type: text, path: user.key}", `the new path of the field "key".* (3 tuples)`},
		{"default: 7", "default: 8", `the new default of the field "by".* (1 tuple)`},
		{"int or null", "int", `the new lack of "or null" of the field "n".* (2 tuples)`},
	} {
		_, err := n.tryUpdate(strings.Replace(document, c[0], c[1], 1), rebuilding)
		for part := range strings.SplitSeq(c[2], ".*") {
			wantError(t, err, joberr.ErrConflict, part)
		}
	}
	document = strings.Replace(document, "int or null", "{type: int, default: 10}", 1)
	n.update(document, rebuilding)
	want(t, n.rebuilt().Version, 2)
	want(t, n.totals(2), `{"key":"a","total":21}`)

	// With discard, the tuples count as they were read.
	update := n.update(strings.Replace(document, "format: unix", "format: unix_ms", 1), rebuildingAnyway)
	want(t, fmt.Sprint(len(update.Dropped), n.rebuilt().Version), "1 3")
	want(t, n.totals(3), `{"key":"a","total":21}`)
}

func TestSetsAndSketchesAreNotKeptForAnotherType(t *testing.T) {
	t.Parallel()
	const values = `{kinds: count(distinct n), about: approx_count_distinct(n), top: "approx_top_k(n, 2)", all: count(n), half: "approx_percentile(n, 0.5)"}`
	n := startWith(t, summing(values))
	_, err := n.tryUpdate(totalsOf("{key: text, n: float}", "", values), catalog.UpdateRequest{})
	loss, refused := errors.AsType[*catalog.LossError](err)
	want(t, refused, true)
	var paths []string
	for _, item := range loss.Items {
		paths = append(paths, item.Path)
	}
	want(t, strings.Join(paths, " "), "states.totals.kinds states.totals.about states.totals.top")
}
