package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// groupOrder numbers a time window's groups, and puts those of each closing window in the order of their keys.
// Successive windows mostly have the same groups, so it keeps their ranks and seldom compares keys.
type groupOrder struct {
	keys column.KeySet
	// ranks covers the groups that there were when it was made.
	ranks []int32
	// firsts has, by group, its first piece in the closing window plus 1. It is all zeros between calls.
	firsts []int32
	groups []int32
	chosen chosenGroups
}

type chosenGroups struct {
	// slots has a piece of each group, in order, and place has each group's position in that.
	slots, place []int32
}

// choose returns the groups that have any of these pieces. The result is valid until the next call.
func (o *groupOrder) choose(within []piecesAt) chosenGroups {
	more := make([]int32, o.keys.Len()-len(o.firsts))
	o.firsts, o.chosen.place, o.groups = append(o.firsts, more...), append(o.chosen.place, more...), o.groups[:0]
	for _, pieces := range within {
		for i, group := range pieces.groups {
			if o.firsts[group] == 0 {
				o.firsts[group], o.groups = pieces.slots[i]+1, append(o.groups, group)
			}
		}
	}
	o.sort()
	o.chosen.slots = o.chosen.slots[:0]
	for place, group := range o.groups {
		o.chosen.slots = append(o.chosen.slots, o.firsts[group]-1)
		o.chosen.place[group], o.firsts[group] = int32(place), 0
	}
	return o.chosen
}

func (o *groupOrder) sort() {
	byKey := func(a, b int32) int { return bytes.Compare(o.keys.Key(a), o.keys.Key(b)) }
	if len(o.ranks) < o.keys.Len() {
		if 2*len(o.groups) < o.keys.Len() {
			slices.SortFunc(o.groups, byKey)
			return
		}
		all := countFrom(nil, 0, o.keys.Len())
		slices.SortFunc(all, byKey)
		o.ranks = make([]int32, len(all))
		for rank, group := range all {
			o.ranks[group] = int32(rank)
		}
	}
	slices.SortFunc(o.groups, func(a, b int32) int { return cmp.Compare(o.ranks[a], o.ranks[b]) })
}
