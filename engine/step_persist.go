package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// persister is what the two forms of partition_persist share.
type persister struct {
	*site
	op       *plan.Persist
	deleteIf *expr.Evaluator

	ok, failed column.Selection
}

func newPersister(s *site, op *plan.Persist) persister {
	p := persister{site: s, op: op}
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
	deleting, failures := s.deleteIf.Select(s.context(), rows)
	if err := s.reject(CodeExpression, rows, failures); err != nil {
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

// turnPersistStep is partition_persist in a loop. It writes each tuple as it comes, and passes each stored row on.
type turnPersistStep struct {
	persister
	written *turnRows
	// fields has the position in the input of each of the state's fields.
	fields []int
	cols   []*column.Vector
	stored column.Selection
}

func newTurnPersistStep(s *site, op *plan.Persist) *turnPersistStep {
	return &turnPersistStep{persister: newPersister(s, op), written: s.flow.stateOf(op.State).turns, fields: slices.Concat(op.Key, op.Values)}
}

func (s *turnPersistStep) receive(_ int, rows column.Rows) error {
	rows, deleting, err := s.admit(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	s.cols = s.cols[:0]
	for _, field := range s.fields {
		s.cols = append(s.cols, rows.Cols[field])
	}
	rows.Cols = s.cols
	s.written.write(rows, deleting)
	if err := s.hold(s.written.latest.rows.Size()); err != nil {
		return err
	}
	s.stored = column.Without(s.stored, rows.Sel, deleting)
	rows.Sel = s.stored
	return s.emit(rows)
}

// persistStep is partition_persist outside a loop. It keeps each key's last tuple, and stages those when the batch finishes.
type persistStep struct {
	persister
	staged  *stagedRows
	grouper *grouper
	// values and deleted are by group.
	values  *column.Table
	deleted []bool
	groups  column.Selection
}

func newPersistStep(s *site, op *plan.Persist) *persistStep {
	return &persistStep{
		persister: newPersister(s, op), staged: &s.flow.stateOf(op.State).staged[s.partition.index],
		grouper: newGrouper(op.State.Columns[:op.State.KeyCount], op.Key), values: column.NewTable(column.Pick(s.inputSchema(), op.Values)),
	}
}

func (s *persistStep) start() error {
	s.grouper.reset()
	s.values.Reset()
	s.deleted = s.deleted[:0]
	return nil
}

func (s *persistStep) receive(_ int, rows column.Rows) error {
	rows, deleting, err := s.admit(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	s.keepLast(rows, deleting)
	return s.hold(s.values.Size() + s.grouper.firsts.Size())
}

func (s *persistStep) keepLast(rows column.Rows, deleting column.Selection) {
	s.grouper.assign(rows)
	opened := len(s.grouper.opened)
	s.deleted, s.groups = append(s.deleted, make([]bool, opened)...), s.groups[:0]
	for _, row := range rows.Sel {
		group := s.grouper.groupOf[row]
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

func (s *persistStep) finish() error {
	keys := s.grouper.firsts
	all := &column.Table{Cols: slices.Concat(keys.Cols, s.values.Cols), Len: keys.Len}
	deleted := s.deleted
	return feedTable(all, 0, all.Len, s.vectorSize(), func(rows column.Rows) error {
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
		s.staged.stored.add(stored)
		s.staged.removed.add(removed)
		return s.emit(stored)
	})
}
