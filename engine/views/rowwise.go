package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// This file has the operators that work on one row at a time, and store nothing.

// Filter keeps the rows for which Condition is true.
type Filter struct {
	input
	Condition *expr.Expr
}

// Reads implements plan.Op.
func (op *Filter) Reads(r *plan.Reads) {
	r.PassedOn()
	r.Expressions(op.Condition)
}

// NewOperator implements exec.Op.
func (op *Filter) NewOperator(c *exec.Context) exec.Operator {
	return &filterOperator{newEvaluating(c, op.input), op.Condition.NewEvaluator()}
}

type filterOperator struct {
	evaluating
	condition *expr.Evaluator
}

func (s *filterOperator) Receive(_ int, rows column.Rows) error {
	kept, failed := s.condition.Select(s.ExprContext(), rows)
	if err := s.failures.add(rows, failed); err != nil {
		return err
	}
	rows.Sel = kept
	return s.Emit(rows)
}

// Extend adds fields after those of its input, and before any weight.
type Extend struct {
	input
	Computed []*expr.Expr
}

// Reads implements plan.Op.
func (op *Extend) Reads(r *plan.Reads) {
	copy(r.Needed[:op.Width], r.Output)
	op.read(r)
	r.Expressions(op.Computed...)
}

// NewOperator implements exec.Op.
func (op *Extend) NewOperator(c *exec.Context) exec.Operator {
	s := &extendOperator{evaluating: newEvaluating(c, op.input), width: op.Width}
	var last *expr.Evaluator
	for _, computed := range op.Computed {
		last = computed.NewBoundedEvaluator(last)
		s.computed = append(s.computed, last)
	}
	return s
}

type extendOperator struct {
	evaluating
	width    int
	computed []*expr.Evaluator
	cols     []*column.Vector
	failed   exec.Failures
}

func (s *extendOperator) Receive(_ int, rows column.Rows) error {
	s.cols, s.failed = append(s.cols[:0], rows.Cols[:s.width]...), s.failed[:0]
	defer func() { clear(s.cols) }() // so that an idle operator keeps no large value alive
	for _, computed := range s.computed {
		values, ok, failed := computed.Eval(s.ExprContext(), rows)
		s.cols, s.failed, rows.Sel = append(s.cols, values), append(s.failed, failed...), ok
	}
	if err := s.failures.add(rows, s.failed.InRowOrder()); err != nil {
		return err
	}
	s.cols = append(s.cols, rows.Cols[s.width:]...)
	rows.Cols = s.cols
	return s.Emit(rows)
}

// Unnest gives each row once for each element of Array. It adds the element, and its number from 1.
type Unnest struct {
	input
	Array *expr.Expr
}

// Reads implements plan.Op.
func (op *Unnest) Reads(r *plan.Reads) {
	copy(r.Needed[:op.Width], r.Output)
	op.read(r)
	r.Expressions(op.Array)
}

// NewOperator implements exec.Op.
func (op *Unnest) NewOperator(c *exec.Context) exec.Operator {
	return &unnestOperator{
		evaluating: newEvaluating(c, op.input), width: op.Width, array: op.Array.NewBoundedEvaluator(nil),
		out: exec.NewLiveTable(c.Node.Schema, c.LiveOutput()).Cols,
	}
}

type unnestOperator struct {
	evaluating
	width int
	array *expr.Evaluator
	out   []*column.Vector
	// These have, for each row that is yet to be emitted, its row in the input, its element, and that one's number.
	parents, elements []int32
	numbers           []int64
}

func (s *unnestOperator) Receive(_ int, rows column.Rows) error {
	arrays, ok, failed := s.array.Eval(s.ExprContext(), rows)
	if err := s.failures.add(rows, failed); err != nil {
		return err
	}
	for _, row := range ok {
		if arrays.IsNull(int(row)) {
			continue
		}
		span := arrays.Spans[row]
		for element := span.Start; element < span.End; element++ {
			s.parents, s.elements, s.numbers = append(s.parents, row), append(s.elements, int32(element)), append(s.numbers, int64(element-span.Start)+1)
			if len(s.parents) < s.VectorSize() {
				continue
			}
			if err := s.flush(rows, arrays); err != nil {
				return err
			}
		}
	}
	return s.flush(rows, arrays)
}

func (s *unnestOperator) flush(input column.Rows, arrays *column.Vector) error {
	n := len(s.parents)
	if err := s.CountFanOut(n); err != nil || n == 0 {
		return err
	}
	exec.ViewRows(s.out[:s.width], input.Cols, s.parents)
	exec.ViewRows(s.out[s.width:s.width+1], []*column.Vector{arrays.Elems}, s.elements)
	if numbers := s.out[s.width+1]; numbers != nil {
		numbers.Ints = s.numbers
	}
	exec.ViewRows(s.out[s.width+2:], input.Cols[s.width:], s.parents)
	s.parents, s.elements, s.numbers = s.parents[:0], s.elements[:0], s.numbers[:0]
	return s.Emit(column.Rows{Cols: s.out, Len: n, Sel: column.All(n)})
}

// Union passes on the rows of all its inputs.
type Union struct {
	input
	// From has, for each input, the position of each field that leaves. That of the weight is absent if the input has none.
	From [][]int
}

// Reads implements plan.Op.
func (op *Union) Reads(r *plan.Reads) {
	for field, from := range op.From[r.Input] {
		if from != absent && r.Output[field] {
			r.Fields(from)
		}
	}
}

// NewOperator implements exec.Op.
func (op *Union) NewOperator(c *exec.Context) exec.Operator {
	return &unionOperator{Context: c, from: op.From, ones: EqualWeights{Weight: 1}}
}

type unionOperator struct {
	*exec.Context
	from [][]int
	ones EqualWeights
	cols []*column.Vector
}

func (s *unionOperator) Receive(input int, rows column.Rows) error {
	s.cols = s.cols[:0]
	for _, from := range s.from[input] {
		if from == absent {
			s.cols = append(s.cols, s.ones.For(rows.Len))
		} else {
			s.cols = append(s.cols, rows.Cols[from])
		}
	}
	rows.Cols = s.cols
	return s.Emit(rows)
}

// Repeat multiplies each row's weight by one of its fields. Its input has weights.
type Repeat struct {
	input
	Times int
}

// Reads implements plan.Op.
func (op *Repeat) Reads(r *plan.Reads) {
	r.PassedOn()
	op.read(r, []int{op.Times})
}

// NewOperator implements exec.Op.
func (op *Repeat) NewOperator(c *exec.Context) exec.Operator {
	return &repeatOperator{Context: c, op: op, products: column.NewVector(weightField.Type)}
}

type repeatOperator struct {
	*exec.Context
	op       *Repeat
	products *column.Vector
	kept     column.Selection
}

func (s *repeatOperator) Receive(_ int, rows column.Rows) error {
	s.products.Prepare(rows.Len)
	s.kept = s.kept[:0]
	for _, row := range rows.Sel {
		s.products.Ints[row] = rows.Cols[s.op.Width].Ints[row] * rows.Cols[s.op.Times].Ints[row]
		if s.products.Ints[row] != 0 {
			s.kept = append(s.kept, row)
		}
	}
	rows.Cols, rows.Sel = append(slices.Clone(rows.Cols[:s.op.Width]), s.products), s.kept
	return s.Emit(rows)
}

// Values gives constant rows, in the first batch of its view.
type Values struct {
	input
	Rows *column.Table
}

// Reads implements plan.Op.
func (*Values) Reads(*plan.Reads) {}

// NewOperator implements exec.Op.
func (op *Values) NewOperator(c *exec.Context) exec.Operator { return &valuesOperator{c, op.Rows} }

type valuesOperator struct {
	*exec.Context
	rows *column.Table
}

func (*valuesOperator) Receive(int, column.Rows) error { return nil }

func (s *valuesOperator) Finish() error {
	if s.Progress(plan.Seeded) > 0 {
		return nil
	}
	return exec.EmitTable(s.rows, 0, s.rows.Len, s.VectorSize(), s.Emit)
}
