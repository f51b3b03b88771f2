package layout

import (
	"cmp"
	"fmt"
	"slices"
)

// Comparison says what becomes of the data that is stored in one layout, when an update puts another in its place.
type Comparison struct {
	Kept, Added []Item
	Dropped     []Loss
	// Next is the new layout, with the kept columns where they are. Mappings has an entry for each of its tables.
	Next     *Layout
	Mappings []TableMapping
	// Computed has those of Next's tables that users know of and that are computed anew: those that a rebuild names, and the
	// rows of the views that are new or changed, or that read something which is.
	Computed []*Table
	// Replaced is what the tables that a rebuild names lose without need of a discard. See Rebuilding.
	Replaced []Loss

	old     *Layout
	rebuilt []string
}

// Item names some stored data, and tells users what becomes of it.
type Item struct {
	// Path is states.STATE, states.STATE.VALUE, or the path of a step or source.
	Path    string
	Message string
}

// Loss is stored data that an update would drop.
type Loss struct {
	Item
	// Table is the old table that holds the data. OfHistory says that only the past versions of its rows are lost.
	Table     *Table
	OfHistory bool
}

func (t *Table) item(suffix string) Item {
	if t.Role == ViewRows {
		return Item{t.Path, fmt.Sprintf("%s: its rows%s", t.Path, suffix)}
	}
	return Item{t.Path, fmt.Sprintf("%s: its %s%s", t.Path, t.Role, suffix)}
}

func (t *Table) valueItem(v Value, message string) Item {
	path := t.Path + "." + v.Name
	return Item{path, path + ": " + message}
}

func (t *Table) historyLoss(why string) Loss {
	return Loss{Item{t.Path, t.Path + ": its history, because " + why}, t, true}
}

// mainTables returns the tables that users know of, leaving out companions and views.
func (l *Layout) mainTables() []*Table {
	return slices.DeleteFunc(slices.Clone(l.Tables), func(t *Table) bool { return t.Role == Companion || t.Role == ViewRows })
}

// Held lists all that a layout stores.
func (l *Layout) Held() (items []Item) {
	for _, t := range append(l.mainTables(), l.views()...) {
		items = append(items, t.item(""))
	}
	return items
}

// Compare matches what two layouts store. The tables that have the names in rebuilt keep nothing, since they are computed anew.
func Compare(old, next *Layout, rebuilt ...string) *Comparison {
	c := &Comparison{Next: next.Clone(), Mappings: make([]TableMapping, len(next.Tables)), old: old, rebuilt: rebuilt}
	left := old.mainTables()
	for _, t := range c.Next.mainTables() {
		if slices.Contains(rebuilt, t.Name) {
			c.Computed = append(c.Computed, t)
			continue
		}
		from, found := take(&left, func(o *Table) bool { return canKeepRows(o, t) })
		if !found {
			c.Added = append(c.Added, t.item(", from nothing"))
			continue
		}
		c.Kept = append(c.Kept, t.item(""))
		if t.Role == Rows {
			c.inheritRows(from, t)
		} else {
			c.inheritWhole(from, t)
		}
	}
	for _, t := range c.withoutRebuilt(left) {
		c.Dropped = append(c.Dropped, Loss{Item: t.item(", because " + whyDropped(t, c.Next)), Table: t})
	}
	c.compareViews()
	return c
}

// canKeepRows reports whether a table of the new layout can take over the rows of an old one.
func canKeepRows(old, next *Table) bool {
	switch {
	case old.Role != next.Role || !FieldsFitIn(old.Key(), next.Key()):
		return false
	case next.Role == Rows:
		return old.Name == next.Name
	default:
		mapping := newTableMapping(old, next)
		return old.Step == next.Step && slices.EqualFunc(old.firstValues(), next.firstValues(), func(a, b Value) bool {
			return mapping.isSameValue(a, b) && haveFittingArguments(a, b)
		})
	}
}

func whyDropped(t *Table, next *Layout) string {
	switch successor := next.Table(t.Name); {
	case t.Role == Tombstones:
		return "the source's key or version changes, or its version or delete_if is removed"
	case t.Role != Rows:
		return cmp.Or(whyWindowsNotWidened(t, next), "the step is changed or removed")
	case successor == nil:
		return "the state is removed"
	case successor.Role == ViewRows:
		return "a view takes the state's name"
	case !FieldsFitIn(t.Key(), successor.Key()):
		return fmt.Sprintf("the key changes from %s to %s", t.describeKey(), successor.describeKey())
	default:
		return "a window now writes the state"
	}
}

func (c *Comparison) keep(mapping TableMapping) {
	mapping.adoptColumns()
	c.Mappings[slices.Index(c.Next.Tables, mapping.to)] = mapping
}

// inheritWhole keeps a table whose values are the same, in the same order, but for those that a later format has appended.
func (c *Comparison) inheritWhole(from, to *Table) {
	mapping := newTableMapping(from, to)
	// Either table may lack values that are Appended.
	for i, v := range from.Values[:min(len(from.Values), len(to.Values))] {
		mapping.inherit(v, to.Values[i])
	}
	c.keep(mapping)
	if to.Progress != "" {
		c.inheritWhole(c.old.Table(from.Progress), c.Next.Table(to.Progress))
	}
}

// inheritRows keeps the rows of a state whose key is unchanged or wider, and in them the values that are so too.
func (c *Comparison) inheritRows(from, to *Table) {
	mapping := newTableMapping(from, to)
	if from.History > 0 && !mapping.KeepsHistory {
		c.Dropped = append(c.Dropped, from.historyLoss("history or ttl is removed"))
	}
	left, wanted := slices.Clone(from.Values), slices.Clone(to.Values)
	// Values are first matched by name. Otherwise, of two with the same expression, one could be taken for the other renamed.
	for _, renamed := range []bool{false, true} {
		wanted = slices.DeleteFunc(wanted, func(v Value) bool {
			old, found := take(&left, func(o Value) bool { return (renamed || o.Name == v.Name) && mapping.isSameValue(o, v) })
			if !found {
				return false
			}
			mapping.inherit(old, v)
			c.inheritSets(mapping, old, v)
			c.Kept = append(c.Kept, to.valueItem(v, "the values of "+old.Name))
			return true
		})
	}
	c.keep(mapping)
	if from.Progress != "" && to.Progress != "" {
		c.inheritWhole(c.old.Table(from.Progress), c.Next.Table(to.Progress))
	}
	for i := range min(len(from.Mirror), len(to.Mirror)) {
		if old, next := c.old.Table(from.Mirror[i]), c.Next.Table(to.Mirror[i]); old.Step == next.Step {
			c.inheritWhole(old, next)
		}
	}
	for _, v := range wanted {
		c.Added = append(c.Added, to.valueItem(v, "it covers only the tuples from now on"))
	}
	for _, v := range left {
		why := "the value's expression or type changes, or the type of what it aggregates"
		if to.Fields().Find(v.Name) < 0 {
			why = "the value is removed"
		} else if next, found := to.value(v.Name); found {
			why = cmp.Or(mapping.whyNotWidened(v, next), why)
		}
		c.Dropped = append(c.Dropped, Loss{Item: from.valueItem(v, why), Table: from})
	}
}

// inheritSets keeps the members of a value that has been inherited.
func (c *Comparison) inheritSets(owner TableMapping, old, next Value) {
	for i, at := range next.Sets {
		set := owner.to.Sets[at]
		members := c.Next.Table(set.Members)
		c.inheritWhole(c.old.Table(owner.From.Sets[old.Sets[i]].Members), members)
		c.Mappings[slices.Index(c.Next.Tables, members)].WidensMembers = owner.widensSet(set)
	}
}
