package exec

import (
	"context"
	"slices"
)

// MakeRoom is the point in a batch at which the cache may give its memory back. The operator must hold no slots, and
// must have marked all of its changes. If the job is over its budget, the cache writes its changes into the batch's
// transaction and drops all slots. For the rest of the batch it then reads through that transaction.
func (c *KeyedState) MakeRoom(ctx context.Context) error {
	if !c.IsOverBudget() {
		return nil
	}
	if !c.hasChanges() {
		// A batch that only reads needs no transaction, unless it is the commit in flight that fills the cache.
		c.Evict(0, c.memory.Confirmed)
		if !c.IsOverBudget() {
			return nil
		}
	}
	return c.writeAndDrop(ctx)
}

func (c *KeyedState) writeAndDrop(ctx context.Context) error {
	if err := c.writeChanges(ctx, true); err != nil {
		return err
	}
	c.evictAllBut(nil)
	c.Charge()
	return nil
}

// IsOverBudget reports whether MakeRoom would drop slots.
func (c *KeyedState) IsOverBudget() bool { return c.holder.TooLarge(c.Size()) }

// Charge reports the cache's size to the job's account.
func (c *KeyedState) Charge() { c.holder.Set(c.Size()) }

// ReadLimit returns how many rows one read should ask for, which is fewer than a vector if rows are large.
func (c *KeyedState) ReadLimit() int {
	return c.memory.vectorRows(max(c.storedRowBytes, c.slotSize()))
}

// slotSize returns how many bytes a slot takes on average.
func (c *KeyedState) slotSize() int { return c.Size() / max(len(c.Slots), 1) }

// pieceRows returns how many rows make a piece.
func (c *KeyedState) pieceRows() int { return c.memory.pieceBytes()/(c.slotSize()+1) + 1 }

// noteRowSize follows the size of stored rows. It rises at once and falls slowly, since a read that is too short costs
// only time.
func (c *KeyedState) noteRowSize(bytes int) {
	c.storedRowBytes = max(bytes, c.storedRowBytes/8*7)
}

// writeChanges writes the dirty slots, and the running batch's versions, into the batch's transaction. It opens that even
// if there is nothing to write, since it must be sure that earlier changes have been committed.
// dropping says that the caller will then drop the slots.
func (c *KeyedState) writeChanges(ctx context.Context, dropping bool) error {
	batch, rows := c.memory.batch, c.pieceRows()
	c.reader = batch.Transaction
	c.sortDirty()
	c.dropRepeatedChanges()
	if err := c.passOnChanges(); err != nil {
		return err
	}
	dirty, changed := c.dirty, c.changed
	if c.state.History == 0 {
		changed = nil
	}
	for {
		piece := newStateChanges(c.state)
		slots, versions := dirty[:min(rows, len(dirty))], changed[:min(rows, len(changed))]
		c.takeSlots(&piece, slots, dropping || !c.Complete)
		c.appendVersions(&piece.Versions, versions, batch)
		if err := batch.Transaction.Write(ctx, []StateChanges{piece}, nil); err != nil {
			return err
		}
		dirty, changed = dirty[len(slots):], changed[len(versions):]
		if len(dirty)+len(changed) == 0 {
			c.dirty, c.cancelled, c.changed = c.dirty[:0], 0, c.changed[:0]
			return nil
		}
	}
}

// dropRepeatedChanges leaves each slot in changed once, since a row has one version for a batch.
func (c *KeyedState) dropRepeatedChanges() {
	slices.Sort(c.changed)
	c.changed = slices.Compact(c.changed)
}

func (c *KeyedState) addStoredKeysTo(filter *keyFilter) {
	for id, slot := range c.Slots {
		if slot.Exists || slot.stored {
			filter.add(c.Keys.Key(int32(id)))
		}
	}
}

// endBatch forgets which slots the batch has changed. It also undoes what MakeRoom has done for the length of
// the batch, whose transaction is about to be committed.
func (c *KeyedState) endBatch(committed StateReader) {
	c.reader, c.changed = committed, c.changed[:0]
}
