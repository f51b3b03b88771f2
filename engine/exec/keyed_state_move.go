package exec

import "github.com/tine-stream/tine/engine/column"

// MoveRows changes the timestamps that end the keys of some rows, as a session's bounds change when it grows. Row i of
// times has those of slots[i]. The result is that of removing each row and making it anew, but it keeps its slot, so
// neither its values nor its places in the indexes are copied.
//
// The batch must have marked the rows as changed. A new key must never have had a row, must not pass another row of its
// group in an OrderedState, and must not make a timer earlier.
func (c *KeyedState) MoveRows(slots []int32, times []*column.Vector, batch *Batch) {
	first := c.state.KeyCount - len(times)
	if c.movedKeys == nil {
		c.movedKeys = column.NewVector(column.Bytes.Type())
	}
	keys := c.movedKeys
	keys.Reset()
	for i, id := range slots {
		keys.AppendText(c.keyWith(id, times, i))
		if slot := c.Slots[id]; c.tracksChanges() || (slot.stored || slot.wasStored) && !c.forgetsRemovals() {
			c.Keys.Add(keys.Text(i)) // Rename leaves the old key in this new slot, where its removal is then marked.
		}
	}
	c.Grow()
	c.vacated = c.Keys.Rename(c.vacated[:0], slots, keys)
	for i, id := range slots {
		switch slot := &c.Slots[id]; {
		case c.vacated[i] != noSlot:
			c.markVacated(c.vacated[i], id, batch)
		case slot.stored || slot.wasStored:
			c.forgetRemoval(*slot, c.keyWith(id, c.Rows.Cols[first:c.state.KeyCount], int(id)))
		}
		c.Slots[id].stored, c.Slots[id].wasStored = false, false
	}
	for i, col := range times {
		c.Rows.Cols[first+i].SetRows(slots, col, column.All(len(slots)))
	}
	for _, index := range c.indexes {
		index.moved(slots)
	}
}

// keyWith returns a slot's key with a row of times in place of its last fields. It is valid until the next call.
func (c *KeyedState) keyWith(id int32, times []*column.Vector, row int) []byte {
	key := c.Keys.Key(id)
	c.movedKey = append(c.movedKey[:0], key[:len(key)-encodedTimeBytes*len(times)]...)
	for _, col := range times {
		c.movedKey = column.AppendKey(c.movedKey, col, row)
	}
	return c.movedKey
}

// markVacated makes an empty slot, which has been given the old key of a row that moves, stand for that key's removal.
func (c *KeyedState) markVacated(vacated, moved int32, batch *Batch) {
	slot, old := &c.Slots[vacated], c.Slots[moved]
	slot.stored, slot.wasStored, slot.used = old.stored, old.wasStored, old.used
	c.SetRow(vacated, c.Rows.Cols[:c.state.KeyCount], int(moved))
	c.MarkChanged(vacated, batch, false)
	if c.indexes != nil && slot.isCancelled() {
		c.cancelled++
	}
}
