package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// No vector holds intervals, so a column of them is text as PostgreSQL prints them, and each use reads that back. Such
// text neither sorts nor compares as its interval does. This file has what takes its place there.

// valueOf returns the expression that reads a column.
func (b *builder) valueOf(id ID, offset int) *expr.Syntax {
	if b.intervals[id] {
		return expr.Cast(expr.Reference(id, offset), column.Interval.Type())
	}
	return expr.Reference(id, offset)
}

func (b *builder) isInterval(s *expr.Syntax) bool {
	t, err := expr.TypeOf(s, b.columns)
	return err == nil && t.Is(column.Interval)
}

// intervalText returns the text that a column has for an interval.
func (b *builder) intervalText(s *expr.Syntax) *expr.Syntax {
	if s.Kind() == expr.SyntaxCast && s.Args()[0].Kind() == expr.SyntaxReference && b.intervals[s.Args()[0].Position()] {
		return s.Args()[0]
	}
	return expr.Cast(s, column.Text.Type())
}

// intervalColumn is extension.column for an interval.
func (e *extension) intervalColumn(name string, s *expr.Syntax) ID {
	text := e.intervalText(s)
	if text.Kind() == expr.SyntaxReference && e.input.has(text) {
		return text.Position()
	}
	id := e.newColumn(name, column.Text.Type())
	e.op.Values, e.op.As, e.intervals[id] = append(e.op.Values, text), append(e.op.As, id), true
	return id
}

// sortable returns a value that sorts as this one does. PostgreSQL sorts intervals as if a month had 30 days.
func (b *builder) sortable(s *expr.Syntax) *expr.Syntax {
	if !b.isInterval(s) {
		return s
	}
	return expr.Fill("extract(epoch from a) - extract(year from a) * 453600", s) // To epoch, a year has 5.25 days more.
}

func (b *builder) refuseIntervals(ids []ID, offset int, what string) {
	if slices.ContainsFunc(ids, func(id ID) bool { return b.intervals[id] }) {
		b.fail(offset, "%s is not supported on an interval; use extract(epoch from ...) for its seconds", what)
	}
}

// overIntervals rewrites an aggregate or a window function of intervals as calls on text and numbers. It returns any
// other expression as it is.
func (b *builder) overIntervals(s *expr.Syntax) *expr.Syntax {
	if !b.isAggregate(s) && !isWindowCall(s) || len(s.Args()) == 0 || s.Call().Distinct || !b.isInterval(s.Args()[0]) {
		return s
	}
	name, value := s.Text(), s.Args()[0]
	call := func(name string, args ...*expr.Syntax) *expr.Syntax {
		parts := s.Call()
		parts.Name, parts.Args = name, args
		return s.WithCall(parts)
	}
	sumOf := func(part string) *expr.Syntax { return call("sum", expr.Fill(part, value)) }
	sum := expr.Fill("make_interval(0, a::int, 0, b::int, c::int, d::int, e::float)", sumOf("extract(year from a) * 12 + extract(month from a)"),
		sumOf("extract(day from a)"), sumOf("extract(hour from a)"), sumOf("extract(minute from a)"), sumOf("extract(second from a)"))
	args := slices.Clone(s.Args())
	args[0] = b.intervalText(value)
	switch {
	case isWindowFunction(name):
		if len(args) == 3 {
			args[2] = b.intervalText(expr.Cast(args[2], column.Interval.Type()))
		}
		return expr.Cast(call(name, args...), column.Interval.Type())
	case len(args) > 1:
		return s
	case name == "count":
		return call(name, args...)
	case name == "min" || name == "max":
		return expr.Cast(call(name+"_by", args[0], b.sortable(value)), column.Interval.Type())
	case name == "sum":
		return sum
	case name == "avg":
		return expr.Fill("a / b", sum, call("count", args...))
	default:
		return s
	}
}
