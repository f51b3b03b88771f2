package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// liveness says which fields anything can observe, so that steps need not compute, copy or keep the others.
// A step that can fail observes its whole input, which goes into the dead letter.
type liveness struct {
	// output is by node, then field; input is by node, input, then field.
	output [][]bool
	input  [][][]bool
	// vectors is about how many the flow's expressions keep, in all partitions.
	vectors int
}

// analyse works from the last node back. If resultLeaves, the last node's tuples are read from outside.
func analyse(p *plan.Flow, resultLeaves bool) liveness {
	l := liveness{output: make([][]bool, len(p.Nodes)), input: make([][][]bool, len(p.Nodes))}
	for _, node := range p.Nodes {
		l.output[node.ID] = slices.Repeat([]bool{resultLeaves && node.ID == len(p.Nodes)-1}, len(node.Schema))
	}
	for _, node := range slices.Backward(p.Nodes) {
		for input, edge := range node.Inputs {
			r := reads{fields: make([]bool, len(edge.From.Schema))}
			r.step(node, input, l.output[node.ID])
			l.input[node.ID] = append(l.input[node.ID], slices.Clone(r.fields))
			r.add(edge.Key...)
			if edge.Partitioner != nil {
				r.expressions(edge.Partitioner)
				r.all() // a null partition makes a dead letter
			}
			l.vectors += r.parts * node.Stage.Parallelism
			for field, read := range r.fields {
				l.output[edge.From.ID][field] = l.output[edge.From.ID][field] || read
			}
		}
	}
	return l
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
		for at, field := range joinedFields(node, input) {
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

// newLiveTable returns a table with a column for each live field only.
func newLiveTable(schema column.Schema, live []bool) *column.Table {
	table := &column.Table{Cols: make([]*column.Vector, len(schema))}
	for i, field := range schema {
		if live[i] {
			table.Cols[i] = column.NewVector(field.Type)
		}
	}
	return table
}

// viewRows makes each column of dst that is not nil a view of these rows of the same column of src.
func viewRows(dst, src []*column.Vector, rows []int32) {
	for i, col := range dst {
		if col != nil {
			col.View(src[i], rows)
		}
	}
}
