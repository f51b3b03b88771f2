package engine

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// memberWriter keeps one count(distinct) of a persistent_aggregate: a row for each member, and a tally in the state.
type memberWriter struct {
	totals *totalsStep
	set    int
	shard  *cache
	keys   keyEncoder
	// pending has the key's fields of members that are yet to be looked up, and owners the slots of their rows.
	pending *column.Table
	owners  []int32
}

func newMemberWriter(totals *totalsStep, set int, members *plan.State) *memberWriter {
	return &memberWriter{
		totals: totals, set: set, shard: totals.flow.stateOf(members).shards[totals.partition.index],
		keys: newKeyEncoder(positions(members.KeyCount)), pending: column.NewTable(members.Columns[:members.KeyCount]),
	}
}

// absorb adds the members that a batch's groups have gathered to the rows in these slots.
func (w *memberWriter) absorb(slots, groups []int32) error {
	for i, group := range groups {
		for member := range w.totals.groups.Members(w.set, group) {
			w.pending.Cols[len(w.pending.Cols)-1].AppendText(member)
			if w.owners = append(w.owners, slots[i]); len(w.owners) < defaultVectorSize {
				continue
			}
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return w.flush()
}

func (w *memberWriter) flush() error {
	batch, since := &w.totals.flow.batch, len(w.pending.Cols)
	viewRows(w.pending.Cols[:since-1], w.totals.shard.rows.Cols, w.owners)
	w.pending.Len = len(w.owners)
	found, err := w.shard.find(batch.ctx, w.keys.encode(w.pending.Rows()))
	if err != nil {
		return err
	}
	tally := w.totals.shard.accumulators.Tally(w.set)
	for row, id := range found {
		owner := w.owners[row]
		if tally.Since[owner] == 0 {
			tally.Since[owner] = batch.ID
		}
		if !w.shard.slots[id].exists || w.shard.rows.Cols[since].Ints[id] != tally.Since[owner] {
			tally.Counts[owner]++
			w.shard.setRow(id, w.pending.Cols, row)
			w.shard.setInt(id, since, tally.Since[owner])
			w.shard.markChanged(id, batch.Batch, true)
		}
	}
	w.pending.Reset()
	w.owners = w.owners[:0]
	return nil
}
