package steps

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// checkMerge plans the merge with which a stream begins.
func checkMerge(j *plan.Junction) plan.Tuples {
	inputs := j.Inputs
	names, schema := j.Stream.Merge, slices.Clone(inputs[0].Schema)
	orders, aligned := map[string]int{}, true
	for i, input := range inputs {
		j.CountEffort(len(input.Schema))
		if j.IsExhausted() {
			return j.AddUnknown(j.At)
		}
		fields := input.Schema.Names()
		set := strings.Join(slices.Sorted(slices.Values(fields)), "\x00")
		first, seen := orders[set]
		switch {
		case len(fields) != len(schema):
			aligned = false
			j.Report(names[i].At, "merge matches fields by position, but %q has %s and %q has %s",
				names[0].Text, listFields(schema), names[i].Text, listFields(input.Schema))
		case seen && !slices.Equal(fields, inputs[first].Schema.Names()):
			aligned = false
			j.Report(names[i].At, "the merge is ambiguous: %q has %s and %q has %s; put them in one order with project",
				names[first].Text, listFields(inputs[first].Schema), names[i].Text, listFields(input.Schema))
		default:
			orders[set] = i
			unifyTypes(j, schema, input.Schema, names[0], names[i])
		}
	}
	if !aligned {
		return j.AddUnknown(j.At)
	}
	edges := make([]plan.Edge, len(inputs))
	for i, input := range inputs {
		edges[i].From = widen(j, input, plan.PositionsExcept(schema, nil), schema)
	}
	return plan.Tuples{Node: j.AddNode(j.At, &Merge{}, schema, edges...)}
}

func listFields(schema column.Schema) string { return "[" + strings.Join(schema.Names(), ", ") + "]" }

// unifyTypes widens the types in shared, which is named after the stream first, so that they hold those of another too.
func unifyTypes(j *plan.Junction, shared, fields column.Schema, first, other topology.Name) {
	for i, field := range fields {
		t, ok := plan.CommonType(shared[i].Type, field.Type)
		if !ok {
			j.Report(other.At, "the field %q of %q is %s, but %q of %q is %s",
				field.Name, other.Text, field.Type, shared[i].Name, first.Text, shared[i].Type)
		}
		shared[i].Type = t
	}
}

// widen returns a node whose fields at these positions have the types in to: input itself, if it does already.
func widen(j *plan.Junction, input *plan.Node, positions []int, to column.Schema) *plan.Node {
	schema := slices.Clone(input.Schema)
	for i, position := range positions {
		if !plan.IsUnknown(to[i].Type) {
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
	return j.AddHiddenNode(j.At, op, schema, plan.Edge{From: input})
}

// Merge passes on the tuples of its inputs, in their order. All inputs have the node's types.
type Merge struct{}

// Traits implements plan.Op.
func (op *Merge) Traits(*plan.Node) plan.Traits {
	return plan.Traits{Kind: plan.MergesInputs}
}

// Reads implements plan.Op.
func (op *Merge) Reads(r *plan.Reads) {
	r.PassedOn()
}

// mergeOperator passes its first input straight on, and holds the others back until that has ended.
type mergeOperator struct {
	*exec.Context
	later []exec.Buffer
}

// NewOperator implements exec.Op.
func (op *Merge) NewOperator(c *exec.Context) exec.Operator {
	if loop := c.Node.Loop; loop != nil && !loop.Vectorised {
		return exec.PassOn(c) // Tuples come one at a time, and each must be written before the next is looked up.
	}
	m := &mergeOperator{c, make([]exec.Buffer, len(c.Node.Inputs)-1)}
	for i := range m.later {
		m.later[i] = c.NewBuffer(c.Node.Schema, c.LiveOutput())
	}
	return m
}

func (s *mergeOperator) Receive(input int, rows column.Rows) error {
	if input == 0 {
		return s.Emit(rows)
	}
	return s.later[input-1].Add(rows)
}

func (s *mergeOperator) Finish() error {
	for i := range s.later {
		if err := s.later[i].Drain(s.VectorSize(), s.Emit); err != nil {
			return err
		}
	}
	return nil
}
