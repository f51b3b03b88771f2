package sql

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/nearest"
)

// namedColumn is a column under the name that one part of a query knows it by.
type namedColumn struct {
	name string
	id   ID
	// literal, unless nil, is the bare null or string that gives it. A set operation may read that as another type.
	literal *expr.Syntax
	offset  int
}

func idsOf(columns []namedColumn) []ID {
	return mapEach(columns, func(c namedColumn) ID { return c.id })
}

func namesOf(columns []namedColumn) []string {
	return mapEach(columns, func(c namedColumn) string { return c.name })
}

// namedRelation is a table in "from", under its alias.
type namedRelation struct {
	name    string
	columns []namedColumn
	// primaryKey is nil unless it is a table that has one.
	primaryKey []ID
	isUnique   bool
	// isScalar marks a function that gives one column, which its alias then stands for too.
	isScalar bool
}

// namespace has the names that a part of "from" brings into scope.
type namespace struct {
	tables []namedRelation
	// columns are those that * gives, and that can be named without their table.
	columns []namedColumn
	// isSorted says that a subquery among the tables has an "order by", whose order PostgreSQL would tend to keep.
	isSorted bool
}

// scope has the names of one query, and leads to those of the queries around it.
type scope struct {
	outer *scope
	namespace
	commonTables map[string]*boundQuery
}

func (s *scope) inner(names namespace) *scope { return &scope{outer: s, namespace: names} }

// matching returns the columns that a name stands for. A name without quotes is first read as PostgreSQL reads it, and
// then also finds a field that has capitals.
func matching(columns []namedColumn, name expr.Identifier) []namedColumn {
	for _, matches := range []func(namedColumn) bool{
		func(c namedColumn) bool { return c.name == name.Folded() },
		func(c namedColumn) bool { return c.name == name.Text },
		func(c namedColumn) bool { return !name.IsQuoted && strings.EqualFold(c.name, name.Text) },
	} {
		if found, _ := divide(columns, matches); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (n namespace) table(name expr.Identifier) *namedRelation {
	if i := slices.IndexFunc(n.tables, func(t namedRelation) bool { return t.name == name.Folded() }); i >= 0 {
		return &n.tables[i]
	}
	return nil
}

// findTable looks for a table in "from", from the innermost query outwards.
func (b *builder) findTable(in *scope, name expr.Identifier) *namedRelation {
	var known []string
	for s := in; s != nil; s = s.outer {
		if table := s.table(name); table != nil {
			return table
		}
		known = append(known, mapEach(s.tables, func(t namedRelation) string { return t.name })...)
	}
	b.fail(name.Offset, "there is no table %q in from here%s", name.Text, nearest.Hint(name.Text, known))
	return &namedRelation{}
}

// findColumn resolves a field.
func (b *builder) findColumn(in *scope, field *expr.Syntax) namedColumn {
	table, name := field.Field()
	if table != nil {
		columns := b.findTable(in, *table).columns
		return b.onlyColumn(matching(columns, name), name, namesOf(columns))
	}
	var known []string
	for s := in; s != nil; s = s.outer {
		if found := matching(s.columns, name); len(found) > 0 {
			return b.onlyColumn(found, name, nil)
		}
		known = append(known, namesOf(s.columns)...)
	}
	for s := in; s != nil; s = s.outer {
		if whole := s.table(name); whole != nil && whole.isScalar {
			return namedColumn{name: whole.name, id: whole.columns[0].id}
		} else if whole != nil {
			b.fail(name.Offset, "%q is a table, and a whole row as a value is not supported; name one of its columns", name.Text)
		}
	}
	return b.onlyColumn(nil, name, known)
}

func (b *builder) onlyColumn(found []namedColumn, name expr.Identifier, known []string) namedColumn {
	switch {
	case len(found) == 1:
		return found[0]
	case len(found) > 1:
		b.fail(name.Offset, "the column %q is ambiguous; write its table before it, as in t.%s", name.Text, expr.SpellName(name.Text))
	case name.IsQuoted:
		b.fail(name.Offset, "unknown column %q (double quotes make a name; text is written in single quotes)%s", name.Text, nearest.Hint(name.Text, known))
	default:
		b.fail(name.Offset, "unknown column %q%s", name.Text, nearest.Hint(name.Text, known))
	}
	return namedColumn{name: name.Text, id: b.newColumn(name.Text, unknownType)}
}

// withAlias renames the first columns of a table.
func (b *builder) withAlias(columns []namedColumn, a alias) []namedColumn {
	if len(a.columns) > len(columns) {
		b.fail(a.name.Offset, "%q has %d column(s), and %d are named", a.name.Text, len(columns), len(a.columns))
		return columns
	}
	renamed := mapEach(columns, func(c namedColumn) namedColumn { return namedColumn{name: c.name, id: c.id} })
	for i, name := range a.columns {
		renamed[i].name = name.Folded()
	}
	return renamed
}
