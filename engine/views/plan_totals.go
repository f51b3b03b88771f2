package views

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
)

// totalsUse is how persistent_aggregate keeps its accumulators.
var totalsUse = agg.Use{Stored: true, Shown: true, SetsBeside: true}

// lowerTotals aggregates rows that only grow, as persistent_aggregate does. If the view shows no more than the groups,
// their state is the view's own, and the plan is the one that steps would have.
func (l *lowering) lowerTotals(r *sql.Relation, op *sql.Aggregate, in *flow) *flow {
	calls := make([]*expr.Syntax, len(op.Calls))
	for i, call := range op.Calls {
		calls[i] = in.own(call)
		if l.sumCanBeOfNothing(r, call) {
			count := calls[i].Call()
			count.Name, count.Distinct = "count", false
			calls[i] = expr.Fill("case when a > 0 then b end", calls[i].WithCall(count), calls[i])
		}
	}
	keys, values := l.valuesOfView(r, in, calls)
	isView := keys != nil || values != nil
	if !isView {
		keys = op.Keys
		for i, call := range calls {
			values = append(values, agg.Value{Name: fmt.Sprint(i, " ", op.Calls[i].Text()), Syntax: call})
		}
	}
	aggregation, diagnostics := l.Library().Compile(in.fields(), in.positionsOf(keys), values, totalsUse)
	for _, diagnostic := range diagnostics {
		l.err = cmp.Or(l.err, diagnostic.Err)
		return in
	}
	l.notes += fmt.Sprint(len(aggregation.Hidden), aggregation.FollowsAccumulators())
	out := in
	l.NewTotals(l.ViewChecker, aggregation, func(totals plan.Op) *plan.State {
		ids := slices.Concat(keys, op.As)
		state := plan.State{Columns: slices.Concat(aggregation.Schema, aggregation.Hidden), KeyCount: len(keys), ValueCount: len(values), Aggregation: aggregation}
		if !isView {
			out = l.add(totals, l.fieldsOf(ids), ids, true, in)
			for i := range keys {
				state.Columns[i].Name = fmt.Sprint("key ", i)
			}
			state.PartitionedBy = len(keys)
			return l.AddTable(out.node, "totals", &state)
		}
		state.Shown = l.nameColumns(state.Columns, keys)
		copy(aggregation.Schema, state.Columns)
		out, l.isStored = l.add(totals, state.Fields(), nil, true, in), true
		return l.WriteRows(out.node, state)
	})
	keepsValues := slices.ContainsFunc(op.Calls, func(call *expr.Syntax) bool {
		return call.Call().Distinct || sql.IsList(call.Text()) || isPercentile(call.Text())
	})
	l.described.Stores, l.described.Grows, out.isEndless = "a row for each group", keepsValues && in.isEndless, false
	if keepsValues {
		l.described.Stores += ", and its values"
	}
	return out
}

// sumCanBeOfNothing reports whether a call is a sum that may see no value. Its accumulator would then give 0, and not null.
func (l *lowering) sumCanBeOfNothing(r *sql.Relation, call *expr.Syntax) bool {
	parts := call.Call()
	return parts.Name == "sum" && (len(r.Op.(*sql.Aggregate).Keys) == 0 || parts.Filter != nil || !isNeverNull(r.Inputs[0], parts.Args[0]))
}

func isNeverNull(r *sql.Relation, s *expr.Syntax) bool {
	switch s.Kind() {
	case expr.SyntaxReference:
		return r.IsNeverNull(s.Position())
	case expr.SyntaxNumber:
		return true
	case expr.SyntaxInfix:
		return slices.Contains([]string{"+", "-", "*", "/"}, s.Text()) && isNeverNull(r, s.Args()[0]) && isNeverNull(r, s.Args()[1])
	default:
		return false
	}
}

// valuesOfView returns the key and the values of the view's state, if that can be the one of these totals: the view shows
// each of their keys once, and otherwise only what cannot fail to be computed from the calls. If not, both are nil.
func (l *lowering) valuesOfView(r *sql.Relation, in *flow, calls []*expr.Syntax) (keys []sql.ID, values []agg.Value) {
	op, root := r.Op.(*sql.Aggregate), l.logical.Root
	computed := &sql.Extend{}
	if extend, ok := root.Op.(*sql.Extend); ok {
		computed, root = extend, root.Inputs[0]
	}
	if root != r {
		return nil, nil
	}
	for _, output := range l.logical.Outputs {
		if slices.Contains(op.Keys, output.Column) && !slices.Contains(keys, output.Column) {
			keys = append(keys, output.Column)
			continue
		}
		value := expr.Reference(output.Column, output.Offset)
		if at := slices.Index(computed.As, output.Column); at >= 0 {
			value = computed.Values[at]
		}
		if compiled, err := expr.Compile(value, l.logical.Columns); err != nil || compiled.CanFail() {
			return nil, nil
		}
		values = append(values, agg.Value{Name: output.Name, Syntax: value.Rewrite(func(part *expr.Syntax) *expr.Syntax {
			if part.Kind() != expr.SyntaxReference {
				return nil
			}
			if at := slices.Index(op.As, part.Position()); at >= 0 {
				return calls[at]
			}
			return in.own(part)
		})})
	}
	if len(keys) < len(op.Keys) {
		return nil, nil
	}
	return keys, values
}

// nameColumns gives the first of a state's columns, which are these keys and then the other outputs, the outputs' names.
// It returns the position of each output.
func (l *lowering) nameColumns(columns column.Schema, keys []sql.ID) (shown []int) {
	next := len(keys)
	for _, output := range l.logical.Outputs {
		position := slices.Index(keys, output.Column)
		if position < 0 || slices.Contains(shown, position) {
			position, next = next, next+1
		}
		columns[position], shown = column.Field{Name: output.Name, Type: l.logical.Columns[output.Column].Type}, append(shown, position)
	}
	return shown
}
