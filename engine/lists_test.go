package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

func TestCommitHasOnlyTheNewElementsOfALongArray(t *testing.T) {
	p := mustPlan(t, oneStream("{k: int, low: int, high: int}", `[{explode: {i: "generate_series(low, high)"}}, {group_by: [k]},
		{persistent_aggregate: {state: t, ttl: 1h, values: {all: array_agg(i), evens: array_agg(i) filter (where i % 2 = 0)}}}]`), nil)
	e, last := New(p, newCommitted(t), Options{TakesAppends: true}), 0
	run := func(now time.Duration, k, low, high int) {
		last++
		batch := batchOf(t, p, last, fmt.Sprintf(`{"s": [{"k": %d, "low": %d, "high": %d}]}`, k, low, high))
		batch.Now = now.Microseconds()
		if err := e.Run(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	take := func() StateChanges {
		defer e.Confirm()
		return e.Take().States[0]
	}
	wantRow := func(rows *column.StateRows, want string) {
		t.Helper()
		wantLines(t, "the row", []string{string(codec.AppendTuple(nil, p.State("t").Fields(), rows.Cols, 0))}, want)
	}
	run(0, 0, 1, 1000)
	run(0, 1, 1, 1000)
	take()
	run(0, 1, 1001, 1001)
	wantRow(take().Appends, `{"k":1,"all":[1001],"evens":null}`)

	// Evicting the other row renumbers the elements, some of which are yet to be taken.
	run(0, 1, 1002, 1003)
	e.Trim(0)
	run(0, 1, 1004, 1004)
	wantRow(take().Appends, `{"k":1,"all":[1002,1003,1004],"evens":[1002,1004]}`)

	run(time.Hour, 1, 7, 7)
	wantRow(take().Updates, `{"k":1,"all":[7],"evens":null}`)
}
