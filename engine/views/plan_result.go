package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
	"github.com/tine-stream/tine/engine/topology"
)

func (l *lowering) checkOutputs() {
	for _, output := range l.logical.Outputs {
		var diagnostics topology.Diagnostics
		topology.CheckFieldName(topology.Name{Text: output.Name}, &diagnostics)
		if len(diagnostics) > 0 {
			l.fail(output.Offset, "%s; give the column another name with as", diagnostics[0].Message)
		}
		if output.Name == changeField.Name && l.View.Output != nil {
			l.fail(output.Offset, "the view's output adds the field %q; give the column another name with as", output.Name)
		}
	}
}

// lowerResult adds what keeps the view's rows, unless its totals do, and what follows that.
func (l *lowering) lowerResult() {
	if !l.isStored {
		l.storeRows(l.flows[l.logical.Root])
	}
	state := l.View.State
	for position, output := range l.logical.Outputs {
		l.View.Widths = append(l.View.Widths, output.Width)
		if output.IsInterval {
			l.View.Intervals = append(l.View.Intervals, position)
		}
	}
	for _, term := range l.logical.Order {
		if field := state.Shown[term.Column]; !slices.ContainsFunc(l.View.Order, func(o column.Order) bool { return o.Field == field }) {
			l.View.Order = append(l.View.Order, column.Order{Field: field, Descending: term.Descending})
		}
	}
	if l.View.HasSeeds {
		l.changesOf(state, plan.ViewRows)
	}
	if l.View.Output != nil {
		changes := l.changesOf(state, plan.ViewRows)
		fields, _ := state.Visible()
		l.WriteOutput(l.Add(&Feed{changes.Op.(*Changes).input, l.View.Output.Name}, append(fields, changeField), changes))
	}
}

func (l *lowering) storeRows(in *flow) {
	result := &Result{input: in.input}
	var ids, keys []sql.ID
	for _, output := range l.logical.Outputs {
		ids = append(ids, output.Column)
	}
	result.Fields = in.positionsOf(ids)
	var hiddenKey, hiddenValues column.Schema
	hiddenInt := column.Field{Type: column.Int.Type()}
	switch {
	case l.logical.IsUnique:
		keys = column.Pick(ids, l.logical.Key)
	case !in.IsWeighted:
		result.Keying, hiddenKey = ByNumber, column.Schema{hiddenInt}
	default:
		result.Keying, hiddenKey, hiddenValues = ByContent, column.Schema{{Type: column.Bytes.Type()}, hiddenInt}, column.Schema{hiddenInt}
	}
	state := plan.State{Columns: slices.Concat(hiddenKey, make(column.Schema, len(ids)), hiddenValues), KeyCount: len(hiddenKey) + len(keys)}
	state.ValueCount, state.Shown = len(state.Columns)-state.KeyCount, l.nameColumns(state.Columns[len(hiddenKey):], keys)
	for i := range state.Shown {
		state.Shown[i] += len(hiddenKey)
	}
	if groups, ok := l.lastOperator().Op.(*sql.Aggregate); ok && l.logical.IsUnique && len(keys) == len(groups.Keys) {
		result.ShowsGroups = !slices.ContainsFunc(groups.As, func(id sql.ID) bool { return !slices.Contains(ids, id) })
	}
	_, isTop := l.lastOperator().Op.(*sql.Top)
	state.Packed = !in.IsWeighted || result.Keying == ByContent || isTop
	fields, _ := state.Visible()
	l.View.Grows = !in.IsWeighted
	result.State = l.WriteRows(l.add(result, fields, nil, in.IsWeighted, in).node, state)
	described := plan.OperatorDescription{Does: "keep the view's rows", Inputs: []int{in.operator}, Stores: "every row", Grows: in.isEndless}
	if len(keys) > 0 {
		described.Stores += ", by " + listNames(state.Columns[:len(keys)])
	}
	l.View.Operators, l.View.Rollup = append(l.View.Operators, described), l.rollupOf(result.State)
}

// rollupFormulas merge the values that an aggregate has for several groups.
var rollupFormulas = map[string]string{
	"count": "cast(sum(a) as int)", "sum": "case when count(a) > 0 then sum(a) end",
	"min": "min(a)", "max": "max(a)", "bool_and": "bool_and(a)", "bool_or": "bool_or(a)",
}

// rollupOf returns the aggregation that merges the rows of a view of groups, or nil if the view is of another kind.
func (l *lowering) rollupOf(state *plan.State) *agg.Aggregation {
	groups, ok := l.lastOperator().Op.(*sql.Aggregate)
	if !ok || len(groups.Calls) == 0 {
		return nil
	}
	var values []agg.Value
	for position := state.KeyCount; position < len(state.Columns); position++ {
		value := agg.Value{Name: state.Columns[position].Name, Syntax: expr.Cast(expr.Fill("null"), state.Columns[position].Type)}
		if output := slices.Index(state.Shown, position); output >= 0 {
			if at := slices.Index(groups.As, l.logical.Outputs[output].Column); at >= 0 {
				if call := groups.Calls[at].Call(); rollupFormulas[call.Name] != "" && (!call.Distinct || isExtreme(call.Name)) {
					value.Syntax = expr.Fill(rollupFormulas[call.Name], expr.Reference(position, 0))
				}
			}
		}
		values = append(values, value)
	}
	rollup, diagnostics := l.Library().Compile(state.Columns, exec.Positions(state.KeyCount), values, agg.Use{})
	if len(diagnostics) > 0 {
		return nil
	}
	return rollup
}

// lastOperator returns the relation that makes the view's rows, which those after it only filter and extend.
func (l *lowering) lastOperator() *sql.Relation {
	r := l.logical.Root
	for isRowwise(r.Op) {
		r = r.Inputs[0]
	}
	return r
}

func isRowwise(op sql.Operator) bool {
	switch op.(type) {
	case *sql.Extend, *sql.Filter:
		return true
	default:
		return false
	}
}
