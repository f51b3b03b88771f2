package steps

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// changeApplier takes the changes that a connector has for a keyed source. They do not come through the source's spout, since
// there can be more of them than fit in memory: each partition reads them from the batch, and keeps those of its own keys.
type changeApplier struct {
	*keyedSourceOperator
	// unheld is nil unless the source follows a table, which it then does in one partition.
	unheld *unheldRows
	// resolved has the present vector's changes with their omitted values filled in, and moved the row of the last ActionMove,
	// if that had one. Both have the fields in the state's order.
	resolved, moved *column.Table
	// movedUnheld is the note of that row, if the source could not hold it.
	movedUnheld exec.ChangeNote
	followsMove bool
	// missedChange says that a change has left out a value of a row that is not there.
	missedChange bool
}

// Finish applies the batch's changes, if it has any.
func (s *keyedSourceOperator) Finish() error {
	sources := s.Batch().Sources
	if s.op.Source >= len(sources) || !exec.AreChanges(sources[s.op.Source], s.InputSchema()) {
		return nil
	}
	if s.applier == nil {
		fields := s.op.State.Fields()
		s.applier = &changeApplier{keyedSourceOperator: s, resolved: column.NewTable(fields), moved: column.NewTable(fields)}
		if s.op.State.Mirror != nil {
			s.applier.unheld = newUnheldRows(s.Context, s.op.State)
		}
	}
	return s.applier.applyBatch(s.Batch().Tables[s.op.Source], sources[s.op.Source])
}

// applyBatch takes the staged changes, and then the last ones. about is nil unless they are a table's.
func (a *changeApplier) applyBatch(about *exec.TableChanges, last *column.Table) (err error) {
	if about == nil {
		a.markStale()
		return a.applyTable(last, nil)
	}
	var absent *absentRows
	if about.IsCopy {
		if absent, err = a.startCopy(); err != nil {
			return err
		}
		defer absent.close()
	}
	a.missedChange = false
	if about.Staged != nil {
		for table, err := range about.Staged {
			if err == nil {
				err = a.applyTable(table, absent)
			}
			if err != nil {
				return err
			}
		}
	}
	if err := a.applyTable(last, absent); err != nil {
		return err
	}
	if mirror := a.op.State.Mirror; mirror != nil && (about.Signature != mirror.Signature || a.missedChange) {
		a.markStale()
	} else if mirror != nil && about.IsCopy {
		a.setCopied(1)
	}
	return absent.remove(a.keyedSourceOperator)
}

func (a *changeApplier) startCopy() (*absentRows, error) {
	if err := a.unheld.clear(); err != nil {
		return nil, err
	}
	return findStoredRows(a.keyedSourceOperator)
}

// applyTable tells absent, which may be nil, of each key.
func (a *changeApplier) applyTable(table *column.Table, absent *absentRows) error {
	for start, most := 0, a.VectorSize(); start < table.Len; {
		size := most
		if !a.table.Complete {
			size = min(size, a.table.ReadLimit())
		}
		rows := table.Slice(start, min(start+size, table.Len)).Rows()
		if partitions := a.Node.Stage.Parallelism; partitions > 1 {
			rows.Sel = a.keys.ByPartition(rows, partitions)[a.Partition.Index]
		}
		switch err := a.applyVector(rows, absent); {
		case errors.Is(err, expr.ErrVectorFull):
			most = (rows.Len + 1) / 2
		case err != nil:
			return err
		default:
			start, a.Counts.In = start+rows.Len, a.Counts.In+int64(len(rows.Sel))
		}
	}
	return nil
}

func (a *changeApplier) applyVector(rows column.Rows, absent *absentRows) error {
	width := len(a.op.Fields)
	actions, notes := rows.Cols[width].Ints, rows.Cols[width+1]
	rows.Cols = rows.Cols[:width]
	if absent != nil {
		if err := absent.keep(a.keys.Encode(rows)); err != nil {
			return err
		}
	}
	isSpecial := func(row int32) bool { return !notes.IsNull(int(row)) || actions[row] == exec.ActionMove }
	if a.followsMove || a.unheld.hasAny() || slices.ContainsFunc(rows.Sel, isSpecial) {
		return a.applyEach(rows, actions, notes)
	}
	if a.op.DeleteIf == nil {
		return a.apply(rows, nil, actions)
	}
	// Only the puts have the values that a delete_if reads.
	puts := rows
	puts.Sel = slices.DeleteFunc(slices.Clone(rows.Sel), func(row int32) bool { return actions[row] != exec.ActionPut })
	_, deleting, err := a.deleteIf.evaluate(puts)
	if err != nil {
		return err
	}
	rows.Sel = column.Without(nil, rows.Sel, a.deleteIf.failed)
	return a.apply(rows, deleting, actions)
}

// applyEach is for a vector in which a change can depend on what is stored. Only a table gives those, so there is no
// version or delete_if to heed.
func (a *changeApplier) applyEach(rows column.Rows, actions []exec.Action, notes *column.Vector) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	parsed := make([]exec.ChangeNote, len(rows.Sel))
	for i, row := range rows.Sel {
		if !notes.IsNull(int(row)) {
			if err := json.Unmarshal(notes.Text(int(row)), &parsed[i]); err != nil {
				return a.Fail(fmt.Sprint("the note of a change cannot be read: ", err))
			}
		}
	}
	if err := a.findRows(rows); err != nil {
		return err
	}
	if err := a.unheld.find(a.keys.Encode(rows), parsed); err != nil {
		return err
	}
	given := slices.Clone(a.cols)
	copy(a.cols, a.resolved.Cols)
	a.resolved.Reset()
	a.changed, a.written = a.changed[:0], a.written[:0]
	for i, row := range rows.Sel {
		if err := a.applyOne(i, given, int(row), actions[row], parsed[i]); err != nil {
			return err
		}
	}
	if err := a.unheld.release(); err != nil {
		return err
	}
	return a.passOn(a.resolved.Rows())
}

// applyOne takes the i-th change, whose values are at a row of given.
func (a *changeApplier) applyOne(i int, given []*column.Vector, row int, action exec.Action, note exec.ChangeNote) error {
	before := a.rowBefore(i)
	if a.followsMove && a.moved.Len > 0 {
		before = formerRow{a.moved.Cols, 0, a.movedUnheld}
	}
	a.followsMove = action == exec.ActionMove
	if action == exec.ActionMove {
		a.moved.Reset()
		if before.cols != nil {
			a.moved.Append(column.Rows{Cols: before.cols, Sel: column.Selection{int32(before.row)}})
			a.movedUnheld = before.note
		}
	}
	if action != exec.ActionPut {
		a.unheld.remove(i)
		a.removeRow(i)
		return nil
	}
	note = a.resolve(given, row, note, before)
	if len(note.Unheld) > 0 {
		a.removeRow(i)
		return a.unheld.put(i, a.resolved, note)
	}
	a.unheld.remove(i)
	a.write(i, a.resolved.Len-1)
	return nil
}

// formerRow is what a key had before a change. cols is nil if it had nothing.
type formerRow struct {
	cols []*column.Vector
	row  int
	note exec.ChangeNote
}

func (a *changeApplier) rowBefore(i int) formerRow {
	if slot := a.slots[i]; a.isLive(a.table, slot) {
		return formerRow{cols: a.table.Rows.Cols[:len(a.cols)], row: int(slot)}
	}
	return a.unheld.row(i)
}

// resolve adds a change's whole row to resolved, and returns the note of that.
func (a *changeApplier) resolve(given []*column.Vector, row int, note exec.ChangeNote, before formerRow) exec.ChangeNote {
	whole := exec.ChangeNote{Key: note.Key, Unheld: maps.Clone(note.Unheld)}
	for at, field := range a.op.State.Fields() {
		switch isOmitted := slices.Contains(note.Omitted, field.Name); {
		case isOmitted && before.cols != nil:
			a.resolved.Cols[at].Append(before.cols[at], before.row)
			if why, isUnheld := before.note.Unheld[field.Name]; isUnheld {
				if whole.Unheld == nil {
					whole.Unheld = map[string]string{}
				}
				whole.Unheld[field.Name] = why
			}
		case isOmitted:
			a.missedChange = true
			fallthrough
		default:
			a.resolved.Cols[at].Append(given[at], row)
		}
	}
	a.resolved.Len++
	return whole
}
