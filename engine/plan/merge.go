package plan

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

func (f *flowBuilder) addMerge(s *stream, inputs []*Node) tuples {
	names, schema := s.doc.Merge, slices.Clone(inputs[0].Schema)
	orders, aligned := map[string]int{}, true
	for i, input := range inputs {
		if f.effort += len(input.Schema); f.isExhausted() {
			return f.addLost(s.name.At)
		}
		fields := input.Schema.Names()
		set := strings.Join(slices.Sorted(slices.Values(fields)), "\x00")
		first, seen := orders[set]
		switch {
		case len(fields) != len(schema):
			aligned = false
			f.faults.Add(names[i].At, "merge matches fields by position, but %q has %s and %q has %s",
				names[0].Text, listFields(schema), names[i].Text, listFields(input.Schema))
		case seen && !slices.Equal(fields, inputs[first].Schema.Names()):
			aligned = false
			f.faults.Add(names[i].At, "the merge is ambiguous: %q has %s and %q has %s; put them in one order with project",
				names[first].Text, listFields(inputs[first].Schema), names[i].Text, listFields(input.Schema))
		default:
			orders[set] = i
			f.agree(schema, input.Schema, names[0], names[i])
		}
	}
	if !aligned {
		return f.addLost(s.name.At)
	}
	edges := make([]Edge, len(inputs))
	for i, input := range inputs {
		edges[i].From = f.widen(s.name.At, input, positionsExcept(schema, nil), schema)
	}
	return tuples{node: f.addNode(s.name.At, &Merge{}, schema, edges...)}
}

func listFields(schema column.Schema) string { return "[" + strings.Join(schema.Names(), ", ") + "]" }

// agree widens the types in shared, which is named after the stream first, so that they hold those of another too.
func (f *flowBuilder) agree(shared, fields column.Schema, first, other topology.Name) {
	for i, field := range fields {
		t, ok := common(shared[i].Type, field.Type)
		if !ok {
			f.faults.Add(other.At, "the field %q of %q is %s, but %q of %q is %s",
				field.Name, other.Text, field.Type, shared[i].Name, first.Text, shared[i].Type)
		}
		shared[i].Type = t
	}
}

// widen returns a node whose fields at these positions have the types in to: input itself, if it does already.
func (f *flowBuilder) widen(at topology.Position, input *Node, positions []int, to column.Schema) *Node {
	schema := slices.Clone(input.Schema)
	for i, position := range positions {
		if !isUnknown(to[i].Type) {
			schema[position].Type = to[i].Type
		}
	}
	if slices.Equal(schema, input.Schema) {
		return input
	}
	op := &Map{Computed: make([]*expr.Expr, len(schema))}
	for i, field := range input.Schema {
		op.Computed[i] = expr.Widen(expr.Column(i, field.Type), schema[i].Type)
	}
	node := f.addNode(at, op, schema, Edge{From: input})
	node.listed = nil
	return node
}
