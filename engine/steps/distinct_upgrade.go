package steps

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// Earlier versions of tine stored a row for each member of a set, with no page. Such a set has a count but no root. The first
// batch that brings it a member moves all of its rows into a tree, so opening a job takes no longer for a large state.

// flushAfterPacking is flush for pending members of which the one at first is the earliest to belong to such a set.
func (w *memberWriter) flushAfterPacking(first int) error {
	var unpacked []int32
	for i := first; i < len(w.owners); i++ {
		if owner := w.owners[i]; w.tally.Counts[owner] > 0 && w.page(w.leaves[i], owner) == nil {
			unpacked = append(unpacked, owner)
		}
	}
	pending, owners := w.pending, w.owners
	w.pending, w.owners = column.NewVector(pending.Type), nil
	for _, owner := range slices.Compact(unpacked) {
		w.tally.Counts[owner] = 0
		if err := w.pack(owner); err != nil {
			return err
		}
	}
	w.pending, w.owners = pending, owners
	return w.flush()
}

// pack removes the rows of a set's members, a vector at a time, and adds those members again.
func (w *memberWriter) pack(owner int32) error {
	ownerKey := w.totals.cache.Keys.Key(owner)
	prefix := slices.Clip(ownerKey[:min(len(ownerKey), column.MaxPlainKey)])
	rest := column.Range{From: prefix, To: append(prefix, bytes.Repeat([]byte{0xff}, 33)...)} // That is beyond any digest.
	keys := exec.NewKeyEncoder(exec.Positions(w.keyCount + 1))
	for more := true; more; {
		limit := w.mostPending()
		found, err := w.cache.SeekStored(w.totals.Ctx(), column.Seek{Ranges: []column.Range{rest}, Limit: limit})
		if err != nil {
			return err
		}
		rows := found.Rows()
		members, since, pages := rows.Cols[w.keyCount], rows.Cols[w.keyCount+1], rows.Cols[w.keyCount+2]
		more, rows.Sel = found.Len == limit, nil
		wholeKeys := keys.Encode(found.Rows())
		for row := range found.Len {
			if key := found.Keys.Text(row); bytes.Compare(key, rest.From) >= 0 {
				rest.From = column.NextKey(key)
			}
			// Owners with long keys may share a prefix.
			if pages.IsNull(row) && since.Ints[row] == w.tally.Since[owner] && bytes.HasPrefix(wholeKeys.Text(row), ownerKey) {
				rows.Sel = append(rows.Sel, int32(row))
				w.add(owner, members.Text(row))
			}
		}
		if err := w.cache.Remove(w.totals.Ctx(), keys.Encode(rows), w.totals.Batch()); err != nil {
			return err
		}
		if err := w.flush(); err != nil {
			return err
		}
	}
	return nil
}
