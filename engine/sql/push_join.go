package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

func (p *pusher) pushIntoJoin(r *Relation, op *Join, conditions []*expr.Syntax) *Relation {
	left, other := r.Inputs[0], r.Inputs[1]
	switch op.Kind {
	case Inner:
		tables, inside := p.joinedTables(r)
		return p.innerJoins(tables, append(inside, conditions...))
	case Full:
		return p.test(p.outerJoinByKeys(op, p.filtered(left, nil), p.filtered(other, nil)), conditions)
	}
	below, above := p.divideInOrder(conditions, left.has)
	ofOther, on := divide(op.on, other.has)
	joined := p.outerJoinByKeys(&Join{Kind: op.Kind, Mark: op.Mark, on: on}, p.filtered(left, below), p.filtered(other, ofOther))
	return p.test(joined, above)
}

// joinedTables returns the inputs of a tree of inner joins, and the conditions in it.
func (p *pusher) joinedTables(r *Relation) (tables []*Relation, conditions []*expr.Syntax) {
	for _, input := range r.Inputs {
		join, isJoin := input.Op.(*Join)
		_, isFilter := input.Op.(*Filter)
		if p.readers[input] > 1 || !isFilter && (!isJoin || join.Kind != Inner) {
			tables = append(tables, input)
			continue
		}
		moreTables, moreConditions := p.joinedTables(input)
		tables, conditions = append(tables, moreTables...), append(conditions, moreConditions...)
	}
	if filter, ok := r.Op.(*Filter); ok {
		conditions = append(conditions, filter.Conditions...)
	}
	return tables, conditions
}

// innerJoins joins tables in the order in which they are written, but takes one that has an equality with those before it
// ahead of one that has none.
func (p *pusher) innerJoins(tables []*Relation, conditions []*expr.Syntax) *Relation {
	for i, table := range tables {
		var own []*expr.Syntax
		own, conditions = divide(conditions, table.has)
		tables[i] = p.filtered(table, own)
	}
	joined, rest := tables[0], tables[1:]
	for len(rest) > 0 {
		next := max(slices.IndexFunc(rest, func(table *Relation) bool {
			return slices.ContainsFunc(conditions, func(s *expr.Syntax) bool { return p.equalityOf(s, joined, table) != nil })
		}), 0)
		joined, conditions = p.innerJoin(joined, rest[next], conditions)
		rest = slices.Delete(rest, next, next+1)
	}
	return joined
}

// innerJoin joins two relations, and returns the conditions that need the columns of others too.
func (b *builder) innerJoin(left, other *Relation, conditions []*expr.Syntax) (joined *Relation, unused []*expr.Syntax) {
	equalities, conditions := b.equalitiesOf(conditions, left, other)
	joined = b.joinByKeys(&Join{Kind: Inner, Mark: None}, left, other, equalities)
	residual, unused := divide(conditions, joined.has)
	return b.test(joined, residual), unused
}

// equality makes an expression on one side of a join equal to one on the other.
type equality struct {
	sides      [2]*expr.Syntax
	common     column.Type
	nullsMatch bool
}

// equalityOf returns nil unless a condition is an equality.
func (b *builder) equalityOf(condition *expr.Syntax, left, other *Relation) *equality {
	e := &equality{}
	if condition.Is(expr.SyntaxPrefix, "not") && condition.Args()[0].Is(expr.SyntaxInfix, "is distinct from") {
		condition, e.nullsMatch = condition.Args()[0], true
	} else if !condition.Is(expr.SyntaxInfix, "=") {
		return nil
	}
	e.sides = [2]*expr.Syntax(condition.Args())
	if !left.has(e.sides[0]) {
		slices.Reverse(e.sides[:])
	}
	if !left.has(e.sides[0]) || !other.has(e.sides[1]) || other.has(e.sides[0]) || left.has(e.sides[1]) {
		return nil
	}
	leftType, _ := expr.TypeOf(e.sides[0], b.columns)
	otherType, _ := expr.TypeOf(e.sides[1], b.columns)
	var ok bool
	if e.common, ok = column.Common(leftType, otherType); !ok || e.common.Is(column.Interval) {
		return nil
	}
	return e
}

func (b *builder) equalitiesOf(conditions []*expr.Syntax, left, other *Relation) (equalities []*equality, rest []*expr.Syntax) {
	for _, condition := range conditions {
		if e := b.equalityOf(condition, left, other); e != nil {
			equalities = append(equalities, e)
		} else {
			rest = append(rest, condition)
		}
	}
	return equalities, rest
}

func (b *builder) joinByKeys(op *Join, left, other *Relation, equalities []*equality) *Relation {
	keyed, onLeft, onOther := &Join{Kind: op.Kind, Mark: op.Mark}, b.extend(left), b.extend(other)
	for _, e := range equalities {
		keyed.Keys = append(keyed.Keys, JoinKey{onLeft.column("", e.sides[0], e.common), onOther.column("", e.sides[1], e.common), e.nullsMatch})
	}
	return b.relation(keyed, onLeft.finish(), onOther.finish())
}

// outerJoinByKeys plans a join that is not inner. Its operator knows whether a row has a match by counting the other
// side's rows with the same key, so all of its conditions must become keys.
func (b *builder) outerJoinByKeys(op *Join, left, other *Relation) *Relation {
	equalities, rest := b.equalitiesOf(op.on, left, other)
	var guards [2][]*expr.Syntax
	guards[0], rest = divide(rest, left.has)
	guards[1], rest = divide(rest, other.has)
	if len(rest) > 0 {
		return b.outerJoinByMatches(op, left, other)
	}
	// A condition on one side becomes a key that is true, or else null, which matches nothing.
	for side, conditions := range guards {
		if len(conditions) == 0 {
			continue
		}
		guard := expr.Infix("and", conditions...)
		for _, e := range equalities {
			if b.canFail(e.sides[side]) {
				e.sides[side] = expr.Fill("case when a then b end", guard, e.sides[side])
			}
		}
		e := &equality{sides: [2]*expr.Syntax{expr.Fill("true"), expr.Fill("true")}, common: column.Bool.Type()}
		e.sides[side] = expr.Fill("case when a then true end", guard)
		equalities = append(equalities, e)
	}
	return b.joinByKeys(op, left, other, equalities)
}

// outerJoinByMatches plans a join whose conditions compare the two sides in other ways than by equality. An inner join
// finds the matches of each distinct value of the left columns that they read, and those columns are then the key.
func (b *builder) outerJoinByMatches(op *Join, left, other *Relation) *Relation {
	if op.Kind == Full {
		matched := b.outerJoinByMatches(&Join{Kind: Left, Mark: None, on: op.on}, left, other)
		unmatched := b.outerJoinByMatches(&Join{Kind: Anti, Mark: None, on: op.on}, other, left)
		as := slices.Concat(left.Columns, other.Columns)
		padded := slices.Concat(slices.Repeat([]*expr.Syntax{expr.Fill("null")}, len(left.Columns)), mapEach(other.Columns, reference))
		return b.union([]*Relation{matched, unmatched}, [][]*expr.Syntax{mapEach(as, reference), padded}, as)
	}
	d := b.newDomain(left, within(used(op), left.Columns))
	ofDomain, on := divide(mapEach(op.on, d.own), d.rows.has)
	matches, _ := b.innerJoin(b.filter(d.rows, ofDomain...), other, on)
	equalities, _ := b.equalitiesOf(sameValues(d.keys, d.ids), d.left, matches)
	return b.joinByKeys(op, d.left, matches, equalities)
}
