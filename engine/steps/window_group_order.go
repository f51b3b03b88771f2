package steps

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// groupOrder numbers a time window's groups, and puts those of each closing window in the order of their keys.
// Successive windows mostly have the same groups, so it keeps those sorted and seldom compares keys.
type groupOrder struct {
	keys column.KeySet
	// sorted has the groups that there were when it was made.
	sorted []int32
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

// sort orders the chosen groups. Where they are a good share of all groups, it picks them from those.
func (o *groupOrder) sort() {
	byKey := func(a, b int32) int { return bytes.Compare(o.keys.Key(a), o.keys.Key(b)) }
	if 4*len(o.groups) < o.keys.Len() {
		slices.SortFunc(o.groups, byKey)
		return
	}
	if known := len(o.sorted); known < o.keys.Len() {
		o.sorted = append(o.sorted, exec.CountFrom(nil, known, o.keys.Len()-known)...)
		slices.SortFunc(o.sorted, byKey)
	}
	o.groups = o.groups[:0]
	for _, group := range o.sorted {
		if o.firsts[group] != 0 {
			o.groups = append(o.groups, group)
		}
	}
}
