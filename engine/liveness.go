package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// findLiveFields finds the live fields, from the last node back. If resultLeaves, the last node's tuples are read from
// outside. It also returns about how many vectors the flow's expressions keep, in all partitions.
func findLiveFields(p *plan.Flow, resultLeaves bool) (l exec.Liveness, vectors int) {
	l = exec.Liveness{Output: make([][]bool, len(p.Nodes)), Input: make([][][]bool, len(p.Nodes))}
	for _, node := range p.Nodes {
		l.Output[node.ID] = slices.Repeat([]bool{resultLeaves && node.ID == len(p.Nodes)-1}, len(node.Schema))
	}
	for _, expansion := range p.Expansions {
		// A tuple that makes too many becomes a dead letter as it leaves the origin.
		l.Output[expansion.Origin.ID] = slices.Repeat([]bool{true}, len(expansion.Origin.Schema))
	}
	for _, node := range slices.Backward(p.Nodes) {
		for input, edge := range node.Inputs {
			r := plan.Reads{Node: node, Input: input, Output: l.Output[node.ID], Needed: make([]bool, len(edge.From.Schema))}
			node.Op.Reads(&r)
			l.Input[node.ID] = append(l.Input[node.ID], slices.Clone(r.Needed))
			r.Fields(edge.Key...)
			if edge.Partitioner != nil {
				r.Expressions(edge.Partitioner)
				r.All() // A null partition makes a dead letter.
			}
			vectors += r.ExpressionParts * node.Stage.Parallelism
			for field, read := range r.Needed {
				l.Output[edge.From.ID][field] = l.Output[edge.From.ID][field] || read
			}
		}
	}
	return l, vectors
}
