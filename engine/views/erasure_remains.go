package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// Remains says what an erasure cannot take out of a view, or out of those that it is built on. A rebuild does.
type Remains struct {
	// IncludesTuples says that the view may go on including erased tuples, since it has stored them without the field.
	IncludesTuples bool
	// KeepsValue says that its tables may keep the value itself. That takes a column in which erased events cannot be told
	// from rows that stay and can change, such as lower(customer) of a union of events and a keyed source.
	KeepsValue bool
}

// RemainsIn works from the plan alone, so it tells what may remain, whatever the data.
func RemainsIn(view *plan.View, e *exec.Erasure) Remains {
	f := remainsFinder{erasurePlan: newErasurePlan(e), tuples: map[*plan.Node][]marking{}}
	f.tuplesOf(view.State.Writer)
	return f.Remains
}

// marking stands for some erased tuples that a node has emitted, in any form, and does not withdraw. It has the fields in
// which all of them have the value, and so is empty once nothing tells them from others.
type marking []int

type remainsFinder struct {
	*erasurePlan
	Remains
	tuples map[*plan.Node][]marking
}

// tuplesOf also notes what remains in the node and all before it.
func (f *remainsFinder) tuplesOf(node *plan.Node) []marking {
	all, isKnown := f.tuples[node]
	if isKnown {
		return all
	}
	switch op := node.Op.(type) {
	case *plan.Spout:
		for _, field := range f.In(node) {
			all = append(all, marking{field})
		}
	case *Changes:
		if op.Kind != plan.ViewRows {
			all = f.tuplesOfState(node, op)
		}
	}
	for input, edge := range node.Inputs {
		for _, marked := range f.tuplesOf(edge.From) {
			passed, isPassed := f.pass(node, input, marked)
			if isPassed && !slices.ContainsFunc(all, func(known marking) bool { return slices.Equal(known, passed) }) {
				all = append(all, passed)
			}
		}
		f.noteKeptValue(node, input)
	}
	f.tuples[node] = all
	return all
}

// tuplesOfState is for the changes of a keyed source, or of a step's state.
func (f *remainsFinder) tuplesOfState(node *plan.Node, op *Changes) (all []marking) {
	writer, owners := op.State.Writer, f.OwnersIn(op.State)
	for _, marked := range f.tuplesOf(writer) {
		isOwner := func(field int) bool {
			return slices.Contains(owners, op.State.Fields().Find(writer.Schema[field].Name))
		}
		f.IncludesTuples = f.IncludesTuples || !slices.ContainsFunc(marked, isOwner)
		if op.hasFinalRows() {
			all = append(all, copiesOf(node, writer, marked))
		}
	}
	return all
}

// pass returns what a node emits of some tuples of an input, unless it withdraws that.
func (f *remainsFinder) pass(node *plan.Node, input int, marked marking) (passed marking, isPassed bool) {
	from := node.Inputs[input].From
	op, isOwn := node.Op.(copier)
	switch {
	case !node.IsForViews():
		return copiesOf(node, from, marked), true
	case !isOwn:
		isKey := func(field int) bool { return slices.Contains(node.Traits.Aggregation.Key, field) }
		f.IncludesTuples = f.IncludesTuples || !slices.ContainsFunc(marked, isKey)
		return nil, false
	}
	if op, stores := op.(storer); stores {
		removing := slices.DeleteFunc(slices.Clone(marked), func(field int) bool {
			return !slices.Contains(op.stored(input), field) || !f.removesBy(plan.Origin{Node: from, Field: field})
		})
		f.IncludesTuples = f.IncludesTuples || len(removing) == 0
		if !slices.ContainsFunc(removing, func(field int) bool { return op.forgets(inputField{input, field}) }) {
			return nil, false
		}
	}
	for field := range node.Schema {
		same := op.copies(field)
		if join, ok := op.(*Join); ok {
			same = append(same, join.equals(field)...)
		}
		if slices.ContainsFunc(same, func(s inputField) bool { return s.input == input && slices.Contains(marked, s.field) }) {
			passed = append(passed, field)
		}
	}
	return passed, true
}

// copiesOf returns the fields of a node that are copies of some of another's.
func copiesOf(node, from *plan.Node, marked marking) (copies marking) {
	isMarked := func(origin plan.Origin) bool { return origin.Node == from && slices.Contains(marked, origin.Field) }
	for field := range node.Schema {
		if origins, isCopy := node.Origins(field); isCopy && slices.ContainsFunc(origins, isMarked) {
			copies = append(copies, field)
		}
	}
	return copies
}

func (f *remainsFinder) noteKeptValue(node *plan.Node, input int) {
	op, stores := node.Op.(storer)
	if !stores || len(f.tuplesOf(node.Inputs[input].From)) == 0 {
		return
	}
	for _, field := range searchedBy(op, input) {
		origin := inputField{input, field}.of(node)
		f.KeepsValue = f.KeepsValue || f.IsCarrier(origin) && f.leftIn(origin) == abandoned|living
	}
}
