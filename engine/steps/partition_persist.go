package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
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

// persister is what the two forms of partition_persist share.
type persister struct {
	*exec.Context
	op       *Persist
	deleteIf *expr.Evaluator

	ok, failed column.Selection
}

func newPersister(s *exec.Context, op *Persist) persister {
	p := persister{Context: s, op: op}
	if op.DeleteIf != nil {
		p.deleteIf = op.DeleteIf.NewEvaluator()
	}
	return p
}

// admit leaves out the tuples on which delete_if fails, and also returns those of which it is true.
func (s *persister) admit(rows column.Rows) (_ column.Rows, deleting column.Selection, err error) {
	if s.deleteIf == nil {
		return rows, nil, nil
	}
	deleting, failures := s.deleteIf.Select(s.ExprContext(), rows)
	if err := s.Reject(exec.CodeExpression, rows, failures); err != nil {
		return rows, nil, err
	}
	s.failed = s.failed[:0]
	for _, failure := range failures {
		s.failed = append(s.failed, failure.Row)
	}
	s.ok = column.Without(s.ok, rows.Sel, s.failed)
	rows.Sel = s.ok
	return rows, deleting, nil
}

// loopPersistOperator is partition_persist in a loop. It writes each tuple as it comes, and passes each stored row on.
type loopPersistOperator struct {
	persister
	written *exec.LoopWrites
	// fields has the position in the input of each of the state's fields.
	fields []int
	cols   []*column.Vector
	stored column.Selection
}

func newLoopPersistOperator(s *exec.Context, op *Persist) exec.Operator {
	return &loopPersistOperator{persister: newPersister(s, op), written: s.State(op.State).LoopWrites, fields: slices.Concat(op.Key, op.Values)}
}

func (s *loopPersistOperator) Receive(_ int, rows column.Rows) error {
	rows, deleting, err := s.admit(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	s.cols = s.cols[:0]
	for _, field := range s.fields {
		s.cols = append(s.cols, rows.Cols[field])
	}
	rows.Cols = s.cols
	s.written.Write(rows, deleting)
	if err := s.Hold(s.written.Latest.Rows.Size()); err != nil {
		return err
	}
	s.stored = column.Without(s.stored, rows.Sel, deleting)
	rows.Sel = s.stored
	return s.Emit(rows)
}

// persistOperator is partition_persist outside a loop. It keeps each key's last tuple, and stages those when the batch finishes.
type persistOperator struct {
	persister
	staged  *exec.StagedRows
	grouper *exec.Grouper
	// values and deleted are by group.
	values  *column.Table
	deleted []bool
	groups  column.Selection
}

func newPersistOperator(s *exec.Context, op *Persist) *persistOperator {
	return &persistOperator{
		persister: newPersister(s, op), staged: &s.State(op.State).Staged[s.Partition.Index],
		grouper: exec.NewGrouper(op.State.Columns[:op.State.KeyCount], op.Key), values: column.NewTable(column.Pick(s.InputSchema(), op.Values)),
	}
}

func (s *persistOperator) Start() error {
	s.grouper.Reset()
	s.values.Reset()
	s.deleted = s.deleted[:0]
	return nil
}

func (s *persistOperator) Receive(_ int, rows column.Rows) error {
	rows, deleting, err := s.admit(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	s.keepLast(rows, deleting)
	return s.Hold(s.values.Size() + s.grouper.GroupKeys.Size())
}

func (s *persistOperator) keepLast(rows column.Rows, deleting column.Selection) {
	s.grouper.Assign(rows)
	opened := len(s.grouper.Opened)
	s.deleted, s.groups = append(s.deleted, make([]bool, opened)...), s.groups[:0]
	for _, row := range rows.Sel {
		group := s.grouper.GroupOf[row]
		s.groups = append(s.groups, group)
		if s.deleted[group] = len(deleting) > 0 && deleting[0] == row; s.deleted[group] {
			deleting = deleting[1:]
		}
	}
	for i, col := range s.values.Cols {
		col.AppendNulls(opened)
		col.SetRows(s.groups, rows.Cols[s.op.Values[i]], rows.Sel)
		col.Compact()
	}
}

func (s *persistOperator) Finish() error {
	keys := s.grouper.GroupKeys
	all := &column.Table{Cols: slices.Concat(keys.Cols, s.values.Cols), Len: keys.Len}
	deleted := s.deleted
	return exec.EmitTable(all, 0, all.Len, s.VectorSize(), func(rows column.Rows) error {
		stored, removed := rows, rows
		stored.Sel, removed.Sel = s.ok[:0], s.failed[:0]
		for _, row := range rows.Sel {
			if deleted[row] {
				removed.Sel = append(removed.Sel, row)
			} else {
				stored.Sel = append(stored.Sel, row)
			}
		}
		s.ok, s.failed, deleted = stored.Sel, removed.Sel, deleted[rows.Len:]
		s.staged.Stored.Add(stored)
		s.staged.Removed.Add(removed)
		return s.Emit(stored)
	})
}
