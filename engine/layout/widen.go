package layout

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// An update that widens a field from int to decimal converts what is stored. A column of ints is cast. An int and an equal
// decimal are encoded differently as keys, so the stored keys and the members of sets are encoded again. A hash of an int
// cannot be, so what holds hashes is lost.

// Fill says what a new column holds in the stored rows: a copy of the new table's column From, or else Number wherever that is
// not null. If From is NoColumn, every row gets Number.
type Fill struct {
	From   int
	Copies bool
	Number int
}

// FieldsFitIn reports whether rows of some fields can be converted to others, which have the same names in the same order.
func FieldsFitIn(fields, next column.Schema) bool {
	return slices.EqualFunc(fields, next, func(a, b column.Field) bool { return a.Name == b.Name && a.Type.FitsIn(b.Type) })
}

func typesFitIn(types, next []column.Type) bool {
	return slices.EqualFunc(types, next, column.Type.FitsIn)
}

// WidensKey reports whether the rows that the table takes over get other stored keys.
func (m TableMapping) WidensKey() bool {
	return m.From != nil && !slices.Equal(m.From.Key(), m.to.Key())
}

// Widens reports whether a column of the new table takes over one of a narrower type.
func (m TableMapping) Widens(position int) bool {
	from := m.Columns[position]
	return from != NoColumn && m.From.Columns[from].Type.WidensTo(m.to.Columns[position].Type)
}

// canConvert is canRead for an update, which may first widen the old value's columns.
func (m TableMapping) canConvert(old, next Value) bool {
	return m.showsFittingType(old, next) && len(old.Sets) == len(next.Sets) && old.IntDivisions <= next.IntDivisions &&
		slices.EqualFunc(old.Accumulators, next.Accumulators, m.canConvertAccumulator)
}

func (m TableMapping) showsFittingType(old, next Value) bool {
	return m.showsSameType(old, next) ||
		old.Column != NoColumn && next.Column != NoColumn && m.From.Columns[old.Column].Type.WidensTo(m.to.Columns[next.Column].Type)
}

func (m TableMapping) canConvertAccumulator(old, next Accumulator) bool {
	switch {
	case slices.Equal(old.Arguments, next.Arguments), !m.From.holdsArguments(old):
		return m.canReadAccumulator(old, next)
	case old.Name != next.Name || old.Format > next.Format || !typesFitIn(old.Arguments, next.Arguments):
		return false
	case gainsPlace(old, next):
		return true
	default:
		return !m.From.holdsHashes(old) && typesFitIn(m.From.typesAt(old.Columns), m.to.typesAt(next.Columns[:next.columnsIn(old.Format)]))
	}
}

// gainsPlace is true of a min or a max in windows that are merged. Equal decimals can be spelled differently, so it then
// keeps its tuple's place in the stream in a second column, which it has no need of for ints.
func gainsPlace(old, next Accumulator) bool {
	return (old.Name == "min" || old.Name == "max") && len(old.Columns) == 1 && len(next.Columns) == 2
}

// holdsArguments reports whether one of the table's accumulators keeps its arguments, in any form, and not just their total.
// The last case is that of sum(distinct) and its like.
func (t *Table) holdsArguments(a Accumulator) bool {
	return a.Encodes || t.isSet(a) || len(a.Arguments) == 1 && slices.Equal(t.typesAt(a.Columns), []column.Type{a.Arguments[0].Array()})
}

// isSet reports whether one of the table's accumulators is a count(distinct), with its members beside the table or in it.
func (t *Table) isSet(a Accumulator) bool { return a.Name == "count" && a.Encodes || t.isSetInRow(a) }

func (t *Table) isSetInRow(a Accumulator) bool {
	return a.Name == "count" && t.Columns[a.Columns[0]].Type.Is(column.Bytes)
}

// holdsHashes reports whether an accumulator that holds its arguments may have kept only their hashes.
func (t *Table) holdsHashes(a Accumulator) bool {
	if t.isSet(a) {
		return a.Arguments[0].IsArray // A long member is stored as its digest.
	}
	return slices.Contains(t.typesAt(a.Columns), column.Bytes.Type())
}

func haveFittingArguments(old, next Value) bool {
	return slices.EqualFunc(old.Accumulators, next.Accumulators, func(a, b Accumulator) bool { return typesFitIn(a.Arguments, b.Arguments) })
}

// widensSet reports whether the members of one of the new table's Sets, which it takes over, become decimals.
func (m TableMapping) widensSet(set Set) bool {
	old, next := m.From.argumentsAt(m.Columns[set.Since]), m.to.argumentsAt(set.Since)
	return len(old) > 0 && slices.EqualFunc(old, next, column.Type.WidensTo)
}

// argumentsAt returns the arguments of the accumulator that has a column, if it is described.
func (t *Table) argumentsAt(position int) []column.Type {
	values := t.Values
	if t.Simple != nil {
		values = t.Simple.Values
	}
	for _, v := range values {
		for _, a := range v.Accumulators {
			if slices.Contains(a.Columns, position) {
				return a.Arguments
			}
		}
	}
	return nil
}

// widenMembers has the past members of each set converted, if its argument is wider.
func (r *Rebuilding) widenMembers(next *Layout) {
	for i, past := range r.Pasts {
		for _, set := range next.Tables[i].Sets {
			if members := &r.Pasts[slices.Index(next.Tables, next.Table(set.Members))]; members.From != nil {
				members.WidensMembers = past.widensSet(set)
			}
		}
	}
}

// whyNotWidened says why a value that has the same expression over wider fields cannot be kept. It is empty if that is
// not the value's trouble.
func (m TableMapping) whyNotWidened(old, next Value) string {
	if old.Expression != next.Expression || !haveFittingArguments(old, next) {
		return ""
	}
	if old.IntDivisions > next.IntDivisions {
		return "it has divided ints and would now divide decimals, so its stored figures lack their fractions"
	}
	for i, a := range old.Accumulators {
		if !slices.Equal(a.Arguments, next.Accumulators[i].Arguments) && m.From.holdsArguments(a) && m.From.holdsHashes(a) {
			name := a.Name
			if m.From.isSet(a) {
				name = "count(distinct) of arrays"
			}
			return name + " stores hashes of its ints, from which those of equal decimals cannot be made"
		}
	}
	return ""
}

// whyWindowsNotWidened names the value that keeps a window, which is otherwise unchanged, from being widened, or is empty.
func whyWindowsNotWidened(old *Table, next *Layout) string {
	for _, t := range next.Tables {
		if t.Role != old.Role || t.Step != old.Step || !FieldsFitIn(old.Key(), t.Key()) {
			continue
		}
		for i, v := range old.Values[:min(len(old.Values), len(t.Values))] {
			if why := newTableMapping(old, t).whyNotWidened(v, t.Values[i]); why != "" {
				return fmt.Sprintf("the value %q cannot be widened: %s", v.Name, why)
			}
		}
	}
	return ""
}
