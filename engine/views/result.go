package views

import (
	"crypto/sha256"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// Result keeps a view's rows in its state. It gives the batch's net changes, with the view's fields: first the rows that
// are withdrawn, and then those that are added.
type Result struct {
	input
	// Fields has the position in the input of each of the view's fields.
	Fields []int
	Keying Keying
	State  *plan.State
	// ShowsGroups says that the rows are an aggregate's, with all of its key and results. It gives only rows that differ, and
	// a group's old one before its new one. So its changes need no netting, unless they are passed on or recorded.
	ShowsGroups bool
}

// Keying says what the key of a view's state is.
type Keying int

const (
	// ByFields is for a view in which some fields tell all rows apart.
	ByFields Keying = iota
	// ByNumber numbers the rows of a view that only grows, as they come. No row then costs a read.
	ByNumber
	// ByContent is for any other view. The key is a row's identity and the number of the copy, from 1. The state's last
	// field is hidden too, and in the first copy says how many there are.
	ByContent
)

// Reads implements plan.Op.
func (op *Result) Reads(r *plan.Reads) { op.read(r, op.Fields) }

// NewOperator implements exec.Op.
func (op *Result) NewOperator(c *exec.Context) exec.Operator {
	return &resultOperator{
		Context: c, op: op, cache: c.KeyedState(op.State), net: newNetChanges(c), added: c.NewBuffer(pairSchema, []bool{true, true}),
		decoded: column.NewTable(c.Node.Schema), keys: exec.NewKeyEncoder(exec.Positions(op.State.KeyCount)),
		hidden: column.NewTable(op.State.Fields()), copies: column.NewTable(op.State.Fields()),
	}
}

type resultOperator struct {
	*exec.Context
	op    *Result
	cache *exec.KeyedState
	net   *netChanges
	// added has the pairs of row and weight that wait until all withdrawals are done.
	added   exec.Buffer
	decoded *column.Table
	keys    exec.KeyEncoder
	// hidden has the vectors of the state's hidden fields, and copies a view of the rows that stand for later copies.
	hidden, copies *column.Table
	row            []byte
	withdrawals    column.Selection
	additions      column.Selection
}

func (s *resultOperator) Receive(_ int, rows column.Rows) error {
	if !s.op.IsWeighted || s.op.ShowsGroups && len(s.Readers) == 0 && s.op.State.History == 0 {
		if s.op.Keying == ByFields && len(rows.Sel) > s.cache.ReadLimit() {
			return expr.ErrVectorFull
		}
		rows.Cols = append(column.Pick(rows.Cols, s.op.Fields), rows.Cols[s.op.Width:]...)
		return s.apply(rows)
	}
	weights := weightsOf(rows, true)
	for _, row := range rows.Sel {
		s.row = appendRow(s.row[:0], rows.Cols, s.op.Fields, row)
		if err := s.net.add(s.row, weights[row]); err != nil {
			return err
		}
	}
	return nil
}

// Finish withdraws rows before it adds any, since a new row may have the key of an old one.
func (s *resultOperator) Finish() error {
	err := s.net.drain(func(pairs column.Rows) error {
		s.withdrawals, s.additions = s.withdrawals[:0], s.additions[:0]
		for _, row := range pairs.Sel {
			if pairs.Cols[1].Ints[row] < 0 {
				s.withdrawals = append(s.withdrawals, row)
			} else {
				s.additions = append(s.additions, row)
			}
		}
		pairs.Sel = s.additions
		if err := s.added.Add(pairs); err != nil {
			return err
		}
		pairs.Sel = s.withdrawals
		return s.applyPairs(pairs)
	})
	if err != nil {
		return err
	}
	if err := s.added.Drain(s.VectorSize(), s.applyPairs); err != nil {
		return err
	}
	return s.erase()
}

func (s *resultOperator) applyPairs(pairs column.Rows) error {
	width := len(s.op.Fields)
	for some := range slices.Chunk(pairs.Sel, min(s.cache.ReadLimit(), s.VectorSize())) {
		s.decoded.Reset()
		for _, row := range some {
			readRow(pairs.Cols[0].Text(int(row)), s.decoded.Cols[:width])
			s.decoded.Cols[width].AppendInt(pairs.Cols[1].Ints[row])
		}
		s.decoded.Len = len(some)
		if err := s.apply(s.decoded.Rows()); err != nil {
			return err
		}
	}
	return nil
}

// apply writes changes that have the view's fields, and passes them on.
func (s *resultOperator) apply(changes column.Rows) (err error) {
	s.hidden.Reset()
	stored := column.Rows{Cols: slices.Clone(s.hidden.Cols), Len: changes.Len, Sel: changes.Sel}
	for field, position := range s.op.State.Shown {
		stored.Cols[position] = changes.Cols[field]
	}
	weights := weightsOf(changes, s.op.IsWeighted)
	switch s.op.Keying {
	case ByFields:
		err = s.write(stored, false, func(row int32) bool { return weights.of(row) > 0 })
		if err == nil && slices.ContainsFunc(changes.Sel, func(row int32) bool { return weights.of(row)*weights.of(row) != 1 }) {
			err = broken(s.Context)
		}
	case ByNumber:
		err = s.writeNumbered(stored)
	default:
		err = s.writeCopies(stored, changes)
	}
	if err != nil {
		return err
	}
	return s.Emit(changes)
}

// write adds or removes rows that have the state's fields. isNew says that all are known to have no row yet.
func (s *resultOperator) write(rows column.Rows, isNew bool, adds func(row int32) bool) (err error) {
	var slots []int32
	if keys := s.keys.Encode(rows); isNew {
		slots = s.cache.FindNew(keys)
	} else if slots, err = s.cache.Find(s.Ctx(), keys); err != nil {
		return err
	}
	for i, row := range rows.Sel {
		if s.cache.Slots[slots[i]].Exists == adds(row) {
			return broken(s.Context)
		}
		if adds(row) {
			s.cache.SetRow(slots[i], rows.Cols, int(row))
		}
		s.cache.MarkChanged(slots[i], s.Batch(), adds(row))
	}
	return s.release(slots)
}

// release comes after the last use of some slots that have changed.
func (s *resultOperator) release(slots []int32) error {
	if err := s.State(s.op.State).StageSlots(0, slots); err != nil {
		return err
	}
	for _, col := range s.cache.Rows.Cols {
		col.Compact()
	}
	return s.cache.MakeRoom(s.Ctx())
}

func always(int32) bool { return true }

func (s *resultOperator) writeNumbered(rows column.Rows) error {
	numbers, before := rows.Cols[0], s.Progress(plan.Numbered)
	numbers.Prepare(rows.Len)
	for i, row := range rows.Sel {
		numbers.Ints[row] = before + int64(i) + 1
	}
	s.AddProgress(s.Node.View, plan.Numbered, int64(len(rows.Sel)))
	return s.write(rows, true, always)
}

// appendIdentity appends bytes that tell a row from every other. They start as its key would, so that rows are stored
// and read about in the order of their first fields.
func (s *resultOperator) appendIdentity(dst []byte, cols []*column.Vector, row int) []byte {
	const orderedBytes, digestBytes = 28, 16
	start := len(dst)
	s.row = s.row[:0]
	for _, col := range cols {
		if s.row = appendValue(s.row, col, row); len(dst)-start < orderedBytes {
			dst = column.AppendKey(dst, col, row)
		}
	}
	digest := sha256.Sum256(s.row)
	return append(dst[:min(len(dst), start+orderedBytes)], digest[:digestBytes]...)
}

// writeCopies changes the number of copies of some rows, all of which are selected.
func (s *resultOperator) writeCopies(rows, changes column.Rows) error {
	last, weights := len(rows.Cols)-1, weightsOf(changes, true)
	identities, numbers, counts := rows.Cols[0], rows.Cols[1], rows.Cols[last]
	for row := range rows.Len {
		start := len(identities.Data)
		identities.Data = s.appendIdentity(identities.Data, changes.Cols[:len(s.op.Fields)], row)
		identities.AppendSpan(start, len(identities.Data))
		numbers.AppendInt(1)
	}
	slots, err := s.cache.Find(s.Ctx(), s.keys.Encode(rows))
	if err != nil {
		return err
	}
	for row, slot := range slots {
		count := weights[row]
		if s.cache.Slots[slot].Exists {
			count += s.cache.Rows.Cols[last].Ints[slot]
		}
		if count < 0 {
			return broken(s.Context)
		}
		counts.AppendInt(count)
		if s.cache.Slots[slot].Exists {
			s.cache.Rows.Cols[last].Ints[slot] = count
		} else {
			s.cache.SetRow(slot, rows.Cols, row)
		}
		s.cache.MarkChanged(slot, s.Batch(), count > 0)
	}
	if err := s.release(slots); err != nil {
		return err
	}
	return s.writeLaterCopies(rows, weights)
}

// writeLaterCopies adds or removes the copies after the first. The rows' last field has how many there are to be.
func (s *resultOperator) writeLaterCopies(rows column.Rows, weights weights) error {
	var originals []int32
	var numbers []int64
	flush := func() error {
		defer func() { originals, numbers = originals[:0], numbers[:0] }()
		exec.ViewRows(s.copies.Cols, rows.Cols, originals)
		copy(s.copies.Cols[1].Ints, numbers)
		s.copies.Len = len(originals)
		if err := s.CountFanOut(len(originals)); err != nil {
			return err
		}
		adds := weights[originals[0]] > 0
		return s.write(s.copies.Rows(), adds, func(int32) bool { return adds })
	}
	for row, count := range rows.Cols[len(rows.Cols)-1].Ints {
		before := count - weights[row]
		for number := max(min(before, count), 1) + 1; number <= max(before, count); number++ {
			originals, numbers = append(originals, int32(row)), append(numbers, number)
			if len(originals) < s.cache.ReadLimit() {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if len(originals) == 0 {
		return nil
	}
	return flush()
}
