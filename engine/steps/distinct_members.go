package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// memberWriter keeps one count(distinct) of a persistent_aggregate: a row for each member, and a tally in the state.
type memberWriter struct {
	totals *totalsOperator
	set    int
	cache  *exec.KeyedState
	keys   exec.KeyEncoder
	// pending has the key's fields of members that are yet to be looked up, and owners the slots of their rows.
	pending *column.Table
	owners  []int32
}

func newMemberWriter(totals *totalsOperator, set int, members *plan.State) *memberWriter {
	return &memberWriter{
		totals: totals, set: set, cache: totals.KeyedState(members),
		keys: exec.NewKeyEncoder(exec.Positions(members.KeyCount)), pending: column.NewTable(members.Columns[:members.KeyCount]),
	}
}

// absorb adds the members that a batch's groups have gathered to the rows in these slots.
func (w *memberWriter) absorb(slots, groups []int32) error {
	err := w.totals.forEachSetMember(w.set, groups, func(at int, member []byte) error {
		w.pending.Cols[len(w.pending.Cols)-1].AppendText(member)
		w.owners = append(w.owners, slots[at])
		if len(w.owners) < w.totals.VectorSize() {
			return nil
		}
		return w.flush()
	})
	if err != nil {
		return err
	}
	return w.flush()
}

func (w *memberWriter) flush() error {
	batch, since := w.totals.Batch(), len(w.pending.Cols)
	exec.ViewRows(w.pending.Cols[:since-1], w.totals.cache.Rows.Cols, w.owners)
	w.pending.Len = len(w.owners)
	found, err := w.cache.Find(w.totals.Ctx(), w.keys.Encode(w.pending.Rows()))
	if err != nil {
		return err
	}
	tally := w.totals.cache.Accumulators.Tally(w.set)
	for row, id := range found {
		owner := w.owners[row]
		if tally.Since[owner] == 0 {
			tally.Since[owner] = int64(batch.ID)
		}
		if !w.cache.Slots[id].Exists || w.cache.Rows.Cols[since].Ints[id] != tally.Since[owner] {
			tally.Counts[owner]++
			w.cache.SetRow(id, w.pending.Cols, row)
			w.cache.SetInt(id, since, tally.Since[owner])
			w.cache.MarkChanged(id, batch, true)
		}
	}
	w.pending.Reset()
	w.owners = w.owners[:0]
	return w.cache.MakeRoom(w.totals.Ctx())
}
