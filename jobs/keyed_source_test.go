package jobs

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// keyedWith is a topology whose source has these settings and fields, besides its key and id.
func keyedWith(settings, fields string) string {
	return fmt.Sprintf("name: t\nsources: {in: {key: [id], %s fields: {id: int, %s}}}", settings, fields)
}

func (n server) rowsOf(state string, after store.BatchID, asOf *store.BatchID) string {
	n.t.Helper()
	request := read.StateRequest{Topology: "t", State: state, Limit: 100_000, AsOf: asOf, Freshness: read.Freshness{After: after, Timeout: patience}}
	var all []string
	for {
		ctx, sent := context.WithCancel(n.t.Context()) // A page holds its memory until then.
		rows, err := n.Reads.ReadState(ctx, request)
		sent()
		check(n.t, err)
		all, request.Cursor = append(all, lines(rows)...), rows.Cursor
		if rows.Cursor == "" {
			return strings.Join(all, " ")
		}
	}
}

func (n server) deleteFromSource(where string) store.BatchID {
	n.t.Helper()
	receipt, err := n.Writes.DeleteRows(n.t.Context(), ingest.DeleteRequest{Topology: "t", State: "in", OfSource: true, Filter: filter.Filter{Where: where}})
	check(n.t, err)
	return receipt.BatchID
}

// versionedTable applies the rules of a keyed source one tuple at a time. A row with no note is a tombstone.
type versionedTable map[int]versionedRow

type versionedRow struct {
	version int
	note    string
}

func (m versionedTable) pushAtRandom(random *rand.Rand, tuples, keys, mostVersion int) string {
	var body strings.Builder
	for range tuples {
		id, row := random.IntN(keys), versionedRow{random.IntN(mostVersion), strings.Repeat("x", random.IntN(4)*20)}
		fmt.Fprintf(&body, `{"id":%d,"v":%d,"note":%q}`+"\n", id, row.version, row.note)
		if row.version >= m[id].version {
			m[id] = row
		}
	}
	return body.String()
}

func (m versionedTable) String() string {
	var rows []string
	for _, id := range slices.Sorted(maps.Keys(m)) {
		if row := m[id]; row.note != "" {
			rows = append(rows, fmt.Sprintf(`{"id":%d,"v":%d,"note":%q}`, id, row.version, row.note))
		}
	}
	return strings.Join(rows, " ")
}

func TestKeyedSourceAgreesWithAModelThroughRestartsAndEvictions(t *testing.T) {
	t.Parallel()
	const keys = 1500
	const document = `
name: t
sources:
  in: {key: [id], version: v, delete_if: note = '', history: 1d, fields: {v: int, id: int, note: text}}
  probe: {fields: {last: int}}
streams:
  spread: {from: in, steps: [parallelism_hint: %d]}
  copied:
    from: probe
    steps:
      - explode: {id: "generate_series(0, last)"}
      - state_query: {state: in, key: [id], values: {v: v, note: note}}
      - partition_persist: {state: seen, key: [id], values: [v, note], delete_if: v is null}`
	for seed, memory := range []int64{64 << 10, 512 << 10, DefaultMemory} {
		t.Run(fmt.Sprint(memory), func(t *testing.T) {
			t.Parallel()
			random, model := rand.New(rand.NewPCG(uint64(seed), 0)), versionedTable{}
			n := start(t, Config{Memory: memory})
			n.create(fmt.Sprintf(document, 1+seed))
			past := map[store.BatchID]string{}
			var last store.BatchID
			for round := range 6 {
				last = n.push(model.pushAtRandom(random, 1+random.IntN(4*keys), keys, 3+round))
				past[last] = model.String()
				if round == 2 {
					n.deleteFromSource("id % 3 = 0")
					maps.DeleteFunc(model, func(id int, row versionedRow) bool { return id%3 == 0 && row.note != "" })
				}
				probe := pushOf(fmt.Sprintf(`{"last":%d}`, keys), ingest.WriteOptions{})
				probe.Source = "probe"
				last = n.send(probe).BatchID
				want(t, n.rowsOf("seen", last, nil), model.String())
				want(t, n.rowsOf("in", last, nil), model.String())
				if round == 3 {
					n = n.succeed()
				}
			}
			for id, rows := range past {
				want(t, n.rowsOf("in", last, &id), rows)
			}
		})
	}
}

func TestAFinalRowAndItsVersionAreForgotten(t *testing.T) {
	t.Parallel()
	const settings = "version: v, delete_if: v % 2 = 1, final_after: "
	n := startWith(t, keyedWith(settings+"1ms,", "v: int")+"\nstreams: {s: {from: in, steps: [output: changes]}}")
	n.send(pushOf(`{"id":1,"v":8} {"id":2,"v":9} {"id":3,"v":4}`, waiting))
	n.session("SELECT pg_sleep(0.002)")
	want(t, n.rowsOf("in", 1, nil), "")
	request := pushOf(`{"id":1,"v":2} {"id":2,"v":2} {"id":3,"v":4}`, waiting)
	request.Return = []string{"changes"}
	want(t, fmt.Sprintf("%s", n.send(request).Outputs["changes"]), `[{"id":1,"v":2} {"id":2,"v":2} {"id":3,"v":4}]`)
}

func TestAKeyedSourceTakesOverTheRowsOfAPartitionPersist(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{id: int, v: int}", "[{partition_persist: {state: in, key: [id], values: [v]}}]"))
	n.push(`{"id":1,"v":5} {"id":2,"v":5}`)
	n.update(keyedWith("version: v,", "v: int"), catalog.UpdateRequest{})
	want(t, n.rowsOf("in", n.push(`{"id":1,"v":4} {"id":2,"v":6}`), nil), `{"id":1,"v":5} {"id":2,"v":6}`)
}

func TestAKeyedSourceThroughUpdatesAndARebuild(t *testing.T) {
	t.Parallel()
	const rules = "version: v, delete_if: v < 0,"
	n := startWith(t, keyedWith(rules, "v: int"))
	n.push(`{"id":1,"v":1} {"id":2,"v":-1} {"id":3,"v":3}`)
	n.deleteFromSource("id = 3")

	// The rows get the default of a new field, and the deletion of 2 is still known.
	next := keyedWith(rules+"final_after: 400d, index: [v],", "v: int, plan: {type: text, default: free}")
	n.update(next, catalog.UpdateRequest{})
	const rows = `{"id":1,"v":1,"plan":"free"} {"id":4,"v":4,"plan":"pro"}`
	last := n.push(`{"id":2,"v":-2} {"id":4,"v":4,"plan":"pro"}`)
	want(t, n.rowsOf("in", last, nil), rows)
	want(t, n.numbers()("SELECT sum(v)::bigint FROM tine_t.in"), 5)

	_, err := n.tryUpdate(keyedWith("version: v,", "v: int, plan: text"), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "sources.in: its record of deletions, because the source's key or version changes, or its version or delete_if is removed (1 row)")
	_, err = n.tryUpdate("name: t\nsources: {in: {fields: {id: int, v: int, plan: text}}}", catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "states.in: its rows, because the state is removed (2 rows)")

	n.update(next, rebuilding)
	want(t, n.rebuilt().Version, 3)
	want(t, n.rowsOf("in", last, nil), rows)
}
