package sql

import (
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// grouping gathers the keys and the calls of a select's Aggregate.
type grouping struct {
	*selection
	op Aggregate
	// ungrouped has the columns of the rows that are grouped.
	ungrouped []ID
	// computed has the column of each key and each call, by the spelling of its expression.
	computed map[string]ID
}

// group plans "group by", the aggregates and "having", if the select has any of them.
func (s *selection) group() {
	hasAggregate := slices.ContainsFunc(s.values, func(value *expr.Syntax) bool { return value.Find(s.isAggregate) != nil })
	if !s.body.isGrouped && !hasAggregate {
		return
	}
	g := &grouping{selection: s, ungrouped: s.input.Columns, computed: map[string]ID{}}
	g.addKeys(mapEach(s.body.groupBy, g.resolveKey))
	var having []*expr.Syntax
	if s.body.having != nil {
		condition := s.resolveValue(s.body.having)
		s.refuseWindows(condition, "having")
		s.refuseSetFunctions(condition)
		having = conjuncts(condition.Rewrite(g.replace))
	}
	s.rewriteValues(g.replace)
	s.input = s.where(s.relation(&g.op, s.input), having)
}

// resolveKey reads a bare name as a column of the input if there is one, and otherwise as an output.
func (g *grouping) resolveKey(key *expr.Syntax) *expr.Syntax {
	at := -1
	if _, name := key.Field(); key.Kind() != expr.SyntaxField || len(matching(g.scope.columns, name)) == 0 {
		at = g.outputFor(key)
	}
	if at < 0 {
		return g.resolvePlain(key, g.scope, "group by")
	}
	g.checkPlain(g.values[at], "group by")
	return g.values[at]
}

func (g *grouping) addKeys(keys []*expr.Syntax) {
	input, attached := g.attachSubqueries(g.input, keys...)
	e := g.extend(input)
	for i, key := range keys {
		name := ""
		if at := slices.Index(g.values[:len(g.outputs)], key); at >= 0 {
			name = g.outputs[at].name
		}
		id := e.column(name, attached[i], g.typeOf(attached[i]))
		g.op.Keys = unique(append(g.op.Keys, id))
		if !g.isConstant(key) {
			g.computed[key.String()] = id
		}
	}
	g.input = e.finish()
}

// replace turns a part of an expression into one over the groups.
func (g *grouping) replace(part *expr.Syntax) *expr.Syntax {
	if id, found := g.computed[part.String()]; found {
		return expr.Reference(id, part.Offset())
	}
	switch {
	case g.isAggregate(part):
		return expr.Reference(g.addCall(part), part.Offset())
	case part.Kind() == expr.SyntaxCall && part.Window() == nil && part.Text() != "unnest":
		g.requireKnown(part)
	case part.Kind() == expr.SyntaxReference:
		g.requireGrouped(part.Position(), part.Offset())
	case part.Kind() == expr.SyntaxSubquery:
		for _, id := range subqueryOf(part).relation.outer {
			g.requireGrouped(id, part.Offset())
		}
	}
	return nil
}

// requireKnown fails if there is no such function. It may be meant as an aggregate, and then the fault is not that its
// arguments are missing from "group by".
func (g *grouping) requireKnown(call *expr.Syntax) {
	_, err := expr.TypeOf(call.WithCall(expr.AggregateCall{Name: call.Text()}), nil)
	if mistake, ok := errors.AsType[*expr.Error](err); ok && mistake.UnknownFunction != "" {
		g.fail(call.Offset(), "%s", mistake.Message)
	}
}

// requireGrouped fails unless a column has one value in each group: it is a key, follows from the primary key of its
// table, or belongs to an enclosing query.
func (g *grouping) requireGrouped(id ID, offset int) {
	if slices.Contains(g.op.Keys, id) || !slices.Contains(g.ungrouped, id) {
		return
	}
	for _, table := range g.scope.tables {
		if table.primaryKey != nil && isSubset(table.primaryKey, g.op.Keys) && slices.Contains(idsOf(table.columns), id) {
			if table.isUnique {
				g.op.Keys, g.op.dependent = append(g.op.Keys, id), g.op.dependent+1
			} else {
				g.op.Keys = append([]ID{id}, g.op.Keys...)
			}
			return
		}
	}
	g.fail(offset, "the column %q must be in group by, or inside an aggregate such as max(...)", g.columns[id].Name)
}

func (g *grouping) addCall(call *expr.Syntax) ID {
	call.MapParts(func(part *expr.Syntax) *expr.Syntax {
		g.checkPlain(part, "another aggregate")
		return part
	})
	if refers := referencesOf(call); len(refers) > 0 && !overlap(refers, g.ungrouped) {
		g.fail(call.Offset(), "an aggregate of an enclosing query's columns is not supported; compute it in that query")
	}
	if parts := call.Call(); IsList(parts.Name) && parts.Order == nil && !parts.Distinct {
		g.refuseInheritedOrder(call, parts.Name)
	}
	var attached []*expr.Syntax
	g.input, attached = g.attachSubqueries(g.input, withoutIdleOrder(call))
	id := g.newColumn(g.spell(attached[0]), g.aggregateType(attached[0]))
	g.op.Calls, g.op.As = append(g.op.Calls, attached[0]), append(g.op.As, id)
	g.computed[call.String()] = id
	return id
}

func (b *builder) aggregateType(call *expr.Syntax) column.Type {
	if b.err != nil {
		return unknownType
	}
	t, err := b.catalog.AggregateType(call, b.columns)
	b.check(call.Offset(), err)
	return t
}

// IsList reports whether an aggregate gives all its values, in order.
func IsList(name string) bool { return name == "array_agg" || name == "string_agg" }

// orderlessAggregates give the same whatever the order of their rows.
var orderlessAggregates = []string{
	"count", "sum", "avg", "min", "max", "bool_and", "bool_or", "variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop",
}

// withoutIdleOrder drops an "order by" that makes no difference to its call.
func withoutIdleOrder(call *expr.Syntax) *expr.Syntax {
	parts := call.Call()
	if slices.Contains(orderlessAggregates, parts.Name) && !parts.WithinGroup {
		parts.Order = nil
	}
	return call.WithCall(parts)
}
