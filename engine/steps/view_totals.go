package steps

import (
	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// A view whose input only grows aggregates it as persistent_aggregate does. This file has what differs: the operator emits
// each row's old values with its new ones, and a total with no group has its row before any tuple.

// newViewTotals is views.Planner.NewTotals.
func newViewTotals(c *plan.ViewChecker, aggregation *agg.Aggregation, addNode func(plan.Op) *plan.State) {
	op := &Aggregate{Aggregation: aggregation}
	op.State = addNode(op)
	addSets(op.State, func(name string, members *plan.State) *plan.State { return c.AddTable(op.State.Writer, name, members) })
}

// seedView opens the only group of a view's total, if the view is new and the batch has not.
func (s *totalsOperator) seedView() error {
	if s.changes == nil || len(s.keys) > 0 || s.groups.Len() > 0 || s.spilled != nil || s.Progress(plan.Seeded) > 0 {
		return nil
	}
	slots, err := s.cache.Find(s.Ctx(), s.grouper.Encode(column.Rows{Len: 1, Sel: column.All(1)}))
	if err != nil || s.cache.Slots[slots[0]].Exists {
		return err
	}
	s.slots, s.grouper.GroupKeys.Len = append(s.slots, slots[0]), 1
	s.groups.Begin(1)
	return nil
}

// noteOldValues comes just before some rows take a batch. It computes nothing if no one reads the changes, and no value can
// have failed.
func (s *totalsOperator) noteOldValues(slots []int32) {
	s.changes.Reset()
	if len(s.Readers) > 0 || s.cache.KeepsValues() || s.cache.Accumulators.AnyWide(slots) {
		exists := func(row int) bool { return s.cache.Slots[slots[row]].Exists }
		rows, failures := s.valuesOf(slots)
		s.changes.NoteOldValues(rows, failures, exists)
	}
}
