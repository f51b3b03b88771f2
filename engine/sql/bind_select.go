package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// selection is a select on its way to a relation. Each clause in turn adds to the relation, and replaces its own parts
// of the expressions by references to what it has added.
type selection struct {
	*builder
	body  *selectBody
	scope *scope
	input *Relation
	// outputs is the select list. values has their expressions, and then those of "order by" and "distinct on".
	outputs []namedColumn
	values  []*expr.Syntax
}

func (b *builder) selectQuery(body *selectBody, order []expr.SortKey, outer *scope) *boundQuery {
	from := b.from(body.from, outer, outer)
	s := &selection{builder: b, body: body, scope: outer.inner(from.namespace), input: from.relation}
	if body.where != nil {
		condition := b.resolve(body.where, s.scope)
		b.checkPlain(condition, "where")
		s.input = b.where(s.input, conjuncts(condition))
	}
	for _, item := range body.items {
		s.addItem(item)
	}
	sorted := mapEach(order, func(key expr.SortKey) int { return s.addTerm(key.Value) })
	distinctOn := mapEach(body.distinctOn, s.addTerm)
	if body.distinct && len(s.values) > len(s.outputs) {
		b.fail(s.values[len(s.outputs)].Offset(), "with select distinct, order by can only have what is in the select list")
	}
	widths := mapEach(s.values, b.widthOf)
	for _, clause := range []func(){s.group, s.addWindows, s.addSetFunction} {
		if b.err == nil {
			clause()
		}
	}
	if b.err != nil {
		return &boundQuery{relation: b.unit()}
	}
	ids, sortable := s.compute(sorted)
	for i, width := range widths {
		b.noteWidth(ids[i], width)
	}
	bound := &boundQuery{relation: s.input, columns: s.outputs}
	for i, key := range order {
		bound.order = append(bound.order, b.orderBy(sortable[i], key))
	}
	switch {
	case body.distinct:
		bound.relation = b.distinct(s.input, ids, body.offset)
	case distinctOn != nil:
		b.refuseIntervals(column.Pick(ids, distinctOn), body.offset, "distinct on")
		bound.relation = s.firstOfEach(unique(column.Pick(ids, distinctOn)), bound.order)
	}
	return bound
}

func (s *selection) addItem(item selectItem) {
	if item.value != nil {
		value := s.resolveValue(item.value)
		output := namedColumn{name: item.name.Folded(), offset: item.value.Offset()}
		if output.name == "" {
			output.name, _ = s.nameOf(item.value, value, s.scope)
		}
		if value.IsUntyped() {
			output.literal = value
		}
		s.outputs, s.values = append(s.outputs, output), append(s.values, value)
		return
	}
	columns := s.scope.columns
	if item.name.Text != "" {
		columns = s.findTable(s.scope, item.name).columns
	} else if s.body.from == nil {
		s.fail(item.name.Offset, "* needs a from")
	}
	for _, c := range columns {
		s.outputs = append(s.outputs, namedColumn{name: c.name, offset: item.name.Offset})
		s.values = append(s.values, s.valueOf(c.id, item.name.Offset))
	}
}

func (s *selection) resolveValue(value *expr.Syntax) *expr.Syntax {
	resolved := s.resolve(s.withNamedWindows(value), s.scope)
	s.refuseNow(resolved)
	return resolved
}

// outputFor returns the position of the output that a term names or numbers, or -1.
func (s *selection) outputFor(term *expr.Syntax) int {
	return s.outputNamed(term, namesOf(s.outputs), func(i, j int) bool { return s.values[i].String() == s.values[j].String() })
}

// addTerm returns the position in values of a term of "order by" or "distinct on".
func (s *selection) addTerm(term *expr.Syntax) int {
	if at := s.outputFor(term); at >= 0 {
		return at
	}
	value := s.resolveValue(term)
	text := value.String()
	if at := slices.IndexFunc(s.values, func(known *expr.Syntax) bool { return known.String() == text }); at >= 0 {
		return at
	}
	s.values = append(s.values, value)
	return len(s.values) - 1
}

// rewriteValues applies expr.Syntax.Rewrite to each of the values.
func (s *selection) rewriteValues(replace func(*expr.Syntax) *expr.Syntax) {
	s.values = mapEach(s.values, func(value *expr.Syntax) *expr.Syntax { return value.Rewrite(replace) })
}

// addSetFunction plans a function in the select list that gives rows, such as unnest.
func (s *selection) addSetFunction() {
	var first, element *expr.Syntax
	s.rewriteValues(func(part *expr.Syntax) *expr.Syntax {
		switch {
		case part.Kind() == expr.SyntaxCase || part.Kind() == expr.SyntaxCaseOf || part.Is(expr.SyntaxCall, "coalesce"):
			s.refuseSetFunctions(part)
			return part
		case !isSetFunction(part):
			return nil
		case first == nil && len(setFunctions[part.Text()]) == 1:
			for _, arg := range part.Args() {
				s.refuseSetFunctions(arg)
			}
			var id ID
			s.input, id = s.unnest(s.input, part, part.Text(), None)
			first, element = part, expr.Reference(id, part.Offset())
		case first == nil || part.String() != first.String():
			s.refuseSetFunctions(part)
			return part
		}
		return element
	})
}

// compute adds a column for each of the values, and returns those to sort by for the values at these positions.
func (s *selection) compute(sorted []int) (ids, sortable []ID) {
	s.input, s.values = s.attachSubqueries(s.input, s.values...)
	e := s.extend(s.input)
	for i, value := range s.values {
		name := ""
		if i < len(s.outputs) {
			name = s.outputs[i].name
		}
		if s.isInterval(value) {
			ids = append(ids, e.intervalColumn(name, value))
		} else {
			ids = append(ids, e.column(name, value, s.typeOf(value)))
		}
	}
	for i := range s.outputs {
		s.outputs[i].id = ids[i]
	}
	sortable = column.Pick(ids, sorted)
	for i, at := range sorted {
		if s.intervals[ids[at]] {
			sortable[i] = e.value(s.sortable(s.values[at]))
		}
	}
	s.input = e.finish()
	return ids, sortable
}

// firstOfEach plans "distinct on".
func (s *selection) firstOfEach(partition []ID, order []Order) *Relation {
	leading := 0
	for leading < len(order) && slices.Contains(partition, order[leading].Column) {
		leading++
	}
	if leading < len(order) && !isSubset(partition, Sorting{Order: order[:leading]}.columns()) {
		s.fail(s.body.distinctOn[0].Offset(), "order by must start with the expressions of distinct on")
	}
	if order == nil {
		s.refuseInheritedOrder(s.body.distinctOn[0], "distinct on")
	}
	return s.relation(&Top{Sorting{Partition: partition, Order: order[leading:]}, "row_number", 0, 1, None}, s.input)
}

// refuseInheritedOrder refuses something that has no order of its own, and that in PostgreSQL would follow a subquery's.
func (s *selection) refuseInheritedOrder(at *expr.Syntax, what string) {
	if s.scope.isSorted {
		s.fail(at.Offset(), "%s does not follow the order by of a subquery; give it an order by of its own", what)
	}
}

// where keeps the rows for which all conditions are true. Those with no subquery are tested first.
func (b *builder) where(input *Relation, conditions []*expr.Syntax) *Relation {
	plain, nested := divide(conditions, func(s *expr.Syntax) bool { return !hasSubquery(s) })
	input = b.filter(input, b.checkConditions(plain)...)
	for _, condition := range nested {
		if filtered := b.filterBySubquery(input, condition); filtered != nil {
			input = filtered
			continue
		}
		extended, attached := b.attachSubqueries(input, condition)
		input = b.filter(extended, b.checkConditions(attached)...)
	}
	return input
}

// checkConditions returns the conditions with those that follow the clock in their normal form.
func (b *builder) checkConditions(conditions []*expr.Syntax) (checked []*expr.Syntax) {
	for _, condition := range conditions {
		b.checkType(condition, column.Bool.Type())
		if b.err == nil {
			checked = append(checked, b.clockConditions(condition)...)
		}
	}
	return checked
}
