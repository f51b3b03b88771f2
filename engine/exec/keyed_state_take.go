package exec

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// Pending returns the number of rows that take would add, and about how many bytes.
func (c *KeyedState) Pending() (rows, bytes int) {
	// A commit copies a row's values, its key and its batch id, and nothing of the indexes.
	rowBytes := (c.rowsSize()+c.Keys.CopySize())/max(len(c.Slots), 1) + 8
	rows = len(c.dirty) - c.cancelled
	return rows + c.deletes.Len(), rows*rowBytes + c.deletes.Size()
}

func (c *KeyedState) hasChanges() bool { return len(c.dirty)+c.deletes.Len() > 0 }

func newStateChanges(state *plan.State) StateChanges {
	changes := StateChanges{
		State: state, Inserts: column.NewStateRows(state.Columns), Updates: column.NewStateRows(state.Columns),
		Deletes: column.NewVector(column.Bytes.Type()),
	}
	if state.History > 0 {
		changes.Versions.StateRows = column.NewStateRows(state.Columns)
	}
	return changes
}

// take adds the dirty slots to changes.
func (c *KeyedState) take(changes *StateChanges) {
	c.sortDirty()
	c.takeSlots(changes, c.dirty, !c.Complete)
	c.dirty, c.cancelled = c.dirty[:0], 0
}

// sortDirty puts the changes in the order in which Postgres writes them fastest: that which visits the pages of the
// table's indexes in turn. An insert into two indexes then costs about as much as one into a single index in no order.
func (c *KeyedState) sortDirty() { column.SortByKey(c.dirty, c.Keys.Key) }

// takeSlots adds some of the dirty slots to changes. The caller must remove them from the list.
// outgrown says that the state no longer fits in the cache.
func (c *KeyedState) takeSlots(changes *StateChanges, slots []int32, outgrown bool) {
	if c.times != nil && outgrown && !c.timesIndexed {
		changes.IndexTimes, c.timesIndexed = c.times, true
	}
	if c.deletes.Len() > 0 {
		order := CountFrom(nil, 0, c.deletes.Len())
		column.SortByKey(order, func(row int32) []byte { return c.deletes.Text(int(row)) }) // Postgres would take far longer.
		changes.Deletes.AppendRows(c.deletes, order)
		c.deletes = column.NewVector(c.deletes.Type)
	}
	var inserts, updates, appends []int32
	for _, id := range slots {
		slot := &c.Slots[id]
		switch {
		case slot.Exists && slot.stored && c.lists != nil && c.memory.takesAppends && c.Accumulators.HasLongStoredList(id):
			appends = append(appends, id)
		case slot.Exists && slot.stored:
			updates = append(updates, id)
		case slot.Exists:
			inserts = append(inserts, id)
		case slot.stored:
			changes.Deletes.AppendText(column.StoredKey(c.Keys.Key(id)))
		}
		slot.stored, slot.wasStored, slot.dirty = slot.Exists, slot.wasStored || slot.stored, false
		slot.revisited = false
	}
	c.appendRows(changes.Inserts, inserts)
	c.appendRows(changes.Updates, updates)
	if appends != nil {
		changes.Appends = cmp.Or(changes.Appends, column.NewStateRows(c.state.Columns))
		c.appendAllButLists(changes.Appends, appends)
		c.Accumulators.AppendLists(appends, changes.Appends.Cols, true)
	}
	if c.lists != nil {
		c.Accumulators.MarkListsStored(slots)
	}
}

// appendVersions adds the version that a batch has given each of these slots.
func (c *KeyedState) appendVersions(versions *Versions, slots []int32, batch *Batch) {
	c.appendRows(versions.StateRows, slots)
	for _, id := range slots {
		versions.At, versions.Gone = append(versions.At, batch.Now), append(versions.Gone, !c.Slots[id].Exists)
	}
}

func (c *KeyedState) appendRows(out *column.StateRows, slots []int32) {
	c.appendAllButLists(out, slots)
	if c.lists != nil {
		c.Accumulators.AppendLists(slots, out.Cols, false)
	}
}

func (c *KeyedState) appendAllButLists(out *column.StateRows, slots []int32) {
	if len(slots) == 0 {
		return
	}
	out.BatchIDs = slices.Grow(out.BatchIDs, len(slots))
	for _, id := range slots {
		out.Keys.AppendText(column.StoredKey(c.Keys.Key(id)))
		out.BatchIDs = append(out.BatchIDs, int64(c.Slots[id].batchID))
		if c.expires != nil {
			out.Cols[len(out.Cols)-1].AppendInt(c.expires[id])
		}
	}
	out.Len += len(slots)
	for i, col := range c.Rows.Cols {
		if !slices.Contains(c.lists, i) {
			out.Cols[i].AppendRows(col, slots)
		}
	}
	if c.Accumulators == nil {
		return
	}
	for run := range slices.Chunk(slots, c.memory.vectorRows(c.slotSize())) {
		c.Accumulators.AppendHidden(run, out.Cols)
		if !c.KeepsValues() && c.state.ValueCount > 0 {
			values, _ := c.results.Compute(c.Accumulators, run, nil)
			for i, col := range values {
				if at := c.state.KeyCount + i; !slices.Contains(c.lists, at) {
					out.Cols[at].AppendRows(col, column.All(len(run)))
				}
			}
		}
	}
}
