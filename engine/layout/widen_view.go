package layout

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// SimpleView describes a view that reads only events, and stores nothing but its rows, with their accumulators and sets. Its
// backfill would need the whole log, so an update that widens what it reads converts it in place, like a step's state.
type SimpleView struct {
	// Definition has its SQL, and that of the topology's own aggregators which it calls.
	Definition string
	// Reads has the fields that it reads, each named along with its input.
	Reads column.Schema
	// MayDivide says that it may have a division, which gives another result for decimals than for ints.
	MayDivide bool
	Values    []Value
}

// convertView keeps the tables of a view whose plan has changed only because fields are wider, and reports whether it could.
func (c *Comparison) convertView(from, to *Table) bool {
	old, next := from.Simple, to.Simple
	if old == nil || next == nil || old.Definition != next.Definition || !FieldsFitIn(old.Reads, next.Reads) ||
		next.MayDivide && !slices.Equal(old.Reads, next.Reads) ||
		from.KeyCount != to.KeyCount || !FieldsFitIn(from.Fields(), to.Fields()) || len(old.Values) != len(next.Values) {
		return false
	}
	mapping := newTableMapping(from, to)
	for i, v := range next.Values {
		v = mapping.withoutNewCounts(old.Values[i], v)
		if !mapping.canConvert(old.Values[i], v) || !haveFittingArguments(old.Values[i], v) || !mapping.inheritInView(old.Values[i], v) {
			return false
		}
	}
	c.keep(mapping)
	c.keep(sameColumns(c.old.Table(from.Progress), c.Next.Table(to.Progress)))
	for i, v := range next.Values {
		c.inheritSets(mapping, old.Values[i], v)
	}
	return true
}

// withoutNewCounts leaves out the count that a view keeps before a sum once its argument can be null. That tells only whether
// the sum has seen a value, which every stored one has.
func (m TableMapping) withoutNewCounts(old, next Value) Value {
	all := next.Accumulators
	next.Accumulators = nil
	for i, a := range all {
		kept := len(next.Accumulators)
		if a.Name == "count" && i+1 < len(all) && all[i+1].Name == "sum" && kept < len(old.Accumulators) && old.Accumulators[kept].Name == "sum" {
			m.Fills[a.Columns[0]] = Fill{From: NoColumn, Number: 1}
		} else {
			next.Accumulators = append(next.Accumulators, a)
		}
	}
	return next
}

// inheritInView is inherit for a value that may have been its own accumulator, and now has that beside it. It reports false
// for the opposite.
func (m TableMapping) inheritInView(old, next Value) bool {
	m.inherit(old, next)
	for position, from := range m.Columns {
		if from == old.Column && position != next.Column {
			m.Columns[position], m.Fills[position] = NoColumn, Fill{From: next.Column, Copies: true}
		}
	}
	return m.Columns[next.Column] == old.Column
}
