package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// Comparison says what becomes of the data that one plan has stored, when another takes its place.
type Comparison struct {
	Kept, Added, Dropped []Item
	// Heirs has an entry for each of the new plan's states.
	Heirs []Heir

	old, next *Plan
}

// Item is some stored data.
type Item struct {
	// Path is states.STATE, states.STATE.VALUE, or the path of a step or source.
	Path    string
	Message string
}

// Heir says where a state of the new plan gets its rows.
type Heir struct {
	// From is the old plan's state, or nil if this one starts empty.
	From *State
	// Columns has, for each column, its position in From, or -1 if it is new.
	Columns []int
	// KeepsHistory says that the past versions of From's rows are still true.
	KeepsHistory bool
}

// Compare matches what two plans store. The old one may be nil.
func Compare(old, next *Plan) *Comparison {
	c := &Comparison{Heirs: make([]Heir, len(next.States)), old: old, next: next}
	var left []holding
	if old != nil {
		left = old.holdings()
	}
	for _, h := range next.holdings() {
		before, found := take(&left, func(o holding) bool { return o.identity == h.identity })
		if !found {
			c.Added = append(c.Added, Item{h.path, fmt.Sprintf("%s: its %s, from nothing", h.path, h.what)})
			continue
		}
		c.Kept = append(c.Kept, Item{h.path, h.path + ": its " + h.what})
		for i, state := range h.whole {
			c.inheritWhole(before.whole[i], state)
		}
		if h.whole == nil {
			c.inheritRows(before.state, h.state, h.path)
		}
	}
	for _, h := range left {
		c.Dropped = append(c.Dropped, Item{h.path, fmt.Sprintf("%s: its %s, because %s", h.path, h.what, c.whyDropped(h))})
	}
	return c
}

// Held lists all that a plan stores.
func Held(p *Plan) (items []Item) {
	for _, h := range p.holdings() {
		items = append(items, Item{h.path, h.path + ": its " + h.what})
	}
	return items
}

// take removes and returns the first item that matches.
func take[T any](items *[]T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(*items, matches); i >= 0 {
		item, found = (*items)[i], true
		*items = slices.Delete(*items, i, i+1)
	}
	return item, found
}

func (c *Comparison) whyDropped(h holding) string {
	switch successor := c.next.State(h.state.Name); {
	case h.whole != nil:
		return "the step is changed or removed"
	case successor == nil:
		return "the state is removed"
	case spellKey(successor) != spellKey(h.state):
		return fmt.Sprintf("the key changes from %s to %s", spellKey(h.state), spellKey(successor))
	default:
		return "a window now writes the state"
	}
}

func spellKey(state *State) string {
	var fields []string
	for _, field := range state.Columns[:state.KeyCount] {
		fields = append(fields, field.Name+" "+field.Type.String())
	}
	return "[" + strings.Join(fields, ", ") + "]"
}

func (c *Comparison) inheritWhole(from, to *State) {
	heir := Heir{From: from}
	for position := range to.Columns {
		heir.Columns = append(heir.Columns, position)
	}
	c.Heirs[to.Index] = heir
}

// inheritRows keeps the rows of a state whose key is unchanged.
func (c *Comparison) inheritRows(from, to *State, path string) {
	heir := Heir{From: from, Columns: slices.Repeat([]int{-1}, len(to.Columns))}
	for position := range to.KeyCount {
		heir.Columns[position] = position
	}
	if from.TTL > 0 && to.TTL > 0 {
		heir.Columns[len(to.Columns)-1] = len(from.Columns) - 1
	}
	// Without its ttl, a history could no longer tell when a row had expired.
	heir.KeepsHistory = from.History > 0 && to.History > 0 && (from.TTL == 0 || to.TTL > 0)
	if from.History > 0 && !heir.KeepsHistory {
		c.Dropped = append(c.Dropped, Item{path, path + ": its history, because history or ttl is removed"})
	}
	c.Heirs[to.Index] = heir
	c.inheritValues(from, to, path)
}

// inheritValues pairs values of the same identity: first those of the same name, then those that were renamed.
func (c *Comparison) inheritValues(from, to *State, path string) {
	left, wanted := c.old.storedValues(from), c.next.storedValues(to)
	item := func(v storedValue, message string) Item {
		return Item{path + "." + v.name, path + "." + v.name + ": " + message}
	}
	for _, renamed := range []bool{false, true} {
		wanted = slices.DeleteFunc(wanted, func(v storedValue) bool {
			before, found := take(&left, func(o storedValue) bool { return o.identity == v.identity && (renamed || o.name == v.name) })
			if !found {
				return false
			}
			for i, position := range v.Columns {
				c.Heirs[to.Index].Columns[position] = before.Columns[i]
			}
			for i, set := range v.Sets {
				c.inheritWhole(from.Sets[before.Sets[i]], to.Sets[set])
			}
			c.Kept = append(c.Kept, item(v, "the values of "+before.name))
			return true
		})
	}
	for _, v := range wanted {
		c.Added = append(c.Added, item(v, "it covers only the tuples from now on"))
	}
	for _, v := range left {
		if to.Fields().Find(v.name) < 0 {
			c.Dropped = append(c.Dropped, item(v, "the value is removed"))
		} else {
			c.Dropped = append(c.Dropped, item(v, "the value's expression or type changes"))
		}
	}
}

// Initial returns what a new column holds in n rows that have these keys.
func (s *State) Initial(position int, keys []*column.Vector, n int) *column.Vector {
	if s.Aggregation != nil {
		return s.Aggregation.OfNoTuples(keys, n)[position]
	}
	nulls := column.NewVector(s.Columns[position].Type)
	nulls.AppendNulls(n)
	return nulls
}

// DependsOnKey reports whether Initial may differ from row to row.
func (s *State) DependsOnKey(position int) bool {
	value := position - s.KeyCount
	return s.Aggregation != nil && value < s.ValueCount && s.Aggregation.Parts()[value].ReadsKey
}
