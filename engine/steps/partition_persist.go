package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// persister is what the two forms of partition_persist share.
type persister struct {
	*exec.Context
	op       *plan.Persist
	deleteIf *expr.Evaluator

	ok, failed column.Selection
}

func newPersister(s *exec.Context, op *plan.Persist) persister {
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

// NewLoopPersistOperator returns the operator of a partition_persist in a loop.
func NewLoopPersistOperator(s *exec.Context, op *plan.Persist) exec.Operator {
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

func newPersistOperator(s *exec.Context, op *plan.Persist) *persistOperator {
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
