package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
)

// resolve replaces an expression's names by references, binds its subqueries, and spells out its comparisons of rows.
func (b *builder) resolve(s *expr.Syntax, in *scope) *expr.Syntax {
	inner := func(part *expr.Syntax) *expr.Syntax { return b.resolve(part, in) }
	switch kind := s.Kind(); {
	case kind == expr.SyntaxField:
		return b.valueOf(b.findColumn(in, s).id, s.Offset())
	case kind == expr.SyntaxSubquery:
		q, _ := s.Subquery()
		return s.WithSubquery(b.query(q.(*query), in)).MapParts(func(operand *expr.Syntax) *expr.Syntax {
			if operand.Kind() == expr.SyntaxRow {
				return operand.MapParts(inner)
			}
			return inner(operand)
		})
	case kind == expr.SyntaxRow:
		b.fail(s.Offset(), "a row such as (a, b) is supported only in a comparison with another, and before in")
		return inner(s.Args()[0])
	case kind == expr.SyntaxIn && s.Args()[0].Kind() == expr.SyntaxRow:
		row := s.Args()[0]
		return inner(expr.Infix("or", mapEach(s.Args()[1:], func(item *expr.Syntax) *expr.Syntax { return b.compareRows("=", row.Args(), itemsOf(item)) })...))
	case kind == expr.SyntaxInfix && s.Args()[0].Kind() == expr.SyntaxRow && (negations[s.Text()] != "" || s.Text() == "is distinct from"):
		return inner(b.compareRows(s.Text(), s.Args()[0].Args(), itemsOf(s.Args()[1])))
	case kind == expr.SyntaxCall && slices.Contains(batchFunctions, s.Text()):
		b.fail(s.Offset(), "%s() is not supported in a view, whose rows must not depend on how tuples are cut into batches", s.Text())
	case s.Is(expr.SyntaxCall, "every") && !b.catalog.IsAggregate("every"):
		call := s.Call()
		call.Name = "bool_and"
		s = s.WithCall(call)
	}
	return b.asWholeDivision(b.overIntervals(s.MapParts(inner)))
}

var batchFunctions = []string{"batch_id", "partition_index", "partition_count"}

// negations has the opposite of each comparison.
var negations = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

func itemsOf(s *expr.Syntax) []*expr.Syntax {
	if s.Kind() == expr.SyntaxRow {
		return s.Args()
	}
	return []*expr.Syntax{s}
}

// compareRows compares two rows item by item, from the left.
func (b *builder) compareRows(operator string, left, other []*expr.Syntax) *expr.Syntax {
	if len(left) != len(other) {
		b.fail(left[0].Offset(), "%d value(s) are compared with %d", len(left), len(other))
		return left[0]
	}
	first := expr.Infix(operator, left[0], other[0])
	if len(left) == 1 {
		return first
	}
	switch rest := b.compareRows(operator, left[1:], other[1:]); operator {
	case "=":
		return expr.Infix("and", first, rest)
	case "<>", "is distinct from":
		return expr.Infix("or", first, rest)
	default:
		return expr.Infix("or", expr.Infix(operator[:1], left[0], other[0]), expr.Infix("and", expr.Infix("=", left[0], other[0]), rest))
	}
}

// resolvePlain is resolve for a clause that works on one row at a time, and cannot follow the clock.
func (b *builder) resolvePlain(s *expr.Syntax, in *scope, clause string) *expr.Syntax {
	resolved := b.resolve(s, in)
	b.refuseNow(resolved)
	b.checkPlain(resolved, clause)
	return resolved
}

func (b *builder) checkPlain(s *expr.Syntax, clause string) {
	if call := s.Find(b.isAggregate); call != nil {
		b.fail(call.Offset(), "the aggregate %s cannot stand in %s", call.Text(), clause)
	}
	b.refuseWindows(s, clause)
	b.refuseSetFunctions(s)
}

func (b *builder) refuseWindows(s *expr.Syntax, clause string) {
	if call := s.Find(isWindowCall); call != nil {
		b.fail(call.Offset(), "the window function %s cannot stand in %s; compute it in a subquery", call.Text(), clause)
	}
}

func (b *builder) refuseSetFunctions(s *expr.Syntax) {
	if call := s.Find(isSetFunction); call != nil {
		b.fail(call.Offset(), "%s gives rows, which is not supported here; put it in from", call.Text())
	}
}

func (b *builder) refuseNow(s *expr.Syntax) {
	if call := s.Find(isNow); call != nil {
		b.fail(call.Offset(), "now() is supported only in where, compared with a column, as in at > now() - interval '30 days'")
	}
}

func isNow(s *expr.Syntax) bool { return s.Is(expr.SyntaxCall, "now") }

func isWindowCall(s *expr.Syntax) bool { return s.Window() != nil }

func (b *builder) isAggregate(s *expr.Syntax) bool {
	return s.Kind() == expr.SyntaxCall && s.Window() == nil && b.catalog.IsAggregate(s.Text())
}

// nameOf returns the name that PostgreSQL gives an expression with no alias. resolved is the same expression after resolve.
// A weak name yields to that of a cast around it.
func (b *builder) nameOf(s, resolved *expr.Syntax, in *scope) (name string, isStrong bool) {
	switch s.Kind() {
	case expr.SyntaxField:
		return b.findColumn(in, s).name, true
	case expr.SyntaxCall:
		return s.WrittenName(), true
	case expr.SyntaxExtract:
		return "extract", true
	case expr.SyntaxArray:
		return "array", true
	case expr.SyntaxSubscript:
		return b.nameOf(s.Args()[0], resolved.Args()[0], in)
	case expr.SyntaxTyped:
		return s.WrittenName(), false
	case expr.SyntaxCast, expr.SyntaxCase, expr.SyntaxCaseOf:
		last := len(s.Args()) - 1
		if name, isStrong := b.nameOf(s.Args()[last], resolved.Args()[last], in); isStrong {
			return name, true
		}
		if s.Kind() == expr.SyntaxCast {
			return s.WrittenName(), false
		}
		return "case", false
	}
	switch {
	case s.Is(expr.SyntaxInfix, "at time zone"):
		return "timezone", true
	case s.Is(expr.SyntaxSubquery, "exists"):
		return "exists", true
	case s.Is(expr.SyntaxSubquery, "") && len(subqueryOf(resolved).columns) > 0:
		return subqueryOf(resolved).columns[0].name, true
	default:
		return "?column?", false
	}
}
