package steps

import (
	"math"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// explodeStep appends each element of an array in turn. It has one field unless it is incomplete.
type explodeStep struct {
	Fields []topology.Named[topology.Expression]
}

func (s *explodeStep) Form() topology.Form {
	return topology.NamedExprs(&s.Fields).With(topology.Schema{"maxProperties": 1}).Then(func(r *topology.Reader, v *topology.Value) {
		if len(s.Fields) > 1 {
			r.ReportUnread(v, "explode takes one array; write a step for each")
		}
	})
}

func (s *explodeStep) Check(c *plan.Checker) plan.Tuples {
	op := &Explode{}
	arrays, fields := c.CompileFields(s.Fields)
	for i, array := range arrays {
		t := array.Type()
		op.Array, fields[i].Value = array, t.Element()
		if !t.IsArray && !plan.IsUnknown(t) {
			c.Report(s.Fields[i].Value.At, "explode needs an array, not %s%s", t, arrayHints[t.Kind])
			fields[i].Value = column.Type{}
		}
	}
	return c.Append(op, fields, plan.Edge{})
}

var arrayHints = map[column.Kind]string{
	column.Text: "; string_to_array(x, ' ') splits text",
	column.JSON: "; jsonb_array_elements(x) makes one of a JSON array",
}

// Explode emits a tuple once for each element of Array, which it appends.
type Explode struct{ Array *expr.Expr }

// Traits implements plan.Op.
func (op *Explode) Traits(node *plan.Node) plan.Traits {
	return plan.Traits{Kind: plan.ExpandsTuples, Lineage: plan.Appended(node, op.Array.Columns())}
}

// Origins implements plan.Tracer.
func (op *Explode) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if input := node.Inputs[0].From; field >= len(input.Schema) {
		return plan.OriginsOf(op.Array, input)
	}
	return node.OriginsByLineage(field)
}

// Reads implements plan.Op.
func (op *Explode) Reads(r *plan.Reads) {
	r.All() // A tuple that makes too many is a dead letter, which shows every field.
	r.Expressions(op.Array)
}

type explodeOperator struct {
	rowExpander
	array *expr.Evaluator
	elems []*column.Vector
	// Of the present vector, expanded has the tuples that are to be emitted, and failures those that are dead letters.
	expanded column.Selection
	failures exec.Failures
}

// NewOperator implements exec.Op.
func (op *Explode) NewOperator(c *exec.Context) exec.Operator {
	if first, last, ok := op.Array.AsSeries(); ok {
		return &seriesOperator{expander: newExpander(c), first: first.NewEvaluator(), last: last.NewEvaluator()}
	}
	return &explodeOperator{rowExpander: rowExpander{expander: newExpander(c)}, array: op.Array.NewBoundedEvaluator(nil), elems: make([]*column.Vector, 1)}
}

func (s *explodeOperator) Receive(_ int, rows column.Rows) error {
	arrays, ok, failures := s.array.Eval(s.ExprContext(), rows)
	s.failures, s.expanded = append(s.failures[:0], failures...), s.expanded[:0]
	for _, row := range ok {
		switch {
		case arrays.IsNull(int(row)):
		case s.ExceedsFanOut(uint64(arrays.Spans[row].End - arrays.Spans[row].Start)):
			s.failures = append(s.failures, expr.Failure{Row: row, Err: s.FanOutError()})
		default:
			s.expanded = append(s.expanded, row)
		}
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil || len(s.expanded) == 0 {
		return err
	}
	s.elems[0] = arrays.Elems
	for _, row := range s.expanded {
		if err := s.expandRow(rows, row, s.elems, int32(arrays.Spans[row].Start), int32(arrays.Spans[row].End)); err != nil {
			return err
		}
	}
	return s.flushRows(rows, s.elems)
}

// seriesOperator explodes generate_series without building its array.
type seriesOperator struct {
	expander
	first, last *expr.Evaluator
	numbers     []int64
	expanded    column.Selection
	failures    exec.Failures
}

func (s *seriesOperator) Receive(_ int, rows column.Rows) error {
	firsts, ok, failures := s.first.Eval(s.ExprContext(), rows)
	s.failures = append(s.failures[:0], failures...)
	lasts, ok, failures := s.last.Eval(s.ExprContext(), column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: ok})
	s.failures = append(s.failures, failures...)
	s.expanded = s.expanded[:0]
	for _, row := range ok {
		switch {
		case firsts.IsNull(int(row)) || lasts.IsNull(int(row)) || firsts.Ints[row] > lasts.Ints[row]:
		case s.ExceedsFanOut(seriesLength(firsts.Ints[row], lasts.Ints[row])):
			s.failures = append(s.failures, expr.Failure{Row: row, Err: s.FanOutError()})
		default:
			s.expanded = append(s.expanded, row)
		}
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil {
		return err
	}
	for _, row := range s.expanded {
		if err := s.count(rows, row, firsts.Ints[row], lasts.Ints[row]); err != nil {
			return err
		}
	}
	return s.flushNumbers(rows)
}

// seriesLength is short by one for the series of all ints, whose length no uint64 holds.
func seriesLength(first, last int64) uint64 { return min(uint64(last-first), math.MaxUint64-1) + 1 }

func (s *seriesOperator) count(rows column.Rows, row int32, first, last int64) error {
	// A series that is sure to pass the limit is refused before any of it runs.
	if most := s.MaxBatchFanOut(); seriesLength(first, last) > uint64(most) {
		return s.CountFanOut(int(most) + 1)
	}
	for offset := range last - first + 1 {
		s.parents, s.numbers = append(s.parents, row), append(s.numbers, first+offset)
		if s.room() == 0 {
			if err := s.flushNumbers(rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *seriesOperator) flushNumbers(rows column.Rows) error {
	if added := s.added()[0]; added != nil {
		added.Ints = s.numbers
	}
	s.numbers = s.numbers[:0]
	return s.flush(rows)
}
