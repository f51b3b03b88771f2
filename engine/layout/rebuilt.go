package layout

import (
	"slices"
	"strings"
)

// Rebuilding says what becomes of the data that is stored in one layout, when a rebuild computes another from the log.
// The rows are computed again, but a state's history is kept, so that as_of still gives the figures that were served.
type Rebuilding struct {
	// Removed is what the new version has no counterpart for.
	Removed []Loss
	// Replaced is lost too, but needs no discard, since correcting it is what a rebuild is for: a value that another
	// replaces, or a history that does not fit its state's new key or values.
	Replaced []Loss
	// Pasts has an entry for each of the new layout's tables.
	Pasts []Past
}

// Past says where a rebuilt table gets the past versions of its rows. From is nil if it has none.
type Past struct {
	TableMapping
	// Merges says that the past rows have accumulators for all the new values, and so can be rolled up.
	Merges bool
}

// CompareRebuilt matches what two layouts store, when the second is computed from the log.
func CompareRebuilt(old, next *Layout) *Rebuilding {
	r := &Rebuilding{Pasts: make([]Past, len(next.Tables))}
	var unnamed []*Table
	successors := next.mainTables()
	for _, t := range old.mainTables() {
		if t.Internal {
			unnamed = append(unnamed, t)
		} else if to, found := take(&successors, func(o *Table) bool { return o.Name == t.Name }); found {
			r.Pasts[slices.Index(next.Tables, to)] = r.compareState(t, to)
		} else {
			r.Removed = append(r.Removed, Loss{Item: t.item(", because the state is removed"), Table: t})
		}
	}
	// A step has no name, so any other of its kind may be its changed form. Those that are unchanged pair up first.
	unnamed = slices.DeleteFunc(unnamed, func(t *Table) bool {
		_, found := take(&successors, func(o *Table) bool { return canKeepRows(t, o) })
		return found
	})
	for _, t := range unnamed {
		if _, found := take(&successors, func(o *Table) bool { return o.Role == t.Role }); !found {
			r.Removed = append(r.Removed, Loss{Item: t.item(", because the step is removed"), Table: t})
		}
	}
	r.compareViews(old, next)
	r.keepMembers(old, next)
	r.widenMembers(next)
	return r
}

// withoutRebuilt returns those of the old tables whose place none of Computed takes, and notes what the others lose.
func (c *Comparison) withoutRebuilt(old []*Table) []*Table {
	var r Rebuilding
	for _, t := range c.Computed {
		from, found := take(&old, func(o *Table) bool { return o.Internal && t.Internal && canKeepRows(o, t) })
		if !found {
			from, found = take(&old, t.succeeds)
		}
		if found && !from.Internal {
			r.compareState(from, t)
		}
	}
	c.Dropped, c.Replaced = append(c.Dropped, r.Removed...), r.Replaced
	return old
}

// succeeds reports whether a rebuilt table may be the changed form of an old one. A step has no name, so any other of its kind
// in its stream may be.
func (t *Table) succeeds(old *Table) bool {
	if !t.Internal {
		return old.Name == t.Name
	}
	streamOf := func(t *Table) string {
		stream, _, _ := strings.Cut(t.Path, ".steps[")
		return stream
	}
	return old.Internal && old.Role == t.Role && streamOf(old) == streamOf(t)
}

// compareState notes what a state loses, and returns where its history comes from.
func (r *Rebuilding) compareState(from, to *Table) Past {
	past, fits := Past{TableMapping: newTableMapping(from, to), Merges: true}, FieldsFitIn(from.Key(), to.Key())
	left := slices.DeleteFunc(slices.Clone(from.Values), func(v Value) bool { return to.Fields().Find(v.Name) >= 0 })
	added := 0
	for _, v := range to.Values {
		old, found := from.value(v.Name)
		if !found {
			old, found = take(&left, func(o Value) bool { return past.isSameValue(o, v) })
		}
		switch {
		case !found:
			past.Merges, added = false, added+1
		case past.isSameValue(old, v):
			past.inherit(old, v)
		case past.showsFittingType(old, v):
			past.Columns[v.Column], past.Merges = old.Column, false
		default:
			fits = false
		}
	}
	for _, v := range left {
		if len(left) <= added {
			r.Replaced = append(r.Replaced, Loss{Item: from.valueItem(v, "another value takes its place"), Table: from})
		} else {
			r.Removed = append(r.Removed, Loss{Item: from.valueItem(v, "the value is removed"), Table: from})
		}
	}
	if added > 0 && added == len(to.Values) {
		fits = false // Its past rows would be nothing but nulls.
	}
	switch {
	case from.History == 0:
	case !past.KeepsHistory:
		r.Removed = append(r.Removed, from.historyLoss("history or ttl is removed"))
	case !fits:
		r.Replaced = append(r.Replaced, from.historyLoss("its past rows do not fit the new key or values"))
	default:
		return past
	}
	return Past{}
}

func (t *Table) value(name string) (Value, bool) {
	if i := slices.IndexFunc(t.Values, func(v Value) bool { return v.Name == name }); i >= 0 {
		return t.Values[i], true
	}
	return Value{}, false
}
