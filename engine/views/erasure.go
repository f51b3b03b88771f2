package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// An erasure reaches a view in two ways. Rows that leave a keyed source or a state are withdrawn, as always. But nothing
// withdraws an event, so each operator also searches what it stores, when it finishes. It removes the rows that have the
// value in a carrier, and withdraws what it has made of them if its output has weights.
//
// It may remove only rows that its input will never withdraw, or it would later be asked for one that it no longer has. And a
// stored row does not say where it came from. So this file works out from the plan which fields are safe to search.

// leftovers describes the rows that a node has emitted with the value in some field, and has not withdrawn by the end of the
// erasure's batch. It is 0 if there are none.
type leftovers uint8

const (
	// abandoned rows will never be withdrawn. They come from events, or from a keyed source's final rows.
	abandoned leftovers = 1 << iota
	// living rows may be withdrawn later. They come from rows that stay, such as one in which only lower(customer) is the value.
	living
)

// erasurePlan says what one erasure finds at each node.
type erasurePlan struct {
	*exec.Erasure
	known map[plan.Origin]leftovers
}

func newErasurePlan(e *exec.Erasure) *erasurePlan {
	return &erasurePlan{Erasure: e, known: map[plan.Origin]leftovers{}}
}

// removesBy reports whether an operator that stores a field of its input removes the rows in which that is the value.
func (p *erasurePlan) removesBy(field plan.Origin) bool {
	return p.IsCarrier(field) && p.leftIn(field) == abandoned
}

func (p *erasurePlan) leftIn(field plan.Origin) leftovers {
	left, isKnown := p.known[field]
	if !isKnown {
		left = p.workOut(field.Node, field.Field)
		p.known[field] = left
	}
	return left
}

func hasWeights(node *plan.Node) bool {
	return node.IsForViews() && len(node.Schema) > 0 && node.Schema[len(node.Schema)-1] == weightField
}

func (p *erasurePlan) workOut(node *plan.Node, field int) leftovers {
	switch {
	case !p.Value.Fits(node.Schema[field].Type):
		return 0
	case !hasWeights(node):
		return abandoned
	}
	switch op := node.Op.(type) {
	case *Changes:
		if op.Kind != plan.ViewRows {
			return p.leftInState(op, node.Schema[field].Name)
		}
	case *Extend:
		if field >= op.Width {
			return p.leftInResultOf(op.Computed[field-op.Width], node.Inputs[0].From)
		}
	case *Unnest:
		if field == op.Width {
			return p.leftInResultOf(op.Array, node.Inputs[0].From)
		}
	case *Join:
		if slices.ContainsFunc(op.equals(field), func(key inputField) bool { return p.leftAfter(node, key) == 0 }) {
			return 0
		}
	case *Aggregate:
		if op.Summarizes(field) {
			return p.leftInCall(node, op.Calls[field-len(op.Key)].name, op.chosen(field))
		}
	case *Window:
		if op.Summarizes(field) {
			return p.leftInCall(node, op.Calls[field-len(op.Payload)].name, op.chosen(field))
		}
	}
	if op, ok := node.Op.(copier); ok {
		return p.leftAfterAll(node, op.copies(field))
	}
	// Totals remove the groups that have the value in a carrier.
	if key := node.Traits.Aggregation.Key; field < len(key) && p.IsCarrier(plan.Origin{Node: node, Field: field}) {
		return 0
	}
	return living
}

// leftInState is for a field of a keyed source, or of a step's state.
func (p *erasurePlan) leftInState(op *Changes, name string) leftovers {
	switch {
	case !slices.Contains(p.OwnersIn(op.State), op.State.Fields().Find(name)):
		return living
	case op.hasFinalRows():
		return abandoned
	default:
		return 0
	}
}

// hasFinalRows reports whether the views may have rows that the state no longer has.
func (op *Changes) hasFinalRows() bool { return op.Kind == plan.SourceRows && op.State.TTL > 0 }

// leftInCall is for the result of an aggregate or a window function.
func (p *erasurePlan) leftInCall(node *plan.Node, name string, chosen []inputField) leftovers {
	if name == "string_agg" || name == "percentile_cont" {
		return living // These can make the value of others.
	}
	return p.leftAfterAll(node, chosen)
}

// leftAfterAll is for a field that takes its values from these. With none, it is computed, and can have any value.
func (p *erasurePlan) leftAfterAll(node *plan.Node, fields []inputField) (left leftovers) {
	if len(fields) == 0 {
		return living
	}
	for _, field := range fields {
		left |= p.leftAfter(node, field)
	}
	return left
}

// leftAfter returns what a node makes of the leftovers in a field of its input.
func (p *erasurePlan) leftAfter(node *plan.Node, field inputField) leftovers {
	origin := field.of(node)
	left := p.leftIn(origin)
	op, stores := node.Op.(storer)
	switch {
	case !stores || left == 0:
		return left
	case !p.removesBy(origin):
		return left | living
	case op.forgets(field):
		return abandoned
	default:
		return 0
	}
}

// leftInResultOf is for an expression on the rows that leave a node.
func (p *erasurePlan) leftInResultOf(e *expr.Expr, input *plan.Node) (left leftovers) {
	if position, isKept := keptColumn(e); isKept && p.Value.Fits(input.Schema[position].Type) {
		return p.leftIn(plan.Origin{Node: input, Field: position})
	}
	if part := e.Outermost(); part.Form == expr.FormConstant && !p.Value.IsAt(part.Value, 0) {
		return 0
	}
	alternatives := plan.Alternatives(e)
	for _, alternative := range alternatives {
		left |= p.leftInResultOf(alternative, input)
	}
	if alternatives != nil {
		return left
	}
	origins, _ := plan.OriginsOf(e, input)
	for _, origin := range origins {
		left |= p.leftIn(origin)
	}
	return left | living
}

// keptColumn returns the field that an expression gives, if need be as another type in which no two of its values are equal.
func keptColumn(e *expr.Expr) (position int, ok bool) {
	if part := e.Outermost(); part.Name == "cast" && part.Precision == 0 {
		from, to := part.Args[0].Type(), e.Type()
		if from == to || from.Is(column.Int) && (to.Is(column.Decimal) || to.Is(column.Text)) {
			return keptColumn(part.Args[0])
		}
	}
	return e.AsColumn()
}

// storer is an op that stores rows, and searches them in an erasure.
type storer interface {
	// stored returns the fields of an input by which it can find a row, and take back all that the row has added.
	stored(input int) []int
	// forgets reports whether it may have emitted rows with some value in this field that it cannot withdraw.
	forgets(field inputField) bool
}

func (op *Sorted) stored(int) []int {
	return slices.Concat(op.Partition, fieldsOf(op.Order), op.Payload)
}
func (op *Clock) stored(int) []int  { return append([]int{op.Value}, op.Payload...) }
func (op *Result) stored(int) []int { return op.Fields }

func (op *Aggregate) stored(int) []int { return op.Key }

func (op *Join) stored(side int) []int {
	return slices.Concat(op.Sides[side].Key, op.Sides[side].Payload)
}

func (*Sorted) forgets(inputField) bool       { return false }
func (op *Aggregate) forgets(inputField) bool { return op.Grows }
func (op *Result) forgets(inputField) bool    { return !op.IsWeighted }
func (op *Clock) forgets(inputField) bool     { return !op.KeepsAhead || op.Always != absent }

// A row with a null in its key is shown alone, and is not stored.
func (op *Join) forgets(f inputField) bool {
	isOther := func(key int) bool { return key != f.field }
	return !op.IsWeighted || op.showsAlone(f.input, false) && slices.ContainsFunc(op.Sides[f.input].Key, isOther)
}
