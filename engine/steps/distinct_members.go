package steps

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
)

// addSets gives each count(distinct) a table for the pages of its sets. See plan.State.Sets.
func addSets(state *plan.State, add func(name string, members *plan.State) *plan.State) {
	state.Sets = nil
	for set := range state.Aggregation.SetsBeside() {
		own := column.Schema{{Name: "member", Type: column.Bytes.Type()}, {Name: "since", Type: column.Int.Type()}, {Name: "page", Type: column.Bytes.Type()}}
		state.Sets = append(state.Sets, add(fmt.Sprint("set ", set), &plan.State{
			Columns: slices.Concat(state.Columns[:state.KeyCount], own), KeyCount: state.KeyCount + 1, ValueCount: 2, Appended: 1,
			PartitionedBy: state.KeyCount, Role: layout.Companion,
		}))
	}
}

// memberWriter keeps one count(distinct) of a persistent_aggregate: a tree of members for each row, and a tally in the row.
// It takes a vector of members down their trees together, so that each level costs at most one read.
type memberWriter struct {
	memberTrees
	set int
	// pending has the members that are yet to be added, owners the slots of their rows, and leaves the slots of their pages.
	pending        *column.Vector
	owners, leaves []int32
	// descending has the positions in pending whose leaves are yet to be found, and wantedAt those of their next pages in wanted.
	descending, wantedAt []int32
	// overfull has a position in pending for each leaf that is to be split, and isOverfull has the slots of those leaves.
	overfull   []int32
	isOverfull map[int32]bool
	// roots has, by the owner's slot, 1 more than the slot of its root, or 0. That spares hashing the owner's key again
	// for each set. It holds for as long as both caches keep their numberings.
	roots      []int32
	numberings [2]int
	// warmed keeps the compiler from leaving out the reads of warm.
	warmed byte
}

func newMemberWriter(totals *totalsOperator, set int, members *plan.State) *memberWriter {
	return &memberWriter{memberTrees: newMemberTrees(totals, members), set: set, pending: column.NewVector(column.Bytes.Type()), isOverfull: map[int32]bool{}}
}

// absorb adds the members that a batch's groups have gathered to the rows in these slots.
func (w *memberWriter) absorb(slots, groups []int32) error {
	w.tally = w.totals.cache.Accumulators.Tally(w.set)
	most := w.mostPending()
	err := w.totals.forEachSetMember(w.set, groups, func(at int, member []byte) error {
		w.add(slots[at], member)
		if len(w.owners) < most {
			return nil
		}
		err := w.flush()
		most = w.mostPending()
		return err
	})
	if err != nil {
		return err
	}
	return w.flush()
}

func (w *memberWriter) mostPending() int { return min(w.totals.VectorSize(), w.cache.ReadLimit()) }

func (w *memberWriter) add(owner int32, member []byte) {
	w.pending.AppendText(agg.TrimMember(member))
	w.owners = append(w.owners, owner)
}

// flush adds the pending members to their sets.
func (w *memberWriter) flush() error {
	if len(w.owners) == 0 {
		return nil
	}
	if err := w.findRoots(); err != nil {
		return err
	}
	for i, owner := range w.owners {
		if w.tally.Counts[owner] > 0 && w.page(w.leaves[i], owner) == nil {
			return w.flushAfterPacking(i)
		}
	}
	return w.insertPending()
}

// findRoots sets leaves to the roots of the pending members' sets.
func (w *memberWriter) findRoots() error {
	if now := [2]int{w.totals.cache.Numbering, w.cache.Numbering}; now != w.numberings {
		w.roots, w.numberings = nil, now
	}
	w.roots = append(w.roots, make([]int32, len(w.totals.cache.Slots)-len(w.roots))...)
	w.leaves, w.descending = w.leaves[:0], w.descending[:0]
	for i, owner := range w.owners {
		w.leaves = append(w.leaves, w.roots[owner]-1)
		if w.roots[owner] == 0 {
			w.descending = append(w.descending, int32(i))
		}
	}
	if err := w.descend(func(int32) agg.PageNumber { return agg.RootPage }); err != nil {
		return err
	}
	for _, i := range w.descending {
		w.roots[w.owners[i]] = w.leaves[i] + 1
	}
	w.cache.Touch(w.leaves)
	w.warm()
	return nil
}

// warm reads the pages in leaves into the processor's cache, in a short loop whose misses overlap.
func (w *memberWriter) warm() {
	const lineBytes = 64
	pages, sum := w.cache.Rows.Cols[w.keyCount+2], w.warmed
	for _, slot := range w.leaves {
		if !pages.IsNull(int(slot)) {
			page := pages.Text(int(slot))
			sum += page[0] + page[max(len(page)-lineBytes, 0)] + page[len(page)-1]
		}
	}
	w.warmed = sum
}

// descend moves each of the descending members to the page that next gives.
func (w *memberWriter) descend(next func(i int32) agg.PageNumber) error {
	w.wantedAt = w.wantedAt[:0]
	for _, i := range w.descending {
		w.wantedAt = append(w.wantedAt, w.want(w.owners[i], next(i)))
	}
	found, err := w.findWanted()
	if err != nil {
		return err
	}
	for at, i := range w.descending {
		w.leaves[i] = found[w.wantedAt[at]]
	}
	return nil
}

// insertPending comes after findRoots.
func (w *memberWriter) insertPending() error {
	isAtLeaf := func(i int32) bool {
		page := w.page(w.leaves[i], w.owners[i])
		return page == nil || page.Height() == 0
	}
	child := func(i int32) agg.PageNumber { return w.page(w.leaves[i], w.owners[i]).ChildFor(w.pending.Text(int(i))) }
	w.descending = exec.CountFrom(w.descending, 0, len(w.owners))
	for w.descending = slices.DeleteFunc(w.descending, isAtLeaf); len(w.descending) > 0; w.descending = slices.DeleteFunc(w.descending, isAtLeaf) {
		if err := w.descend(child); err != nil {
			return err
		}
		w.warm()
	}
	w.overfull = w.overfull[:0]
	clear(w.isOverfull)
	for i, owner := range w.owners {
		// A leaf may be overfull from the start, if an update has widened its members.
		if leaf := w.leaves[i]; w.insert(leaf, owner, w.pending.Text(i)) && !w.isOverfull[leaf] {
			w.overfull, w.isOverfull[leaf] = append(w.overfull, int32(i)), true
		}
	}
	for _, i := range w.overfull {
		if err := w.split(w.owners[i], w.pending.Text(int(i))); err != nil {
			return err
		}
	}
	w.pending.Reset()
	w.owners = w.owners[:0]
	return w.makeRoom()
}
