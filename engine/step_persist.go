package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// persistStep is partition_persist. It keeps each key's last tuple, and stages those when the batch finishes.
type persistStep struct {
	*site
	op       *plan.Persist
	staged   *stagedRows
	deleteIf *expr.Evaluator
	grouper  *grouper
	// values and deleted are by group.
	values  *column.Table
	deleted []bool

	ok, failed, groups column.Selection
}

func newPersistStep(s *site, op *plan.Persist) *persistStep {
	p := &persistStep{
		site: s, op: op, staged: &s.flow.stateOf(op.State).staged[s.partition.index],
		grouper: newGrouper(op.State.Columns[:op.State.KeyCount], op.Key), values: column.NewTable(column.Pick(s.inputSchema(), op.Values)),
	}
	if op.DeleteIf != nil {
		p.deleteIf = op.DeleteIf.NewEvaluator()
	}
	return p
}

func (s *persistStep) start() error {
	s.grouper.reset()
	s.values.Reset()
	s.deleted = s.deleted[:0]
	return nil
}

func (s *persistStep) receive(_ int, rows column.Rows) error {
	var deleting column.Selection
	if s.deleteIf != nil {
		var failures []expr.Failure
		deleting, failures = s.deleteIf.Select(s.context(), rows)
		if err := s.reject(CodeExpression, rows, failures); err != nil {
			return err
		}
		s.failed = s.failed[:0]
		for _, failure := range failures {
			s.failed = append(s.failed, failure.Row)
		}
		s.ok = column.Without(s.ok, rows.Sel, s.failed)
		rows.Sel = s.ok
	}
	if len(rows.Sel) == 0 {
		return nil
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
