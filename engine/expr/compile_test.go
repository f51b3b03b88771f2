package expr

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

func mustParse(t *testing.T, text string) *Syntax {
	t.Helper()
	s, err := Parse(text, testDepth)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func TestCanonicalSpelling(t *testing.T) {
	for text, want := range map[string]string{
		`A+(b*2)`:                           `A + (b * 2)`,
		`a!=1 AND b and (c OR "d")`:         `(a <> 1) and b and (c or d)`,
		`x::BIGINT[]`:                       `cast(x as int array)`,
		`- 1 - -x`:                          `(-1) - (- x)`,
		`"a b" not in (1,2)`:                `not ("a b" in (1, 2))`,
		`COUNT(Distinct x) FILTER(WHERE y)`: `count(distinct x) filter (where y)`,
		`trim(leading 'x' from "null")`:     `ltrim("null", 'x')`,
	} {
		if got := mustParse(t, text).String(); got != want {
			t.Errorf("%s is spelled %s, want %s", text, got, want)
		}
	}
}

func TestCanonicalSpellingKeepsTheMeaning(t *testing.T) {
	g := &generator{rand.New(rand.NewPCG(1, 1)), allPools(), readTemplates()}
	schema, table, _ := g.tuples(t)
	for _, template := range g.templates {
		text := "(" + g.expand(g.instantiate(template), 3).ours + ")::text"
		e, err := compileText(text, schema)
		if err != nil {
			continue
		}
		canonical := mustParse(t, text).String()
		if fmt.Sprint(evaluate(t, e, table.Rows())) != fmt.Sprint(evaluate(t, mustCompile(t, canonical, schema), table.Rows())) {
			t.Errorf("%s means something else as %s", text, canonical)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	const n = 100_000
	for _, text := range []string{strings.Repeat("(", n), strings.Repeat("not ", n), "1" + strings.Repeat("+1", n), "1" + strings.Repeat("::int", n)} {
		if _, err := Parse(text, testDepth); err == nil || !strings.Contains(err.Error(), "200 levels") {
			t.Errorf("%.10s...: %v", text, err)
		}
	}
	schema, rows := caseTuple(t)
	for _, text := range []string{
		strings.Repeat("n = 0 or ", 1000) + "true",
		// This would take 2^90 steps if between computed its operand twice.
		strings.Repeat("(", 90) + "n > 0" + strings.Repeat(") between true and true", 90),
	} {
		if got := run(t, text, schema, rows); got != "bool t" {
			t.Errorf("%.20s...: %s", text, got)
		}
	}
}

func TestCompileAs(t *testing.T) {
	schema, rows := caseTuple(t)
	for _, c := range [][3]string{
		{"n", "float", "'7'"},
		{"'2026-01-01'", "timestamp", "'2026-01-01 00:00:00+00'"},
		{"null", "json", "null"},
		{"array[]", "int array", "'{}'"},
		{"array[null, '2', n]", "decimal array", "'{NULL,2,7}'"},
		{"generate_series(1, 2)", "float array", "'{1,2}'"},
		{"f", "int", "the expression must be int, but is float (at offset 0)"},
	} {
		want, _ := column.ParseType(c[1])
		e, err := CompileAs(mustParse(t, c[0]), schema, want)
		if err != nil && err.Error() != c[2] || err == nil && (e.Type() != want || evaluate(t, e, rows)[0].String() != c[2]) {
			t.Errorf("%s as %s is not %s: %v", c[0], c[1], c[2], err)
		}
	}
}

func TestUnknownTypesSpreadWithoutFaults(t *testing.T) {
	schema := column.Schema{{Name: "u"}}
	for text, want := range map[string]string{
		"u": "unknown", "u + 1": "unknown", "coalesce(u, 0)": "unknown", "array[u]": "unknown", "u[1]": "unknown", "u || 'a'": "unknown",
		"case when true then u else 1 end": "unknown", "greatest(u, 1)": "unknown", "abs(u)": "unknown",
		"u::int + 1": "int", "length(u)": "int", "u -> 'a'": "json", "case u when 1 then 'a' end": "text", "array[u]::int[]": "int array",
		"u > 1": "bool", "u + 1 in (1, 2)": "bool", "u between 1 and 2 and not u": "bool", "1 = any(u)": "bool",
	} {
		e := mustCompile(t, text, schema)
		if e.Type().String() != want || !slices.Equal(e.Columns(), []int{0}) {
			t.Errorf("%s has type %s and reads %v, want %s", text, e.Type(), e.Columns(), want)
		}
	}
}

func TestCanFail(t *testing.T) {
	schema, _ := caseTuple(t)
	for want, texts := range map[bool][]string{
		false: {"w = 'ok' and n > 0.5", "string_to_array(lower(w), ' ')", "n / 1000 % 7", "substr(w, n, 2)", "w like 'a%'", "n in (1, 2)",
			`regexp_split_to_array(w, '\s+')`, "date_trunc('hour', ts)", "extract(dow from ts)", "j ->> 'a'", "n > 1 + 2"},
		true: {"n + 1", "n / -1", "1 / n", "substr(w, 1, n)", "w ~ w", "w ~ '('", "date_trunc('decade', ts)", "w::int", "coalesce(n, 1 / 0)"},
	} {
		for _, text := range texts {
			if mustCompile(t, text, schema).CanFail() != want {
				t.Errorf("%s: CanFail is not %v", text, want)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	schema, _ := caseTuple(t)
	for text, want := range map[string]int{
		"w ~ '('": 1, "n / 0 + 1 / 0": 2, "date_trunc('eon', ts, 'Mars')": 1, "n / -1": 0, "date_trunc('decade', ts)": 0, "w ~ w": 0,
		"regexp_match(w, 'a', 'g')": 1, "regexp_match(w, '(', 'q')": 0,
	} {
		if got := mustCompile(t, text, schema).Warnings(); len(got) != want {
			t.Errorf("%s: %q, want %d warnings", text, got, want)
		}
	}
}

func TestShapesThatTheEngineAsksFor(t *testing.T) {
	schema, _ := caseTuple(t)
	series := mustCompile(t, "generate_series(end, n)", schema)
	first, last, ok := series.AsSeries()
	if !ok || !series.CanGrow() || !slices.Equal(series.Columns(), []int{0, 8}) {
		t.Fatalf("series: %v, grows: %v, reads %v", ok, series.CanGrow(), series.Columns())
	}
	if position, ok := first.AsColumn(); position != 8 || !ok || last.CanGrow() {
		t.Errorf("the first bound is column %d, %v", position, ok)
	}
	if _, _, ok := mustCompile(t, "generate_series(1, n, 2)", schema).AsSeries(); ok {
		t.Error("a series with a step passes for a plain one")
	}
}

func TestSplitAggregates(t *testing.T) {
	isAggregate := func(name string) bool { return name == "sum" || name == "count" }
	outer, calls, err := SplitAggregates(mustParse(t, "round(SUM(a+1) filter (where b) / count(*), k)"), isAggregate, 1)
	if err != nil || outer.String() != "round($1 / $2, k)" || calls[0].Text != "sum(a + 1) filter (where b)" || !calls[1].Star {
		t.Fatal(outer, calls, err)
	}
	if e, err := Compile(outer, column.Schema{{Name: "k", Type: tInt}, {Type: tDecimal}, {Type: tInt}}); err != nil || e.Type() != tDecimal {
		t.Error(e, err)
	}
	for _, text := range []string{"sum(1 + count(*))", "count(*) filter (where sum(a) > 0)"} {
		if _, _, err := SplitAggregates(mustParse(t, text), isAggregate, 0); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}

func TestReferenceHasEveryFunction(t *testing.T) {
	page, err := os.ReadFile("../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range functionNames {
		if !strings.Contains(string(page), "`"+name+"(") {
			t.Errorf("docs/expressions.md does not have %s", name)
		}
	}
}
