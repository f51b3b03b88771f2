package layout

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// Input is a state that a view reads, and the fields that it reads of it.
type Input struct {
	State  string   `json:"state"`
	Fields []string `json:"fields,omitempty"`
}

// BackfillPart says what a table is to a backfill.
type BackfillPart string

// The parts are recorded: never rename one.
const (
	// Computed is a view or a state that the backfill computes.
	Computed BackfillPart = "computed"
	// Copied and Replayed are states that stay, and that such a view reads: from the serving version's table, or from the log.
	Copied   BackfillPart = "copied"
	Replayed BackfillPart = "replayed"
)

// Marked names the tables that have a part in a backfill.
func (l *Layout) Marked(part BackfillPart) (names []string) {
	for _, t := range l.Tables {
		if t.Backfill == part {
			names = append(names, t.Name)
		}
	}
	return names
}

// ShownPositions returns the positions of the columns that users see, in their order.
func (t *Table) ShownPositions() []int {
	if t.Shown != nil {
		return t.Shown
	}
	all := make([]int, t.KeyCount+t.ValueCount)
	for i := range all {
		all[i] = i
	}
	return all
}

// ShownFields returns the columns that users see, in their order.
func (t *Table) ShownFields() column.Schema { return column.Pick(t.Columns, t.ShownPositions()) }

// views returns the tables that have the rows of views.
func (l *Layout) views() []*Table {
	return slices.DeleteFunc(slices.Clone(l.Tables), func(t *Table) bool { return t.Role != ViewRows })
}

// viewNamed returns the rows of the view with this name, or nil.
func (l *Layout) viewNamed(name string) *Table {
	if t := l.Table(name); t != nil && t.Role == ViewRows {
		return t
	}
	return nil
}

// compareViews comes after the states have been matched. A view keeps all of its tables if it is unchanged, and so is all
// that it reads. Any other is computed anew, which loses nothing.
func (c *Comparison) compareViews() {
	decided := map[*Table]bool{}
	for _, t := range c.Next.views() {
		c.decideView(t, decided)
	}
	c.Dropped = append(c.Dropped, removedViews(c.old, c.Next)...)
}

func removedViews(old, next *Layout) (losses []Loss) {
	for _, t := range old.views() {
		switch successor := next.viewNamed(t.Name); {
		case successor == nil:
			losses = append(losses, Loss{Item: t.item(", because the view is removed"), Table: t})
		case t.History > 0 && successor.History == 0:
			losses = append(losses, t.historyLoss("history is removed"))
		}
	}
	return losses
}

func (c *Comparison) decideView(t *Table, decided map[*Table]bool) {
	if decided[t] {
		return
	}
	decided[t] = true
	old := c.old.viewNamed(t.Name)
	mayKeep := old != nil && !slices.Contains(c.rebuilt, t.Name)
	if mayKeep && old.Step != t.Step && c.convertView(old, t) {
		c.Kept = append(c.Kept, t.item(""))
		return
	}
	isKept := mayKeep && old.Step == t.Step
	for _, input := range t.Inputs {
		if upstream := c.Next.viewNamed(input.State); upstream != nil {
			c.decideView(upstream, decided)
		}
		isKept = isKept && c.keepsInput(input)
	}
	if !isKept {
		c.Computed = append(c.Computed, t)
		return
	}
	c.Kept = append(c.Kept, t.item(""))
	for _, table := range c.Next.Tables {
		if table.View == t.Name {
			c.keep(sameColumns(c.old.Table(table.Name), table))
		}
	}
}

// sameColumns maps two tables that have the same columns, but for those that a later format has appended.
func sameColumns(from, to *Table) TableMapping {
	mapping := newTableMapping(from, to)
	for position := range min(len(from.Columns), len(to.Columns)) {
		mapping.Columns[position] = position
	}
	return mapping
}

// MappingOf returns the mapping of one of Next's tables.
func (c *Comparison) MappingOf(name string) TableMapping {
	return c.Mappings[slices.Index(c.Next.Tables, c.Next.Table(name))]
}

func (c *Comparison) keepsInput(input Input) bool {
	mapping := c.MappingOf(input.State)
	return mapping.From != nil && !mapping.WidensKey() && !slices.ContainsFunc(input.Fields, func(name string) bool {
		position := mapping.to.Fields().Find(name)
		from := mapping.Columns[position]
		return from == NoColumn || mapping.From.Columns[from].Name != name || mapping.Widens(position)
	})
}

// ComputedItems lists what is computed anew.
func (c *Comparison) ComputedItems() (items []Item) {
	for _, t := range c.Computed {
		items = append(items, t.item(""))
	}
	return items
}

// compareViews finds the history of each view, which goes on if the view's key and the types of its columns allow.
func (r *Rebuilding) compareViews(old, next *Layout) {
	r.Removed = append(r.Removed, removedViews(old, next)...)
	for _, to := range next.views() {
		from := old.viewNamed(to.Name)
		if from == nil {
			continue
		}
		if before, after := old.Table(from.Progress), next.Table(to.Progress); before.History > 0 && after.History > 0 {
			r.Pasts[slices.Index(next.Tables, after)] = Past{TableMapping: sameColumns(before, after)}
		}
		if from.History == 0 || to.History == 0 {
			continue
		}
		past := pastOfView(from, to)
		if past.From == nil {
			r.Replaced = append(r.Replaced, from.historyLoss("its past rows do not fit the new key or columns"))
		}
		r.Pasts[slices.Index(next.Tables, to)] = past
	}
}

func pastOfView(from, to *Table) Past {
	if from.Step == to.Step {
		return Past{sameColumns(from, to), true}
	}
	if !FieldsFitIn(from.Key(), to.Key()) {
		return Past{}
	}
	past, shared := Past{TableMapping: newTableMapping(from, to)}, to.ValueCount == 0 || to.KeyCount > 0 && to.Columns[0].Name != ""
	for position := to.KeyCount; position < len(to.Fields()); position++ {
		old := from.Fields().Find(to.Columns[position].Name)
		if old >= 0 && !from.Columns[old].Type.FitsIn(to.Columns[position].Type) {
			return Past{}
		}
		past.Columns[position], shared = old, shared || old >= 0
	}
	if !shared {
		return Past{} // Its past rows would be nothing but nulls.
	}
	return past
}
