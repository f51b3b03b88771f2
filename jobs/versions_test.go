package jobs

import (
	"errors"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/catalog"
)

// countsVersions adds up the versions of stored rows, by way of steps that keep tables of their own.
const countsVersions = `
name: t
sources: {in: {fields: {key: text, n: int}}}
streams:
  x:
    from: in
    steps:
      - partition_persist: {state: latest, key: [key], values: [n]}
      - dedupe: {key: [key, n], within: 1h}
      - group_by: [key]
      - window: {count: 2, values: {n: sum(n)}}
      - group_by: [key]
      - persistent_aggregate: {state: totals, values: {total: sum(n), kinds: count(distinct n)}}
`

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if _, refused := errors.AsType[*topology.Error](err); !refused {
		t.Fatalf("got %v, want a refusal", err)
	}
}

// storeRefused makes the job of a topology that is refused today, as an earlier release would have.
func storeRefused(t *testing.T, n server, document string) {
	t.Helper()
	_, _, err := n.Catalog.Create(t.Context(), []byte(document))
	wantRefusal(t, err)
	p, err := steps.Build([]byte(document), plan.Options{Stored: true})
	check(t, err)
	_, err = n.store.CreateJob(t.Context(), p.Name, string(p.Definition), p.Layout(), nil)
	check(t, err)
}

func TestAStoredTopologyThatCountsVersionsCanBeSentAgainButNotChanged(t *testing.T) {
	t.Parallel()
	n := start(t, Config{})
	storeRefused(t, n, countsVersions)
	n.push(`{"key":"a","n":1}`)
	want(t, n.totals(n.push(`{"key":"a","n":2}`)), `{"key":"a","total":3,"kinds":1}`)

	_, created, err := n.Catalog.Create(t.Context(), []byte(countsVersions))
	check(t, err)
	want(t, created, false)
	want(t, n.update(strings.Replace(countsVersions, "name: t", "# unnamed", 1), catalog.UpdateRequest{}).Action, catalog.ActionNone)
	want(t, n.update(countsVersions, catalog.UpdateRequest{Rebuild: true}).Action, catalog.ActionRebuild)
	want(t, n.rebuilt().Version, 2)

	_, err = n.tryUpdate(countsVersions+"batch_size: 7", catalog.UpdateRequest{})
	wantRefusal(t, err)
}

func TestAddingAsEventsKeepsAllData(t *testing.T) {
	t.Parallel()
	n := start(t, Config{})
	storeRefused(t, n, countsVersions)
	for _, tuple := range []string{`{"key":"a","n":1}`, `{"key":"a","n":2}`, `{"key":"a","n":4}`} {
		n.push(tuple)
	}
	update := n.update(strings.Replace(countsVersions, "      - dedupe", "      - as_events: true\n      - dedupe", 1), catalog.UpdateRequest{})
	want(t, update.Action, catalog.ActionUpdate)
	want(t, len(update.Added)+len(update.Dropped), 0)
	n.push(`{"key":"a","n":1}`) // a repeat
	want(t, n.totals(n.push(`{"key":"a","n":8}`)), `{"key":"a","total":15,"kinds":2}`)
}
