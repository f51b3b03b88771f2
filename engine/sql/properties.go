package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// hasSeveralSpellings reports whether two equal values of a type can be told apart, as 1.0 and 1.00 can.
func hasSeveralSpellings(t column.Type) bool {
	return t.Kind == column.Decimal || t.Kind == column.Float || t.Kind == column.JSON
}

// IsNeverNull reports whether a column is known to have a value in each of the relation's rows.
func (r *Relation) IsNeverNull(id ID) bool {
	switch op := r.Op.(type) {
	case *Scan:
		return slices.Contains(op.Table.NotNull, slices.Index(op.As, id))
	case *Values:
		return false
	case *Union:
		at := slices.Index(op.As, id)
		return at >= 0 && len(r.Inputs) == 1 && r.Inputs[0].IsNeverNull(op.From[0][at])
	case *Join:
		if slices.Contains(r.Inputs[1].Columns, id) {
			return op.Kind == Inner && r.Inputs[1].IsNeverNull(id)
		}
		if op.Kind == Full {
			return false
		}
	}
	return slices.Contains(passed(r.Op, r.Inputs), id) && r.Inputs[0].IsNeverNull(id)
}

// maxKeys keeps a chain of joins from multiplying their keys.
const maxKeys = 4

// uniqueKeys returns sets of columns, in each of which no two rows are the same. Nulls count as equal.
// known has the answers so far.
func uniqueKeys(r *Relation, known map[*Relation][][]ID) [][]ID {
	keys, found := known[r]
	if !found {
		keys = keysOf(r.Op, mapEach(r.Inputs, func(input *Relation) [][]ID { return uniqueKeys(input, known) }))
		keys = keys[:min(len(keys), maxKeys)]
		known[r] = keys
	}
	return keys
}

func keysOf(op Operator, inputs [][][]ID) (keys [][]ID) {
	switch op := op.(type) {
	case *Scan:
		if op.Table.IsUnique {
			return [][]ID{column.Pick(op.As, op.Table.Key)}
		}
	case *Values:
		if len(op.Rows) == 1 {
			return [][]ID{nil}
		}
	case *Aggregate:
		return [][]ID{op.Keys[:len(op.Keys)-op.dependent]}
	case *Top:
		if op.Ranking == "row_number" && op.Last-op.Skip == 1 {
			keys = [][]ID{op.Partition}
		}
		return append(keys, inputs[0]...)
	case *Union:
		for _, key := range inputs[0] {
			if len(inputs) == 1 && isSubset(key, op.From[0]) {
				keys = append(keys, mapEach(key, func(id ID) ID { return op.As[slices.Index(op.From[0], id)] }))
			}
		}
	case *Join:
		return keysOfJoin(op, inputs[0], inputs[1])
	case *Filter, *Extend, *Window, *Clock:
		return inputs[0]
	}
	return keys
}

// placeKey returns the partition and the place, if a relation's rows are those that a row_number has ranked.
func placeKey(r *Relation) []ID {
	switch op := r.Op.(type) {
	case *Filter, *Extend:
		return placeKey(r.Inputs[0])
	case *Top:
		if op.Ranking == "row_number" && op.Place != None {
			return append(slices.Clone(op.Partition), op.Place)
		}
	}
	return nil
}

func keysOfJoin(op *Join, left, other [][]ID) (keys [][]ID) {
	isUniqueOn := func(known [][]ID, side func(JoinKey) ID) bool {
		return slices.ContainsFunc(known, func(key []ID) bool { return isSubset(key, mapEach(op.Keys, side)) })
	}
	switch {
	case op.Kind == Full:
		return nil
	case !op.Kind.GivesPairs() || isUniqueOn(other, func(k JoinKey) ID { return k.Right }):
		keys = slices.Clone(left)
	}
	if op.Kind == Inner && isUniqueOn(left, func(k JoinKey) ID { return k.Left }) {
		keys = append(keys, other...)
	}
	if keys == nil && left != nil && other != nil {
		keys = [][]ID{slices.Concat(left[0], other[0])}
	}
	return keys
}

// hasAtMostOneRow reports whether a subquery has, for each row of the enclosing query. It does if one of its keys is
// empty, or if a filter makes all of a key equal to values of the same types that come from outside.
func (b *builder) hasAtMostOneRow(r *Relation) bool {
	var fixed []ID
	for {
		if filter, ok := r.Op.(*Filter); ok {
			for _, condition := range filter.Conditions {
				fixed = append(fixed, b.fixedBy(condition, r)...)
			}
		} else if _, ok := r.Op.(*Extend); !ok {
			break
		}
		r = r.Inputs[0]
	}
	return slices.ContainsFunc(uniqueKeys(r, map[*Relation][][]ID{}), func(key []ID) bool { return isSubset(key, fixed) })
}

// fixedBy returns the columns that a condition makes equal to a value which is the same in all of a relation's rows.
func (b *builder) fixedBy(condition *expr.Syntax, r *Relation) (ids []ID) {
	if !condition.Is(expr.SyntaxInfix, "=") {
		return nil
	}
	for side, operand := range condition.Args() {
		value := condition.Args()[1-side]
		t, _ := expr.TypeOf(value, b.columns)
		if operand.Kind() == expr.SyntaxReference && !overlap(value.References(), r.Columns) && t == b.columns[operand.Position()].Type {
			ids = append(ids, operand.Position())
		}
	}
	return ids
}
