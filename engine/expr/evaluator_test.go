package expr

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

// An evaluator that is reused on changing selections must give each row what a fresh one gives it alone.
func TestRowsAreIndependent(t *testing.T) {
	g := &generator{rand.New(rand.NewPCG(1, 1)), allPools(), readTemplates()}
	schema, table, _ := g.tuples(t)
	for _, template := range slices.Repeat(g.templates, 3) {
		s := g.expand(g.instantiate(template), 3)
		e, err := compileText("("+s.ours+")::text", schema)
		if err != nil {
			continue
		}
		reused := e.NewEvaluator()
		for range 3 {
			rows := table.Slice(g.IntN(table.Len), table.Len).Rows()
			rows.Sel = slices.DeleteFunc(slices.Clone(rows.Sel), func(int32) bool { return g.IntN(3) == 0 })
			together := outcomes(t, reused, rows)
			for _, row := range rows.Sel {
				alone := evaluate(t, e, column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: []int32{row}})[row]
				if alone.String() != together[row].String() {
					t.Fatalf("%s: alone %v, together %v", s.ours, alone, together[row])
				}
			}
		}
	}
}

func TestLargeValuesDoNotCrowdEachOtherOut(t *testing.T) {
	sizes := column.NewVector(tInt)
	for _, size := range []int64{MaxValueBytes, 1, MaxValueBytes, MaxValueBytes + 1, 0, 2} {
		sizes.AppendInt(size)
	}
	e := mustCompile(t, "case when n / n = 1 then left(repeat('x', n), 3) end", column.Schema{{Name: "n", Type: tInt}})
	got := fmt.Sprint(evaluate(t, e, column.Rows{Cols: []*column.Vector{sizes}, Len: 6, Sel: column.All(6)}))
	if want := fmt.Sprintf("['xxx' 'x' 'xxx' fails: %v fails: division by zero 'xx']", errTooLong); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestABoundedEvaluatorAsksForFewerRows(t *testing.T) {
	sizes := mustCompile(t, "array[8000000, 8000000, 3]", nil).value.Elems
	evaluator := mustCompile(t, "repeat('x', n)", column.Schema{{Name: "n", Type: tInt}}).NewBoundedEvaluator(nil)
	rows := column.Rows{Cols: []*column.Vector{sizes}, Len: 3, Sel: column.All(3)}
	if _, ok, failures := evaluator.Eval(testContext, rows); len(ok) > 0 || !errors.Is(failures[0].Err, ErrVectorFull) {
		t.Errorf("all rows: %v, %v", ok, failures)
	}
	rows.Sel = rows.Sel[1:]
	if result, _, failures := evaluator.Eval(testContext, rows); len(failures) > 0 || string(result.Text(2)) != "xxx" {
		t.Errorf("fewer rows: %v", failures)
	}
}

func TestEvaluatorsInARowShareTheirLimit(t *testing.T) {
	rows := column.Rows{Cols: []*column.Vector{mustCompile(t, "8000000", nil).value}, Len: 1, Sel: column.All(1)}
	e := mustCompile(t, "repeat('x', n)", column.Schema{{Name: "n", Type: tInt}})
	var evaluator *Evaluator
	for count := 1; count <= 9; count++ {
		evaluator = e.NewBoundedEvaluator(evaluator)
		if _, _, failures := evaluator.Eval(testContext, rows); (len(failures) > 0) != (count*8000000 > MaxWorkBytes) {
			t.Errorf("value %d: %v", count, failures)
		}
	}
}

func TestManyCopiesOfALargeValueFailItsTupleOnly(t *testing.T) {
	texts := column.NewVector(tText)
	texts.AppendText(make([]byte, MaxWorkBytes/50))
	texts.AppendText([]byte("Small"))
	e := mustCompile(t, "greatest(s"+strings.Repeat(", lower(s)", 60)+")", column.Schema{{Name: "s", Type: tText}})
	got := fmt.Sprint(evaluate(t, e, column.Rows{Cols: []*column.Vector{texts}, Len: 2, Sel: column.All(2)}))
	if want := fmt.Sprintf("[fails: %v 'small']", errTooMuchWork); got != want || !e.CanFail() {
		t.Errorf("got %.200s, want %s; CanFail is %v", got, want, e.CanFail())
	}
}

func TestSelect(t *testing.T) {
	schema := column.Schema{{Name: "n", Type: tInt}}
	numbers := mustCompile(t, "array[1, 0, null, 5, 2, 1]", nil).value.Elems
	rows := column.Rows{Cols: []*column.Vector{numbers}, Len: 6, Sel: []int32{1, 2, 3, 4, 5}}
	isTrue, failures := mustCompile(t, "10 / n > 2", schema).NewEvaluator().Select(testContext, rows)
	if !slices.Equal(isTrue, []int32{4, 5}) || !slices.Equal(failures, []Failure{{1, column.ErrDivisionByZero}}) {
		t.Error(isTrue, failures)
	}
}

// commonExpressions are those that pipelines lean on.
var commonExpressions = []string{
	"status = 'ok'",
	"status in ('ok', 'retry')",
	"n > 500 and status <> 'error'",
	"n * 2 + 1",
	"case when n > 500 then 'high' else 'low' end",
	"round(n * 1.19, 1)",
	"n / 7.0",
	"lower(sentence)",
	"string_to_array(sentence, ' ')",
	`regexp_split_to_array(sentence, '\W+')`,
	"split_part(sentence, ' ', 2)",
	"trim(substr(sentence, 4, 10))",
	"sentence like '%moon%'",
	"status || ':' || n",
	"date_trunc('minute', ts)",
	"date_trunc('day', ts, 'Europe/Berlin')",
	"date_bin(interval '5 minutes', ts, timestamp '2000-01-01')",
	"extract(hour from ts)",
	"(data ->> 'qty')::int",
}

func events() (column.Schema, column.Rows) {
	schema := column.Schema{{Name: "status", Type: tText}, {Name: "sentence", Type: tText}, {Name: "n", Type: tInt}, {Name: "ts", Type: tTimestamp}, {Name: "data", Type: tJSON}}
	r, table := rand.New(rand.NewPCG(1, 2)), column.NewTable(schema)
	words := strings.Fields("The cow jumped over the moon and four score years ago")
	for table.Len = 0; table.Len < 2048; table.Len++ {
		r.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		table.Cols[0].AppendText([]byte(pick(r, []string{"ok", "ok", "error", "retry"})))
		table.Cols[1].AppendText([]byte(strings.Join(words[:8], " ")))
		table.Cols[2].AppendInt(r.Int64N(1000))
		table.Cols[3].AppendInt(year2000 + r.Int64N(9000*perDay))
		table.Cols[4].AppendText(fmt.Appendf(nil, `{"id": "a1", "qty": %d}`, r.IntN(100)))
	}
	return schema, table.Rows()
}

func TestTuplesCostNoAllocation(t *testing.T) {
	schema, rows := events()
	for _, text := range commonExpressions {
		evaluator := mustCompile(t, text, schema).NewEvaluator()
		// The race detector makes a few for each vector.
		if count := testing.AllocsPerRun(2, func() { evaluator.Eval(testContext, rows) }); count > 10 {
			t.Errorf("%s: %v allocations for %d tuples", text, count, rows.Len)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	schema, rows := events()
	for _, text := range commonExpressions {
		b.Run(text, func(b *testing.B) {
			evaluator := mustCompile(b, text, schema).NewEvaluator()
			for b.Loop() {
				evaluator.Eval(testContext, rows)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Len), "ns/tuple")
		})
	}
}
