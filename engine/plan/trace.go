package plan

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/expr"
)

// Trace says where the values of one field are in a plan, for an erasure. A field **carries** them if it has the name, if
// one with the name is a copy of it, or if its value can be that of another carrier.
//
// Nothing else that is computed from the field carries it. The first letter of a customer's name may be shared with other
// customers, and so may an id modulo 10, so removing such rows would lose their data too.
type Trace struct {
	// Field is the name that was asked for.
	Field   string
	carries map[Origin]bool
	// summaries has the carriers that say nothing of whose their row is, such as max(customer) and its copies.
	summaries map[Origin]bool
}

// Origin is a field of the tuples that leave a node.
type Origin struct {
	Node  *Node
	Field int
}

// Tracer is an Op that takes values from where its Traits.Lineage does not show.
type Tracer interface {
	// Origins returns the fields whose values a field that leaves the node can have, or have among its elements. isCopy says
	// that it always has one of theirs, and that they stand for the same thing, as a field does that is only renamed.
	Origins(node *Node, field int) (origins []Origin, isCopy bool)
}

// Matcher is a Tracer that emits only tuples in which some fields of its inputs are equal, as an inner join does.
type Matcher interface {
	// Equals returns the fields that one which leaves the node is equal to, besides its origins. It carries the value if one
	// of them does, but does not make them carriers. See Referrer for what does.
	Equals(node *Node, field int) []Origin
}

// Summarizer is a Tracer that gives a tuple fields which are made from other tuples, as aggregates are.
type Summarizer interface {
	// Summarizes reports whether a field that leaves is one of those.
	Summarizes(field int) bool
}

// Trace follows the fields that have this name, in any case.
func (p *Plan) Trace(field string) *Trace {
	t := &Trace{Field: field, carries: map[Origin]bool{}, summaries: map[Origin]bool{}}
	earlier, later := map[Origin][]Origin{}, map[Origin][]Origin{}
	for _, node := range p.Streams.Nodes {
		for position, each := range node.Schema {
			here := Origin{node, position}
			if t.IsNamed(each.Name) {
				t.carries[here] = true
			}
			for _, origin := range node.valuesFrom(position) {
				later[origin] = append(later[origin], here)
			}
			if origins, isCopy := node.Origins(position); isCopy {
				earlier[here] = origins
			}
		}
	}
	t.spread(earlier)
	t.spread(later)
	t.followReferences(p, earlier)
	t.spread(later)
	for _, node := range p.Streams.Nodes {
		for _, field := range t.In(node) {
			t.summaries[Origin{node, field}] = t.isSummary(node, field)
		}
	}
	return t
}

// isSummary is for a carrier, once the nodes before its own are done.
func (t *Trace) isSummary(node *Node, field int) bool {
	if op, ok := node.Op.(Summarizer); ok && op.Summarizes(field) {
		return true
	}
	carriers := slices.DeleteFunc(node.valuesFrom(field), func(origin Origin) bool { return !t.carries[origin] })
	return len(carriers) > 0 && !slices.ContainsFunc(carriers, func(origin Origin) bool { return !t.summaries[origin] })
}

// valuesFrom returns all the fields whose values one that leaves the node can have.
func (n *Node) valuesFrom(field int) []Origin {
	origins, _ := n.Origins(field)
	if op, ok := n.Op.(Matcher); ok {
		origins = append(origins, op.Equals(n, field)...)
	}
	return origins
}

func (t *Trace) spread(links map[Origin][]Origin) {
	var pending []Origin
	for carrier := range t.carries {
		pending = append(pending, carrier)
	}
	for ; len(pending) > 0; pending = pending[1:] {
		for _, linked := range links[pending[0]] {
			if !t.carries[linked] {
				t.carries[linked], pending = true, append(pending, linked)
			}
		}
	}
}

// Origins is Tracer.Origins for a node with any op.
func (n *Node) Origins(field int) (origins []Origin, isCopy bool) {
	if tracer, ok := n.Op.(Tracer); ok {
		return tracer.Origins(n, field)
	}
	return n.OriginsByLineage(field)
}

// OriginsByLineage is Tracer.Origins for a field of which the node's traits tell all.
func (n *Node) OriginsByLineage(field int) (origins []Origin, isCopy bool) {
	switch lineage := n.Traits.lineageOf(n, field); {
	case n.Traits.Kind == MergesInputs:
		for _, edge := range n.Inputs {
			origins = append(origins, Origin{edge.From, field})
		}
		return origins, true
	case lineage.Kind == Copied || lineage.Kind == Regrouped:
		return []Origin{{n.Inputs[lineage.Input].From, lineage.Field}}, true
	case lineage.Kind == Computed:
		return OriginsOf(lineage.Expr, n.Inputs[0].From)
	default:
		return nil, false
	}
}

// keepsValue has the functions whose result is their first argument, if need be in another type or spelling.
var keepsValue = []string{"cast", "lower", "upper", "btrim", "ltrim", "rtrim"}

// OriginsOf is Tracer.Origins for an expression on the tuples that leave a node.
func OriginsOf(e *expr.Expr, input *Node) (origins []Origin, isCopy bool) {
	switch part := e.Outermost(); {
	case part.Form == expr.FormColumn:
		return []Origin{{input, part.Position}}, true
	case part.Form == expr.FormCall && slices.Contains(keepsValue, part.Name):
		origins, isCopy = OriginsOf(part.Args[0], input)
		return origins, isCopy && part.Name == "cast"
	}
	for _, alternative := range Alternatives(e) {
		more, _ := OriginsOf(alternative, input)
		origins = append(origins, more...)
	}
	return origins, false
}

// Alternatives returns the parts of an expression that gives the value of one of them, or null. For any other it returns nil.
func Alternatives(e *expr.Expr) (alternatives []*expr.Expr) {
	switch part := e.Outermost(); {
	case part.Form == expr.FormCall && part.Name == "nullif":
		return part.Args[:1]
	case part.Form == expr.FormCoalesce:
		return part.Args
	case part.Form == expr.FormBind:
		return part.Args[1:]
	case part.Form == expr.FormCase:
		for i, arg := range part.Args {
			if i%2 == 1 || i == len(part.Args)-1 {
				alternatives = append(alternatives, arg)
			}
		}
	}
	return alternatives
}

// IsCarrier reports whether a field carries the value.
func (t *Trace) IsCarrier(field Origin) bool { return t.carries[field] }

// IsSummary reports whether a carrier is made from other tuples than its own, as max(customer) is.
func (t *Trace) IsSummary(field Origin) bool { return t.summaries[field] }

// IsNamed reports whether this is the field's name.
func (t *Trace) IsNamed(name string) bool { return strings.EqualFold(name, t.Field) }

// In returns the positions of the carriers among the fields that leave a node.
func (t *Trace) In(node *Node) (fields []int) {
	for field := range node.Schema {
		if t.carries[Origin{node, field}] {
			fields = append(fields, field)
		}
	}
	return fields
}

// Carries reports whether an expression on the tuples that leave a node can give the value of a carrier.
func (t *Trace) Carries(e *expr.Expr, input *Node) bool {
	origins, _ := OriginsOf(e, input)
	return slices.ContainsFunc(origins, func(origin Origin) bool { return t.carries[origin] })
}

// NamesIn returns the names of the carriers that leave a node.
func (t *Trace) NamesIn(node *Node) (names []string) {
	for _, field := range t.In(node) {
		names = append(names, node.Schema[field].Name)
	}
	return names
}

// InState returns the positions of the carriers by which a state's rows belong to a value. The values of an aggregation are
// not among them: last(customer) does not make a day's total that customer's.
func (t *Trace) InState(state *State) (fields []int) {
	own, names := state.Fields(), t.NamesIn(state.Writer)
	// A step's row is the value's all the same if it stores such a value in its key, or under the field's own name.
	names = slices.DeleteFunc(names, func(name string) bool {
		isOwn := state.View == nil && (t.IsNamed(name) || own.Find(name) < state.KeyCount)
		return t.summaries[Origin{state.Writer, state.Writer.Schema.Find(name)}] && (state.IsView() || state.View == nil && !isOwn)
	})
	if state.Aggregation != nil {
		own = own[:state.KeyCount]
	}
	for position, field := range own {
		if field.Name != "" && slices.Contains(names, field.Name) {
			fields = append(fields, position)
		}
	}
	return fields
}
