package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

func isSubquery(s *expr.Syntax) bool { return s.Kind() == expr.SyntaxSubquery }

func hasSubquery(s *expr.Syntax) bool { return s.Find(isSubquery) != nil }

// subqueryOf returns the query of a subquery that has been resolved.
func subqueryOf(s *expr.Syntax) *boundQuery {
	bound, _ := s.Subquery()
	return bound.(*boundQuery)
}

// referencesOf returns the columns that an expression refers to, those in its subqueries included.
func referencesOf(s *expr.Syntax) []ID {
	ids := s.References()
	s.Find(func(part *expr.Syntax) bool {
		if isSubquery(part) {
			ids = append(ids, subqueryOf(part).relation.outer...)
		}
		return false
	})
	return ids
}

// attachSubqueries joins the subqueries of some expressions to a relation, and returns expressions that read the joins'
// columns in their place. The relation keeps its rows.
func (b *builder) attachSubqueries(input *Relation, all ...*expr.Syntax) (*Relation, []*expr.Syntax) {
	var attach func(*expr.Syntax) *expr.Syntax
	attach = func(s *expr.Syntax) *expr.Syntax {
		if !isSubquery(s) {
			return nil
		}
		s = s.MapParts(func(operand *expr.Syntax) *expr.Syntax { return operand.Rewrite(attach) })
		var value *expr.Syntax
		switch {
		case b.err != nil:
			return expr.Fill("null")
		case s.Text() == "":
			input, value = b.attachScalar(input, s)
			if b.err == nil && b.intervals[subqueryOf(s).columns[0].id] {
				value = expr.Cast(value, column.Interval.Type())
			}
		default:
			input, value = b.attachTest(input, s)
		}
		return value
	}
	attached := mapEach(all, func(s *expr.Syntax) *expr.Syntax { return s.Rewrite(attach) })
	return input, attached
}

func (b *builder) attachScalar(input *Relation, s *expr.Syntax) (*Relation, *expr.Syntax) {
	q := subqueryOf(s)
	if len(q.columns) != 1 {
		b.fail(s.Offset(), "a subquery that is used as a value must have one column, and this has %d", len(q.columns))
		return input, expr.Fill("null")
	}
	id := q.columns[0].id
	value, t := expr.Reference(id, s.Offset()), b.columns[id].Type

	// What is computed from a subquery's only row moves into the outer expression, where a case around it can guard it.
	if base, inlined := inlineExtensions(q.relation, value); isUnit(base) || isWholeAggregate(base) {
		if inlined.Kind() != expr.SyntaxReference {
			inlined = expr.Cast(inlined, t)
		}
		return b.apply(input, base), inlined
	}
	if b.hasAtMostOneRow(q.relation) {
		return b.applyJoin(Left, None, input, q.relation, nil), value
	}
	rows, only := b.newColumn("rows", column.Int.Type()), b.copyColumn(id)
	anyValue := value.WithCall(expr.AggregateCall{Name: AnyValue, Args: []*expr.Syntax{value}})
	counted := b.relation(&Aggregate{Calls: []*expr.Syntax{expr.Fill("count(*)"), anyValue}, As: []ID{rows, only}}, q.relation)
	return b.apply(input, counted), expr.OnlyRow(expr.Reference(rows, s.Offset()), reference(only))
}

// inlineExtensions returns the relation below an Extend, and the value as an expression on that.
func inlineExtensions(r *Relation, value *expr.Syntax) (*Relation, *expr.Syntax) {
	op, ok := r.Op.(*Extend)
	if !ok {
		return r, value
	}
	if at := slices.Index(op.As, value.Position()); at >= 0 {
		value = op.Values[at]
	}
	return r.Inputs[0], value
}

func isWholeAggregate(r *Relation) bool {
	op, ok := r.Op.(*Aggregate)
	return ok && len(op.Keys) == 0
}

// test is exists, in, any or all, as questions of whether a subquery has a row for which some conditions hold.
type test struct {
	rows *Relation
	// If a row meets decisive, the answer is true. Otherwise it is null if a row meets one of unknown, and else false.
	decisive []*expr.Syntax
	unknown  []*expr.Syntax
	// isNegated says that the answer is the opposite of that.
	isNegated bool
}

func (b *builder) testOf(input *Relation, s *expr.Syntax) test {
	q := subqueryOf(s)
	if s.Text() == "exists" {
		rows := q.relation
		for _, ok := rows.Op.(*Extend); ok; _, ok = rows.Op.(*Extend) {
			rows = rows.Inputs[0]
		}
		return test{rows: rows}
	}
	b.refuseNow(s)
	operator, operands := s.Text(), itemsOf(s.Args()[0])
	_, all := s.Subquery()
	if all {
		operator = negations[operator]
	}
	values := mapEach(q.columns, func(c namedColumn) *expr.Syntax { return b.valueOf(c.id, s.Offset()) })
	comparison := b.compareRows(operator, operands, values)
	b.checkType(comparison, column.Bool.Type())
	t := test{rows: q.relation, decisive: conjuncts(comparison), isNegated: all}
	var nullable []*expr.Syntax
	for _, value := range slices.Concat(operands, values) {
		if value.Kind() != expr.SyntaxReference || !input.IsNeverNull(value.Position()) && !q.relation.IsNeverNull(value.Position()) {
			nullable = append(nullable, value)
		}
	}
	if len(operands) > 1 && len(nullable) > 0 {
		nullable = []*expr.Syntax{comparison}
	}
	t.unknown = mapEach(nullable, func(value *expr.Syntax) *expr.Syntax { return expr.Fill("a is null", value) })
	return t
}

func (b *builder) attachTest(input *Relation, s *expr.Syntax) (*Relation, *expr.Syntax) {
	t := b.testOf(input, s)
	mark := func(conditions ...*expr.Syntax) *expr.Syntax {
		id := b.newColumn("found", column.Bool.Type())
		input = b.applyJoin(Mark, id, input, t.rows, conditions)
		return expr.Reference(id, s.Offset())
	}
	value := mark(t.decisive...)
	if len(t.unknown) > 0 {
		isUnknown := expr.Infix("or", mapEach(t.unknown, func(condition *expr.Syntax) *expr.Syntax { return mark(condition) })...)
		value = expr.Fill("case when a then true when b then null else false end", value, isUnknown)
	}
	if t.isNegated {
		value = expr.Fill("not a", value)
	}
	return input, value
}

// filterBySubquery plans a condition that is a test of a subquery, or its negation. It returns nil for any other.
func (b *builder) filterBySubquery(input *Relation, condition *expr.Syntax) *Relation {
	wanted := true
	for condition.Is(expr.SyntaxPrefix, "not") {
		condition, wanted = condition.Args()[0], !wanted
	}
	if b.err != nil || !isSubquery(condition) || condition.Text() == "" || slices.ContainsFunc(condition.Args(), hasSubquery) {
		return nil
	}
	t := b.testOf(input, condition)
	if wanted != t.isNegated {
		return b.applyJoin(Semi, None, input, t.rows, t.decisive)
	}
	input = b.applyJoin(Anti, None, input, t.rows, t.decisive)
	for _, unknown := range t.unknown {
		input = b.applyJoin(Anti, None, input, t.rows, []*expr.Syntax{unknown})
	}
	return input
}
