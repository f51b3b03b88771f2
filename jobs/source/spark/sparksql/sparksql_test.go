package sparksql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

var fields = column.Schema{
	{Name: "s", Type: column.Text.Type()}, {Name: "n", Type: column.Int.Type()}, {Name: "f", Type: column.Float.Type()},
	{Name: "d", Type: column.Decimal.Type()}, {Name: "ts", Type: column.Timestamp.Type()}, {Name: "j", Type: column.JSON.Type()},
	{Name: "a", Type: column.Int.Array()},
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func compile(t *testing.T, text string, schema column.Schema) *expr.Expr {
	t.Helper()
	e, err := expr.Compile(must(expr.Parse(text, topology.DefaultExpressionDepth))(t), schema)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func nest(format, innermost string, depth int) string {
	for range depth {
		innermost = fmt.Sprintf(format, innermost)
	}
	return innermost
}

func TestPlainExpressionsStayPlain(t *testing.T) {
	for text, want := range map[string]string{
		"s = 'ok' and n > 0":      "((s = 'ok') AND (n > 0L))",
		"n / 60":                  "(n div 60L)",
		"s like 'a%'":             "(s LIKE 'a%')",
		"string_to_array(s, ' ')": "CASE WHEN s <> '' THEN split(s, ' ') WHEN s = '' THEN array() END",
	} {
		if got := must(Translate(compile(t, text, fields), fields.Names()))(t); got != (Value{SQL: want}) {
			t.Errorf("%s gives %+v, want %s", text, got, want)
		}
	}
}

func TestLiteralsStayText(t *testing.T) {
	for text, want := range map[string]string{
		`'''); drop table t; --'`: `'\'); drop table t; --'`,
		`'\'`:                     `'\\'`,
		`'\u0027'`:                `'\\u0027'`,
		`'${env:HOME}'`:           `'\u0024{env:HOME}'`,
		`'$1 $0 %s'`:              `'\u00241 \u00240 %s'`,
		`E'a\n\x1bé'`:             `'a\u000A\u001Bé'`,
	} {
		if got := must(Translate(compile(t, "s = "+text, fields), fields.Names()))(t).SQL; got != "(s = "+want+")" {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestRefusalsNameTheFunctionAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"now()":                          "now() is refused: a load has no batch",
		"j ->> 'a'":                      "->>(json, text) is refused: no type of Spark's behaves as json does",
		"j is null":                      "behaves as json does",
		"d / 3":                          "/(decimal, decimal) is refused: Spark rounds the quotient",
		"d > 1e30":                       "at most 20 digits before the point",
		"ln(f)":                          "ln(float) is refused: Java's last digits differ",
		"f::text":                        "cast to text(float) is refused",
		"concat(s, f)":                   "prints values of type float differently",
		"a = a":                          "orders the nulls in arrays differently",
		"s like s":                       "like(text, text) is refused: the pattern must be a constant",
		`s like 'a\'`:                    "ends with its escape character",
		"s ~ '('":                        "invalid regular expression",
		"s ~ '(a+)+$'":                   "can run out of stack or time",
		"s ~ 'a.*b.*c.*d'":               "may never finish",
		"s ~ '(a|aa){20}b'":              "may never finish",
		"regexp_split_to_array(s, 'a*')": "can match empty text",
		"regexp_match(s, '(a)?b')":       "took no part in the match",
		"date_trunc('century', ts)":      "up to a year",
		"ts + n * interval '1 day'":      "*(float, interval) is refused",
		"ts::date + 1 > ts":              "no type of Spark's behaves as date does",
		"to_timestamp(s, 'YYYY')":        "to_timestamp(text, text) is refused",
		"to_char(ts, 'YYYY')":            "to_char(timestamp, text) is refused",
		"ts + make_interval(days => n)":  "make_interval(",
		"lpad(s, 10000000)":              "the length is from 0 to",
	} {
		if _, err := Translate(compile(t, text, fields), fields.Names()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestSQLDoesNotGrowExponentially(t *testing.T) {
	for _, format := range []string{"abs(%s)", "nullif(%s, 1)", "(%s between 1 and 2)::int", "(%s * 1.5)::int", "floor(%s)::int"} {
		size := func(depth int) int {
			v := must(Translate(compile(t, nest(format, "n", depth), fields), fields.Names()))(t)
			return len(v.SQL)
		}
		if shallow, deep := size(7), size(14); deep > 3*shallow+2*maxRepeatedBytes {
			t.Errorf("%s has %d bytes at a depth of 7, and %d at 14", format, shallow, deep)
		}
	}
}
