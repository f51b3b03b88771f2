package steps

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
	"github.com/tine-stream/tine/engine/topology"
)

// topStep keeps the first N tuples. A name in By that starts with - descends.
type topStep struct {
	N  int
	By []topology.Name
}

func (s *topStep) Form() topology.Form {
	return topology.Object(
		topology.Required("n", "How many tuples to keep.", topology.Count(&s.N, math.MaxInt32)),
		topology.Required("by", "The fields to order by. Write -FIELD to descend.", topology.References(&s.By).AtLeast(1, "one field")),
	)
}

func (s *topStep) Declare() plan.Declaration {
	return plan.Declaration{TakesGroups: true}
}

func (s *topStep) Check(c *plan.Checker) plan.Tuples {
	key, _ := c.GroupKey()
	names, by := slices.Clone(s.By), make([]column.Order, len(s.By))
	for i, name := range names {
		if rest, minus := strings.CutPrefix(name.Text, "-"); minus && rest != "" && c.Input().Find(name.Text) < 0 {
			names[i].Text, by[i].Descending = rest, true
		}
	}
	positions, fields := c.Pick(names)
	for i, field := range fields {
		by[i].Field = positions[i]
		if !field.Type.HasOrder() {
			c.Report(names[i].At, "the field %q is %s, which has no order", field.Name, field.Type)
		}
	}
	return c.PassOn(&Top{Key: key, N: s.N, By: by}, plan.Gather(key, plan.Global))
}

// Top keeps the first N tuples of each group, or of the batch if Key is empty.
type Top struct {
	Key []int
	N   int
	By  []column.Order
}

// Traits implements plan.Op.
func (op *Top) Traits(*plan.Node) plan.Traits {
	return plan.Traits{Kind: plan.ReducesBatch, MayDrop: true}
}

// Reads implements plan.Op.
func (op *Top) Reads(r *plan.Reads) {
	r.PassedOn()
	r.Fields(op.Key...)
	for _, term := range op.By {
		r.Fields(term.Field)
	}
}

// topOperator gathers tuples, and prunes them to each group's best whenever they have doubled.
type topOperator struct {
	*exec.Context
	op      *Top
	grouper *exec.Grouper
	// Among tuples of one group that tie, the earlier one stands first in candidates.
	candidates, spare *column.Table
	groups            []int32
	pruneAt           int
	memory            exec.GroupMemory
	cols              []*column.Vector
}

// NewOperator implements exec.Op.
func (op *Top) NewOperator(c *exec.Context) exec.Operator {
	live := c.LiveInput(0)
	return &topOperator{
		Context: c, op: op, memory: c.NewGroupMemory(), pruneAt: c.VectorSize(), grouper: exec.NewGrouper(column.Pick(c.Node.Schema, op.Key), op.Key),
		candidates: exec.NewLiveTable(c.Node.Schema, live), spare: exec.NewLiveTable(c.Node.Schema, live),
	}
}

func (s *topOperator) Receive(_ int, rows column.Rows) error {
	if s.memory.IsSpilled() {
		s.cols = exec.OnlyLive(s.cols, rows.Cols, s.LiveInput(0))
		return s.memory.Add(column.Rows{Cols: s.cols, Len: rows.Len, Sel: rows.Sel})
	}
	s.gather(rows)
	tooLarge, err := s.memory.TooLarge(s.Size())
	if !tooLarge {
		return err
	}
	return s.memory.Spill(spill.Grouping{Groups: s, Len: s.grouper.GroupKeys.Len, TupleKey: s.op.Key, SavedKey: s.op.Key, VectorSize: s.VectorSize()})
}

func (s *topOperator) gather(rows column.Rows) {
	s.grouper.Assign(rows)
	s.candidates.Append(rows)
	for _, row := range rows.Sel {
		s.groups = append(s.groups, s.grouper.GroupOf[row])
	}
	if s.candidates.Len >= s.pruneAt {
		s.prune()
	}
}

// Size and the next four methods make the operator a spill.Groups. A group is saved as its best tuples.
func (s *topOperator) Size() int { return s.candidates.Size() + 4*len(s.groups) + s.grouper.Size() }

func (s *topOperator) Clear() {
	if s.memory.IsWorthFreeing(s.Size()) {
		s.grouper.Free()
		s.candidates, s.spare = exec.NewLiveTable(s.Node.Schema, s.LiveInput(0)), exec.NewLiveTable(s.Node.Schema, s.LiveInput(0))
		s.groups = nil
	}
	s.grouper.Reset()
	s.candidates.Reset()
	s.spare.Reset()
	s.groups, s.pruneAt = s.groups[:0], s.VectorSize()
}

func (s *topOperator) Fold(tuples column.Rows) ([]int32, error) {
	s.gather(tuples)
	return s.grouper.Opened, nil
}

func (s *topOperator) Restore(tuples column.Rows) ([]int32, error) { return s.Fold(tuples) }

func (s *topOperator) Save(yield func(rows column.Rows, groups []int32) error) error {
	s.prune()
	groups := s.groups
	return exec.EmitTable(s.candidates, 0, s.candidates.Len, s.VectorSize(), func(rows column.Rows) error {
		some := groups[:rows.Len]
		groups = groups[rows.Len:]
		return yield(rows, some)
	})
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
	defer s.Clear()
	return s.memory.Finish(func([]int64) error {
		s.prune()
		return exec.EmitTable(s.candidates, 0, s.candidates.Len, s.VectorSize(), s.Emit)
	})
}
