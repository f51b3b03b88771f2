package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

// PostgreSQL's numerics have room for any sum. Ours must show the same digits whenever they fit, whatever came before.
func TestSumsThatOutgrowTheirTypeAgreeWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	const oracle = `
		select format('{"n":%s,"total":%s}', count(*), case when abs(sum(x)) >= 1e38 then 'null'
			else round(sum(x), least(scale(sum(x)), 38 - length(trunc(abs(sum(x)))::text)))::text end)
		from unnest($1::text[]::numeric[]) x`
	pool := strings.Fields("9e37 9e37 -9e37 -9e37 1 0.25 -7.125 1e-10")
	r, nulls := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 40 {
		steps := fmt.Sprintf(`[{parallelism_hint: %d}, {persistent_aggregate: {state: t, values: {n: count(*), total: sum(x)}}}]`, 1+round%3)
		p, db := mustPlan(t, oneStream("{x: decimal}", steps), nil), newCommitted(t)
		e := New(p, db, Options{})
		var values []string
		for id := 1; id <= 8; id++ {
			var tuples []string
			for range 1 + r.IntN(4) {
				values = append(values, pool[r.IntN(len(pool))])
				tuples = append(tuples, `{"x": `+values[len(values)-1]+`}`)
			}
			if err := e.Run(t.Context(), batchOf(t, p, id, `{"s": [`+strings.Join(tuples, ",")+`]}`)); err != nil {
				t.Fatal(err)
			}
			db.apply(e.Take())
			if e.Confirm(); r.IntN(2) == 0 {
				e.Trim(0)
			}
			var want string
			if err := conn.QueryRow(t.Context(), oracle, values).Scan(&want); err != nil {
				t.Fatal(err)
			}
			wantLines(t, fmt.Sprint("the sum of ", values), db.state(p.States[0]), fmt.Sprint(id, " ", want))
			nulls += strings.Count(want, "null")
		}
	}
	if nulls == 0 {
		t.Error("no sum overflowed")
	}
}

func TestColumnsForOverflowDoNotCountTowardsAStatesWidth(t *testing.T) {
	var values []string
	for i := range 299 {
		values = append(values, fmt.Sprintf("v%d: sum(x)", i))
	}
	for _, step := range []string{"persistent_aggregate: {state: t, values: {%s}}", "window: {size: 1m, values: {%s}}"} {
		mustPlan(t, oneStream("{x: decimal}", "[{"+fmt.Sprintf(step, strings.Join(values, ", "))+"}]"), nil)
		values = values[2:] // A window's bounds take two columns.
	}
}
