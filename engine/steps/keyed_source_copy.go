package steps

import (
	"bytes"
	"hash/crc32"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
)

// markStale notes that a source which follows a table may differ from it, so that its connector copies that again.
func (s *keyedSourceOperator) markStale() {
	if s.op.State.Mirror != nil {
		s.setCopied(0)
	}
}

func (s *keyedSourceOperator) setCopied(value int64) {
	progress := s.State(s.op.State.Mirror.Progress)
	if change := value - progress.Count(plan.HasCopy); change != 0 {
		progress.Add(s.Batch(), plan.HasCopy, change)
	}
}

// absentRows finds the stored rows that a copy of their table lacks. Neither set of keys need fit in memory: both are sorted
// by a hash, which brings each stored key together with its twin in the copy, if it has one.
//
// It is nil if nothing is stored, and its methods then do nothing.
type absentRows struct {
	sorter *spill.Sorter
	// isKept is true of the copy's keys, and false of the stored ones.
	isKept *column.Vector
	ranks  []int64
}

// findStoredRows comes before the copy's first row.
func findStoredRows(s *keyedSourceOperator) (absent *absentRows, err error) {
	keys := exec.NewKeyEncoder(exec.Positions(s.op.State.KeyCount))
	err = s.table.EachStored(s.Ctx(), func(rows column.Rows) error {
		if absent == nil {
			absent = &absentRows{sorter: s.NewSorter(), isKept: column.NewVector(column.Bool.Type())}
		}
		return absent.add(keys.Encode(rows), false)
	})
	if err != nil {
		absent.close()
	}
	return absent, err
}

func (a *absentRows) close() {
	if a != nil {
		a.sorter.Close()
	}
}

// keep notes that the copy has these encoded keys.
func (a *absentRows) keep(keys *column.Vector) error { return a.add(keys, true) }

func (a *absentRows) add(keys *column.Vector, isKept bool) error {
	a.isKept.Reset()
	a.ranks = a.ranks[:0]
	for row := range keys.Len() {
		a.isKept.AppendBool(isKept)
		a.ranks = append(a.ranks, int64(crc32.ChecksumIEEE(keys.Text(row))))
	}
	return a.sorter.Add(column.Rows{Cols: []*column.Vector{keys, a.isKept}, Len: keys.Len(), Sel: column.All(keys.Len())}, a.ranks)
}

// remove comes after the copy's last row, and takes the others out of the source.
func (a *absentRows) remove(s *keyedSourceOperator) error {
	if a == nil {
		return nil
	}
	gone := column.NewVector(column.Bytes.Type())
	// The sort is stable, so the stored keys of a hash come before the copy's. unmatched has those that are still alone.
	var unmatched [][]byte
	endRank := func() {
		for _, key := range unmatched {
			gone.AppendText(key)
		}
		unmatched = unmatched[:0]
	}
	for rank := int64(-1); ; gone.Reset() {
		rows, ranks, err := a.sorter.Next(spill.MaxRank, min(s.VectorSize(), s.table.ReadLimit()))
		if err != nil {
			return err
		}
		for i, row := range rows.Sel {
			if ranks[i] != rank {
				endRank()
				rank = ranks[i]
			}
			if key := rows.Cols[0].Text(int(row)); rows.Cols[1].Bool(int(row)) {
				unmatched = slices.DeleteFunc(unmatched, func(stored []byte) bool { return bytes.Equal(stored, key) })
			} else {
				unmatched = append(unmatched, bytes.Clone(key))
			}
		}
		if len(rows.Sel) == 0 {
			endRank()
			return s.removeKeys(gone)
		}
		if err := s.removeKeys(gone); err != nil {
			return err
		}
	}
}

// removeKeys removes the rows that have these encoded keys.
func (s *keyedSourceOperator) removeKeys(keys *column.Vector) (err error) {
	if keys.Len() == 0 {
		return nil
	}
	if s.slots, err = s.table.Find(s.Ctx(), keys); err != nil {
		return err
	}
	s.changed, s.written = s.changed[:0], s.written[:0]
	for i := range s.slots {
		s.removeRow(i)
	}
	return s.passOn(column.Rows{})
}
