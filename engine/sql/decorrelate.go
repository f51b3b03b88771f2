package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
)

// A correlated relation refers to columns of an enclosing query, so it has other rows for each row of that. This file
// turns it into one that is computed once, and joined. Where it can, it moves the correlated parts above the join.
// Otherwise it computes the relation for each distinct value of the columns that it refers to, as in Neumann and Kemper,
// "Unnesting Arbitrary Queries" (2015).

// apply pairs each row on the left with the rows that the other relation has for it.
func (b *builder) apply(left, other *Relation) *Relation {
	if b.err != nil || !overlap(other.outer, left.Columns) && !b.isShortSeries(other) {
		return b.cross(left, other)
	}
	switch op := other.Op.(type) {
	case *Filter, *Extend, *Unnest, *Repeat:
		return b.relation(op, b.apply(left, other.Inputs[0]))
	case *Join:
		if op.Kind == Inner {
			return b.apply(b.apply(left, other.Inputs[0]), other.Inputs[1])
		}
	case *Aggregate:
		if len(op.Keys) == 0 {
			return b.applyWholeAggregate(left, other)
		}
	}
	return b.applyThroughDomain(Inner, None, left, other, nil)
}

// isShortSeries is true of a function such as generate_series(0, 4). It is cheaper to run for each row than to join,
// since a join stores its rows.
func (b *builder) isShortSeries(r *Relation) bool {
	const longest = 64
	op, ok := r.Op.(*Unnest)
	if !ok || !isUnit(r.Inputs[0]) || len(r.outer) > 0 {
		return false
	}
	length, _, ok := b.constantInt(expr.Fill("cardinality(a)", op.Array))
	return ok && length <= longest
}

// applyJoin is apply for a left, semi, anti or mark join, with conditions.
func (b *builder) applyJoin(kind JoinKind, mark ID, left, other *Relation, on []*expr.Syntax) *Relation {
	if rest, lifted := b.liftConditions(other, left.Columns); rest != nil {
		return b.join(kind, mark, left, rest, append(lifted, on...))
	}
	return b.applyThroughDomain(kind, mark, left, other, on)
}

// liftConditions takes the conditions that refer to these outer columns out of a relation. It returns nil if something
// else refers to them, or if a condition cannot move to the top.
func (b *builder) liftConditions(r *Relation, outer []ID) (rest *Relation, lifted []*expr.Syntax) {
	if !overlap(r.outer, outer) {
		return r, nil
	}
	switch op := r.Op.(type) {
	case *Filter:
		correlated, own := divide(op.Conditions, func(s *expr.Syntax) bool { return overlap(s.References(), outer) })
		rest, lifted = b.liftConditions(r.Inputs[0], outer)
		if rest != nil && !slices.ContainsFunc(correlated, followsClock) {
			return b.filter(rest, own...), append(lifted, correlated...)
		}
	case *Extend, *Unnest:
		rest, lifted = b.liftConditions(r.Inputs[0], outer)
		if rest != nil && !overlap(used(op), outer) {
			return b.relation(op, rest), lifted
		}
	}
	return nil, nil
}

// domain is the distinct values that some columns have in a relation.
type domain struct {
	// left is that relation, and keys are the columns. ids are the domain's own for them.
	left      *Relation
	keys, ids []ID
	rows      *Relation
	// pushed has what push has returned, so that a relation which is shared stays so.
	pushed map[*Relation]*Relation
}

// newDomain tells apart values that are equal and are written differently, such as 1.0 and 1.00, since a subquery can.
func (b *builder) newDomain(left *Relation, columns []ID) *domain {
	d, e := &domain{keys: unique(columns), pushed: map[*Relation]*Relation{}}, b.extend(left)
	for _, id := range d.keys {
		if hasSeveralSpellings(b.columns[id].Type) {
			d.keys = append(d.keys, e.value(expr.Fill("to_jsonb(a)::text", reference(id))))
		}
	}
	d.left = e.finish()
	d.rows, d.ids = b.rename(b.relation(&Aggregate{Keys: d.keys}, d.left), d.keys)
	return d
}

// own returns an expression with the domain's columns in place of those that they come from.
func (d *domain) own(s *expr.Syntax) *expr.Syntax {
	return s.Renumber(func(id ID) ID {
		if at := slices.Index(d.keys, id); at >= 0 {
			return d.ids[at]
		}
		return id
	})
}

// correlate returns a relation that refers to a domain in place of the columns that it comes from.
func (b *builder) correlate(r *Relation, d *domain) *Relation {
	copies := map[*Relation]*Relation{}
	copyOf := func(original *Relation) *Relation {
		if copied := copies[original]; copied != nil {
			return copied
		}
		return original
	}
	for _, part := range r.Relations() {
		if overlap(part.outer, d.keys) {
			copies[part] = b.relation(mapExpressions(part.Op, d.own), mapEach(part.Inputs, copyOf)...)
		}
	}
	return copyOf(r)
}

func (b *builder) applyThroughDomain(kind JoinKind, mark ID, left, other *Relation, on []*expr.Syntax) *Relation {
	d := b.newDomain(left, within(other.outer, left.Columns))
	return b.join(kind, mark, d.left, b.push(d, b.correlate(other, d)), append(sameValues(d.keys, d.ids), on...))
}

// applyWholeAggregate groups by the domain. A row on the left that then finds no group gets the aggregates of no rows.
func (b *builder) applyWholeAggregate(left, other *Relation) *Relation {
	d := b.newDomain(left, within(other.outer, left.Columns))
	correlated := b.correlate(other, d)
	op := correlated.Op.(*Aggregate)
	grouped := &Aggregate{Keys: d.ids, Calls: op.Calls, As: mapEach(op.As, b.copyColumn)}
	joined := b.join(Left, None, d.left, b.relation(grouped, b.push(d, correlated.Inputs[0])), sameValues(d.keys, d.ids))
	results := &Extend{Values: mapEach(grouped.As, reference), As: op.As}
	for i, call := range op.Calls {
		switch name := call.Text(); {
		case name == "count" || name == "approx_count_distinct":
			results.Values[i] = expr.Fill("coalesce(a, 0)", results.Values[i])
		case b.catalog.IsOwnAggregate(name):
			b.fail(call.Offset(), "%s is not supported in a correlated subquery with no group by; join a view that groups it", name)
		}
	}
	return b.relation(results, joined)
}

// push returns the rows that a relation has for each value of the domain, which it refers to, with those values.
// It may also return rows for other values, which the join with the enclosing query then leaves out.
func (b *builder) push(d *domain, r *Relation) *Relation {
	if b.err != nil || !overlap(r.outer, d.ids) {
		return b.cross(d.rows, r)
	}
	if d.pushed[r] == nil {
		d.pushed[r] = b.pushThrough(d, r)
	}
	return d.pushed[r]
}

func (b *builder) pushThrough(d *domain, r *Relation) *Relation {
	byDomain := func(s Sorting) Sorting { return Sorting{slices.Concat(d.ids, s.Partition), s.Order, true} }
	switch op := r.Op.(type) {
	case *Filter:
		if equated := b.equateDomain(d, r); equated != nil {
			return equated
		}
	case *Aggregate:
		if len(op.Keys) == 0 {
			return b.apply(d.rows, r)
		}
		return b.relation(&Aggregate{slices.Concat(d.ids, op.Keys), op.Calls, op.As, op.dependent}, b.push(d, r.Inputs[0]))
	case *Window:
		return b.relation(&Window{byDomain(op.Sorting), op.Calls, op.As}, b.push(d, r.Inputs[0]))
	case *Top:
		return b.relation(&Top{byDomain(op.Sorting), op.Ranking, op.Skip, op.Last, op.Place}, b.push(d, r.Inputs[0]))
	case *Union:
		union := &Union{mapEach(op.From, func(from []ID) []ID { return slices.Concat(d.ids, from) }), slices.Concat(d.ids, op.As)}
		return b.relation(union, mapEach(r.Inputs, func(input *Relation) *Relation { return b.push(d, input) })...)
	case *Join:
		return b.pushThroughJoin(d, op, r.Inputs[0], r.Inputs[1])
	}
	return b.relation(r.Op, b.push(d, r.Inputs[0]))
}

// equateDomain spares the join with the domain, if a filter makes each of its columns equal to something of the rows' own.
func (b *builder) equateDomain(d *domain, r *Relation) *Relation {
	rest, lifted := b.liftConditions(r, d.ids)
	if rest == nil {
		return nil
	}
	own := &Extend{As: d.ids}
	for _, id := range d.ids {
		at := slices.IndexFunc(lifted, func(s *expr.Syntax) bool { return b.valueEqualTo(id, s, rest) != nil })
		if at < 0 {
			return nil
		}
		own.Values = append(own.Values, b.valueEqualTo(id, lifted[at], rest))
		lifted[at] = expr.Fill("not (a is null)", reference(id))
	}
	return b.filter(b.relation(own, rest), lifted...)
}

// valueEqualTo returns the expression on a relation that a condition makes equal to a column, if they have one type.
func (b *builder) valueEqualTo(id ID, condition *expr.Syntax, r *Relation) *expr.Syntax {
	if !condition.Is(expr.SyntaxInfix, "=") {
		return nil
	}
	for side, operand := range condition.Args() {
		value := condition.Args()[1-side]
		if operand.Kind() == expr.SyntaxReference && operand.Position() == id && r.has(value) {
			if t, err := expr.TypeOf(value, b.columns); err == nil && t == b.columns[id].Type {
				return value
			}
		}
	}
	return nil
}

func (b *builder) pushThroughJoin(d *domain, op *Join, left, other *Relation) *Relation {
	switch {
	case op.Kind == Inner && !overlap(left.outer, d.ids):
		return b.cross(left, b.push(d, other))
	case op.Kind == Inner:
		return b.apply(b.push(d, left), other)
	case op.Kind != Full:
		return b.applyJoin(op.Kind, op.Mark, b.push(d, left), other, op.on)
	}
	// Either side may be missing from a row, so each needs the domain under ids of its own.
	sides, ids := [2]*Relation{left, other}, [2][]ID{mapEach(d.ids, b.copyColumn), mapEach(d.ids, b.copyColumn)}
	for i, side := range sides {
		sides[i] = b.relation(&Union{[][]ID{slices.Concat(d.ids, side.Columns)}, slices.Concat(ids[i], side.Columns)}, b.push(d, side))
	}
	onLeft := &domain{keys: d.ids, ids: ids[0]}
	either := &Extend{As: d.ids}
	for at := range d.ids {
		either.Values = append(either.Values, expr.Fill("coalesce(a, b)", reference(ids[0][at]), reference(ids[1][at])))
	}
	return b.relation(either, b.join(Full, None, sides[0], sides[1], append(sameValues(ids[0], ids[1]), mapEach(op.on, onLeft.own)...)))
}
