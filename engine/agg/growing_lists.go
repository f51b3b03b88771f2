package agg

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// A value of a persistent_aggregate that is just an array_agg, with no distinct and no order, only ever grows at its end.
// So once a row is stored, a commit need only have the new elements. This file calls such a value a list.

// longList is the length from which adding to a stored list is quicker than writing it whole.
const longList = 256

// findLists comes after placeAccumulators.
func (a *Aggregation) findLists() {
	for _, v := range a.values {
		if v.around == nil && a.Use.SetsBeside && a.calls[v.calls[0]].function != nil && a.calls[v.calls[0]].isList {
			a.lists = append(a.lists, v.calls[0])
		}
	}
}

// Lists returns the positions of the lists among the state's columns.
func (a *Aggregation) Lists() (positions []int) {
	for _, index := range a.lists {
		positions = append(positions, a.storedAt[index][0])
	}
	return positions
}

// listMark says how much of one row's list Postgres has: so many elements, of which this member of the chain is the last.
type listMark struct{ count, last int32 }

// growingList is the accumulator of a list in a state's rows.
type growingList struct {
	*arrays
	marks []listMark
}

func (l *growingList) grow(n int) {
	l.arrays.grow(n)
	l.marks = append(l.marks, make([]listMark, n)...)
}

func (l *growingList) size() int { return l.arrays.size() + 8*len(l.marks) }

func (l *growingList) reset() {
	l.arrays.reset()
	l.marks = l.marks[:0]
}

// clear also has the row written whole, since all of its lists are cleared together.
func (l *growingList) clear(row int32) {
	l.arrays.clear(row)
	l.marks[row] = listMark{}
}

func (l *growingList) load(rows []int32, stored []*column.Vector, from []int32) {
	l.arrays.load(rows, stored, from)
	l.markStored(rows)
}

func (l *growingList) markStored(rows []int32) {
	for _, row := range rows {
		l.marks[row] = listMark{int32(l.members.Count(row)), l.members.Last(row)}
	}
}

func (l *growingList) keep(rows []int32) {
	kept := newArrays([]column.Type{l.values.Cols[0].Type})
	kept.grow(len(rows))
	copyAccumulators(kept, column.All(len(rows)), l.arrays, rows)
	l.arrays, l.marks = kept, column.Keep(l.marks, rows)
	for row := range int32(len(rows)) {
		// The copy has numbered each row's elements consecutively.
		l.marks[row].last = l.members.Last(row) - int32(l.members.Count(row)) + l.marks[row].count
	}
}

// appendUnstored appends, for each row, the elements that Postgres lacks, or null if there are none.
func (l *growingList) appendUnstored(rows []int32, out *column.Vector) {
	for _, row := range rows {
		if mark := l.marks[row]; mark.count > 0 {
			l.rows = slices.AppendSeq(l.rows[:0], l.members.After(mark.last, l.members.Count(row)-int(mark.count)))
		} else {
			l.rows = slices.AppendSeq(l.rows[:0], l.members.Of(row))
		}
		appendElements(out, l.values.Cols[0], l.rows)
	}
}

// HasLongStoredList reports whether one of a state's rows is better written by AppendLists with onlyNew.
func (g *Groups) HasLongStoredList(row int32) bool {
	return slices.ContainsFunc(g.aggregation.lists, func(index int) bool { return g.calls[index].(*growingList).marks[row].count >= longList })
}

// AppendLists appends the lists of some of a state's rows to their columns: whole, or only what has come since MarkListsStored.
func (g *Groups) AppendLists(rows []int32, state []*column.Vector, onlyNew bool) {
	for _, index := range g.aggregation.lists {
		if list, at := g.calls[index].(*growingList), g.aggregation.storedAt[index][0]; onlyNew {
			list.appendUnstored(rows, state[at])
		} else {
			list.results(rows, state[at:at+1], nil)
		}
	}
}

// MarkListsStored notes that the lists of these rows have been taken for a commit.
func (g *Groups) MarkListsStored(rows []int32) {
	for _, index := range g.aggregation.lists {
		g.calls[index].(*growingList).markStored(rows)
	}
}
