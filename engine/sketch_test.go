package engine

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// sketched runs the pushes through two partitions and the stored form, and returns the state's rows and its size.
func sketched[Row any](t *testing.T, fields, steps string, pushes ...string) (rows []Row, bytesPerRow int) {
	t.Helper()
	p := mustPlan(t, oneStream(fields, "[{parallelism_hint: 2}, "+steps+"]"), nil)
	db, err := runAll(t, p, Options{}, pushes...)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range db.state(p.States[0]) {
		var row Row
		if _, text, _ := strings.Cut(line, " "); json.Unmarshal([]byte(text), &row) != nil {
			t.Fatalf("unexpected row %s", text)
		}
		rows = append(rows, row)
	}
	return rows, db.all(p.States[0]).Size() / len(rows)
}

func numbersPush[T any](numbers []T) string {
	text, _ := json.Marshal(numbers)
	return `{"s": [{"xs": ` + string(text) + `}, {"xs": []}]}`
}

func TestDistinctSketchHasUnderOnePercentOfError(t *testing.T) {
	for _, n := range []int{100, 1024, 1500, 20_000, 60_000} {
		half := func(from int) string {
			return fmt.Sprintf(`{"s": [{"a": %d, "b": %d}, {"a": 1, "b": 9}]}`, from, from+n*2/3-1)
		}
		rows, size := sketched[struct{ N float64 }](t, "{a: int, b: int}", `{explode: {k: "generate_series(1, 16)"}}, {explode: {i: "generate_series(a, b)"}},
			{group_by: [k]}, {persistent_aggregate: {state: t, values: {n: approx_count_distinct(i * 100 + k)}}}`, half(1), half(n-n*2/3+1))
		squares := 0.0
		for _, row := range rows {
			squares += math.Pow(row.N/float64(n)-1, 2)
		}
		if spread := math.Sqrt(squares / float64(len(rows))); spread >= 0.01 || n <= 1024 && spread > 0 || size > 17_000 {
			t.Errorf("%d values: the error is %.4f, and a row takes %d bytes", n, spread, size)
		}
	}
}

func TestPercentileSketchIsWithinOnePercent(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for name, draw := range map[string]func() float64{
		"latencies":  func() float64 { return math.Exp(3 * r.NormFloat64()) },
		"both signs": func() float64 { return math.Round(5 * r.NormFloat64()) },
		"all floats": func() float64 { return math.Ldexp(1+r.Float64(), r.IntN(2000)-1000) },
	} {
		xs := make([]float64, 20_000)
		for i := range xs {
			xs[i] = draw()
		}
		for _, fraction := range []float64{0, 0.01, 0.5, 0.99, 1} {
			rows, size := sketched[struct{ P float64 }](t, "{xs: float array}", fmt.Sprintf(
				`{explode: {x: xs}}, {persistent_aggregate: {state: t, values: {p: "approx_percentile(x, %v)"}}}`, fraction), numbersPush(xs[:7000]), numbersPush(xs[7000:]))
			want := slices.Sorted(slices.Values(xs))[max(int(math.Ceil(fraction*float64(len(xs))))-1, 0)]
			collapsed := name == "all floats" && 0 < fraction && fraction < 0.99
			if math.Abs(rows[0].P-want) > 0.01*math.Abs(want) && !collapsed || size > 40_000 {
				t.Errorf("%s at %v: got %v in %d bytes, want %v", name, fraction, rows[0].P, size, want)
			}
		}
	}
}

func TestTopSketchFindsTheFrequentAmongMany(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 12))
	var pushes []string
	for range 4 {
		xs := make([]int, 20_000)
		for i := range xs {
			if xs[i] = 10 + r.IntN(1e6); r.IntN(10) == 0 {
				xs[i] = []int{3, 3, 3, 3, 1, 1, 2}[r.IntN(7)]
			}
		}
		pushes = append(pushes, numbersPush(xs))
	}
	rows, size := sketched[struct{ Top []int }](t, "{xs: int array}", `{explode: {x: xs}}, {persistent_aggregate: {state: t, values: {top: "approx_top_k(x, 3)"}}}`, pushes...)
	if !slices.Equal(rows[0].Top, []int{3, 1, 2}) || size > 17_000 {
		t.Fatalf("got %v in %d bytes", rows[0].Top, size)
	}
}
