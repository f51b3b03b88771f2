package agg

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// RollUp adds rows of a state's columns to the groups that groupOf has at those rows. It passes over the calls whose
// result depends on order, and over the sets kept beside the state, whose members come by AddMember.
func (g *Groups) RollUp(groupOf []int32, state column.Rows) {
	all := state.Cols
	for index, call := range g.aggregation.calls {
		if !call.followsOrder && call.inBatch == nil {
			state.Cols = column.Pick(all, g.aggregation.storedAt[index])
			g.calls[index].merge(groupOf, state, g.fail[index])
		}
	}
}

// AddMember adds a stored member to a group's part of a set that is kept beside the state.
func (g *Groups) AddMember(set int, group int32, key []byte) {
	g.calls[g.aggregation.beside[set]].(*sets).add(group, key)
}

// SinceColumn returns the position of a set's Tally.Since among the state's columns.
func (a *Aggregation) SinceColumn(set int) int { return a.storedAt[a.beside[set]][1] }

// RollsUp reports, for each value, whether merging rows down to the key's fields at these positions gives it.
func (a *Aggregation) RollsUp(kept []int) []bool {
	rolls := make([]bool, len(a.values))
	for i, v := range a.values {
		rolls[i] = !slices.ContainsFunc(v.calls, func(index int) bool { return a.calls[index].followsOrder })
		if v.around != nil {
			rolls[i] = rolls[i] && !slices.ContainsFunc(v.around.Columns(), func(position int) bool {
				return position < a.inputWidth && !slices.Contains(kept, slices.Index(a.Key, position))
			})
		}
	}
	return rolls
}
