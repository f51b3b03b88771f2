package agg

import (
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// What follows lets a batch's groups leave memory and come back exactly as they were.

// CanSave reports whether a batch's groups can be saved. A general aggregator written in Go keeps a state of its own.
func (a *Aggregation) CanSave() bool {
	return !slices.ContainsFunc(a.calls, func(c *call) bool { return len(c.stored) == 0 })
}

// IsSeeded reports whether a batch's groups must start from the state's rows: see Groups.Seed.
func (a *Aggregation) IsSeeded() bool {
	return slices.ContainsFunc(a.calls, func(c *call) bool { return c.seeded })
}

// SavedSchema has the columns that Groups.Save fills: which call failed and why, or nulls, and then the Partials.
func (a *Aggregation) SavedSchema() column.Schema {
	return slices.Concat(column.Schema{{Type: column.Int.Type()}, {Type: column.Text.Type()}}, a.Partials())
}

// Save appends a batch's groups to the columns of SavedSchema.
func (g *Groups) Save(groups []int32, out []*column.Vector) {
	for _, group := range groups {
		if failure, failed := g.failures[group]; failed {
			out[0].AppendInt(int64(failure.call))
			out[1].AppendText([]byte(failure.err.Error()))
		} else {
			out[0].AppendNull()
			out[1].AppendNull()
		}
	}
	g.AppendPartials(groups, out[2:])
}

// Restore adds a group for each selected row that Save made.
func (g *Groups) Restore(saved column.Rows) {
	groups := make([]int32, len(saved.Sel))
	for i := range groups {
		groups[i] = int32(g.count + i)
	}
	g.Begin(len(groups))
	for i, row := range saved.Sel {
		if !saved.Cols[0].IsNull(int(row)) {
			g.failures[groups[i]] = groupFailure{int(saved.Cols[0].Ints[row]), errors.New(string(saved.Cols[1].Text(int(row))))}
		}
	}
	rest := saved.Cols[2:]
	for index, call := range g.calls {
		width := g.aggregation.calls[index].partialWidth()
		call.load(groups, rest[:width], saved.Sel)
		rest = rest[width:]
	}
}

// DropMembers empties every group's part of a set that is kept beside the state, and frees its memory.
func (g *Groups) DropMembers(set int) {
	s := g.calls[g.aggregation.beside[set]].(*sets)
	*s = sets{scratch: s.scratch}
	s.grow(g.count)
}

// Places returns the place in the stream of each tuple that was last evaluated, or nil if no call needs that.
func (a *Arguments) Places() *column.Vector { return a.places }

// EvaluateAgain is Evaluate for tuples that it has been given before, with the Places that they had then.
func (a *Arguments) EvaluateAgain(rows column.Rows, places *column.Vector) (column.Selection, []expr.Failure) {
	if a.places != nil {
		a.places.View(places, column.All(rows.Len))
	}
	return a.evaluate(rows)
}
