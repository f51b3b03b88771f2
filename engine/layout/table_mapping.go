package layout

import (
	"slices"
)

// TableMapping says where a table of a new layout gets its rows.
type TableMapping struct {
	// From is the old layout's table, or nil if this one starts empty.
	From *Table
	// Columns has, for each column, its position in From, or NoColumn if it is new.
	Columns []int
	// KeepsHistory says that the new table takes over the past versions of From's rows.
	KeepsHistory bool
	// WidensMembers says that From has the members of a set, which turn from ints into decimals. WidensSetAt says, for each
	// of From's columns, whether it holds such a set whole.
	WidensMembers bool
	WidensSetAt   []bool
	// Fills has, by position, the new columns that the accumulators of kept values need once a field is widened.
	Fills map[int]Fill

	to *Table
}

// newTableMapping pairs the keys of two tables, of which the first must fit in the second, and their expiries.
func newTableMapping(from, to *Table) TableMapping {
	m := TableMapping{From: from, to: to, Columns: slices.Repeat([]int{NoColumn}, len(to.Columns))}
	m.WidensSetAt, m.Fills = make([]bool, len(from.Columns)), map[int]Fill{}
	for position := range to.KeyCount {
		m.Columns[position] = position
	}
	if to.Expiry() != NoColumn {
		m.Columns[to.Expiry()] = from.Expiry()
	}
	// Without its ttl, a history could no longer tell when a row had expired.
	m.KeepsHistory = from.History > 0 && to.History > 0 && (from.TTL == 0 || to.TTL > 0)
	return m
}

// canRead reports whether a value of the new table would read an old value's columns as what they were written as.
func (m TableMapping) canRead(old, next Value) bool {
	return m.showsSameType(old, next) && len(old.Sets) == len(next.Sets) && slices.EqualFunc(old.Accumulators, next.Accumulators, m.canReadAccumulator)
}

func (m TableMapping) canReadAccumulator(old, next Accumulator) bool {
	return old.Name == next.Name && old.Format <= next.Format && (!next.Encodes || slices.Equal(old.Arguments, next.Arguments)) &&
		slices.Equal(m.From.typesAt(old.Columns), m.to.typesAt(next.Columns[:next.columnsIn(old.Format)]))
}

func (m TableMapping) showsSameType(old, next Value) bool {
	if old.Column == NoColumn || next.Column == NoColumn {
		return old.Column == next.Column
	}
	return m.From.Columns[old.Column].Type == m.to.Columns[next.Column].Type
}

// isSameValue reports whether a value of the new table is an old one, perhaps under another name or of a wider type.
func (m TableMapping) isSameValue(old, next Value) bool {
	// A value of partition_persist has no expression, so only its name identifies it.
	return old.Expression == next.Expression && (next.Expression != "" || old.Name == next.Name) && m.canConvert(old, next)
}

func haveSameArguments(old, next Value) bool {
	return slices.EqualFunc(old.Accumulators, next.Accumulators, func(a, b Accumulator) bool { return slices.Equal(a.Arguments, b.Arguments) })
}

// inherit maps a value's columns to those of an old value, for which canRead or canConvert must hold.
func (m TableMapping) inherit(old, next Value) {
	if next.Column != NoColumn {
		m.Columns[next.Column] = old.Column
	}
	for i, a := range old.Accumulators {
		b := next.Accumulators[i]
		for j, position := range a.Columns {
			m.Columns[b.Columns[j]] = position
		}
		switch {
		case slices.Equal(a.Arguments, b.Arguments):
		case m.From.isSetInRow(a):
			m.WidensSetAt[a.Columns[0]] = true
		case gainsPlace(a, b):
			// The stored tuple comes before any that follow, and a null place would say that there is none.
			m.Fills[b.Columns[1]] = Fill{From: b.Columns[0]}
		}
	}
}

// adoptColumns gives the new table's columns the names that they have in Postgres, and new ones to the others.
func (m TableMapping) adoptColumns() {
	m.to.Origin, m.to.ColumnNames = m.From.Origin, make([]string, len(m.Columns))
	for position, from := range m.Columns {
		if from != NoColumn {
			m.to.ColumnNames[position] = m.From.ColumnNames[from]
		}
	}
	m.to.Tailed = slices.DeleteFunc(slices.Clone(m.to.Tailed), func(position int) bool {
		return m.Columns[position] != NoColumn && !slices.Contains(m.From.Tailed, m.Columns[position])
	})
	m.to.nameNewColumns(m.From.ColumnNames)
}

// columnsIn returns how many of its columns an accumulator had in an earlier format.
func (a Accumulator) columnsIn(format int) int {
	if n := slices.IndexFunc(a.Since, func(since int) bool { return since > format }); n >= 0 {
		return n
	}
	return len(a.Columns)
}

// take removes and returns the first item that matches.
func take[T any](items *[]T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(*items, matches); i >= 0 {
		item, found = (*items)[i], true
		*items = slices.Delete(*items, i, i+1)
	}
	return item, found
}
