package agg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Groups holds the accumulators of all of a step's calls, for groups numbered from 0: those of one batch, or the
// cached rows of a state. Slices of groups and rows that are passed together pair up by position.
type Groups struct {
	aggregation *Aggregation
	calls       []accumulators
	fail        []failFunc
	count       int
	failures    map[int32]groupFailure

	groupOf, fresh []int32
	cols           []*column.Vector
}

type groupFailure struct {
	call int
	err  error
}

// NewGroups returns no groups, for batches.
func (a *Aggregation) NewGroups(ctx *expr.Context) *Groups {
	return a.newGroups(func(c *call) accumulators { return cmp.Or(c.inBatch, c.function).newAccumulators(ctx) })
}

// NewStateGroups returns no groups, for a state's rows. Tuples are never folded into those.
func (a *Aggregation) NewStateGroups() *Groups {
	g := a.newGroups((*call).forState)
	for _, index := range a.lists {
		g.calls[index] = &growingList{arrays: g.calls[index].(*arrays)}
	}
	return g
}

func (c *call) forState() accumulators { return c.newAccumulators(&expr.Context{PartitionCount: 1}) }

func (a *Aggregation) newGroups(prepare func(*call) accumulators) *Groups {
	g := &Groups{aggregation: a, failures: map[int32]groupFailure{}}
	for index, call := range a.calls {
		g.calls = append(g.calls, prepare(call))
		g.fail = append(g.fail, func(group int32, err error) { g.record(group, index, fmt.Errorf("%s: %w", call.name, err)) })
	}
	return g
}

// record keeps the first failure of the first call that fails. Which failure came first in time would depend on
// where vectors end.
func (g *Groups) record(group int32, call int, err error) {
	if known, failed := g.failures[group]; !failed || call < known.call {
		g.failures[group] = groupFailure{call, err}
	}
}

// Fail marks a group as failed in another partition.
func (g *Groups) Fail(group int32, err error) { g.record(group, -1, err) }

// Failure returns why an aggregator failed on the group, or nil.
func (g *Groups) Failure(group int32) error {
	if len(g.failures) == 0 {
		return nil
	}
	return g.failures[group].err
}

// AnyFailed reports whether an aggregator failed on any group.
func (g *Groups) AnyFailed() bool { return len(g.failures) > 0 }

// AnyWide reports whether any of these groups has a total that has outgrown its type, so that its result may fail.
func (g *Groups) AnyWide(groups []int32) bool {
	for index, call := range g.aggregation.calls {
		if call.appended > 0 {
			cols, rows := g.calls[index].stored(groups)
			extra := cols[len(cols)-1]
			if !holdsNoWide(extra) && slices.ContainsFunc(rows, func(row int32) bool { return !extra.IsNull(int(row)) }) {
				return true
			}
		}
	}
	return false
}

// Len returns the number of groups.
func (g *Groups) Len() int { return g.count }

// Size returns about how many bytes the accumulators take.
func (g *Groups) Size() int {
	size := 0
	for _, call := range g.calls {
		size += call.size()
	}
	return size
}

// Reset drops every group.
func (g *Groups) Reset() {
	for _, call := range g.calls {
		call.reset()
	}
	clear(g.failures)
	g.count = 0
}

// Clear empties one of a state's rows.
func (g *Groups) Clear(row int32) {
	for _, call := range g.calls {
		call.clear(row)
	}
}

// Grow adds n groups that are yet to be loaded or absorbed into.
func (g *Groups) Grow(n int) {
	for _, call := range g.calls {
		call.grow(n)
	}
	g.count += n
}

// keeper is an accumulators that can drop groups in place. The others are copied by way of their stored form.
type keeper interface {
	keep(groups []int32)
}

// Keep drops all but these rows of a state, which rise.
func (g *Groups) Keep(rows []int32) {
	for index, call := range g.calls {
		if k, ok := call.(keeper); ok {
			k.keep(rows)
			continue
		}
		g.calls[index] = g.aggregation.calls[index].forState()
		g.calls[index].grow(len(rows))
		copyAccumulators(g.calls[index], column.All(len(rows)), call, rows)
	}
	g.count = len(rows)
}

// Begin adds n groups that tuples can be folded into.
func (g *Groups) Begin(n int) {
	g.Grow(n)
	for index, call := range g.calls {
		if custom, ok := call.(beginner); ok && n > 0 {
			g.fresh = g.fresh[:0]
			for group := g.count - n; group < g.count; group++ {
				g.fresh = append(g.fresh, int32(group))
			}
			custom.begin(g.fresh, g.fail[index])
		}
	}
}

// Fold adds the tuples that args last evaluated, each to the group that groupOf has at its row.
func (g *Groups) Fold(groupOf []int32, args *Arguments) {
	for index, call := range g.calls {
		call.fold(groupOf, args.calls[index].rows, g.fail[index])
	}
}

// AppendPartials appends the groups' accumulators to the columns of Aggregation.Partials.
func (g *Groups) AppendPartials(groups []int32, out []*column.Vector) {
	for index, call := range g.calls {
		cols, rows := call.stored(groups)
		for i := range cols {
			g.aggregation.calls[index].appendColumn(out[i], cols, i, rows)
		}
		out = out[len(cols):]
	}
}

// appendColumn appends rows of one of an accumulator's columns. The column for wide numbers nearly always has only
// nulls, and copying those one by one would cost a sliding window a fifth of its speed.
func (f *function) appendColumn(out *column.Vector, cols []*column.Vector, part int, rows []int32) {
	if part >= len(cols)-f.appended && holdsNoWide(cols[part]) {
		out.AppendNulls(len(rows))
	} else {
		out.AppendRows(cols[part], rows)
	}
}

// MergePartials is Fold for rows that AppendPartials made.
func (g *Groups) MergePartials(groupOf []int32, partials column.Rows) {
	rest := partials.Cols
	for index, call := range g.calls {
		width := g.aggregation.calls[index].partialWidth()
		partials.Cols, rest = rest[:width], rest[width:]
		call.merge(groupOf, partials, g.fail[index])
	}
}

// partialWidth returns how many of the columns of Aggregation.Partials are the call's.
func (c *call) partialWidth() int { return len(cmp.Or(c.inBatch, c.function).stored) }

// Seed starts a batch's new groups from a state's rows, for the calls that need it.
func (g *Groups) Seed(groups []int32, state *Groups, rows []int32) {
	for index, call := range g.aggregation.calls {
		if call.seeded {
			copyAccumulators(g.calls[index], groups, state.calls[index], rows)
		}
	}
}

// Absorb brings a state's rows up to date with a batch's groups, which were seeded from them and have not failed.
// The sets kept beside the state are left to the caller.
func (g *Groups) Absorb(rows []int32, batch *Groups, groups []int32) {
	for index, call := range g.aggregation.calls {
		if call.inBatch != nil {
			continue
		}
		if call.seeded {
			copyAccumulators(g.calls[index], rows, batch.calls[index], groups)
			continue
		}
		cols, from := batch.calls[index].stored(groups)
		if len(g.groupOf) < batch.count {
			g.groupOf = make([]int32, 2*batch.count)
		}
		for i, row := range from {
			g.groupOf[row] = rows[i]
		}
		g.calls[index].merge(g.groupOf, column.Rows{Cols: cols, Sel: from}, nil)
	}
}

// Copy sets empty groups from another state's.
func (g *Groups) Copy(groups []int32, from *Groups, rows []int32) {
	for index, call := range g.calls {
		copyAccumulators(call, groups, from.calls[index], rows)
	}
}

func copyAccumulators(to accumulators, groups []int32, from accumulators, fromGroups []int32) {
	cols, rows := from.stored(fromGroups)
	to.load(groups, cols, rows)
}

// Load sets empty groups from rows of a state's columns.
func (g *Groups) Load(groups []int32, state []*column.Vector, rows []int32) {
	for index, call := range g.calls {
		g.cols = g.cols[:0]
		for _, at := range g.aggregation.storedAt[index] {
			g.cols = append(g.cols, state[at])
		}
		call.load(groups, g.cols, rows)
	}
}

// AppendHidden appends the groups' accumulators to the hidden ones of a state's columns.
func (g *Groups) AppendHidden(groups []int32, state []*column.Vector) {
	shown := g.aggregation.shownColumns()
	for index, call := range g.calls {
		if places := g.aggregation.storedAt[index]; places[len(places)-1] >= shown {
			cols, rows := call.stored(groups)
			for i, at := range places {
				if at >= shown {
					g.aggregation.calls[index].appendColumn(state[at], cols, i, rows)
				}
			}
		}
	}
}
