package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/spill"
)

// spilledJoin is a join's table as a spill.Regrouper sees it, for the rest of a batch that has outgrown memory.
//
// Groups come in the order of their first tuples, taking one side after another. So each side waits in a buffer of its own
// until the finish. The tuples of all sides then go to the regrouper in one form, as entries. An entry has the key's
// fields, a number that keeps a tuple with a null in its key apart from all others, the tuple's side, and then the fields
// of every side, which are null but for those of its own.
type spilledJoin struct {
	*joinOperator
	waiting []exec.Buffer
	// key encodes an entry's key, together with the number after it. unmatched counts the tuples that have got one.
	key       exec.KeyEncoder
	unmatched int64

	// entries is the vector being made. fieldsAt has where each side's fields start in it.
	entries  *column.Table
	fieldsAt []int
	opened   []int32
	bySide   []column.Selection
}

// spill moves the tuples so far out of the join's table.
func (s *joinOperator) spill() error {
	keyCount := len(s.keys.Cols)
	spilled := &spilledJoin{
		joinOperator: s, key: exec.NewKeyEncoder(exec.Positions(keyCount + 1)), bySide: make([]column.Selection, len(s.sides)),
		entries: column.NewTable(slices.Concat(s.Node.Schema[:keyCount], column.Schema{{Type: column.Int.Type()}, {Type: column.Int.Type()}})),
		waiting: make([]exec.Buffer, len(s.sides)),
	}
	for input, side := range s.sides {
		schema, live := s.Node.Inputs[input].From.Schema, s.LiveInput(input)
		spilled.fieldsAt = append(spilled.fieldsAt, len(spilled.entries.Cols))
		spilled.entries.Cols = append(spilled.entries.Cols, exec.NewLiveTable(schema, live).Cols...)
		spilled.waiting[input] = s.NewBuffer(schema, live)
		if err := exec.EmitTable(side.tuples, 0, side.tuples.Len, s.VectorSize(), spilled.waiting[input].Add); err != nil {
			return err
		}
	}
	s.spilled = spilled
	s.reset()
	key := spilled.key.Positions
	return s.memory.Spill(spill.Grouping{Groups: spilled, TupleKey: key, SavedKey: key, VectorSize: s.VectorSize()})
}

// addAll gives the regrouper the tuples of one side after another.
func (s *spilledJoin) addAll() error {
	for input := range s.waiting {
		err := s.waiting[input].Drain(s.VectorSize(), func(tuples column.Rows) error { return s.memory.Add(s.entriesOf(input, tuples)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// entriesOf returns the entries of one side's tuples, valid until the next call.
func (s *spilledJoin) entriesOf(input int, tuples column.Rows) column.Rows {
	key, cols, n := column.Pick(tuples.Cols, s.Node.Inputs[input].Key), s.entries.Cols, len(tuples.Sel)
	s.entries.Reset()
	exec.ViewRows(cols[:len(key)], key, tuples.Sel)
	for _, row := range tuples.Sel {
		var apart int64
		if slices.ContainsFunc(key, func(field *column.Vector) bool { return field.IsNull(int(row)) }) {
			s.unmatched++
			apart = s.unmatched
		}
		cols[len(key)].AppendInt(apart)
		cols[len(key)+1].AppendInt(int64(input))
	}
	exec.ViewRows(s.fieldsOf(input, cols), tuples.Cols, tuples.Sel)
	for _, col := range cols {
		if col != nil {
			col.AppendNulls(n - col.Len())
		}
	}
	s.entries.Len = n
	return s.entries.Rows()
}

func (s *spilledJoin) fieldsOf(input int, entries []*column.Vector) []*column.Vector {
	return entries[s.fieldsAt[input]:][:len(s.sides[input].tuples.Cols)]
}

func (s *spilledJoin) Size() int { return s.size() }

func (s *spilledJoin) Clear() { s.reset() }

func (s *spilledJoin) Fold(entries column.Rows) ([]int32, error) {
	keys, sides := s.key.Encode(entries), entries.Cols[len(s.keys.Cols)+1].Ints
	s.opened = s.opened[:0]
	for i, row := range entries.Sel {
		group, opened := s.groupOf(keys.Text(i), entries.Cols, row)
		if opened {
			s.opened = append(s.opened, row)
		}
		s.sides[sides[row]].members.Add(group)
		s.bySide[sides[row]] = append(s.bySide[sides[row]], row)
	}
	for input, side := range s.sides {
		side.tuples.Append(column.Rows{Cols: s.fieldsOf(input, entries.Cols), Sel: s.bySide[input]})
		s.bySide[input] = s.bySide[input][:0]
	}
	return s.opened, nil
}

func (s *spilledJoin) Restore(entries column.Rows) ([]int32, error) { return s.Fold(entries) }

// Save yields a group as the entries of its tuples.
func (s *spilledJoin) Save(yield func(rows column.Rows, groups []int32) error) error {
	for input, side := range s.sides {
		groupOf := make([]int32, side.tuples.Len)
		for group := range int32(s.keys.Len) {
			for row := range side.members.Of(group) {
				groupOf[row] = group
			}
		}
		err := exec.EmitTable(side.tuples, 0, side.tuples.Len, s.VectorSize(), func(tuples column.Rows) error {
			groups := groupOf[:tuples.Len]
			groupOf = groupOf[tuples.Len:]
			return yield(s.entriesOf(input, tuples), groups)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
