package engine

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// pending returns the number of rows that take would add, and about how many bytes.
func (c *cache) pending() (rows, bytes int) {
	written := len(c.dirty) - c.moot
	return written + c.deletes.Len(), written*(c.size()/max(len(c.slots), 1)) + c.deletes.Size()
}

// take adds the dirty slots to changes.
func (c *cache) take(changes *StateChanges) {
	if c.complete {
		// Slots are numbered about as their rows were inserted, so this order visits the table's pages in turn.
		slices.Sort(c.dirty)
	} else {
		// The table is large, and this order visits its index's pages in turn.
		slices.SortFunc(c.dirty, func(a, b int32) int { return bytes.Compare(c.keys.Key(a), c.keys.Key(b)) })
	}
	changes.Deletes.AppendRange(c.deletes, 0, c.deletes.Len())
	var inserts, updates []int32
	for _, id := range c.dirty {
		slot := &c.slots[id]
		switch {
		case slot.exists && slot.stored:
			updates = append(updates, id)
		case slot.exists:
			inserts = append(inserts, id)
		case slot.stored:
			changes.Deletes.AppendText(column.StoredKey(c.keys.Key(id)))
		}
		slot.stored, slot.dirty = slot.exists, false
	}
	c.dirty, c.moot, c.deletes = c.dirty[:0], 0, column.NewVector(c.deletes.Type)
	c.appendRows(changes.Inserts, inserts)
	c.appendRows(changes.Updates, updates)
}

func (c *cache) appendRows(out *column.StateRows, slots []int32) {
	if len(slots) == 0 {
		return
	}
	out.BatchIDs = slices.Grow(out.BatchIDs, len(slots))
	for _, id := range slots {
		out.Keys.AppendText(column.StoredKey(c.keys.Key(id)))
		out.BatchIDs = append(out.BatchIDs, c.slots[id].batchID)
		if c.expires != nil {
			out.Cols[len(out.Cols)-1].AppendInt(c.expires[id])
		}
	}
	out.Len += len(slots)
	for i, col := range c.rows.Cols {
		out.Cols[i].AppendRows(col, slots)
	}
	if c.accumulators == nil {
		return
	}
	for run := range slices.Chunk(slots, defaultVectorSize) {
		c.accumulators.AppendHidden(run, out.Cols)
		if !c.keepsValues() && c.state.ValueCount > 0 {
			values, _ := c.results.Compute(c.accumulators, run, nil)
			for i, col := range values {
				out.Cols[c.state.KeyCount+i].AppendRows(col, column.All(len(run)))
			}
		}
	}
}
