package agg

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Arguments evaluates every call's filter and arguments, and holds them for Groups.Fold.
type Arguments struct {
	ctx      *expr.Context
	calls    []callArguments
	failures []expr.Failure
	failed   column.Selection
	counted  column.Selection

	// places has each tuple's place in the stream, if any call needs it: its batch, then its number in that.
	places    *column.Vector
	lastPlace int64
}

// placeBits leaves room for twice the tuples that a batch may make.
const placeBits = 28

type callArguments struct {
	filter   *expr.Evaluator
	args     []*expr.Evaluator
	skipNull int
	// rows has the arguments, and the tuples that the call takes.
	rows     column.Rows
	narrowed column.Selection
}

// NewArguments returns an evaluator for one goroutine.
func (a *Aggregation) NewArguments(ctx *expr.Context) *Arguments {
	all := &Arguments{ctx: ctx, calls: make([]callArguments, len(a.calls))}
	for i, call := range a.calls {
		c := &all.calls[i]
		c.skipNull, c.rows.Cols = call.skipNull, make([]*column.Vector, len(call.args))
		if call.placed {
			all.places = cmp.Or(all.places, column.NewVector(column.Int.Type()))
			c.rows.Cols = append(c.rows.Cols, all.places)
		}
		if call.filter != nil {
			c.filter = call.filter.NewEvaluator()
		}
		for _, arg := range call.args {
			c.args = append(c.args, arg.NewBoundedEvaluator(nil))
		}
	}
	return all
}

// Evaluate returns the rows that count, and the first failure of each other one, in row order.
// Both are valid until the next call.
func (a *Arguments) Evaluate(rows column.Rows) (column.Selection, []expr.Failure) {
	if a.places != nil {
		a.places.Prepare(rows.Len)
		a.lastPlace = max(a.lastPlace, int64(a.ctx.BatchID)<<placeBits)
		for _, row := range rows.Sel {
			a.lastPlace++
			a.places.Ints[row] = a.lastPlace
		}
	}
	return a.evaluate(rows)
}

func (a *Arguments) evaluate(rows column.Rows) (column.Selection, []expr.Failure) {
	a.failures = a.failures[:0]
	for i := range a.calls {
		a.failures = a.calls[i].evaluate(a.ctx, rows, a.failures)
	}
	if len(a.failures) == 0 {
		return rows.Sel, nil
	}
	slices.SortStableFunc(a.failures, func(x, y expr.Failure) int { return cmp.Compare(x.Row, y.Row) })
	a.failures = slices.CompactFunc(a.failures, func(x, y expr.Failure) bool { return x.Row == y.Row })
	a.failed = a.failed[:0]
	for _, failure := range a.failures {
		a.failed = append(a.failed, failure.Row)
	}
	for i := range a.calls {
		c := &a.calls[i]
		c.narrowed = column.Without(c.narrowed, c.rows.Sel, a.failed)
		c.rows.Sel = c.narrowed
	}
	a.counted = column.Without(a.counted, rows.Sel, a.failed)
	return a.counted, a.failures
}

func (c *callArguments) evaluate(ctx *expr.Context, rows column.Rows, failures []expr.Failure) []expr.Failure {
	var failed []expr.Failure
	if c.filter != nil {
		rows.Sel, failed = c.filter.Select(ctx, rows)
		failures = append(failures, failed...)
	}
	for i, arg := range c.args {
		c.rows.Cols[i], rows.Sel, failed = arg.Eval(ctx, rows)
		failures = append(failures, failed...)
	}
	c.rows.Len, c.rows.Sel = rows.Len, rows.Sel
	if c.skipNull > 0 && len(c.rows.Cols[c.skipNull-1].Nulls) > 0 {
		nulls := c.rows.Cols[c.skipNull-1].Nulls
		c.narrowed = slices.DeleteFunc(append(c.narrowed[:0], rows.Sel...), func(row int32) bool { return nulls[row] })
		c.rows.Sel = c.narrowed
	}
	return failures
}
