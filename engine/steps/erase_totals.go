package steps

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// Origins implements plan.Tracer.
func (op *Aggregate) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if !op.Summarizes(field) {
		return node.OriginsByLineage(field)
	}
	// Inside a view, the node has other names for the values than its aggregation has.
	return chosenOrigins(op.Aggregation, node, op.Aggregation.Schema[field].Name), false
}

// Summarizes implements plan.Summarizer.
func (op *Aggregate) Summarizes(field int) bool {
	return len(op.Aggregation.Key) <= field && field < len(op.Aggregation.Schema)
}

// Origins implements plan.Tracer.
func (op *Window) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if origins, isCopy := node.OriginsByLineage(field); origins != nil {
		return origins, isCopy
	}
	return chosenOrigins(op.Aggregation, node, node.Schema[field].Name), false
}

// Summarizes implements plan.Summarizer.
func (op *Window) Summarizes(field int) bool { return field >= len(op.GroupKey) }

// chosenOrigins returns the fields among whose values the named one of an aggregation's is chosen.
func chosenOrigins(aggregation *agg.Aggregation, node *plan.Node, name string) (origins []plan.Origin) {
	for _, chosen := range aggregation.Chosen(name) {
		more, _ := plan.OriginsOf(chosen, node.Inputs[0].From)
		origins = append(origins, more...)
	}
	return origins
}

// Erase implements exec.Eraser.
func (w *windows) Erase(e *exec.Erasure) error { return w.totals.Erase(e) }

// Erase implements exec.Eraser. It takes the value out of the accumulators and sets of the rows that stay. In a view, it also
// removes the rows that belong to the value.
func (s *totalsOperator) Erase(e *exec.Erasure) error {
	t := totalsErasure{totalsOperator: s, erasure: e, eraser: e.EraserOf(s.state.Definition), owners: s.keyCarriers(e)}
	// A row that has the value in one call usually has it in the others too, so the longest pass tells how many rows have changed.
	var most int64
	pass := func(cache *exec.KeyedState, erase exec.Receiver) error {
		t.amended = 0
		err := cache.EachStored(s.Ctx(), erase)
		most = max(most, t.amended)
		return err
	}
	removesRows := s.changes != nil && len(t.owners) > 0
	if t.eraser.ChangesRows() || removesRows {
		if err := pass(s.cache, t.eraseRows); err != nil {
			return err
		}
	}
	for i, set := range s.sets {
		if member := t.eraser.Members[i]; member != nil || removesRows {
			if err := pass(set.cache, func(pages column.Rows) error { return t.erasePages(set, member, pages) }); err != nil {
				return err
			}
		}
	}
	e.Count(s.state.Definition, most)
	return nil
}

// keyCarriers returns the positions in the state's key of the fields that carry the value.
func (s *totalsOperator) keyCarriers(e *exec.Erasure) []int {
	if s.changes == nil {
		return e.OwnersIn(s.state.Definition)
	}
	return slices.DeleteFunc(e.In(s.Node), func(field int) bool { return field >= s.state.Definition.KeyCount })
}

// totalsErasure is one call of Erase.
type totalsErasure struct {
	*totalsOperator
	erasure *exec.Erasure
	eraser  *agg.Eraser
	owners  []int
	// amended counts the rows that the present pass has changed.
	amended int64
}

// divide returns, of the rows that are this partition's, those whose key has the value, and the others.
func (t *totalsErasure) divide(rows column.Rows) (owned, others column.Selection) {
	if partitions := len(t.state.Partitions); partitions > 1 {
		encoder := exec.NewKeyEncoder(exec.Positions(t.state.Definition.PartitionedBy))
		rows.Sel = encoder.ByPartition(rows, partitions)[t.Partition.Index]
	}
	owned = t.erasure.Value.Select(rows, t.owners)
	return owned, column.Without(nil, rows.Sel, owned)
}

func (t *totalsErasure) eraseRows(rows column.Rows) error {
	owned, others := t.divide(rows)
	if rows.Sel = owned; t.changes != nil && len(owned) > 0 {
		if err := t.removeRows(rows); err != nil {
			return err
		}
	}
	rows.Sel = others
	rows.Sel = t.eraser.Select(rows)
	slots, err := t.cache.Find(t.Ctx(), t.groupKeys.Encode(rows))
	if err != nil {
		return err
	}
	return t.amendRows(slices.Clone(slots), func(slot int32) { t.eraser.Erase(t.cache.Accumulators, slot) })
}

// removeRows withdraws rows of a view's totals.
func (t *totalsErasure) removeRows(rows column.Rows) error {
	slots, err := t.cache.Find(t.Ctx(), t.groupKeys.Encode(rows))
	if err != nil {
		return err
	}
	if err := t.changes.Withdraw(t.valuesOf(slots)); err != nil {
		return err
	}
	for _, slot := range slots {
		t.cache.MarkChanged(slot, t.Batch(), false)
	}
	return t.cache.MakeRoom(t.Ctx())
}

// amendRows changes the accumulators of the rows in some slots, which differ, and then their values.
func (t *totalsErasure) amendRows(slots []int32, amend func(slot int32)) (err error) {
	// A sweep may have removed a row that had expired.
	if slots = slices.DeleteFunc(slots, func(slot int32) bool { return !t.cache.Slots[slot].Exists }); len(slots) == 0 {
		return t.cache.MakeRoom(t.Ctx())
	}
	if t.changes != nil {
		t.noteOldValues(slots)
	}
	for _, slot := range slots {
		amend(slot)
		t.cache.MarkAmended(slot, t.Batch())
	}
	t.amended += int64(len(slots))
	if t.changes != nil {
		err = t.emitNewValues(slots)
	} else {
		_, _, err = t.storeNewValues(slots)
	}
	if err != nil {
		return err
	}
	return t.cache.MakeRoom(t.Ctx())
}

// erasePages takes a member, unless that is nil, out of some pages of a set.
func (t *totalsErasure) erasePages(set *memberWriter, member []byte, pages column.Rows) error {
	keys := exec.NewKeyEncoder(exec.Positions(set.keyCount + 1))
	owned, others := t.divide(pages)
	if pages.Sel = owned; t.changes != nil {
		if err := set.cache.Remove(t.Ctx(), keys.Encode(pages), t.Batch()); err != nil {
			return err
		}
	}
	var rests []agg.MemberPage
	var leaves column.Selection
	pages.Sel = slices.DeleteFunc(others, func(row int32) bool {
		rest, had := PageWithout(pages.Cols, set.keyCount+1, int(row), member)
		if had {
			rests = append(rests, rest)
		}
		if had && (rest == nil || rest.Height() == 0) {
			leaves = append(leaves, row)
		}
		return !had
	})
	slots, err := set.cache.Find(t.Ctx(), keys.Encode(pages))
	for i, slot := range slots {
		switch {
		case !set.cache.Slots[slot].Exists:
		case rests[i] == nil:
			set.cache.MarkChanged(slot, t.Batch(), false)
		default:
			set.replace(slot, rests[i])
		}
	}
	if pages.Sel = leaves; err == nil {
		err = t.uncount(set, pages)
	}
	return cmp.Or(err, set.makeRoom())
}

// PageWithout reports whether a row of a table of sets has a member, which may be nil, and returns its page without that.
// The page is nil if the row is in the first format, and so is that member alone. See plan.State.Sets for the columns.
func PageWithout(cols []*column.Vector, keyCount, row int, member []byte) (rest agg.MemberPage, had bool) {
	switch names, pages := cols[keyCount-1], cols[keyCount+1]; {
	case member == nil || names.IsNull(row):
		return nil, false
	case pages.IsNull(row):
		return nil, bytes.Equal(names.Text(row), member)
	default:
		rest = agg.MemberPage(pages.Text(row)).Without(member)
		return rest, rest != nil
	}
}

// uncount lowers the count of each row that owns one of these leaves. A leaf may be left over from a set that has expired.
func (t *totalsErasure) uncount(set *memberWriter, leaves column.Rows) error {
	owners, err := t.cache.Find(t.Ctx(), t.groupKeys.Encode(leaves))
	if err != nil {
		return err
	}
	tally, since := t.cache.Accumulators.Tally(set.set), leaves.Cols[set.keyCount+1].Ints
	var counting []int32
	for i, owner := range owners {
		if tally.Since[owner] == since[leaves.Sel[i]] {
			counting = append(counting, owner)
		}
	}
	return t.amendRows(counting, func(slot int32) { tally.Counts[slot]-- })
}
