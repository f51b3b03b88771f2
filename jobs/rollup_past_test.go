package jobs

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func countingMembers(settings, values string) string {
	return streamOf("{k: int, v: int}", `[{group_by: [k]}, {persistent_aggregate: {state: totals, `+settings+` values: {`+values+`}}}]`)
}

func (n server) rolledUp(asOf store.BatchID) string {
	n.t.Helper()
	return n.rows(read.StateRequest{Rollup: new(""), AsOf: &asOf})
}

func TestDistinctCountsRollUpAsOfEveryBatch(t *testing.T) {
	t.Parallel()
	n := startWith(t, countingMembers("history: 1h,", "n: count(distinct v)"))
	random, sets, wanted := rand.New(rand.NewPCG(1, 2)), map[int][]int{}, []int{0}
	for batch := range 12 {
		if k := batch % 3; batch%4 == 3 {
			delete(sets, k)
			_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "totals", Filter: filter.Filter{Where: fmt.Sprint("k = ", k)}})
			check(t, err)
		} else {
			var body strings.Builder
			for range 1500 { // That many make trees, whose pages split.
				k, v := random.IntN(3), random.IntN(10_000)
				sets[k] = append(sets[k], v)
				fmt.Fprintf(&body, `{"k":%d,"v":%d}`, k, v)
			}
			n.push(body.String())
		}
		all := map[int]bool{}
		for _, members := range sets {
			for _, v := range members {
				all[v] = true
			}
		}
		wanted = append(wanted, len(all))
	}
	wantFrom := func(first int) {
		for batch := first; batch < len(wanted); batch++ {
			want(t, n.rolledUp(store.BatchID(batch)), fmt.Sprintf(`{"n":%d}`, wanted[batch]))
		}
	}
	wantFrom(0)

	const pages = "tine.job_1_generation_1_state_1"
	tables := n.jobs.Cached("t").Tables
	sweepThrough := func(batch int) {
		for _, table := range tables {
			n.session(fmt.Sprintf(`UPDATE tine.job_1_generation_1_state_%d_versions SET _at = _at - interval '2 hours' WHERE _batch_id <= %d`, table.Number, batch))
			_, err := n.store.SweepVersions(t.Context(), table)
			check(t, err)
		}
	}
	sweepThrough(6)
	wantFrom(6)
	_, err := n.read(read.StateRequest{Rollup: new(""), AsOf: new(store.BatchID(5))})
	wantError(t, err, joberr.ErrGone, "history")
	sweepThrough(12)
	wantFrom(12)
	n.wantCount(n.numbers()("SELECT count(*) FROM "+pages), pages+"_versions")
}

func TestMembersOfAnExpiredRowLastAsLongAsItsHistory(t *testing.T) {
	t.Parallel()
	n := startWith(t, countingMembers("history: 1h, ttl: 1s,", "n: count(distinct v)"))
	n.send(pushOf(`{"k":1,"v":1} {"k":1,"v":2} {"k":2,"v":2} {"k":2,"v":3}`, waiting))
	n.countComesTo(0, "tine_t.totals")
	n.send(pushOf(`{"k":1,"v":9}`, waiting))
	const tables = "tine.job_1_generation_1_state_"
	n.countComesTo(1, tables+"0")
	_, err := n.store.SweepMembers(t.Context(), n.jobs.Cached("t").Tables[0], 0, nil)
	check(t, err)
	want(t, n.rolledUp(1), `{"n":3}`)
	want(t, n.rolledUp(2), `{"n":1}`)

	n.session(`UPDATE ` + tables + `0_versions SET _at = _at - interval '2 hours' WHERE _batch_id = 1; DELETE FROM ` + tables + `0_versions WHERE c0 = 2`)
	n.countComesTo(0, tables+"1_versions WHERE c0 = 2")
	want(t, n.rolledUp(2), `{"n":1}`)
}

func TestDistinctCountsOfThePastOutlastUpdatesAndRebuilds(t *testing.T) {
	t.Parallel()
	n := startWith(t, countingMembers("", "n: count(distinct v)"))
	n.wantCount(0, `pg_class WHERE relname LIKE 'job%versions'`)
	n.send(pushOf(`{"k":1,"v":1} {"k":2,"v":1} {"k":2,"v":2}`, waiting))
	n.update(countingMembers("history: 1h,", "n: count(distinct v)"), catalog.UpdateRequest{})
	n.send(pushOf(`{"k":1,"v":3}`, waiting))
	both := countingMembers("history: 1h,", "odd: count(distinct v % 2), n: count(distinct v)")
	n.update(both, catalog.UpdateRequest{})
	n.send(pushOf(`{"k":1,"v":4}`, waiting))
	n.update(strings.Replace(both, "{group_by", "{filter: v > 1}, {group_by", 1), rebuilding)
	want(t, n.rebuilt().Version, 4)
	for i, wanted := range []string{`{"odd":0,"n":2}`, `{"odd":0,"n":3}`, `{"odd":1,"n":4}`, `{"odd":2,"n":3}`} {
		want(t, n.rolledUp(store.BatchID(i+1)), wanted)
	}
}

func TestMembersThatWereStoredWithNoHistoryGetOne(t *testing.T) {
	t.Parallel()
	n := startWith(t, countingMembers("history: 1h,", "n: count(distinct v)"))
	n.send(pushOf(`{"k":1,"v":1}`, waiting))
	n.send(pushOf(`{"k":2,"v":1} {"k":2,"v":2}`, waiting))
	n.session(`DROP TABLE tine.job_1_generation_1_state_1_versions; UPDATE tine.definitions SET layout = layout::jsonb #- '{tables,1,history}'`)
	n = n.restart(Config{})
	n.send(pushOf(`{"k":1,"v":3}`, waiting))
	_, err := n.read(read.StateRequest{Rollup: new(""), AsOf: new(store.BatchID(1))})
	wantError(t, err, joberr.ErrGone, "only from batch 2 on")
	want(t, n.asOf(1), `{"k":1,"n":1}`)
	want(t, n.rolledUp(2), `{"n":2}`)
	want(t, n.rolledUp(3), `{"n":3}`)
}
