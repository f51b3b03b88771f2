package steps

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// topOperator gathers tuples, and prunes them to each group's best whenever they have doubled.
type topOperator struct {
	*exec.Context
	op      *plan.Top
	grouper *exec.Grouper
	// Among tuples of one group that tie, the earlier one stands first in candidates.
	candidates, spare *column.Table
	groups            []int32
	pruneAt           int
}

func newTopOperator(s *exec.Context, op *plan.Top) *topOperator {
	live := s.LiveInput(0)
	return &topOperator{
		Context: s, op: op, grouper: exec.NewGrouper(column.Pick(s.Node.Schema, op.Key), op.Key),
		candidates: exec.NewLiveTable(s.Node.Schema, live), spare: exec.NewLiveTable(s.Node.Schema, live),
	}
}

func (s *topOperator) Start() error {
	s.grouper.Reset()
	s.candidates.Reset()
	s.groups, s.pruneAt = s.groups[:0], s.VectorSize()
	return nil
}

func (s *topOperator) Receive(_ int, rows column.Rows) error {
	s.grouper.Assign(rows)
	s.candidates.Append(rows)
	for _, row := range rows.Sel {
		s.groups = append(s.groups, s.grouper.GroupOf[row])
	}
	if s.candidates.Len >= s.pruneAt {
		s.prune()
	}
	return s.Hold(s.candidates.Size())
}

// prune leaves each group's first tuples, by group and then in order.
func (s *topOperator) prune() {
	order, cols := exec.CountFrom(nil, 0, s.candidates.Len), s.candidates.Cols
	slices.SortFunc(order, func(a, b int32) int {
		if s.groups[a] != s.groups[b] {
			return cmp.Compare(s.groups[a], s.groups[b])
		}
		return cmp.Or(column.CompareRows(s.op.By, cols, int(a), cols, int(b)), cmp.Compare(a, b))
	})
	var kept, groups []int32
	for i, row := range order {
		if i < s.op.N || s.groups[order[i-s.op.N]] != s.groups[row] {
			kept, groups = append(kept, row), append(groups, s.groups[row])
		}
	}
	s.spare.Reset()
	s.spare.Append(column.Rows{Cols: cols, Sel: kept})
	s.candidates, s.spare, s.groups, s.pruneAt = s.spare, s.candidates, groups, 2*len(kept)+s.VectorSize()
}

func (s *topOperator) Finish() error {
	s.prune()
	return exec.EmitTable(s.candidates, 0, s.candidates.Len, s.VectorSize(), s.Emit)
}
