package expr

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

//go:embed testdata/cases.txt
var caseFile string

// caseTuple returns the one tuple that the cases see.
func caseTuple(t testing.TB) (column.Schema, column.Rows) {
	var schema column.Schema
	rows := column.Rows{Len: 1, Sel: column.All(1)}
	for _, field := range [][2]string{
		{"n", "7"}, {"f", "2.5::float"}, {"w", "'naïve 東京'"}, {"ts", "timestamptz '2026-03-08 23:20:30.5'"}, {"j", `'{"a": 1}'::json`},
		{"missing", "null::int"}, {"userId", "20"}, {"unit price", "300"}, {"end", "1"},
	} {
		e := mustCompile(t, field[1], nil)
		schema, rows.Cols = append(schema, column.Field{Name: field[0], Type: e.Type()}), append(rows.Cols, e.value)
	}
	return schema, rows
}

func readCases() (cases [][2]string) {
	for line := range strings.Lines(caseFile) {
		if text, want, ok := strings.Cut(strings.TrimSpace(line), "  =>  "); ok && line[0] != '#' {
			cases = append(cases, [2]string{text, want})
		}
	}
	return cases
}

func run(t *testing.T, text string, schema column.Schema, rows column.Rows) string {
	e, err := compileText(text, schema)
	if fault, ok := errors.AsType[*Error](err); ok {
		return fmt.Sprintf("refused at %d: %s", fault.Offset, fault.Message)
	}
	switch result := evaluate(t, e, rows)[0]; {
	case result.Failure != nil:
		return result.String()
	case result.Value == nil:
		return e.Type().String() + " null"
	case e.Type() == tText:
		return "text '" + *result.Value + "'"
	default:
		return e.Type().String() + " " + *result.Value
	}
}

func TestCases(t *testing.T) {
	schema, rows := caseTuple(t)
	for _, c := range readCases() {
		got := run(t, c[0], schema, rows)
		verdict, cause, isFault := strings.Cut(c[1], ": ")
		if got != c[1] && (!isFault || !strings.HasPrefix(got, verdict+":") || !strings.Contains(got, cause)) {
			t.Errorf("%s\n\tgot:  %s\n\twant: %s", c[0], got, c[1])
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range readCases() {
		f.Add(c[0])
	}
	schema, rows := caseTuple(f)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text, testDepth)
		if err != nil {
			return
		}
		// The canonical spelling adds parentheses, which count as depth.
		if again, err := Parse(s.String(), 4*testDepth); err != nil || again.String() != s.String() {
			t.Fatalf("%q is spelled %q, which reads as %v, %v", text, s, again, err)
		}
		e, err := Compile(s, schema)
		if err != nil {
			return
		}
		switch result := evaluate(t, e, rows)[0]; {
		case result.Failure != nil && !e.CanFail():
			t.Fatalf("%q %v, but CanFail is false", text, result)
		case !isText(result.String()):
			t.Fatalf("%q gives %q, which PostgreSQL would refuse", text, result)
		}
	})
}
