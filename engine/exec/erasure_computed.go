package exec

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// A source need not have the field: a step may compute it, as customer: payload->>'account' does. The source's tuples are
// then found by running those steps on them, or a rebuild would bring the value back.

// Computes reports whether the tuples that leave a node have the field, or get it from later expressions on them alone.
func (e *Erasure) Computes(flow *plan.Flow, node *plan.Node) bool {
	return e.computes(flow, node, slices.Repeat([]bool{true}, len(node.Schema)))
}

// computes is Computes for tuples of which only some fields are known.
func (e *Erasure) computes(flow *plan.Flow, node *plan.Node, known []bool) bool {
	if carriers := e.In(node); len(carriers) > 0 {
		return slices.ContainsFunc(carriers, func(field int) bool { return known[field] })
	}
	return slices.ContainsFunc(tupleReaders(flow, node), func(reader *plan.Node) bool {
		next := make([]bool, len(reader.Schema))
		for field := range next {
			formula := reader.FormulaOf(field)
			next[field] = formula != nil && !slices.ContainsFunc(formula.Columns(), func(from int) bool { return !known[from] })
		}
		return e.computes(flow, reader, next)
	})
}

// tupleReaders returns the steps that take a node's tuples one by one.
func tupleReaders(flow *plan.Flow, node *plan.Node) []*plan.Node {
	return slices.DeleteFunc(slices.Clone(flow.Nodes), func(reader *plan.Node) bool {
		return reader.IsForViews() || reader.MakesNewTuples() || !slices.ContainsFunc(reader.Inputs, func(edge plan.Edge) bool { return edge.From == node })
	})
}

// SelectComputed returns those of the tuples that leave a node whose field is the value, or will be. It is in no order.
func (e *Erasure) SelectComputed(flow *plan.Flow, node *plan.Node, rows column.Rows) (matching column.Selection) {
	if carriers := e.In(node); len(carriers) > 0 {
		return e.Value.Select(rows, carriers)
	}
	for _, reader := range tupleReaders(flow, node) {
		if !e.Computes(flow, reader) {
			continue
		}
		next := rows
		next.Cols = column.NewTable(reader.Schema).Cols
		for field, col := range next.Cols {
			col.AppendNulls(rows.Len)
			if formula := reader.FormulaOf(field); formula != nil {
				result, ok, _ := formula.NewEvaluator().Eval(&expr.Context{PartitionCount: 1}, rows) // A field that fails is null.
				col.SetRows(ok, result, ok)
			}
		}
		matching = append(matching, e.SelectComputed(flow, reader, next)...)
	}
	return matching
}
