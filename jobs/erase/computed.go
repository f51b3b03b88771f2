package erase

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// A tuple need not have the field as it is erased: a later step or a view may compute it, as payload->>'account' or
// lower(customer) do. Such tuples are found by running those expressions on them, or a rebuild would bring the value back.

// computedRows is how many tuples the expressions are given at once.
const computedRows = 256

// derivation works out later fields from the tuples that leave one node, and from nothing else.
type derivation struct {
	base *plan.Node
	// carriers are those that are computed from the base's tuples, and are no mere copies.
	carriers  []plan.Origin
	isDerived map[plan.Origin]bool
}

func (t *Target) derivationFrom(base *plan.Node) *derivation {
	if d := t.derivations[base]; d != nil {
		return d
	}
	d := &derivation{base: base, isDerived: map[plan.Origin]bool{}}
	for _, node := range t.job.Plan.Streams.Nodes[base.ID+1:] {
		for _, field := range t.In(node) {
			carrier := plan.Origin{Node: node, Field: field}
			if _, isCopy := node.Origins(field); !isCopy && node.Formula(field) != nil && d.derives(carrier) && d.readsBase(carrier) {
				d.carriers = append(d.carriers, carrier)
			}
		}
	}
	t.derivations[base] = d
	return d
}

// parts returns the expression that gives a field, or nil if it is a copy, and the fields that it is made from. Of several
// that it may be a copy of, as after a merge, it has only one that the base gives.
func (d *derivation) parts(field plan.Origin) (formula *expr.Expr, from []plan.Origin, ok bool) {
	if formula = field.Node.Formula(field.Field); formula != nil {
		for _, position := range formula.Columns() {
			from = append(from, plan.Origin{Node: field.Node.Inputs[0].From, Field: position})
		}
		return formula, from, !slices.ContainsFunc(from, func(part plan.Origin) bool { return !d.derives(part) })
	}
	origins, isCopy := field.Node.Origins(field.Field)
	if at := slices.IndexFunc(origins, d.derives); isCopy && at >= 0 {
		return nil, origins[at : at+1], true
	}
	return nil, nil, false
}

func (d *derivation) derives(field plan.Origin) bool {
	is, isKnown := d.isDerived[field]
	if !isKnown {
		if is = field.Node == d.base; !is {
			d.isDerived[field] = false // A stream can look up a state that it goes on to write.
			_, _, is = d.parts(field)
		}
		d.isDerived[field] = is
	}
	return is
}

// readsBase is false of a derived field that is a constant, which another source's stream may have.
func (d *derivation) readsBase(field plan.Origin) bool {
	return slices.Contains(field.Node.Upstream(), d.base)
}

// compute returns a derived field for some of the base's tuples. It is null where an expression fails.
func (d *derivation) compute(field plan.Origin, rows column.Rows, known map[plan.Origin]*column.Vector) *column.Vector {
	if field.Node == d.base {
		return rows.Cols[field.Field]
	}
	if known[field] != nil {
		return known[field]
	}
	formula, from, _ := d.parts(field)
	if formula == nil {
		return d.compute(from[0], rows, known)
	}
	input := column.Rows{Cols: make([]*column.Vector, len(field.Node.Inputs[0].From.Schema)), Len: rows.Len, Sel: rows.Sel}
	for _, part := range from {
		input.Cols[part.Field] = d.compute(part, rows, known)
	}
	result, ok, _ := formula.NewEvaluator().Eval(&expr.Context{PartitionCount: 1}, input)
	known[field] = column.NewVector(formula.Type())
	known[field].AppendNulls(rows.Len)
	known[field].SetRows(ok, result, ok)
	return known[field]
}

// hasField reports whether the tuples that leave a node have the field, or all that it is computed from.
func (t *Target) hasField(node *plan.Node) bool {
	return len(t.In(node)) > 0 || len(t.derivationFrom(node).carriers) > 0
}

// withComputed adds to a rising selection those of a node's selected tuples that later get the value.
func (t *Target) withComputed(matching column.Selection, node *plan.Node, rows column.Rows) column.Selection {
	d, table := t.derivationFrom(node), column.Table{Cols: rows.Cols[:len(node.Schema)], Len: rows.Len}
	if len(d.carriers) == 0 {
		return matching
	}
	for some := range slices.Chunk(rows.Sel, computedRows) {
		first := some[0]
		part, known := table.Slice(int(first), int(some[len(some)-1])+1).Rows(), map[plan.Origin]*column.Vector{}
		for _, carrier := range d.carriers {
			values := d.compute(carrier, part, known)
			for _, row := range some {
				if t.Value.IsAt(values, int(row-first)) {
					matching = append(matching, row)
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(matching)))
}

// respellers returns the nodes that make another value of this one, as lower does of Globex.
func (t *Target) respellers(source *plan.Source) (nodes []*plan.Node) {
	d, tuple := t.derivationFrom(source.Node), column.NewTable(source.Node.Schema)
	for field, col := range tuple.Cols {
		if value := t.Value.As(col.Type.Kind); value != nil && !col.Type.IsArray && slices.Contains(t.In(source.Node), field) {
			col.Append(value, 0)
		} else {
			col.AppendNull()
		}
	}
	tuple.Len = 1
	for _, carrier := range d.carriers {
		result := d.compute(carrier, tuple.Rows(), map[plan.Origin]*column.Vector{})
		if len(t.In(source.Node)) > 0 && !result.IsNull(0) && !t.Value.IsAt(result, 0) {
			nodes = append(nodes, carrier.Node)
		}
	}
	return nodes
}
