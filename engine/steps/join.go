package steps

import (
	"iter"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// JoinedFields yields the position in a join's output, and in this side's input, of each of the side's other fields.
func JoinedFields(node *plan.Node, input int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		at := len(node.Inputs[0].Key)
		for side, edge := range node.Inputs[:input+1] {
			for field := range edge.From.Schema {
				if slices.Contains(edge.Key, field) {
					continue
				}
				if side == input && !yield(at, field) {
					return
				}
				at++
			}
		}
	}
}

// joinOperator holds every side until the batch finishes, then emits each key's cross product in bounded vectors.
type joinOperator struct {
	*exec.Context
	sides []*joinSide
	seen  column.KeySet
	// keys has each group's key, and keyRows the group of each tuple that is yet to be emitted.
	keys    *column.Table
	keyRows []int32
	cols    []*column.Vector
	// choice has each side's row in the tuple being made.
	choice []int32
}

type joinSide struct {
	optional bool
	encoder  exec.KeyEncoder
	// tuples gets one more row at the finish, of nulls, which stands for no match.
	tuples  *column.Table
	members column.Chains
	// views are the output's columns that come from this side, at their positions in tuples.
	views []*column.Vector
	rows  []int32
}

func newJoinOperator(s *exec.Context, op *plan.Join) *joinOperator {
	j := &joinOperator{
		Context: s, keys: column.NewTable(s.Node.Schema[:len(s.Node.Inputs[0].Key)]),
		cols: exec.NewLiveTable(s.Node.Schema, s.LiveOutput()).Cols, choice: make([]int32, len(s.Node.Inputs)),
	}
	for input, edge := range s.Node.Inputs {
		side := &joinSide{
			optional: op.Optional[input], encoder: exec.NewKeyEncoder(edge.Key),
			tuples: exec.NewLiveTable(edge.From.Schema, s.LiveInput(input)),
			views:  make([]*column.Vector, len(edge.From.Schema)),
		}
		for at, field := range JoinedFields(s.Node, input) {
			side.views[field] = j.cols[at]
		}
		j.sides = append(j.sides, side)
	}
	return j
}

func (s *joinOperator) Start() error {
	s.seen.Reset()
	s.keys.Reset()
	for _, side := range s.sides {
		side.tuples.Reset()
		side.members.Reset()
	}
	return nil
}

func (s *joinOperator) Receive(input int, rows column.Rows) error {
	tuples := s.sides[input].tuples
	tuples.Append(rows)
	return s.Hold(tuples.Size())
}

func (s *joinOperator) Finish() error {
	for _, side := range s.sides {
		s.group(side)
		for _, col := range side.tuples.Cols {
			if col != nil {
				col.AppendNull()
			}
		}
	}
	for group := range int32(s.keys.Len) {
		if slices.ContainsFunc(s.sides, func(side *joinSide) bool { return !side.optional && side.members.Count(group) == 0 }) {
			continue
		}
		if err := s.cross(group, 0); err != nil {
			return err
		}
	}
	return s.flush()
}

// group sorts a side's tuples into the groups. A tuple with a null in its key gets a group to itself.
func (s *joinOperator) group(side *joinSide) {
	keys := side.encoder.Encode(side.tuples.Rows())
	for row := range side.tuples.Len {
		key := keys.Text(row)
		if slices.ContainsFunc(side.encoder.Fields, func(field *column.Vector) bool { return field.IsNull(row) }) {
			key = unmatchableKey(s.keys.Len)
		}
		group, added := s.seen.Add(key)
		if added {
			s.keys.Append(column.Rows{Cols: side.encoder.Fields, Sel: []int32{int32(row)}})
			for _, each := range s.sides {
				each.members.Grow(1)
			}
		}
		side.members.Add(group)
	}
}

// unmatchableKey starts with a byte that no encoded key does.
func unmatchableKey(group int) []byte {
	return []byte{0xFF, byte(group), byte(group >> 8), byte(group >> 16), byte(group >> 24)}
}

// cross emits the group's tuples for the rows chosen from the sides before this one.
func (s *joinOperator) cross(group int32, input int) error {
	if input == len(s.sides) {
		return s.add(group)
	}
	side := s.sides[input]
	if side.members.Count(group) == 0 {
		s.choice[input] = int32(side.tuples.Len)
		return s.cross(group, input+1)
	}
	for s.choice[input] = range side.members.Of(group) {
		if err := s.cross(group, input+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *joinOperator) add(group int32) error {
	s.keyRows = append(s.keyRows, group)
	for input, side := range s.sides {
		side.rows = append(side.rows, s.choice[input])
	}
	if len(s.keyRows) < s.VectorSize() {
		return nil
	}
	return s.flush()
}

func (s *joinOperator) flush() error {
	n := len(s.keyRows)
	if err := s.CountFanOut(n); err != nil {
		return err
	}
	exec.ViewRows(s.cols[:len(s.keys.Cols)], s.keys.Cols, s.keyRows)
	s.keyRows = s.keyRows[:0]
	for _, side := range s.sides {
		exec.ViewRows(side.views, side.tuples.Cols, side.rows)
		side.rows = side.rows[:0]
	}
	return s.Emit(column.Rows{Cols: s.cols, Len: n, Sel: column.All(n)})
}
