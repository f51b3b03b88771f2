package plan

import (
	"time"

	"github.com/tine-stream/tine/engine/expr"
)

// Lineage says where one field of an op's output comes from.
type Lineage struct {
	Kind LineageKind
	// Field is the position of a Copied or Regrouped field in the input, and Input says which input has a Regrouped one.
	Input, Field int
	// Expr gives a Computed field.
	Expr *expr.Expr
	// From has the fields of the inputs that a Derived or Regrouped field may depend on.
	From []int
	// Zone, unless nil, is the zone of a Derived or Regrouped field that is a local timestamp.
	Zone *time.Location
	// TotalOf, unless nil, is the state whose running totals a Derived field has.
	TotalOf *State
}

// LineageKind says how closely a field can be followed back to the input.
type LineageKind int

const (
	// Derived is a field that depends on some of the input's in a way that the planner cannot follow.
	Derived LineageKind = iota
	// Copied is a field of the tuple that came in.
	Copied
	// Computed is the result of an expression on the tuple that came in.
	Computed
	// Regrouped has the value of a field of an input, in a tuple that is made from several: a group's key, or a side of a join.
	Regrouped
)

// CopyOf is the lineage of a field that is the input's field at this position.
func CopyOf(field int) Lineage { return Lineage{Kind: Copied, Field: field} }

// ComputedBy is the lineage of a field that an expression gives.
func ComputedBy(e *expr.Expr) Lineage {
	if field, isCopy := e.AsColumn(); isCopy {
		return CopyOf(field)
	}
	return Lineage{Kind: Computed, Expr: e}
}

// Appended is the Traits.Lineage of a node that keeps its input's fields, and appends others that depend on those in from.
func Appended(node *Node, from []int) func(field int) Lineage {
	width := len(node.Inputs[0].From.Schema)
	return func(field int) Lineage {
		if field < width {
			return CopyOf(field)
		}
		return Lineage{From: from}
	}
}

// lineageOf returns where a field that leaves the node comes from, by the traits of its op.
func (t *Traits) lineageOf(node *Node, field int) Lineage {
	switch {
	case t.Lineage != nil:
		return t.Lineage(field)
	case len(node.Inputs) == 0:
		return Lineage{}
	case field < len(node.Inputs[0].From.Schema):
		return CopyOf(field)
	default:
		return Lineage{From: PositionsExcept(node.Inputs[0].From.Schema, nil)}
	}
}

// sources returns the fields of the input that the field may depend on.
func (l Lineage) sources() []int {
	switch l.Kind {
	case Copied:
		return []int{l.Field}
	case Computed:
		return l.Expr.Columns()
	default:
		return l.From
	}
}

// inputField returns the field of a node's input that this field of its output is a copy of, if it is one.
func inputField(node *Node, field int) (source int, copied bool) {
	lineage := node.Traits.lineageOf(node, field)
	return lineage.Field, lineage.Kind == Copied
}

// inputFields returns the fields of a node's input that these fields of its output are copies of, if they all are.
func inputFields(node *Node, fields []int) ([]int, bool) {
	sources := make([]int, len(fields))
	for i, field := range fields {
		source, copied := inputField(node, field)
		if !copied {
			return nil, false
		}
		sources[i] = source
	}
	return sources, true
}

// zoneOf returns the zone of a local timestamp in a node's output, or nil if it is an instant or its zone is not known.
func zoneOf(node *Node, field int) *time.Location {
	if field < 0 || !node.Schema[field].Type.Local {
		return nil
	}
	inInput := func(field int) *time.Location { return zoneOf(node.Inputs[0].From, field) }
	traits := node.Op.Traits(node) // Steps ask while they are checked, when Node.Traits is not set yet.
	switch lineage := traits.lineageOf(node, field); lineage.Kind {
	case Copied:
		return inInput(lineage.Field)
	case Computed:
		return lineage.Expr.Zone(inInput)
	default:
		return lineage.Zone
	}
}
