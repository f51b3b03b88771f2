package spark

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/views"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// target is a persistent_aggregate, or the totals of a view, that Spark computes accumulators for.
type target struct {
	step   *plan.Node
	schema column.Schema
	place  int
	// keys are what to group by. outputs has the SQL for each column of schema, or "" for one that is always null.
	keys, outputs []string
}

// The columns of the result that stand before the targets'.
const (
	placeColumn = iota
	linesColumn
	// problemColumn is null unless the rows were sent back or failed in a step. It has a line with their count, first number
	// and file, which is URL-encoded, and then their text. As four columns they would be a third of most results.
	problemColumn
	firstOutput
)

// totals returns the SELECT that groups the rows by where they end.
func (f *flow) totals() string {
	odd := []int{sentBack}
	for place := range f.failurePoints {
		odd = append(odd, place)
	}
	slices.Sort(odd)
	file := fmt.Sprintf("IF(end_place IN (%s), file, NULL)", strings.Trim(strings.ReplaceAll(fmt.Sprint(odd), " ", ", "), "[]"))
	text := fmt.Sprintf("IF(end_place = %d, substr(binary(line), 1, %d), NULL)", sentBack, longestLine+1)
	problem := fmt.Sprintf(`IF(%s IS NULL, NULL, concat(binary(concat_ws(' ', count(*), coalesce(min(number), 0), %[1]s)), X'0A', coalesce(%s, X'')))`, file, text)
	outputs, keys := []string{"end_place, count_if(is_first)", problem}, []string{"end_place", file, text}
	for _, t := range f.targets {
		keys = append(keys, t.keys...)
		outputs = append(outputs, slices.DeleteFunc(slices.Clone(t.outputs), func(sql string) bool { return sql == "" })...)
	}
	for i := 1; i < len(outputs); i++ {
		outputs[i] += fmt.Sprint(" AS c", i)
	}
	return "SELECT " + strings.Join(outputs, ",\n  ") + "\nFROM ended\nGROUP BY " + strings.Join(keys, ",\n  ")
}

func (s *step) aggregate(op *steps.Aggregate) error {
	if op.State == nil {
		return errors.New("an aggregate of one batch runs only in tine, so it must come after a persistent_aggregate")
	}
	if earlier := aggregateBefore(s.node, map[*plan.Node]bool{}); earlier != nil {
		if earlier.View != nil {
			return errors.New("its totals also take rows that do not come straight from a source or a stream")
		}
		return fmt.Errorf("it also takes the results of %s", earlier.Path)
	}
	t := &target{step: s.node, schema: op.Aggregation.PartialSchema()}
	var accumulators []string
	for _, call := range op.Aggregation.Calls() {
		more, err := s.accumulators(call)
		if err != nil {
			return err
		}
		accumulators = slices.Concat(accumulators, more, make([]string, call.Appended))
	}
	t.place = s.move("true")
	s.table(s.node.Path)
	for i, position := range op.Aggregation.Key {
		field, value := t.schema[i], s.in.columns[position]
		if field.Type.IsArray {
			return fmt.Errorf("the key %q is an array", field.Name)
		}
		key := func(sql string) string {
			t.keys = append(t.keys, s.column(field.Name, "IF(%s = %d, %s, NULL)", s.at, t.place, sql))
			return t.keys[i]
		}
		if field.Type.Is(column.Decimal) {
			t.outputs = append(t.outputs, sparksql.Decimal(key(sparksql.Number(value)), "min("+sparksql.Scale(value)+")"))
		} else {
			t.outputs = append(t.outputs, key(value))
		}
	}
	t.outputs, s.targets = slices.Concat(t.outputs, []string{""}, accumulators), append(s.targets, t)
	return nil
}

// aggregateBefore returns a step upstream that can emit tuples in a batch that brings it none.
func aggregateBefore(node *plan.Node, seen map[*plan.Node]bool) *plan.Node {
	for _, edge := range node.Inputs {
		switch edge.From.Op.(type) {
		case *steps.Aggregate, *steps.Window:
			return edge.From
		case *views.Filter, *views.Extend, *views.Unnest, *views.Union:
		default:
			if edge.From.IsForViews() {
				return edge.From
			}
		}
		if !seen[edge.From] {
			seen[edge.From] = true
			if earlier := aggregateBefore(edge.From, seen); earlier != nil {
				return earlier
			}
		}
	}
	return nil
}

// accumulators returns the SQL for a call's stored columns, but for the appended ones. A sum that overflows is null, or not finite.
func (s *step) accumulators(call agg.Call) ([]string, error) {
	isSpread := slices.Contains([]string{"stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"}, call.Name)
	if !isSpread && !slices.Contains([]string{"count", "sum", "avg", "min", "max", "bool_and", "bool_or"}, call.Name) {
		return nil, fmt.Errorf("the aggregator %s runs only in tine", call.Name)
	}
	if !call.Plain {
		return nil, fmt.Errorf("%s with distinct, or written in Go, runs only in tine", call.Name)
	}
	condition := "true"
	if call.Filter != nil {
		condition = s.value(call.Filter)
	}
	if len(call.Args) == 0 && call.Filter == nil {
		return []string{"count(*)"}, nil
	} else if len(call.Args) == 0 {
		return []string{"count(" + s.keep("counted", condition, "true") + ")"}, nil
	}
	x, t := s.compute(call.Name, condition, call.Args[0]), call.Args[0].Type()
	count := "count(" + x + ")"
	if isSpread {
		return append([]string{count}, s.spread(x, t)...), nil
	}
	switch call.Name {
	case "count":
		return []string{count}, nil
	case "sum":
		return []string{total(x, t)}, nil
	case "avg":
		return []string{total(x, t), count}, nil
	default:
		return extreme(call.Name, x, t)
	}
}

func total(x string, t column.Type) string {
	switch t.Kind {
	case column.Float:
		return "coalesce(sum(" + x + "), 0D)"
	case column.Int:
		return orZero(x, "string(try_sum(CAST("+x+" AS DECIMAL(19, 0))))")
	default:
		return orZero(x, sparksql.Decimal("try_sum("+sparksql.Number(x)+")", "max("+sparksql.Scale(x)+")"))
	}
}

func orZero(x, sum string) string { return fmt.Sprintf("IF(count(%s) = 0, '0', %s)", x, sum) }

func (s *step) spread(x string, t column.Type) []string {
	switch t.Kind {
	case column.Float:
		return []string{"coalesce(avg(" + x + "), 0D)", fmt.Sprintf("coalesce(var_pop(%s) * count(%[1]s), 0D)", x)}
	case column.Int:
		squares := fmt.Sprintf("string(try_sum(CAST(%s AS DECIMAL(19, 0)) * CAST(%[1]s AS DECIMAL(19, 0))))", x)
		return []string{total(x, t), orZero(x, squares), "", ""}
	default:
		// The square of a decimal with 9 digits on each side of the point is the longest that Spark sums exactly.
		s.table(s.node.Path)
		short := "try_cast(" + x + " AS DECIMAL(18, 9))"
		s.divert(fmt.Sprintf("%s IS NOT NULL AND (%s IS NULL OR %s > 9)", x, short, sparksql.Scale(x)), true)
		squares := sparksql.Decimal(fmt.Sprintf("try_sum(%s * %[1]s)", short), "(2 * least(9, max("+sparksql.Scale(x)+")))")
		return []string{total(x, t), orZero(x, squares), "", ""}
	}
}

func extreme(name, x string, t column.Type) ([]string, error) {
	switch {
	case t.IsArray:
		return nil, fmt.Errorf("%s of an array runs only in tine", name)
	case t.Is(column.Decimal):
		// Spark hashes groups only if their accumulators have a fixed size, so it keeps the scale and not the text.
		number := sparksql.Number(x)
		return []string{sparksql.Decimal(name+"("+number+")", name+"_by("+sparksql.Scale(x)+", "+number+")")}, nil
	default:
		return []string{name + "(" + x + ")"}, nil
	}
}
