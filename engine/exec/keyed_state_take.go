package exec

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// Pending returns the number of rows that take would add, and about how many bytes.
func (c *KeyedState) Pending() (rows, bytes int) {
	rows = len(c.dirty) - c.cancelled
	return rows, rows * (c.Size() / max(len(c.Slots), 1))
}

// take adds the dirty slots to changes.
func (c *KeyedState) take(changes *StateChanges) {
	if c.Complete {
		// Slots are numbered about as their rows were inserted, so this order visits the table's pages in turn.
		slices.Sort(c.dirty)
	} else {
		// The table is large, and this order visits its index's pages in turn.
		slices.SortFunc(c.dirty, func(a, b int32) int { return bytes.Compare(c.Keys.Key(a), c.Keys.Key(b)) })
	}
	if c.times != nil && !c.Complete && !c.timesIndexed {
		changes.IndexTimes, c.timesIndexed = c.times, true
	}
	var inserts, updates []int32
	for _, id := range c.dirty {
		slot := &c.Slots[id]
		switch {
		case slot.Exists && slot.stored:
			updates = append(updates, id)
		case slot.Exists:
			inserts = append(inserts, id)
		case slot.stored:
			changes.Deletes.AppendText(column.StoredKey(c.Keys.Key(id)))
		}
		slot.stored, slot.wasStored, slot.dirty = slot.Exists, slot.wasStored || slot.stored, false
	}
	c.dirty, c.cancelled = c.dirty[:0], 0
	c.appendRows(changes.Inserts, inserts)
	c.appendRows(changes.Updates, updates)
}

func (c *KeyedState) appendRows(out *column.StateRows, slots []int32) {
	if len(slots) == 0 {
		return
	}
	out.BatchIDs = slices.Grow(out.BatchIDs, len(slots))
	for _, id := range slots {
		out.Keys.AppendText(column.StoredKey(c.Keys.Key(id)))
		out.BatchIDs = append(out.BatchIDs, c.Slots[id].batchID)
		if c.expires != nil {
			out.Cols[len(out.Cols)-1].AppendInt(c.expires[id])
		}
	}
	out.Len += len(slots)
	for i, col := range c.Rows.Cols {
		out.Cols[i].AppendRows(col, slots)
	}
	if c.Accumulators == nil {
		return
	}
	for run := range slices.Chunk(slots, DefaultVectorSize) {
		c.Accumulators.AppendHidden(run, out.Cols)
		if !c.KeepsValues() && c.state.ValueCount > 0 {
			values, _ := c.results.Compute(c.Accumulators, run, nil)
			for i, col := range values {
				out.Cols[c.state.KeyCount+i].AppendRows(col, column.All(len(run)))
			}
		}
	}
}
