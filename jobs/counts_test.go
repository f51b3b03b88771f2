package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func (n server) omissions() string {
	status := n.status()
	return fmt.Sprint(status.DeadLetters, status.Duplicates)
}

func TestCountsOfMissingTuplesLastForTheJobsLife(t *testing.T) {
	t.Parallel()
	const steps = "{dedupe: {key: [n], within: 1h}}, {each: {share: 1 / n}}, "
	n := startWith(t, totalsOf(keyAndNumber, steps, "{total: sum(n)}"))
	want(t, n.omissions(), "map[] 0")
	request := pushOf(`{"key":"a","n":1} {"key":"a","n":1} {"key":"a","n":0} {"key":"a","n":"x"} {"key":"a"}`, waiting)
	request.SkipInvalid = true
	n.send(request)
	n.send(request)
	const counts = "map[expression:1 invalid:4] 4"
	want(t, n.omissions(), counts)

	n.update(totalsOf(keyAndNumber, steps, "{total: sum(n), most: max(n)}"), catalog.UpdateRequest{})
	n.update(totalsOf(keyAndNumber, steps, "{total: sum(n), most: max(n)}"), rebuilding)
	want(t, n.rebuilt().Version, 3)
	id := n.jobs.Cached("t").ID
	_, _, err := n.store.MeasureFeed(t.Context(), id, "")
	check(t, err)
	_, err = n.store.SweepFeed(t.Context(), id, "", store.Retention{})
	check(t, err)
	want(t, n.deadLetters(), "")
	want(t, n.succeed().omissions(), counts)
}

func TestTuplesThatFailInARebuildDoNotVanish(t *testing.T) {
	t.Parallel()
	n := startWith(t, totalsOf(keyAndNumber, "{each: {a: 1 / n}}, ", "{total: count(*)}"))
	n.push(`{"key":"a","n":0} {"key":"a","n":1}`)
	n.send(pushOf(`{"key":"a","n":1} {"key":"a","n":2}`, waiting))
	old, cursor := n.deadLetters(), n.feed(read.FeedRequest{FromBatch: read.FromNext, Limit: 10}).Cursor

	// The step that failed before has moved, and its tuples have another field.
	next := totalsOf(keyAndNumber, "{each: {b: n - 1}}, {each: {a: 1 / n}}, {each: {c: 1 / b}}, ", "{total: count(*)}")
	n.update(next, rebuilding)
	stopped := n.rebuilt()
	want(t, fmt.Sprint(stopped.Version, stopped.Job.Rebuild.DeadLetters), "1 2")
	if got := stopped.Job.Rebuild.Error; !strings.Contains(got, "2 more tuples would fail") || !strings.Contains(got, "batch 1, at streams.x.steps[2]") {
		t.Errorf("the rebuild stopped with %q", got)
	}
	want(t, n.totals(2), `{"key":"a","total":3}`)
	want(t, n.deadLetters(), old)

	n.update(next, rebuildingAnyway)
	want(t, n.rebuilt().Version, 2)
	want(t, n.totals(3), `{"key":"a","total":1}`)
	const letter = `, 3 streams.x.steps[2] expression {"key":"a","n":1,"b":0,"a":1}`
	want(t, n.deadLetters(), old+letter+letter)
	want(t, len(n.feed(read.FeedRequest{Cursor: cursor, Limit: 10}).Items), 2)
	want(t, n.omissions(), "map[expression:3] 0")

	// They are known failures now.
	n.update(next, rebuilding)
	want(t, n.rebuilt().Version, 3)
	want(t, n.omissions(), "map[expression:3] 0")
}

func TestAFailureThatARebuildHasMendedIsNewWhenItComesBack(t *testing.T) {
	t.Parallel()
	failing := totalsOf(keyAndNumber, "{each: {a: 1 / n}}, ", "{total: count(*)}")
	n := startWith(t, failing)
	n.send(pushOf(`{"key":"a","n":0} {"key":"a","n":1}`, waiting))
	for i, next := range []string{failing, failing, summing("{total: count(*)}")} {
		n.update(next, rebuilding)
		want(t, n.rebuilt().Version, i+2)
	}
	n.update(failing, rebuilding)
	stopped := n.rebuilt()
	want(t, stopped.Version, 4)
	want(t, stopped.Job.Rebuild.DeadLetters, 1)
	want(t, n.totals(4), `{"key":"a","total":2}`)
}

func TestAnOldFailureIsNewIfItKeepsItsTupleFromAnotherState(t *testing.T) {
	t.Parallel()
	const version = `
name: t
sources: {in: {fields: {key: text, n: int}}}
streams:
  shares: {from: in, steps: [{each: {share: 1 / n}}, {output: shares}]}
  counted: {from: %s, steps: [{group_by: [key]}, {persistent_aggregate: {state: totals, values: {total: count(*)}}}]}`
	n := startWith(t, fmt.Sprintf(version, "in"))
	n.send(pushOf(`{"key":"a","n":0} {"key":"a","n":0} {"key":"a","n":1}`, waiting))
	n.update(fmt.Sprintf(version, "shares"), rebuilding)
	stopped := n.rebuilt()
	want(t, stopped.Version, 1)
	want(t, stopped.Job.Rebuild.DeadLetters, 2)
	want(t, n.totals(1), `{"key":"a","total":3}`)

	// A state that the new version adds has never counted them.
	n.update(fmt.Sprintf(version, "in")+"\n  kept: {from: shares, steps: [{partition_persist: {state: last, key: [key]}}]}", rebuilding)
	want(t, n.rebuilt().Version, 2)
}

func TestTuplesThatARebuildDiscardsAreDeadLetters(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: count(*)}"))
	request := pushOf(`{"key":"a","n":1} {"key":"a"}`, waiting)
	request.SkipInvalid = true
	n.send(request)
	old := n.deadLetters()
	n.update(totalsOf("{key: text, n: text}", "", "{total: count(*)}"), rebuildingAnyway)
	want(t, n.rebuilt().Version, 2)
	want(t, n.deadLetters(), old+`, 2 sources.in invalid {"key":"a","n":1}`)
	want(t, n.omissions(), "map[invalid:2] 0")
}
