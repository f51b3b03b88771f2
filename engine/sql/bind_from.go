package sql

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// boundTable is a part of "from" as a relation.
type boundTable struct {
	relation *Relation
	namespace
}

// from binds a part of "from". Its subqueries see the names in outer, and lateral ones those in lateral.
func (b *builder) from(table tableExpression, outer, lateral *scope) boundTable {
	switch table := table.(type) {
	case *namedTable:
		return b.namedTable(table, outer)
	case *functionTable:
		return b.functionTable(table, lateral)
	case *joinedTable:
		return b.joinedTable(table, outer, lateral)
	case *derivedTable:
		if table.isLateral {
			outer = lateral
		}
		bound := b.query(table.query, outer)
		return aliased(bound.relation, namedRelation{name: table.name.Folded(), columns: b.withAlias(bound.columns, table.alias)}, bound.order != nil)
	default:
		return boundTable{relation: b.unit()}
	}
}

func aliased(r *Relation, table namedRelation, isSorted bool) boundTable {
	return boundTable{r, namespace{[]namedRelation{table}, table.columns, isSorted}}
}

func (b *builder) namedTable(named *namedTable, in *scope) boundTable {
	name := cmp.Or(named.name.Folded(), named.table.Folded())
	for s := in; s != nil; s = s.outer {
		if common := s.commonTables[named.table.Folded()]; common != nil {
			renamed, ids := b.rename(common.relation, idsOf(common.columns))
			columns := b.withAlias(common.columns, named.alias)
			for i := range columns {
				columns[i].id = ids[i]
			}
			return aliased(renamed, namedRelation{name: name, columns: columns}, common.order != nil)
		}
	}
	table, err := b.catalog.Table(named.table.Folded())
	if err != nil {
		b.check(named.table.Offset, err)
		return boundTable{relation: b.unit()}
	}
	ids := mapEach(table.Fields, func(field column.Field) ID { return b.newColumn(field.Name, field.Type) })
	for position, width := range table.Widths {
		b.widths[ids[position]] = width
	}
	for _, position := range table.Intervals {
		b.intervals[ids[position]] = true
	}
	columns := mapEach(table.Shown, func(position int) namedColumn {
		return namedColumn{name: table.Fields[position].Name, id: ids[position]}
	})
	bound := namedRelation{name: name, columns: b.withAlias(columns, named.alias), isUnique: table.IsUnique}
	if len(table.Key) > 0 {
		bound.primaryKey = column.Pick(ids, table.Key)
	}
	return aliased(b.relation(&Scan{table, ids}), bound, false)
}

// setFunctions give rows in PostgreSQL, and arrays in tine's expressions. Each has its columns, as PostgreSQL names them
// and as they are read from an element. A name that is empty is the function's alias.
var setFunctions = map[string][]struct{ name, value string }{
	"unnest":                    {{"", "a"}},
	"generate_series":           {{"", "a"}},
	"jsonb_object_keys":         {{"", "a"}},
	"jsonb_array_elements":      {{"value", "a"}},
	"jsonb_array_elements_text": {{"value", "a"}},
	"jsonb_each":                {{"key", "a ->> 'key'"}, {"value", "a -> 'value'"}},
	"jsonb_each_text":           {{"key", "a ->> 'key'"}, {"value", "a ->> 'value'"}},
}

func isSetFunction(s *expr.Syntax) bool {
	return s.Kind() == expr.SyntaxCall && setFunctions[s.Text()] != nil
}

func (b *builder) functionTable(table *functionTable, in *scope) boundTable {
	if !isSetFunction(table.call) {
		b.fail(table.call.Offset(), "the function %s is not supported in from; unnest, generate_series, jsonb_array_elements, "+
			"jsonb_each, their _text forms and jsonb_object_keys are", table.call.Text())
		return boundTable{relation: b.unit()}
	}
	name, outputs := cmp.Or(table.name.Folded(), table.call.Text()), setFunctions[table.call.Text()]
	call := table.call.MapParts(func(arg *expr.Syntax) *expr.Syntax { return b.resolvePlain(arg, in, "a function in from") })
	ordinal := None
	if table.withOrdinality {
		ordinal = b.newColumn("ordinality", column.Int.Type())
	}
	unnested, element := b.unnest(b.unit(), call, name, ordinal)
	e := b.extend(unnested)
	var columns []namedColumn
	for _, output := range outputs {
		value, columnName := expr.Fill(output.value, reference(element)), cmp.Or(output.name, name)
		columns = append(columns, namedColumn{name: columnName, id: e.column(columnName, value, b.typeOf(value))})
	}
	if table.withOrdinality {
		columns = append(columns, namedColumn{name: "ordinality", id: ordinal})
	}
	return aliased(e.finish(), namedRelation{name: name, columns: b.withAlias(columns, table.alias), isScalar: len(columns) == 1}, false)
}

// unnest applies a call of one of the setFunctions to each row, and returns the column of its elements.
func (b *builder) unnest(input *Relation, call *expr.Syntax, name string, ordinal ID) (*Relation, ID) {
	input, attached := b.attachSubqueries(input, call)
	array := attached[0]
	if parts := array.Call(); call.Text() == "unnest" {
		if len(parts.Args) != 1 || parts.Distinct || parts.Filter != nil || parts.Order != nil || array.Window() != nil {
			b.fail(call.Offset(), "unnest takes one array, and nothing else")
			return input, b.newColumn(name, unknownType)
		}
		array = parts.Args[0]
	}
	t := b.typeOf(array)
	if !t.IsArray {
		b.fail(array.Offset(), "unnest needs an array, not %s", t)
	}
	element := b.newColumn(name, t.Element())
	b.noteWidth(element, b.widthOf(call))
	return b.relation(&Unnest{array, element, ordinal}, input), element
}

func (b *builder) joinedTable(join *joinedTable, outer, lateral *scope) boundTable {
	left := b.from(join.left, outer, lateral)
	other := b.from(join.right, outer, lateral.inner(left.namespace))
	names := namespace{slices.Concat(left.tables, other.tables), slices.Concat(left.columns, other.columns), left.isSorted || other.isSorted}
	for _, table := range other.tables {
		if table.name != "" && left.table(expr.Identifier{Text: table.name, IsQuoted: true}) != nil {
			b.fail(join.offset, "the table %q is in from twice; give one another name with as", table.name)
		}
	}
	if overlap(other.relation.outer, left.relation.Columns) && (join.kind == right || join.kind == Full) {
		b.fail(join.offset, "the right side of a %s join cannot refer to its left side", join.kind)
	}
	shared := b.sharedColumns(join, left.columns, other.columns)
	on := mapEach(shared, func(pair [2]namedColumn) *expr.Syntax {
		return expr.Infix("=", expr.Reference(pair[0].id, join.offset), reference(pair[1].id))
	})
	if join.on != nil {
		on = conjuncts(b.resolvePlain(join.on, outer.inner(names), "on"))
	}
	var joined *Relation
	switch join.kind {
	case Inner:
		joined = b.where(b.apply(left.relation, other.relation), on)
	case right:
		joined = b.outerJoin(Left, other.relation, left.relation, on)
	default:
		joined = b.outerJoin(join.kind, left.relation, other.relation, on)
	}
	return b.mergeColumns(boundTable{joined, names}, join.kind, shared)
}

// sharedColumns returns the pairs of columns that "using" or "natural" makes equal.
func (b *builder) sharedColumns(join *joinedTable, left, other []namedColumn) (pairs [][2]namedColumn) {
	names := join.using
	if join.isNatural {
		for _, c := range left {
			if slices.Contains(namesOf(other), c.name) {
				names = append(names, expr.Identifier{Text: c.name, IsQuoted: true, Offset: join.offset})
			}
		}
	}
	for _, name := range names {
		pair := [2]namedColumn{b.onlyColumn(matching(left, name), name, namesOf(left)), b.onlyColumn(matching(other, name), name, namesOf(other))}
		if slices.Contains(pairs, pair) {
			b.fail(name.Offset, "using names %q twice", name.Text)
		}
		b.refuseIntervals([]ID{pair[0].id, pair[1].id}, name.Offset, "using")
		pairs = append(pairs, pair)
	}
	return pairs
}

// mergeColumns puts one column in place of each shared pair, before all the others.
func (b *builder) mergeColumns(joined boundTable, kind JoinKind, shared [][2]namedColumn) boundTable {
	e := b.extend(joined.relation)
	var merged []namedColumn
	for _, pair := range shared {
		either := expr.Fill("coalesce(a, b)", reference(pair[0].id), reference(pair[1].id))
		value := reference(pair[0].id)
		switch kind {
		case right:
			value = reference(pair[1].id)
		case Full:
			value = either
		}
		merged = append(merged, namedColumn{name: pair[0].name, id: e.column(pair[0].name, value, b.typeOf(either))})
		b.noteWidth(merged[len(merged)-1].id, b.widthOf(either))
		for _, c := range pair {
			if at := slices.Index(joined.columns, c); at >= 0 {
				joined.columns = slices.Delete(joined.columns, at, at+1)
			}
		}
	}
	joined.relation, joined.columns = e.finish(), append(merged, joined.columns...)
	return joined
}

// outerJoin makes a left or a full join, whose conditions may have subqueries.
func (b *builder) outerJoin(kind JoinKind, left, other *Relation, on []*expr.Syntax) *Relation {
	plain, nested := divide(on, func(s *expr.Syntax) bool { return !hasSubquery(s) })
	for _, condition := range plain {
		b.checkType(condition, column.Bool.Type())
	}
	if kind == Left {
		// To the right side, the left one is an enclosing query.
		return b.applyJoin(Left, None, left, b.where(other, nested), plain)
	}
	for _, condition := range nested {
		var attached []*expr.Syntax
		switch refers := referencesOf(condition); {
		case !overlap(refers, other.Columns):
			left, attached = b.attachSubqueries(left, condition)
		case !overlap(refers, left.Columns):
			other, attached = b.attachSubqueries(other, condition)
		default:
			b.fail(condition.Offset(), "a condition of a full join that has a subquery and refers to both sides is not supported")
			return left
		}
		b.checkType(attached[0], column.Bool.Type())
		plain = append(plain, attached[0])
	}
	return b.join(Full, None, left, other, plain)
}
