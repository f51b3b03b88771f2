package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
)

// This file says, for plan.Trace, where each op takes the values of its fields from.

// inputField is a field of one of a node's inputs. Unlike a plan.Origin, it tells the two sides of a self-join apart.
type inputField struct{ input, field int }

func (f inputField) of(node *plan.Node) plan.Origin {
	return plan.Origin{Node: node.Inputs[f.input].From, Field: f.field}
}

// copier is every op of this package that has an input.
type copier interface {
	// copies returns the fields of which a field that leaves is a copy. It returns none for one that the op makes.
	copies(field int) []inputField
}

// picked is copier.copies for an op with one input, whose first fields are those at these positions in it.
func picked(positions []int, field int) []inputField {
	if field >= len(positions) {
		return nil
	}
	return []inputField{{0, positions[field]}}
}

// kept is copier.copies for an op that leaves its input's fields in their places.
func (in input) kept(field int) []inputField {
	if field >= in.Width {
		return nil
	}
	return []inputField{{0, field}}
}

func (op *Filter) copies(field int) []inputField    { return op.kept(field) }
func (op *Repeat) copies(field int) []inputField    { return op.kept(field) }
func (op *Unnest) copies(field int) []inputField    { return op.kept(field) }
func (op *Feed) copies(field int) []inputField      { return op.kept(field) }
func (op *Changes) copies(field int) []inputField   { return picked(op.From, field) }
func (op *Mirror) copies(field int) []inputField    { return picked(op.Payload, field) }
func (op *Clock) copies(field int) []inputField     { return picked(op.Payload, field) }
func (op *Sorted) copies(field int) []inputField    { return picked(op.Payload, field) }
func (op *Aggregate) copies(field int) []inputField { return picked(op.Key, field) }
func (op *Result) copies(field int) []inputField    { return picked(op.Fields, field) }

func (op *Extend) copies(field int) []inputField {
	if at := field - op.Width; 0 <= at && at < len(op.Computed) {
		field = op.Width
		if position, isKept := keptColumn(op.Computed[at]); isKept {
			field = position
		}
	}
	return op.kept(field)
}

func (op *Union) copies(field int) (fields []inputField) {
	for input, from := range op.From {
		if from[field] != absent {
			fields = append(fields, inputField{input, from[field]})
		}
	}
	return fields
}

func (op *Join) copies(field int) []inputField {
	for side, described := range op.Sides {
		if field < len(described.Payload) {
			return []inputField{{side, described.Payload[field]}}
		}
		field -= len(described.Payload)
	}
	return nil
}

// equals returns the fields of the other side that a field which leaves is equal to in every row.
func (op *Join) equals(field int) (fields []inputField) {
	own := op.copies(field)
	if own == nil || op.Kind != sql.Inner && op.Kind != sql.Semi {
		return nil
	}
	side := own[0].input
	for i, key := range op.Sides[side].Key {
		if key == own[0].field {
			fields = append(fields, inputField{1 - side, op.Sides[1-side].Key[i]})
		}
	}
	return fields
}

// Equals implements plan.Matcher.
func (op *Join) Equals(node *plan.Node, field int) []plan.Origin {
	return originsAt(node, op.equals(field))
}

// References implements plan.Referrer.
func (op *Join) References(node *plan.Node) (pairs [][2]plan.Origin) {
	for i, key := range op.Sides[0].Key {
		left, right := inputField{0, key}.of(node), inputField{1, op.Sides[1].Key[i]}.of(node)
		pairs = append(pairs, [2]plan.Origin{left, right}, [2]plan.Origin{right, left})
	}
	return pairs
}

// Formula implements plan.Calculator.
func (op *Extend) Formula(field int) *expr.Expr {
	if at := field - op.Width; 0 <= at && at < len(op.Computed) {
		return op.Computed[at]
	}
	return nil
}

func originsAt(node *plan.Node, fields []inputField) (origins []plan.Origin) {
	for _, field := range fields {
		origins = append(origins, field.of(node))
	}
	return origins
}

// Origins implements plan.Tracer, for the ops that make no field of another's values.
func (input) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if len(node.Inputs) == 0 {
		return nil, false
	}
	return originsAt(node, node.Op.(copier).copies(field)), true
}

// Origins implements plan.Tracer.
func (op *Changes) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if op.Kind == plan.ViewRows {
		return op.input.Origins(node, field)
	}
	if position := op.State.Writer.Schema.Find(node.Schema[field].Name); position >= 0 {
		return []plan.Origin{{Node: op.State.Writer, Field: position}}, true
	}
	return nil, false
}

// Origins implements plan.Tracer.
func (op *Extend) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if formula := op.Formula(field); formula != nil {
		return plan.OriginsOf(formula, node.Inputs[0].From)
	}
	return op.input.Origins(node, field)
}

// Origins implements plan.Tracer.
func (op *Unnest) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if field == op.Width {
		origins, _ := plan.OriginsOf(op.Array, node.Inputs[0].From)
		return origins, false
	}
	return op.input.Origins(node, field)
}

// Origins implements plan.Tracer.
func (op *Aggregate) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if op.Summarizes(field) {
		return originsAt(node, op.chosen(field)), false
	}
	return op.input.Origins(node, field)
}

// Summarizes implements plan.Summarizer.
func (op *Aggregate) Summarizes(field int) bool {
	return len(op.Key) <= field && field < len(op.Key)+len(op.Calls)
}

// chosen returns the field among whose values a call chooses, if it does.
func (op *Aggregate) chosen(field int) []inputField {
	call := &op.Calls[field-len(op.Key)]
	if call.ledger != nil {
		return nil
	}
	return picked(op.Bags[call.bag].fields, call.arguments[0])
}

// Origins implements plan.Tracer.
func (op *Window) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	if op.Summarizes(field) {
		return originsAt(node, op.chosen(field)), false
	}
	return op.input.Origins(node, field)
}

// Summarizes implements plan.Summarizer.
func (op *Window) Summarizes(field int) bool {
	return len(op.Payload) <= field && field < len(op.Payload)+len(op.Calls)
}

// chosen returns the fields among whose values a call chooses, if it does.
func (op *Window) chosen(field int) []inputField {
	switch call := &op.Calls[field-len(op.Payload)]; {
	case call.ledger != nil || sql.IsRanking(call.name):
		return nil
	case call.name == "lag":
		return slices.Concat(op.copies(call.arguments[0]), op.copies(call.arguments[1]))
	default:
		return op.copies(call.arguments[0])
	}
}
