package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

// analyse finds the live fields, from the last node back. If resultLeaves, the last node's tuples are read from
// outside. It also returns about how many vectors the flow's expressions keep, in all partitions.
func analyse(p *plan.Flow, resultLeaves bool) (l exec.Liveness, vectors int) {
	l = exec.Liveness{Output: make([][]bool, len(p.Nodes)), Input: make([][][]bool, len(p.Nodes))}
	for _, node := range p.Nodes {
		l.Output[node.ID] = slices.Repeat([]bool{resultLeaves && node.ID == len(p.Nodes)-1}, len(node.Schema))
	}
	for _, node := range slices.Backward(p.Nodes) {
		for input, edge := range node.Inputs {
			r := reads{fields: make([]bool, len(edge.From.Schema))}
			r.step(node, input, l.Output[node.ID])
			l.Input[node.ID] = append(l.Input[node.ID], slices.Clone(r.fields))
			r.add(edge.Key...)
			if edge.Partitioner != nil {
				r.expressions(edge.Partitioner)
				r.all() // a null partition makes a dead letter
			}
			vectors += r.parts * node.Stage.Parallelism
			for field, read := range r.fields {
				l.Output[edge.From.ID][field] = l.Output[edge.From.ID][field] || read
			}
		}
	}
	return l, vectors
}

// reads gathers the fields of one input that a node reads.
type reads struct {
	fields []bool
	parts  int
}

func (r *reads) step(node *plan.Node, input int, output []bool) {
	switch op := node.Op.(type) {
	case *plan.Pass, *plan.Merge:
		copy(r.fields, output)
	case *plan.Filter:
		copy(r.fields, output)
		r.expressions(op.Condition)
	case *plan.Explode:
		copy(r.fields, output)
		r.expressions(op.Array)
	case *plan.StateQuery:
		copy(r.fields, output)
		r.add(op.Key...)
	case *plan.Top:
		copy(r.fields, output)
		r.add(op.Key...)
		for _, term := range op.By {
			r.add(term.Field)
		}
	case *plan.Dedupe:
		r.all() // A tuple without a key is a dead letter, which shows every field.
	case *plan.Window:
		r.all()
		r.expressions(op.Aggregation.Expressions()...)
	case *plan.Map:
		r.mapped(op, output)
	case *plan.Aggregate:
		r.add(op.Aggregation.Key...)
		r.expressions(op.Aggregation.Expressions()...)
	case *plan.Persist:
		r.add(slices.Concat(op.Key, op.Values)...)
		r.expressions(op.DeleteIf)
	case *plan.Join:
		r.add(node.Inputs[input].Key...)
		for at, field := range steps.JoinedFields(node, input) {
			r.fields[field] = output[at]
		}
	default:
		r.all()
	}
}

func (r *reads) mapped(op *plan.Map, output []bool) {
	for at, field := range op.Keep {
		r.fields[field] = r.fields[field] || output[at]
	}
	for i, computed := range op.Computed {
		if output[len(op.Keep)+i] || computed.CanFail() {
			r.expressions(computed)
		}
	}
}

func (r *reads) add(fields ...int) {
	for _, field := range fields {
		r.fields[field] = true
	}
}

func (r *reads) all() {
	for field := range r.fields {
		r.fields[field] = true
	}
}

func (r *reads) expressions(all ...*expr.Expr) {
	for _, e := range all {
		if e == nil {
			continue
		}
		r.add(e.Columns()...)
		r.parts += e.Parts()
		if e.CanFail() {
			r.all()
		}
	}
}
