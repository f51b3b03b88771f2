package steps

import (
	"iter"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// checkJoin plans the join with which a stream begins.
func checkJoin(j *plan.Junction) plan.Tuples {
	sides, inputs := j.Stream.Join, j.Inputs
	keys, schema, ok := joinKeys(j, sides, inputs)
	if !ok {
		return j.AddUnknown(j.At)
	}
	key := slices.Clone(schema)
	op, edges := &Join{}, make([]plan.Edge, len(sides))
	for i, input := range inputs {
		op.Optional = append(op.Optional, sides[i].Optional)
		edges[i] = plan.Edge{From: widen(j, input, keys[i], key), Grouping: plan.ByFields, Key: keys[i]}
		schema = append(schema, column.Pick(input.Schema, plan.PositionsExcept(input.Schema, keys[i]))...)
	}
	named := nameJoinFields(j, schema)
	return plan.Tuples{Node: j.AddNode(j.At, op, schema, edges...), Unknown: !named}
}

// joinKeys returns the positions of each side's key, and the fields that hold the keys of all sides.
func joinKeys(j *plan.Junction, sides []topology.JoinSide, inputs []*plan.Node) (keys [][]int, shared column.Schema, ok bool) {
	ok = true
	for i, side := range sides {
		if j.IsExhausted() {
			return nil, nil, false
		}
		key, fields := j.PickFrom(plan.Tuples{Node: inputs[i]}, side.Key)
		keys, ok = append(keys, key), ok && !slices.Contains(key, -1)
		switch {
		case i == 0:
			shared = fields
		case len(fields) != len(shared):
			ok = false
			j.Report(side.From.At, "the keys of a join must be equally long, but %q has %s and %q has %s",
				sides[0].From.Text, listFields(shared), side.From.Text, listFields(fields))
		default:
			unifyTypes(j, shared, fields, sides[0].From, side.From)
		}
	}
	return keys, shared, ok
}

// nameJoinFields renames a join's fields if the stream says so, and reports whether each has a name of its own.
func nameJoinFields(j *plan.Junction, schema column.Schema) bool {
	names := j.Stream.Fields
	if names != nil && len(names) != len(schema) {
		j.Report(j.At, "fields has %d name(s), and the join gives %d: the key, then each side's others: %s",
			len(names), len(schema), listFields(schema))
		return false
	}
	seen := make(map[string]bool, len(schema))
	for i := range schema {
		if names != nil {
			schema[i].Name = names[i].Text
		}
		switch name := schema[i].Name; {
		case !seen[name]:
			seen[name] = true
		case names != nil:
			j.Report(names[i].At, "the field %q is named twice", name)
			return false
		case j.IsAnswer:
			j.Report(j.At, "the join gives two fields named %q; rename one with a map step in its stream, "+
				"or move the join into streams and rename them all with fields, in this order: %s", name, listFields(schema))
			return false
		default:
			j.Report(j.At, "the join gives two fields named %q; rename them all with fields, in this order: %s", name, listFields(schema))
			return false
		}
	}
	return true
}

// Join pairs its inputs' tuples within a batch. Each input's edge has that side's key, and the types of all sides'
// keys are the same. It emits the key's fields, then each side's other fields.
type Join struct{ Optional []bool }

// Traits implements plan.Op.
func (op *Join) Traits(node *plan.Node) plan.Traits {
	lineage, widest := make([]plan.Lineage, len(node.Schema)), 0
	for _, edge := range node.Inputs {
		widest = max(widest, len(edge.From.Schema))
	}
	from := exec.Positions(widest)
	for at, field := range node.Inputs[0].Key {
		lineage[at] = plan.Lineage{Kind: plan.Regrouped, Field: field, From: from}
	}
	at := len(node.Inputs[0].Key)
	for input, edge := range node.Inputs {
		for _, field := range plan.PositionsExcept(edge.From.Schema, edge.Key) {
			lineage[at] = plan.Lineage{Kind: plan.Regrouped, Input: input, Field: field, From: from}
			at++
		}
	}
	return plan.Traits{Kind: plan.JoinsBatch, OptionalInputs: op.Optional, Lineage: func(field int) plan.Lineage { return lineage[field] }}
}

// Reads implements plan.Op.
func (op *Join) Reads(r *plan.Reads) {
	r.Fields(r.Node.Inputs[r.Input].Key...)
	for at, field := range joinedFields(r.Node, r.Input) {
		if r.Output[at] {
			r.Fields(field)
		}
	}
}

// joinedFields yields the position in a join's output, and in this side's input, of each of the side's other fields.
func joinedFields(node *plan.Node, input int) iter.Seq2[int, int] {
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

	memory exec.GroupMemory
	// spilled is nil unless the present batch's tuples have outgrown memory.
	spilled *spilledJoin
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

// NewOperator implements exec.Op.
func (op *Join) NewOperator(c *exec.Context) exec.Operator {
	j := &joinOperator{
		Context: c, memory: c.NewGroupMemory(), keys: column.NewTable(c.Node.Schema[:len(c.Node.Inputs[0].Key)]),
		cols: exec.NewLiveTable(c.Node.Schema, c.LiveOutput()).Cols, choice: make([]int32, len(c.Node.Inputs)),
	}
	for input, edge := range c.Node.Inputs {
		side := &joinSide{
			optional: op.Optional[input], encoder: exec.NewKeyEncoder(edge.Key),
			tuples: exec.NewLiveTable(edge.From.Schema, c.LiveInput(input)),
			views:  make([]*column.Vector, len(edge.From.Schema)),
		}
		for at, field := range joinedFields(c.Node, input) {
			side.views[field] = j.cols[at]
		}
		j.sides = append(j.sides, side)
	}
	return j
}

func (s *joinOperator) Start() error {
	s.reset()
	return nil
}

func (s *joinOperator) reset() {
	if s.memory.IsWorthFreeing(s.size()) {
		s.seen, s.keys = column.KeySet{}, column.NewTable(s.Node.Schema[:len(s.keys.Cols)])
		for input, side := range s.sides {
			side.tuples, side.members = exec.NewLiveTable(s.Node.Inputs[input].From.Schema, s.LiveInput(input)), column.Chains{}
		}
	}
	s.seen.Reset()
	s.keys.Reset()
	for _, side := range s.sides {
		side.tuples.Reset()
		side.members.Reset()
	}
}

func (s *joinOperator) Receive(input int, rows column.Rows) error {
	if s.spilled != nil {
		return s.spilled.waiting[input].Add(rows)
	}
	s.sides[input].tuples.Append(rows)
	if !s.memory.CanSpill() {
		return s.Hold(s.size())
	}
	// Tuples are grouped only at the finish, when it is too late to spill them, so each counts with room for a group.
	const groupBytes = 96
	size := s.size()
	for _, side := range s.sides {
		size += groupBytes * side.tuples.Len
	}
	tooLarge, err := s.memory.TooLarge(size)
	if !tooLarge {
		return err
	}
	return s.spill()
}

func (s *joinOperator) size() int {
	size := s.seen.Size() + s.keys.Size()
	for _, side := range s.sides {
		size += side.tuples.Size() + side.members.Size()
	}
	return size
}

func (s *joinOperator) Finish() error {
	if err := s.groupAll(); err != nil {
		return err
	}
	err := s.memory.Finish(func([]int64) error { return s.emitGroups() })
	s.spilled = nil
	if s.memory.IsWorthFreeing(s.size()) {
		s.reset()
	}
	return err
}

func (s *joinOperator) groupAll() error {
	if s.spilled != nil {
		return s.spilled.addAll()
	}
	for _, side := range s.sides {
		s.group(side)
	}
	if s.memory.CanSpill() {
		return nil
	}
	return s.Hold(s.size())
}

// emitGroups emits the cross product of each group that is in memory.
func (s *joinOperator) emitGroups() error {
	for _, side := range s.sides {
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
		group, _ := s.groupOf(key, side.encoder.Fields, int32(row))
		side.members.Add(group)
	}
}

// groupOf finds or opens the group of an encoded key, whose fields are at this row.
func (s *joinOperator) groupOf(key []byte, fields []*column.Vector, row int32) (group int32, opened bool) {
	group, opened = s.seen.Add(key)
	if opened {
		s.keys.Append(column.Rows{Cols: fields, Sel: []int32{row}})
		for _, side := range s.sides {
			side.members.Grow(1)
		}
	}
	return group, opened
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
