package engine

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// topStep gathers tuples, and prunes them to each group's best whenever they have doubled.
type topStep struct {
	*site
	op      *plan.Top
	grouper *grouper
	// Among tuples of one group that tie, the earlier one stands first in candidates.
	candidates, spare *column.Table
	groups            []int32
	pruneAt           int
}

func newTopStep(s *site, op *plan.Top) *topStep {
	live := s.flow.live.input[s.node.ID][0]
	return &topStep{
		site: s, op: op, grouper: newGrouper(column.Pick(s.node.Schema, op.Key), op.Key),
		candidates: newLiveTable(s.node.Schema, live), spare: newLiveTable(s.node.Schema, live),
	}
}

func (s *topStep) start() error {
	s.grouper.reset()
	s.candidates.Reset()
	s.groups, s.pruneAt = s.groups[:0], s.vectorSize()
	return nil
}

func (s *topStep) receive(_ int, rows column.Rows) error {
	s.grouper.assign(rows)
	s.candidates.Append(rows)
	for _, row := range rows.Sel {
		s.groups = append(s.groups, s.grouper.groupOf[row])
	}
	if s.candidates.Len >= s.pruneAt {
		s.prune()
	}
	return s.hold(s.candidates.Size())
}

// prune leaves each group's first tuples, by group and then in order.
func (s *topStep) prune() {
	order, cols := countFrom(nil, 0, s.candidates.Len), s.candidates.Cols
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
	s.candidates, s.spare, s.groups, s.pruneAt = s.spare, s.candidates, groups, 2*len(kept)+s.vectorSize()
}

func (s *topStep) finish() error {
	s.prune()
	return feedTable(s.candidates, 0, s.candidates.Len, s.vectorSize(), s.emit)
}
