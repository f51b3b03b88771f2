package exec

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/spill"
)

// GroupMemory watches the size of the groups that a step makes of a batch, and spills them if they do not fit.
//
// After each vector the step asks TooLarge, and if so calls Spill. From then on it gives its tuples to Add instead of
// folding them. Either way it does its last work inside Finish.
type GroupMemory struct {
	step   *Context
	holder spill.Holder
	// regrouper is nil unless the present batch's groups have been spilled.
	regrouper *spill.Regrouper
}

// NewGroupMemory returns the memory of a step that has no groups yet.
func (c *Context) NewGroupMemory() GroupMemory {
	m := GroupMemory{step: c, holder: c.runtime.Memory.NewHolder()}
	m.holder.Most = c.Options().MaxHeldBytes / 2
	return m
}

// CanSpill reports whether the batch has anywhere to spill to.
func (m *GroupMemory) CanSpill() bool { return m.step.runtime.Memory.CanSpill() }

// TooLarge takes the size of the groups, and reports whether they must be spilled. If they cannot be, it is Context.Hold.
func (m *GroupMemory) TooLarge(bytes int) (bool, error) {
	if !m.CanSpill() {
		return false, m.step.Hold(bytes)
	}
	return m.holder.TooLarge(bytes), nil
}

// IsWorthFreeing reports whether groups of this size should be freed when they are done with. The memory of smaller ones
// is kept for the next batch.
func (m *GroupMemory) IsWorthFreeing(bytes int) bool {
	return int64(bytes) > m.step.runtime.Memory.Ceiling()/8
}

// IsSpilled reports whether the present batch's groups have been spilled.
func (m *GroupMemory) IsSpilled() bool { return m.regrouper != nil }

// Spill moves the groups out of memory. It fills in the grouping's Holder and CheckSize.
func (m *GroupMemory) Spill(grouping spill.Grouping) (err error) {
	grouping.Holder, grouping.CheckSize = &m.holder, m.step.CheckHeld
	m.regrouper, err = m.step.runtime.Memory.Regroup(grouping)
	return err
}

// NewSorter returns a sorter for what the step unloads from its groups.
func (m *GroupMemory) NewSorter() *spill.Sorter { return m.step.NewSorter() }

// Add takes tuples for groups that have been spilled.
func (m *GroupMemory) Add(tuples column.Rows) error { return m.regrouper.Add(tuples) }

// Finish calls visit with all of the batch's groups in the step's table. If they have been spilled it does so several
// times, with the next few each time, and with the numbers by which spill.Unloader knew them.
func (m *GroupMemory) Finish(visit func(firsts []int64) error) (err error) {
	if m.regrouper == nil {
		err = visit(nil)
	} else {
		err = m.regrouper.Finish(visit)
	}
	m.regrouper = nil
	m.holder.Set(0)
	return err
}
