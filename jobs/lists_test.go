package jobs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/read"
)

// listing has a state and a view whose arrays, for each k, are the ranges of numbers that have been pushed.
func listing(values string) string {
	return `
name: t
sources: {in: {fields: {k: int, low: int, high: int}}}
streams:
  numbers: {from: in, steps: [{explode: {i: "generate_series(low, high)"}}]}
  s: {from: numbers, steps: [{group_by: [k]}, {persistent_aggregate: {state: totals, values: ` + values + `}}]}
views:
  listed: select k, array_agg(i) as numbers, array_agg(i::text) filter (where i % 2 = 0) as evens, sum(i) filter (where i > 0) as total from numbers group by k
`
}

const listValues = `{numbers: array_agg(i), twice: 2 * count(*)}`

func (n server) pushRange(k, low, high int) {
	n.t.Helper()
	n.send(pushOf(fmt.Sprintf(`{"k": %d, "low": %d, "high": %d}`, k, low, high), waiting))
}

// wantLists wants the numbers from 1 to high for k = 1, by SQL and by a read.
func (n server) wantLists(high int) {
	n.t.Helper()
	const numbers = `ARRAY(SELECT generate_series(%d::bigint, %d, %[1]d))`
	n.wantCount(1, fmt.Sprintf(`tine_t.totals JOIN tine_t.listed USING (k, numbers) WHERE k = 1 AND numbers = %s AND evens = %s::text[]`,
		fmt.Sprintf(numbers, 1, high), fmt.Sprintf(numbers, 2, high)))
	var row struct{ Numbers []int }
	request := read.StateRequest{Filter: filter.Filter{Where: fmt.Sprint("k = 1 and cardinality(numbers) = ", high)}}
	check(n.t, json.Unmarshal([]byte(n.rows(request)), &row))
	want(n.t, row.Numbers[high-1], high)
}

func TestAddingToALongArrayLeavesMostOfItUnwritten(t *testing.T) {
	t.Parallel()
	n := startWith(t, listing(listValues))
	number := n.numbers()
	writtenWhole := func() int64 { return number(`SELECT cardinality(c1) FROM tine.job_1_generation_1_state_0`) }
	n.pushRange(1, 1, 5000)
	n.pushRange(1, 5001, 5001)
	n = n.restart(Config{})
	n.pushRange(1, 5002, 5003)
	n.wantLists(5003)
	want(t, writtenWhole(), 5000)

	n.pushRange(1, 5004, 6000)
	n.pushRange(1, 6001, 6001)
	n.wantLists(6001)
	want(t, writtenWhole(), 6001)
}

func TestLongArraysStayWholeThroughUpdates(t *testing.T) {
	t.Parallel()
	n, high := startWith(t, listing(listValues)), 1000
	n.pushRange(1, 1, high)
	grow := func() {
		t.Helper()
		n.wantLists(high)
		for range 2 {
			high++
			n.pushRange(1, high, high)
		}
		n.wantLists(high)
	}
	grow()
	n.update(listing(`{later: array_agg(i), numbers: array_agg(i)}`), catalog.UpdateRequest{Discard: true})
	grow()
	n.wantCount(1, `tine_t.totals WHERE later = '{1003,1004}'`)

	const lengths = "select k, cardinality(numbers) as length from totals"
	n.backfill(listing(`{later: array_agg(i), numbers: array_agg(i)}`) + "  lengths: " + lengths)
	grow()
	n.wantViews("lengths", lengths)

	n.update(listing(listValues), rebuildingAnyway)
	n.rebuilt()
	grow()
	n.update(listing(listValues+", history: 1h"), catalog.UpdateRequest{})
	grow()
	last := n.push(`{"k": 1, "low": 0, "high": 0}`)
	n.totals(last)
	want(t, strings.Count(n.asOf(last-1), ","), high+1)
}

func TestLongArraysAreReadAndOrderedWhole(t *testing.T) {
	t.Parallel()
	n := startWith(t, listing(`{numbers: array_agg(i)}`))
	for k, last := range []int{7, 9, 8} {
		n.pushRange(k, 1, 300)
		n.pushRange(k, last, last)
	}
	var order []int
	for request := (read.StateRequest{OrderBy: "-numbers", Limit: 1}); len(order) == 0 || request.Cursor != ""; {
		page, err := n.read(request)
		check(t, err)
		var row struct{ K int }
		check(t, json.Unmarshal([]byte(lines(page)[0]), &row))
		order, request.Cursor = append(order, row.K), page.Cursor
	}
	want(t, fmt.Sprint(order), "[1 2 0]")
}
