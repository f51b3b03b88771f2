package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// Selection chooses and orders rows of a table. Values reach Postgres only as parameters.
type Selection struct {
	Table *Table
	// Bounds has, by position, the values that a column may have.
	Bounds map[int]Ranges
	// Order has nulls last and text in byte order. The stored key breaks ties.
	Order []column.Order
	// After, if not nil, leaves out the rows up to this one.
	After *Bookmark
	// AsOf, if not nil, reads the table's history in place of its rows.
	AsOf *Position
	// Whole asks for the hidden columns too, and Expired for the rows that are gone but not swept.
	Whole, Expired bool
	// Limit, unless 0, is the most rows. It spares Postgres from sorting the others.
	Limit int
	// Failing, unless nil, is counted by Store.Page along with the rows.
	Failing *Failing

	// lastKey, unless nil, ends a selection that is in the order of keys.
	lastKey []byte
	// passesVersions says to read every version on the way to those that AsOf asks for.
	passesVersions bool
	// withPlaces adds a last column with each row's ctid. It cannot go with AsOf or wholeTable.
	withPlaces bool
}

// Bookmark is a row's place in an order.
type Bookmark struct {
	// Values has a vector of one row for each term of the order.
	Values []*column.Vector
	Key    []byte
}

// BookmarkOfLast returns the place of the last of some rows. It shares no memory with them.
func BookmarkOfLast(rows *column.StateRows, order []column.Order) *Bookmark {
	last := rows.Len - 1
	bookmark := &Bookmark{Key: slices.Clone(rows.Keys.Text(last))}
	for _, term := range order {
		value := column.NewVector(rows.Cols[term.Field].Type)
		value.Append(rows.Cols[term.Field], last)
		bookmark.Values = append(bookmark.Values, value)
	}
	return bookmark
}

// Narrowed returns the selection without the rows whose value in a column is outside some ranges.
func (s Selection) Narrowed(position int, ranges Ranges) Selection {
	return s.with(position, s.valuesOf(position).Intersect(ranges))
}

// with replaces the bound of a column.
func (s Selection) with(position int, ranges Ranges) Selection {
	bounds := make(map[int]Ranges, len(s.Bounds)+1)
	maps.Copy(bounds, s.Bounds)
	bounds[position], s.Bounds = ranges, bounds
	return s
}

func (s Selection) valuesOf(position int) Ranges {
	if ranges, isBounded := s.Bounds[position]; isBounded {
		return ranges
	}
	return allValues
}

func (s Selection) columns() column.Schema {
	if s.Whole {
		return s.Table.Columns
	}
	return s.Table.Columns[:s.Table.KeyCount+s.Table.ValueCount]
}

// parameters collects a statement's parameters.
type parameters []any

// add returns the number of the new parameter.
func (p *parameters) add(value any) int {
	*p = append(*p, value)
	return len(*p)
}

// placeholder returns the SQL for the new parameter.
func (p *parameters) placeholder(value any) string { return fmt.Sprintf("$%d", p.add(value)) }

// scalar returns the SQL for a vector's only row.
func (p *parameters) scalar(value *column.Vector) string {
	return "(SELECT " + unnest(p.add(vector(*value)), value.Type) + ")"
}

// sql is one statement for the whole selection, which looks for the rows in an index. Any index gives the same answer.
func (s Selection) sql(through index) (string, parameters) {
	var p parameters
	selected := s.Table.columnList(len(s.columns()))
	if s.withPlaces {
		selected += ", _place"
	}
	sql := fmt.Sprintf("SELECT %s FROM %s state WHERE %s", selected, s.scanSQL(&p, through, false), s.filterSQL(&p, through))
	if len(s.Order) > 0 || !s.isInKeyOrder(through) {
		var order []string
		for _, term := range s.Order {
			order = append(order, s.Table.sortable(term.Field)+direction(term.Descending)+" NULLS LAST")
		}
		sql += " ORDER BY " + strings.Join(append(order, "_key"), ", ")
	}
	if s.Limit > 0 {
		sql += " LIMIT " + p.placeholder(s.Limit)
	}
	return sql, p
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return " ASC"
}

// filterSQL is true of the selection's rows, among those that an index finds.
func (s Selection) filterSQL(p *parameters, through index) string {
	conditions, settled := []string{"true"}, 0
	if through == primaryKey && s.keyRanges().areKeys {
		settled = s.Table.KeyCount
	}
	for _, position := range slices.Sorted(maps.Keys(s.Bounds)) {
		if position >= settled {
			conditions = append(conditions, s.boundSQL(p, position))
		}
	}
	if s.After != nil {
		conditions = append(conditions, s.afterCondition(p, 0))
	}
	if s.Table.Expires() && s.AsOf != nil {
		conditions = append(conditions, s.Table.liveCondition(p.placeholder(s.AsOf.AcceptedAt)))
	} else if s.Table.Expires() && !s.Expired {
		conditions = append(conditions, s.Table.liveCondition("now()"))
	}
	return strings.Join(conditions, " AND ")
}

// boundSQL is true of the rows that are within a column's bound. IS TRUE keeps the planner from making a join of it,
// which could give the rows in another order.
func (s Selection) boundSQL(p *parameters, position int) string {
	alternatives := s.Bounds[position].conditions(p, s.Table.sortable(position), s.Table.Columns[position].Type.Stored())
	return "(" + strings.Join(append(alternatives, "false"), " OR ") + ") IS TRUE"
}

// afterCondition is true of the rows that follow the bookmark, among those equal to it in the terms before this one.
func (s Selection) afterCondition(p *parameters, term int) string {
	if term == len(s.Order) {
		return "_key > " + p.placeholder(append([]byte{}, s.After.Key...))
	}
	name, value := s.Table.sortable(s.Order[term].Field), s.After.Values[term]
	if value.IsNull(0) {
		return fmt.Sprintf("(%s IS NULL AND %s)", name, s.afterCondition(p, term+1))
	}
	beyond := ">"
	if s.Order[term].Descending {
		beyond = "<"
	}
	return fmt.Sprintf("(%[1]s %[2]s %[3]s OR %[1]s IS NULL OR %[1]s = %[3]s AND %[4]s)", name, beyond, p.scalar(value), s.afterCondition(p, term+1))
}
