// Package sql turns a SELECT into a logical plan, with no subquery left in it, that can be kept up to date as rows change.
//
// Parse reads the text. Build then takes it through these passes, each in the files of its name:
//
//   - bind resolves names, checks types, and makes a Relation of each clause;
//   - subquery and decorrelate, which bind calls, turn subqueries into joins;
//   - push moves filters towards the tables, finds the keys of joins, and makes a Top of a filter on a rank;
//   - prune drops the columns that nothing reads.
//
// Expressions stay expr.Syntax throughout, with references to columns in place of names. Package views runs the plan.
package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Catalog has what a statement can name.
type Catalog interface {
	// Table returns an error, worded for the statement's author, if there is not exactly one of this name.
	Table(name string) (*Table, error)
	// IsAggregate is true of all aggregators, and IsOwnAggregate of those that the user has defined.
	IsAggregate(name string) bool
	IsOwnAggregate(name string) bool
	// AggregateType checks a call of an aggregate, whose references are positions in the scope.
	AggregateType(call *expr.Syntax, scope column.Schema) (column.Type, error)
}

// Table is something that a statement can read. A field with an empty name is hidden.
type Table struct {
	Name   string
	Fields column.Schema
	// Shown has the positions of the fields that * stands for, in order.
	Shown []int
	// NotNull has the positions of the fields that are never null.
	NotNull []int
	// Intervals has the positions of the fields whose text stands for an interval.
	Intervals []int
	// Widths, unless nil, has the Output.Width of each field.
	Widths []int
	// Key has the positions of the fields that identify a row, if IsUnique. Otherwise it may still have those of a primary
	// key, after which "group by" need not list the other fields.
	Key      []int
	IsUnique bool
}

// Plan is a checked statement.
type Plan struct {
	Root *Relation
	// Columns has the name and type of every column, by its ID.
	Columns column.Schema
	// Outputs is the select list. Several may have one column.
	Outputs []Output
	// Key has the positions in Outputs, rising, of columns that tell all rows apart. It counts only if IsUnique.
	Key      []int
	IsUnique bool
	// PlaceKey, unless nil, has the positions of a ranking's partition and place. They tell the rows apart where no Key does.
	PlaceKey []int
	// Order is the statement's "order by", as far as that is by outputs. Its columns are positions in Outputs.
	Order []Order
}

// Output is a column of a statement's result.
type Output struct {
	Name   string
	Column ID
	// Offset is where the text makes it.
	Offset int
	// IsInterval says that the column has intervals, as text.
	IsInterval bool
	// Width tells a statement that reads the column which of its integer types PostgreSQL would give it.
	Width int
}

// Build plans a statement. Its error is an *expr.Error.
func Build(statement *Statement, catalog Catalog) (*Plan, error) {
	b := &builder{catalog: catalog, intervals: map[ID]bool{}, widths: map[ID]int{}}
	bound := b.query(statement.root, &scope{})
	b.checkOutputs(bound.columns)
	if b.err != nil {
		return nil, b.err
	}
	ids := idsOf(bound.columns)
	root := b.pushFilters(bound.relation)
	if b.err != nil {
		return nil, b.err
	}
	p := &Plan{Root: prune(root, ids), Columns: b.columns}
	for _, c := range bound.columns {
		p.Outputs = append(p.Outputs, Output{c.name, c.id, c.offset, b.intervals[c.id], b.widths[c.id]})
	}
	positionsOf := func(key []ID) []int {
		return slices.Sorted(slices.Values(mapEach(key, func(id ID) int { return slices.Index(ids, id) })))
	}
	for _, key := range uniqueKeys(root, map[*Relation][][]ID{}) {
		if isSubset(key, ids) && !p.IsUnique {
			p.Key, p.IsUnique = positionsOf(key), true
		}
	}
	if key := placeKey(root); key != nil && isSubset(key, ids) && !p.IsUnique {
		p.PlaceKey = positionsOf(key)
	}
	for _, term := range bound.order {
		term.Column = slices.Index(ids, term.Column)
		if term.Column < 0 {
			break
		}
		p.Order = append(p.Order, term)
	}
	return p, nil
}

func (b *builder) checkOutputs(outputs []namedColumn) {
	if len(outputs) == 0 {
		b.fail(0, "a view needs at least one column")
	}
	seen := map[string]bool{}
	for _, c := range outputs {
		if seen[c.name] {
			b.fail(c.offset, "the view has two columns named %q; give one another name with as", c.name)
		}
		seen[c.name] = true
	}
}
