package exec

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// groupOrder numbers the groups of a state's rows, and puts those that are due in the order of their keys.
// Successive windows mostly have the same groups, so it keeps those sorted and seldom compares keys.
type groupOrder struct {
	keys column.KeySet
	// ofSlot has each slot's group plus 1, or 0 until that is needed.
	ofSlot []int32
	// sorted has the groups that there were when it was last needed.
	sorted []int32
	// marks has a number for each of the due groups, and is all zeros between calls.
	marks []int32

	due                   []int32
	firsts, places        []int32
	partSlots, partPlaces []int32
}

// arrange groups some rows of a cache that has so many slots. The result is valid until the next call.
func (o *groupOrder) arrange(slots []int32, slotCount int, keyOf func(slot int32) []byte) DueGroups {
	o.ofSlot, o.due, o.firsts = lengthen(o.ofSlot, slotCount), o.due[:0], o.firsts[:0]
	o.places = slices.Grow(o.places[:0], len(slots))[:len(slots)]
	// A sliding window comes here with each pane many times, so these loops keep their slices in registers.
	ofSlot, marks, places := o.ofSlot, o.marks, o.places[:len(slots)]
	for i, slot := range slots {
		group := ofSlot[slot] - 1
		if group < 0 {
			group, _ = o.keys.Add(keyOf(slot))
			ofSlot[slot], marks = group+1, lengthen(marks, o.keys.Len())
		}
		if marks[group] == 0 {
			marks[group], o.due = slot+1, append(o.due, group)
		}
		places[i] = group
	}
	o.marks = marks
	o.sortDue()
	for place, group := range o.due {
		o.firsts = append(o.firsts, marks[group]-1)
		marks[group] = int32(place)
	}
	for i, group := range places {
		places[i] = marks[group]
	}
	for _, group := range o.due {
		o.marks[group] = 0
	}
	return DueGroups{Firsts: o.firsts, Slots: slots, Groups: o.places}
}

// sortDue orders the due groups. Where they are a good share of all groups, it picks them from those.
func (o *groupOrder) sortDue() {
	if 4*len(o.due) < o.keys.Len() {
		column.SortByKey(o.due, o.keys.Key)
		return
	}
	if known := len(o.sorted); known < o.keys.Len() {
		o.sorted = append(o.sorted, CountFrom(nil, known, o.keys.Len()-known)...)
		column.SortByKey(o.sorted, o.keys.Key)
	}
	o.due = o.due[:0]
	for _, group := range o.sorted {
		if o.marks[group] != 0 {
			o.due = append(o.due, group)
		}
	}
}

// divide cuts due groups into parts of at most so many. The parts are valid until the next call.
func (o *groupOrder) divide(all DueGroups, most int) []DueGroups {
	size := uint32(most)
	counts := make([]int, (len(all.Firsts)+most-1)/most)
	for _, place := range all.Groups {
		counts[uint32(place)/size]++
	}
	o.partSlots, o.partPlaces = lengthen(o.partSlots, len(all.Slots)), lengthen(o.partPlaces, len(all.Slots))
	parts, start := make([]DueGroups, len(counts)), 0
	for i, count := range counts {
		parts[i] = DueGroups{all.Firsts[i*most : min((i+1)*most, len(all.Firsts))], o.partSlots[start:start], o.partPlaces[start:start]}
		start += count
	}
	for i, place := range all.Groups {
		part := &parts[uint32(place)/size]
		part.Slots, part.Groups = append(part.Slots, all.Slots[i]), append(part.Groups, int32(uint32(place)%size))
	}
	return parts
}

// renumber follows a cache that keeps only these slots. This is also when groups that have no more rows are forgotten,
// once there must be many of them.
func (o *groupOrder) renumber(kept []int32) {
	if o.keys.Len() >= len(kept) || o.keys.Len() == 0 {
		*o = groupOrder{}
		return
	}
	o.ofSlot = column.Keep(lengthen(o.ofSlot, int(kept[len(kept)-1])+1), kept)
}

func (o *groupOrder) size() int {
	return o.keys.Size() + 4*(len(o.ofSlot)+len(o.sorted)+len(o.marks)+len(o.places)+2*len(o.partSlots))
}
