package steps

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
	"github.com/tine-stream/tine/engine/topology"
)

// partitionPersistStep stores each key's last tuple.
type partitionPersistStep struct {
	State       topology.Name
	Key, Values []topology.Name
	DeleteIf    topology.Expression
	topology.Storage
}

func (s *partitionPersistStep) Form() topology.Form {
	return topology.StateWriter(&s.State, &s.Storage,
		topology.Required("key", "The fields that identify a row.", topology.References(&s.Key)),
		topology.Optional("values", "The other fields to store.", topology.References(&s.Values)),
		topology.Optional("delete_if", "Removes the key where this is true of its last tuple.", topology.Expr(&s.DeleteIf)),
	).Then(func(r *topology.Reader, v *topology.Value) {
		if len(s.Key)+len(s.Values) == 0 {
			r.ReportUnread(v, "partition_persist needs a field to store, in its key or its values")
		}
	})
}

func (s *partitionPersistStep) Declare() plan.Declaration {
	return plan.Declaration{WritesState: s.State}
}

func (s *partitionPersistStep) Check(c *plan.Checker) plan.Tuples {
	positions, fields := c.Pick(slices.Concat(s.Key, s.Values))
	keyCount := len(s.Key)
	op := &Persist{Key: positions[:keyCount:keyCount], Values: positions[keyCount:]}
	if s.DeleteIf.Syntax != nil {
		op.DeleteIf = c.CompileCondition("delete_if", s.DeleteIf)
	}
	out := c.Replace(op, fields, plan.Gather(op.Key, plan.Global))
	op.State = c.WriteState(s.State, out, keyCount, nil)
	if op.State != nil {
		c.ApplyStorage(op.State, s.Storage)
	}
	return out
}

// Persist stores each key's last tuple, and emits the stored rows: the key's fields, then the values.
type Persist struct {
	State       *plan.State
	Key, Values []int
	DeleteIf    *expr.Expr // or nil
}

// Traits implements plan.Op.
func (op *Persist) Traits(*plan.Node) plan.Traits {
	fields := slices.Concat(op.Key, op.Values)
	return plan.Traits{
		Kind: plan.ReplacesRows, OwnRow: &plan.KeyUse{State: op.State, Fields: op.Key},
		Lineage: func(field int) plan.Lineage { return plan.CopyOf(fields[field]) },
	}
}

// Reads implements plan.Op.
func (op *Persist) Reads(r *plan.Reads) {
	r.Fields(op.Key...)
	r.Fields(op.Values...)
	r.Expressions(op.DeleteIf)
}

// NewOperator implements exec.Op.
func (op *Persist) NewOperator(c *exec.Context) exec.Operator {
	if c.Node.Loop != nil {
		return newLoopPersistOperator(c, op)
	}
	return newPersistOperator(c, op)
}

// loopPersistOperator is partition_persist in a loop. It writes each tuple as it comes, and passes each stored row on.
type loopPersistOperator struct {
	*exec.Context
	deleteIf deleteCondition
	written  *exec.LoopWrites
	// fields has the position in the input of each of the state's fields.
	fields []int
	cols   []*column.Vector
	stored column.Selection
}

func newLoopPersistOperator(c *exec.Context, op *Persist) exec.Operator {
	return &loopPersistOperator{
		Context: c, deleteIf: newDeleteCondition(c, op.DeleteIf), written: c.State(op.State).LoopWrites, fields: slices.Concat(op.Key, op.Values),
	}
}

func (s *loopPersistOperator) Receive(_ int, rows column.Rows) error {
	rows, deleting, err := s.deleteIf.evaluate(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	s.cols = s.cols[:0]
	for _, field := range s.fields {
		s.cols = append(s.cols, rows.Cols[field])
	}
	rows.Cols = s.cols
	if err := s.written.MakeRoom(s.Context); err != nil {
		return err
	}
	s.written.Write(rows, deleting)
	s.stored = column.Without(s.stored, rows.Sel, deleting)
	rows.Sel = s.stored
	return s.Emit(rows)
}

// persistOperator is partition_persist outside a loop. It keeps each key's last tuple, and stages those when the batch finishes.
//
// It works on entries, which have the state's fields and then a bool that says whether the row is to be deleted. A tuple
// becomes an entry as it comes, and a group is the last entry of its key, so the two are spilled in the same form.
type persistOperator struct {
	*exec.Context
	op       *Persist
	deleteIf deleteCondition
	staged   *exec.StagedRows
	grouper  *exec.Grouper
	// values has the rest of each group's entry, after its key.
	values *column.Table
	memory exec.GroupMemory

	cols                    []*column.Vector
	deletes                 *column.Vector
	groups, stored, removed column.Selection
}

func newPersistOperator(c *exec.Context, op *Persist) *persistOperator {
	p := &persistOperator{
		Context: c, op: op, deleteIf: newDeleteCondition(c, op.DeleteIf), staged: &c.State(op.State).Staged[c.Partition.Index],
		grouper: exec.NewGrouper(op.State.Columns[:op.State.KeyCount], exec.Positions(len(op.Key))),
		memory:  c.NewGroupMemory(), deletes: column.NewVector(column.Bool.Type()),
	}
	p.values = p.newValues()
	return p
}

func (s *persistOperator) newValues() *column.Table {
	return column.NewTable(append(column.Pick(s.InputSchema(), s.op.Values), column.Field{Type: column.Bool.Type()}))
}

func (s *persistOperator) Receive(_ int, rows column.Rows) error {
	rows, deleting, err := s.deleteIf.evaluate(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	entries := s.entriesOf(rows, deleting)
	if s.memory.IsSpilled() {
		return s.memory.Add(entries)
	}
	s.keepLast(entries)
	tooLarge, err := s.memory.TooLarge(s.Size())
	if !tooLarge {
		return err
	}
	key := s.grouper.Positions
	return s.memory.Spill(spill.Grouping{Groups: s, Len: s.values.Len, TupleKey: key, SavedKey: key, VectorSize: s.VectorSize()})
}

func (s *persistOperator) entriesOf(rows column.Rows, deleting column.Selection) column.Rows {
	s.deletes.Reset()
	s.deletes.AppendZeros(rows.Len)
	for _, row := range deleting {
		s.deletes.SetBool(int(row), true)
	}
	s.cols = s.cols[:0]
	for _, fields := range [][]int{s.op.Key, s.op.Values} {
		for _, field := range fields {
			s.cols = append(s.cols, rows.Cols[field])
		}
	}
	s.cols = append(s.cols, s.deletes)
	return column.Rows{Cols: s.cols, Len: rows.Len, Sel: rows.Sel}
}

func (s *persistOperator) keepLast(entries column.Rows) {
	s.grouper.Assign(entries)
	s.groups = s.groups[:0]
	for _, row := range entries.Sel {
		s.groups = append(s.groups, s.grouper.GroupOf[row])
	}
	for i, col := range s.values.Cols {
		col.AppendNulls(len(s.grouper.Opened))
		col.SetRows(s.groups, entries.Cols[len(s.op.Key)+i], entries.Sel)
		col.Compact()
	}
	s.values.Len = s.grouper.GroupKeys.Len
}

// Size and the next four methods make the operator a spill.Groups.
func (s *persistOperator) Size() int { return s.values.Size() + s.grouper.Size() }

func (s *persistOperator) Clear() {
	if s.memory.IsWorthFreeing(s.Size()) {
		s.grouper.Free()
		s.values = s.newValues()
		return
	}
	s.grouper.Reset()
	s.values.Reset()
}

func (s *persistOperator) Fold(entries column.Rows) ([]int32, error) {
	s.keepLast(entries)
	return s.grouper.Opened, nil
}

func (s *persistOperator) Restore(entries column.Rows) ([]int32, error) { return s.Fold(entries) }

func (s *persistOperator) Save(yield func(rows column.Rows, groups []int32) error) error {
	next := 0
	return s.forEachVector(func(entries column.Rows) error {
		s.groups = exec.CountFrom(s.groups, next, entries.Len)
		next += entries.Len
		return yield(entries, s.groups)
	})
}

func (s *persistOperator) forEachVector(visit exec.Receiver) error {
	all := &column.Table{Cols: slices.Concat(s.grouper.GroupKeys.Cols, s.values.Cols), Len: s.values.Len}
	return exec.EmitTable(all, 0, all.Len, s.RowsPerVector(s.values.Size()/max(all.Len, 1)), visit)
}

func (s *persistOperator) Finish() error {
	defer s.Clear()
	return s.memory.Finish(func([]int64) error { return s.forEachVector(s.stage) })
}

// stage hands each key's last entry to the state, and passes on those that are not deletions.
func (s *persistOperator) stage(entries column.Rows) error {
	last := len(entries.Cols) - 1
	stored := column.Rows{Cols: entries.Cols[:last:last], Len: entries.Len, Sel: s.stored[:0]}
	removed := column.Rows{Cols: stored.Cols, Len: entries.Len, Sel: s.removed[:0]}
	for _, row := range entries.Sel {
		if entries.Cols[last].Bool(int(row)) {
			removed.Sel = append(removed.Sel, row)
		} else {
			stored.Sel = append(stored.Sel, row)
		}
	}
	s.stored, s.removed = stored.Sel, removed.Sel
	if err := cmp.Or(s.staged.Stored.Add(stored), s.staged.Removed.Add(removed)); err != nil {
		return err
	}
	return s.Emit(stored)
}
