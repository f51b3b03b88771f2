package plan

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
)

// Referrer is an Op that finds rows by fields of its tuples, as a lookup or a join does.
type Referrer interface {
	// References returns pairs of a field and one that it is compared with.
	References(node *Node) [][2]Origin
}

// followReferences makes a carrier of the only key of a keyed source, if a carrier is looked up in it or joined to it. The row
// of customers whose id is a tuple's customer is that customer's own. Another field that is joined, such as a referrer, is not.
func (t *Trace) followReferences(p *Plan, earlier map[Origin][]Origin) {
	keys := &Trace{carries: map[Origin]bool{}}
	for _, node := range p.Streams.Nodes {
		op, refers := node.Op.(Referrer)
		if !refers {
			continue
		}
		for _, pair := range op.References(node) {
			if key, isKey := onlyKeyBehind(pair[1]); isKey && t.carries[pair[0]] {
				keys.carries[key] = true
			}
		}
	}
	keys.spread(earlier)
	for key := range keys.carries {
		t.carries[key] = true
	}
}

// onlyKeyBehind returns the only key of a keyed source, if a field is a copy of one.
func onlyKeyBehind(field Origin) (key Origin, found bool) {
	for {
		if state := field.Node.Traits.VersionsOf; state != nil && state.IsOfSource() && state.Writer == field.Node {
			return field, state.KeyCount == 1 && field.Field == 0
		}
		origins, isCopy := field.Node.Origins(field.Field)
		if !isCopy || len(origins) != 1 {
			return key, false
		}
		field = origins[0]
	}
}

// Upstream returns the node, and all that its results depend on, by way of lookups too.
func (n *Node) Upstream() []*Node { return upstreamOf([]*Node{n}) }

// Calculator is an Op whose Traits.Lineage does not show its expressions.
type Calculator interface {
	// Formula is Node.Formula.
	Formula(field int) *expr.Expr
}

// Formula returns the expression on the node's input that computes a field which leaves it, or nil if there is none.
func (n *Node) Formula(field int) *expr.Expr {
	if op, ok := n.Op.(Calculator); ok {
		return op.Formula(field)
	}
	return n.Traits.lineageOf(n, field).Expr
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
