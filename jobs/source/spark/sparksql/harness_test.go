//go:build spark

package sparksql

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/jobs/source/spark/connect"
	"github.com/tine-stream/tine/jobs/source/spark/sparktest"
)

// bench has the same rows here and on Spark.
type bench struct {
	session *connect.Session
	schema  column.Schema
	table   *column.Table
	// agreed counts, for each rule, the rows on which an expression with it gave the engine's value.
	agreed       map[string]int
	rows, beyond int
}

func newBench(t *testing.T, schema column.Schema, table *column.Table) *bench {
	var rows []string
	for row := range table.Len {
		cells := []string{strconv.Itoa(row)}
		for _, col := range table.Cols {
			cells = append(cells, must(Literal(col, row))(t))
		}
		rows = append(rows, "("+strings.Join(cells, ", ")+")")
	}
	session := sparktest.Open(t, Settings())
	// Cached rows reach the generated code on the workers. The optimizer would work on bare VALUES by itself.
	sparktest.Rows(t, session, "CACHE TABLE samples AS SELECT /*+ COALESCE(1) */ * FROM VALUES "+strings.Join(rows, ", ")+
		" AS t(id, "+strings.Join(schema.Names(), ", ")+")")
	return &bench{session: session, schema: schema, table: table, agreed: map[string]int{}}
}

// benchOf has one field, named x.
func benchOf(t *testing.T, x *column.Vector) *bench {
	return newBench(t, column.Schema{{Name: "x", Type: x.Type}}, &column.Table{Cols: []*column.Vector{x}, Len: x.Len()})
}

func randomBench(t *testing.T, g generator) *bench {
	const rows = 400
	var schema column.Schema
	table := &column.Table{Len: rows}
	for _, name := range types {
		for i := range fieldsPerType {
			col := column.NewVector(compile(t, g.constant(name), nil).Type())
			for range rows {
				col.Append(compile(t, g.constant(name), nil).Outermost().Value, 0)
			}
			schema, table.Cols = append(schema, column.Field{Name: name + strconv.Itoa(i), Type: col.Type}), append(table.Cols, col)
		}
	}
	return newBench(t, schema, table)
}

// compare runs expressions on both engines, many to a query.
func (b *bench) compare(t *testing.T, texts []string) {
	for chunk := range slices.Chunk(texts, 40) {
		outputs := []string{"id"}
		for _, text := range chunk {
			e := compile(t, text, b.schema)
			v, asText := must(Translate(e, b.schema.Names()))(t), "STRING"
			if e.Type().IsArray {
				asText = "ARRAY<STRING>"
			}
			outputs = append(outputs, "CAST("+v.SQL+" AS "+asText+")", orFalse(v.Fails), orFalse(v.Beyond),
				"typeof("+v.SQL+") = lower('"+must(Type(e.Type()))(t)+"')")
		}
		rows := sparktest.Rows(t, b.session, "SELECT "+strings.Join(outputs, ", ")+" FROM samples")
		if len(rows) != b.table.Len {
			t.Fatalf("Spark gave %d rows of %d", len(rows), b.table.Len)
		}
		for i, text := range chunk {
			b.check(t, text, rows, 1+4*i)
		}
	}
}

func orFalse(condition string) string { return cmp.Or(condition, "false") }

// check compares one expression with what Spark gave for it in the columns from at on.
func (b *bench) check(t *testing.T, text string, rows [][]any, at int) {
	e, agreed := compile(t, text, b.schema), 0
	result, ok, _ := e.NewEvaluator().Eval(&expr.Context{}, b.table.Rows())
	for _, cells := range rows {
		row, want, got := cells[0].(int32), "a failure", "a failure"
		value, fails, isBeyond, hasType := cells[at], cells[at+1].(bool), cells[at+2].(bool), cells[at+3].(bool)
		b.rows++
		if isBeyond {
			b.beyond++
			continue
		}
		if slices.Contains(ok, row) {
			want = spell(result, int(row))
		}
		if !fails {
			got = spellSparks(t, e.Type(), value)
		}
		if got != want || !hasType {
			inputs := mapEach(e.Columns(), func(i int) string { return b.schema[i].Name + " = " + spell(b.table.Cols[i], int(row)) })
			t.Errorf("%s\n\twith %.300s\n\tgives %.200s, but on Spark %.200s (of the right type: %t)", text, strings.Join(inputs, ", "), want, got, hasType)
			return
		}
		if !fails && value != nil {
			agreed++
		}
	}
	b.credit(e, agreed)
}

func (b *bench) credit(e *expr.Expr, agreed int) {
	if e.Outermost().Form == expr.FormCall {
		c, _ := newCall(e)
		b.agreed[c.ruleKey()] += agreed
	}
	for _, arg := range e.Outermost().Args {
		b.credit(arg, agreed)
	}
}

func spell(v *column.Vector, row int) string {
	switch {
	case v.IsNull(row):
		return "null"
	case v.Type.IsArray:
		var elements []string
		for at := v.Spans[row].Start; at < v.Spans[row].End; at++ {
			elements = append(elements, spell(v.Elems, int(at)))
		}
		return fmt.Sprint(elements)
	case v.Type.Is(column.Text):
		return strconv.Quote(string(v.Text(row)))
	case v.Type.Is(column.Float):
		return fmt.Sprint(v.Floats[row])
	case v.Type.Is(column.Decimal):
		return v.Decimals[row].String()
	case v.Type.Is(column.Bool):
		return fmt.Sprint(v.Bool(row))
	default:
		return fmt.Sprint(v.Ints[row])
	}
}

// spellSparks is spell for a value that Spark has cast to text, or to an array of it.
func spellSparks(t *testing.T, typ column.Type, value any) string {
	switch {
	case value == nil:
		return "null"
	case typ.IsArray:
		var elements []any
		if err := json.Unmarshal(fmt.Appendf(nil, "%s", value), &elements); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(mapEach(elements, func(element any) string { return spellSparks(t, typ.Kind.Type(), element) }))
	case typ.Is(column.Text):
		return strconv.Quote(value.(string))
	case typ.Is(column.Float):
		return fmt.Sprint(must(strconv.ParseFloat(value.(string), 64))(t))
	default:
		return value.(string)
	}
}

func (b *bench) translates(t *testing.T, text string) bool {
	_, err := Translate(compile(t, text, b.schema), b.schema.Names())
	return err == nil
}
