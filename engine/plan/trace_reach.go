package plan

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
)

// Reaches reports whether the tuples that leave a node are made from any that carry the field.
func (t *Trace) Reaches(node *Node) bool {
	return slices.ContainsFunc(upstreamOf([]*Node{node}), func(earlier *Node) bool { return len(t.In(earlier)) > 0 })
}

// FormulaOf returns the expression on a step's input that gives a field which leaves it, or nil if there is none.
func (n *Node) FormulaOf(field int) *expr.Expr {
	switch lineage := n.Traits.lineageOf(n, field); lineage.Kind {
	case Copied:
		return expr.Column(lineage.Field, n.Schema[field].Type)
	case Computed:
		return lineage.Expr
	default:
		return nil
	}
}

// IsFedBy reports whether the tuples of another node come to this one. The rows of a state that is looked up do not.
func (n *Node) IsFedBy(other *Node) bool {
	isFed := map[*Node]bool{other: true}
	var visit func(*Node) bool
	visit = func(node *Node) bool {
		if _, isKnown := isFed[node]; !isKnown {
			isFed[node] = slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return visit(edge.From) })
		}
		return isFed[node]
	}
	return visit(n)
}
