package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
)

const balances = `
name: t
sources:
  in:
    fields: {key: text, n: int}
streams:
  totals:
    from: in
    steps:
      - state_query: {state: totals, key: [key], values: {previous: total}}
      - each: {total: "coalesce(previous::int, 0) + n"}
      - partition_persist: {state: totals, key: [key], values: [total]}
`

func TestDepositsCountHoweverTheyAreCutIntoBatches(t *testing.T) {
	t.Parallel()
	n := startWith(t, balances)
	body := strings.Repeat(`{"key":"a","n":10} {"key":"b","n":1} {"key":"a","n":5}`, 100)
	want(t, n.totals(n.push(body)), `{"key":"a","total":1500} {"key":"b","total":100}`)
	n.update(balances+"batch_size: 7", catalog.UpdateRequest{})
	want(t, n.totals(n.push(body)), `{"key":"a","total":3000} {"key":"b","total":200}`)
}

func TestAStoredTopologyThatCannotTakeTurnsStillRuns(t *testing.T) {
	t.Parallel()
	document := strings.Replace(balances, `      - each: {total: "coalesce(previous::int, 0) + n"}`, `      - group_by: [key]
      - window: {count: 1, values: {total: "(coalesce(max(previous::int), 0) + sum(n))::int"}}`, 1)
	n := start(t, Config{})
	storeRefused(t, n, document)
	n.push(`{"key":"a","n":10}`)
	want(t, n.totals(n.push(`{"key":"a","n":5}`)), `{"key":"a","total":15}`)
}

// joined has the topology totals behind a join.
func joined(optional bool) string {
	return strings.NewReplacer("streams:", fmt.Sprintf(`  other: {fields: {key: text}}
streams:
  both: {join: [{from: in, key: [key]}, {from: other, key: [key], optional: %v}]}`, optional), "from: in\n", "from: both\n").Replace(totals)
}

func TestAPushToAJoinIsJudgedByTheNewestVersion(t *testing.T) {
	t.Parallel()
	n := startWith(t, joined(false))
	other := n.peer()
	_, err := other.Writes.Push(t.Context(), pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{}))
	wantError(t, err, joberr.ErrInvalid, `{"in": [...], "other": [...]}`)
	n.update(joined(true), catalog.UpdateRequest{Discard: true})
	want(t, other.totals(other.push(`{"key":"a","n":1}`)), `{"key":"a","total":1}`)
}

func TestALoadThatWatchesFailsOnceAJoinWouldLoseItsTuples(t *testing.T) {
	n := startLoading(t, Config{})
	id := n.startLoad(load.Order{Format: "ndjson", Every: load.MinInterval})
	n.update(joined(false), catalog.UpdateRequest{Discard: true})
	if ended := n.ended(id); !strings.Contains(ended.Error, "a load fills one source at a time") {
		t.Fatalf("the load is %s: %s", ended.Status, ended.Error)
	}
}

func TestALoadThatAJoinWouldLoseIsRefused(t *testing.T) {
	n := startLoading(t, Config{})
	n.update(joined(false), catalog.UpdateRequest{Discard: true})
	_, err := n.Loads.Create(t.Context(), "t", load.Order{Source: "in", Path: n.write("a.ndjson", `{"key":"a","n":1}`)})
	wantError(t, err, joberr.ErrInvalid, `{"in": [...], "other": [...]}`)
}
