package views

import (
	"reflect"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/sql"
)

// canWithdraw reports whether an Aggregate can compute a call.
func (l *lowering) canWithdraw(call *expr.Syntax) bool {
	name := call.Text()
	_, isReversible := agg.NewReversible(name, column.Type{})
	return !l.Library().IsOwn(name) && (isReversible || isExtreme(name) || sql.IsList(name) || isPercentile(name) || name == sql.AnyValue)
}

func isPercentile(name string) bool { return name == "percentile_cont" || name == "percentile_disc" }

// takesTotals reports whether groups are to be kept as accumulators, which is faster but cannot withdraw. A percentile,
// or a sum of distinct values, would there go through all of a group's values at each change, and so is kept in a tree.
func (l *lowering) takesTotals(op *sql.Aggregate, in *flow) bool {
	needsTree := func(call *expr.Syntax) bool {
		parts := call.Call()
		return isPercentile(parts.Name) || parts.Name == sql.AnyValue || parts.Distinct && parts.Name != "count"
	}
	needsAccumulators := slices.ContainsFunc(op.Calls, func(call *expr.Syntax) bool { return !l.canWithdraw(call) })
	return !in.IsWeighted && len(op.Calls) > 0 && (needsAccumulators || !slices.ContainsFunc(op.Calls, needsTree))
}

func (l *lowering) lowerAggregate(r *sql.Relation, op *sql.Aggregate, in *flow) *flow {
	l.View.HasSeeds = l.View.HasSeeds || len(op.Keys) == 0
	if l.takesTotals(op, in) {
		return l.lowerTotals(r, op, in)
	}
	p := &aggregatePlanner{arguments: l.argumentsOf(in), op: &Aggregate{Key: in.positionsOf(op.Keys)}}
	for _, call := range op.Calls {
		if parts := call.Call(); sql.IsList(parts.Name) && !parts.Distinct {
			positions, _ := p.all(parts.Args, parts.Filter)
			p.listed = append(p.listed, positions...)
		}
	}
	for _, call := range op.Calls {
		if !l.canWithdraw(call) {
			l.fail(call.Offset(), "%s cannot take a row back, and rows can be corrected or removed here; %s", call.Text(), adviceFor(call.Text()))
			return in
		}
		p.addCall(call.Call())
	}
	in = p.finish()
	p.op.input, p.op.Grows = in.input, !in.IsWeighted && len(op.Calls) == 0 && len(op.Keys) > 0
	ids := slices.Concat(op.Keys, op.As)
	out := l.add(p.op, l.fieldsOf(ids), ids, !p.op.Grows, in)
	out.isEndless = false
	if len(p.op.Bags) > 0 {
		p.op.Table = l.addTable(out, "groups", "a row for each group, and its values in order", in.isEndless)
	} else {
		p.op.Table = l.addTable(out, "groups", "a row for each group", false)
	}
	return out
}

func adviceFor(name string) string {
	switch name {
	case "approx_count_distinct":
		return "use count(distinct ...)"
	case "approx_percentile":
		return "use percentile_cont(...) within group (order by ...)"
	case "first", "last":
		return "use min_by or max_by"
	default:
		return "it works only on sources with no key, streams, and inner joins of those"
	}
}

// aggregatePlanner gives each call of an Aggregate its ledger or its bag.
type aggregatePlanner struct {
	*arguments
	op *Aggregate
	// listed has the arguments of all lists. Every list settles ties by all of them, so that two line up as in PostgreSQL.
	listed []int
}

func (p *aggregatePlanner) addCall(syntax expr.AggregateCall) {
	call := aggregateCall{name: syntax.Name, chooser: chooser{p.filter(syntax), absent}, bag: absent, takesLast: takesGreatest(syntax.Name)}
	if isPercentile(call.name) {
		call.percentile, _ = agg.NewPercentile(syntax)
		if call.name == "percentile_cont" {
			syntax.Order = []expr.SortKey{{Value: expr.Cast(syntax.Order[0].Value, column.Float.Type()), Descending: syntax.Order[0].Descending}}
		}
		syntax.Args = []*expr.Syntax{syntax.Order[0].Value}
	}
	args, last := p.all(syntax.Args, syntax.Filter)
	b := bag{chooser: call.chooser, fields: args[:min(len(args), 1)], isDistinct: syntax.Distinct && !isExtreme(call.name)}
	for _, key := range syntax.Order {
		position, _ := p.field(key.Value, syntax.Filter)
		b.order = append(b.order, sortTerm{position, key.Descending, key.NullsFirst})
	}
	if len(args) > 0 && !sql.IsList(call.name) && call.name != sql.AnyValue {
		b.value, call.value = args[len(args)-1], args[len(args)-1]
	}
	ledger, isReversible := agg.NewReversible(call.name, last)
	switch {
	case isReversible && !b.isDistinct:
		call.ledger = &ledger
		p.op.Calls = append(p.op.Calls, call)
		return
	case isReversible:
		call.ledger, b.order = &ledger, []sortTerm{{field: b.value}}
	case isExtreme(call.name):
		b.order = []sortTerm{{field: b.value}}
	case b.isDistinct:
		b.fields = args
		for _, arg := range args {
			b.order = append(b.order, sortTerm{field: arg})
		}
	case sql.IsList(call.name):
		b.fields = p.listed
	}
	for _, arg := range args {
		call.arguments = append(call.arguments, slices.Index(b.fields, arg))
	}
	if call.bag = slices.IndexFunc(p.op.Bags, func(known bag) bool { return reflect.DeepEqual(known, b) }); call.bag < 0 {
		call.bag, p.op.Bags = len(p.op.Bags), append(p.op.Bags, b)
	}
	p.op.Calls = append(p.op.Calls, call)
}
