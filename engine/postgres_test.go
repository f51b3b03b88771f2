package engine

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// isRoundedToFit reports whether a row has PostgreSQL's number, rounded to the 38 digits of a decimal.
func isRoundedToFit(row string, theirs *string) bool {
	if theirs == nil {
		return false
	}
	rounded, err := column.ParseDec([]byte(*theirs))
	return err == nil && row == `{"v":`+rounded.String()+`}`
}

// Exact results must have PostgreSQL's digits and scale, and floats its first nine digits.
func TestAggregatesAgreeWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	const exact = "($1::jsonb ->> 'v') is not distinct from (%[1]s)::text"
	const nearly = "coalesce(abs(($1::jsonb ->> 'v')::float8 - %[1]s) <= 1e-9 * abs(%[1]s), ($1::jsonb ->> 'v') is null and %[1]s is null)"
	r := rand.New(rand.NewPCG(7, 8))
	for _, c := range []struct {
		tine, postgres, agrees string
		value                  func() string
	}{
		{"int", "bigint", exact, func() string { return fmt.Sprint(r.Int64N(200) - 100) }},
		{"int", "bigint", exact, func() string { return fmt.Sprint(1<<63 - 1 - r.Int64N(1000)) }},
		{"decimal", "numeric", exact, func() string { return fmt.Sprintf("%de-%d", r.Int64N(1e9)-1e8, r.IntN(12)) }},
		{"float", "float8", nearly, func() string { return fmt.Sprint(r.NormFloat64() + 50) }},
	} {
		for _, call := range []string{
			"count(x)", "count(distinct x)", "coalesce(sum(x), 0)", "avg(x)", "min(x)", "max(x)", "variance(x)", "stddev(x)",
			"var_samp(x)", "var_pop(x)", "stddev_samp(x)", "stddev_pop(x)", "sum(distinct x)", "avg(distinct x)", "stddev(distinct x)", "max(distinct x)",
		} {
			p := mustPlan(t, oneStream("{x: "+c.tine+" or null}", `[{parallelism_hint: 2}, {persistent_aggregate: {state: t, values: {v: "`+call+`"}}}]`), nil)
			for size := 1; size < 12; size += 2 {
				values, pushes := []string{}, []string{}
				for range 3 {
					var tuples []string
					for range 1 + r.IntN(size) {
						values = append(values, []string{"null", c.value()}[min(r.IntN(size+1), 1)])
						tuples = append(tuples, `{"x": `+values[len(values)-1]+`}`)
					}
					pushes = append(pushes, `{"s": [`+strings.Join(tuples, ",")+`]}`)
				}
				db, err := runAll(t, p, Options{}, pushes...)
				if err != nil {
					t.Fatal(err)
				}
				_, row, _ := strings.Cut(db.state(p.States[0])[0], " ")
				var agrees bool
				var want *string
				query := fmt.Sprintf("select "+c.agrees+", (%[1]s)::text from unnest($2::text::%[2]s[]) x", call, c.postgres)
				err = conn.QueryRow(t.Context(), query, json.RawMessage(row), "{"+strings.Join(values, ",")+"}").Scan(&agrees, &want)
				if err != nil || !agrees && !isRoundedToFit(row, want) {
					shown, _ := json.Marshal(want)
					t.Fatalf("%s of %v: got %s, want %s (%v)", call, values, row, shown, err)
				}
			}
		}
	}
}
