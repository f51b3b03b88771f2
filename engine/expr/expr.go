// Package expr parses, type-checks and evaluates PostgreSQL's expressions, a vector of tuples at a time.
//
// Parse gives a Syntax. Compile resolves its names and overloads against a schema, and gives an Expr, which can be
// shared. Each goroutine runs an Expr with an Evaluator of its own.
//
// Operators and functions are overloads, listed beside their kernels in the fn_*.go files. Only the forms that
// decide which rows reach their operands (case, coalesce, and, or) are nodes of their own.
package expr

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

var (
	tUnknown   = column.Unknown.Type()
	tText      = column.Text.Type()
	tInt       = column.Int.Type()
	tFloat     = column.Float.Type()
	tDecimal   = column.Decimal.Type()
	tBool      = column.Bool.Type()
	tTimestamp = column.Timestamp.Type()
	tDate      = column.Date.Type()
	tJSON      = column.JSON.Type()
	tInterval  = column.Interval.Type()
	tTexts     = column.Text.Array()
)

type form uint8

const (
	formColumn   form = iota // the input's column at position
	formConstant             // value
	formCall                 // overload, on args
	formCase                 // args are pairs of condition and result, then the result for else
	formCoalesce
	formAnd
	formOr
	formBind     // args[1], with args[0] computed once for the formBound inside it
	formBound    // the value of the enclosing formBind that has position others around it
	formPoisoned // depends on a field of unknown type, and is null if it is ever run
)

// Expr is a type-checked expression. It never changes, so goroutines can share it.
type Expr struct {
	form form
	// typ is never Local: timeKind tells that, for a timestamp.
	typ      column.Type
	timeKind timeKind
	args     []*Expr
	position int
	value    *column.Vector // one row
	overload *overload
	// untyped marks a string literal or a bare null, which is text until its context gives it another type.
	untyped bool
	offset  int
}

// Column returns the expression that reads the input's column at this position.
func Column(position int, t column.Type) *Expr {
	if t.Kind == column.Unknown {
		t = tUnknown
	}
	return &Expr{form: formColumn, typ: t.Stored(), timeKind: timeKindOf(t), position: position}
}

// Widen converts numbers, or arrays of them, from int to decimal to float, dates to timestamps, and local timestamps
// to instants. It returns e if no widening leads to that type.
func Widen(e *Expr, to column.Type) *Expr {
	switch {
	case e.isLocal() && e.typ == to:
		return e.as(instant)
	case e.typ.Kind == column.Date && to.Kind == column.Timestamp:
		return widen(e, to.Stored()).as(timeKindOf(to))
	default:
		return widen(e, to)
	}
}

func widen(e *Expr, to column.Type) *Expr {
	if e.typ == to || !widens(e.typ, to) {
		return e
	}
	return castExpr(e, to)
}

func widens(from, to column.Type) bool {
	common, ok := column.Common(from, to)
	return ok && common == to
}

// Type returns the type of the result. It is unknown if it depends on a field of unknown type.
func (e *Expr) Type() column.Type {
	t := e.typ
	t.Local = e.isLocal()
	return t
}

// AsColumn returns the position of the field, if the expression is a bare field.
func (e *Expr) AsColumn() (position int, ok bool) { return e.position, e.form == formColumn }

// AsSeries returns the bounds, if the expression is generate_series(first, last) on ints.
// With them a caller can walk the series without building its array.
func (e *Expr) AsSeries() (first, last *Expr, ok bool) {
	if e.form != formCall || e.overload.name != "generate_series" || len(e.args) != 2 || e.typ.Kind != column.Int {
		return nil, nil, false
	}
	return e.args[0], e.args[1], true
}

// Columns returns the positions that the expression reads, in rising order.
func (e *Expr) Columns() []int {
	var positions []int
	e.walk(func(part *Expr) {
		if part.form == formColumn {
			positions = append(positions, part.position)
		}
	})
	slices.Sort(positions)
	return slices.Compact(positions)
}

// CanFail reports whether some tuple might fail the expression.
func (e *Expr) CanFail() bool { return e.hasFallibleCall() || e.makesManyValues() }

func (e *Expr) hasFallibleCall() bool {
	return e.form == formCall && e.overload.canFail(e.args) || slices.ContainsFunc(e.args, (*Expr).hasFallibleCall)
}

// Parts counts the expression's operands and operations. An evaluator may keep a vector for each.
func (e *Expr) Parts() int {
	count := 0
	e.walk(func(*Expr) { count++ })
	return count
}

// CanGrow reports whether a result, or a value on the way to it, can be far larger than the tuple that it comes from.
// Pass such an expression at most GrowingRows rows at a time.
func (e *Expr) CanGrow() bool {
	return e.form == formCall && e.overload.grows || slices.ContainsFunc(e.args, (*Expr).CanGrow)
}

// Warnings names the constants that fail every tuple that reaches them, such as a malformed pattern.
func (e *Expr) Warnings() []string {
	var warnings []string
	e.walk(func(part *Expr) {
		if part.form != formCall {
			return
		}
		if err := part.constantError(); err != nil {
			warnings = append(warnings, "every tuple that reaches "+part.overload.name+" will fail: "+err.Error())
		}
	})
	return warnings
}

func (e *Expr) walk(visit func(*Expr)) {
	visit(e)
	for _, arg := range e.args {
		arg.walk(visit)
	}
}

func (e *Expr) isConstant() bool { return e.form == formConstant }

func (e *Expr) isPoison() bool { return e.typ == tUnknown }

func poisoned(t column.Type, args ...*Expr) *Expr {
	return &Expr{form: formPoisoned, typ: t, args: args}
}

func constant(t column.Type, fill func(*column.Vector)) *Expr {
	e := &Expr{form: formConstant, typ: t, value: newVector(t)}
	fill(e.value)
	return e
}

func null(t column.Type) *Expr { return constant(t, (*column.Vector).AppendNull) }

func textConstant(text string) *Expr {
	return constant(tText, func(v *column.Vector) { v.AppendText([]byte(text)) })
}

// apply calls an overload on arguments of its types. A call on constants becomes a constant, unless it fails:
// that must wait for a tuple to reach it.
func apply(o *overload, result column.Type, args ...*Expr) *Expr {
	e := &Expr{form: formCall, typ: result, timeKind: o.resultTimeKind(args), args: args, overload: o}
	if e.isFoldable() {
		if folded, err := e.fold(); err == nil {
			return folded
		}
	}
	return e
}

func (e *Expr) isFoldable() bool {
	return !e.overload.grows && !e.overload.readsContext && every(e.args, (*Expr).isConstant)
}

func (e *Expr) fold() (*Expr, error) {
	result, _, failures := e.NewEvaluator().Eval(nil, column.Rows{Len: 1, Sel: column.All(1)})
	if len(failures) > 0 {
		return nil, failures[0].Err
	}
	return constant(e.typ, func(v *column.Vector) { v.Append(result, 0) }).as(e.timeKind), nil
}

// constantError returns the error that a call's constant arguments are bound to cause, if any.
func (e *Expr) constantError() error {
	if e.isFoldable() {
		_, err := e.fold()
		return err
	}
	return e.overload.checkConstants(e.args)
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
