package plan

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

func (b *builder) warnOfConstants(at topology.Position, expressions ...*expr.Expr) {
	for _, e := range expressions {
		for _, warning := range e.Warnings() {
			b.warnings.Add(at, "%s", warning)
		}
	}
}

// warnOfRunningTotals finds sums of what a persistent_aggregate passes on, which count earlier batches again.
func (b *builder) warnOfRunningTotals() {
	nodes := b.plan.Streams.Nodes
	totals := make([]runningTotals, len(nodes))
	for _, node := range nodes {
		if node.IsForViews() {
			continue
		}
		totals[node.ID] = totalsLeaving(node, totals)
		aggregation := node.Traits.Aggregation
		if aggregation == nil {
			continue
		}
		input := node.Inputs[0].From
		for _, position := range aggregation.SummedColumns() {
			if state := totals[input.ID].of(position); state != nil {
				b.warnings.Add(node.at, "%q holds running totals from the state %q, so summing it counts earlier batches again; "+
					"read that state with ?rollup= instead, or sum the stream that feeds it", input.Schema[position].Name, state.Name)
				break
			}
		}
	}
}

// runningTotals has, for a tuple's first fields, the state whose running totals each follows from, or nil.
type runningTotals []*State

func (t runningTotals) of(positions ...int) *State {
	for _, position := range positions {
		if position < len(t) && t[position] != nil {
			return t[position]
		}
	}
	return nil
}

// totalsLeaving follows running totals through a node. totals has those that leave each earlier one.
func totalsLeaving(node *Node, totals []runningTotals) runningTotals {
	if len(node.Inputs) == 1 && node.Traits.Lineage == nil {
		return totals[node.Inputs[0].From.ID]
	}
	entering := func(input int) runningTotals { return totals[node.Inputs[input].From.ID] }
	out := make(runningTotals, len(node.Schema))
	for field := range out {
		switch lineage := node.Traits.lineageOf(node, field); lineage.Kind {
		case Copied, Computed:
			for input := range node.Inputs {
				out[field] = cmp.Or(out[field], entering(input).of(lineage.sources()...))
			}
		case Regrouped:
			out[field] = entering(lineage.Input).of(lineage.Field)
		case Derived:
			out[field] = lineage.TotalOf
		}
	}
	return out
}

// warnOfJoinedSources finds joins whose sides meet only if their sources are pushed together.
func (b *builder) warnOfJoinedSources() {
	nodes := b.plan.Streams.Nodes
	// Each has a bit for every source that reaches its node.
	sources := make([]big.Int, len(nodes))
	for _, node := range nodes {
		own := &sources[node.ID]
		if spout, ok := node.Op.(*Spout); ok {
			own.SetBit(own, spout.Source, 1)
		}
		for _, edge := range node.Inputs {
			own.Or(own, &sources[edge.From.ID])
		}
		if node.Traits.Kind == JoinsBatch && slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return sources[edge.From.ID].Cmp(own) != 0 }) {
			b.warnings.Add(node.at, "this joins different sources, and a join pairs tuples within one batch only; push them together "+
				"to /v1/topologies/%s/sources, or join across batches with partition_persist and state_query", b.plan.Name)
		}
	}
}
