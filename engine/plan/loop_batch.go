package plan

import (
	"math/big"
	"slices"
)

// Some topologies update a state from its old rows a whole batch at a time: they merge or join the old rows with the
// batch's tuples, and reduce these to one new row for each key. They lose no update, and turns must not take them apart.

// reducesBatch reports whether a node's results are made from all the tuples of a batch, and from no earlier ones.
func reducesBatch(node *Node) bool {
	return node.Traits.Kind == ReducesBatch
}

// batchStepInputs describes the tuples that reach the aggregates and tops between a lookup and its write.
type batchStepInputs struct {
	// ofSeveralEntries says that one of those steps takes tuples that came into the loop by different edges.
	ofSeveralEntries bool
	// needsBatch, unless nil, is a step that takes both tuples that have looked the state up and tuples of another
	// origin that have not. No single turn would bring it both kinds.
	needsBatch *Node
}

// provenance describes the tuples that leave a node of a loop.
type provenance struct {
	// entries has a bit for each edge by which they came into the loop.
	entries big.Int
	// A tuple's origin is the nearest node upstream that makes new tuples. read has a bit for the origin of each tuple
	// that has passed a lookup of one of the loop's states, and unread for the origins of the others.
	read, unread big.Int
}

// findBatchStepInputs examines a cycle's nodes, which are in topological order. The states have a bit for each that it writes.
func findBatchStepInputs(nodes []*Node, states *big.Int) (m batchStepInputs) {
	leaving, entries := map[*Node]*provenance{}, 0
	for _, node := range nodes {
		a := &provenance{}
		for _, edge := range node.Inputs {
			if from := leaving[edge.From]; from != nil {
				a.entries.Or(&a.entries, &from.entries)
				a.read.Or(&a.read, &from.read)
				a.unread.Or(&a.unread, &from.unread)
			} else {
				a.entries.SetBit(&a.entries, entries, 1)
				addOrigins(&a.unread, edge.From, map[*Node]bool{})
				entries++
			}
		}
		if reducesBatch(node) && a.entries.BitLen() > int(a.entries.TrailingZeroBits())+1 {
			m.ofSeveralEntries = true
			if a.unread.Sign() != 0 && a.unread.Cmp(&a.read) != 0 {
				m.needsBatch = node
			}
		}
		if state := replacedStateRead(node); state != nil && states.Bit(state.Index) == 1 {
			a.read.Or(&a.read, &a.unread)
			a.unread.SetInt64(0)
		}
		leaving[node] = a
	}
	return m
}

// addOrigins sets the bit of each nearest node, at or upstream of this one, that makes new tuples.
func addOrigins(origins *big.Int, node *Node, visited map[*Node]bool) {
	if visited[node] {
		return
	}
	visited[node] = true
	if node.MakesNewTuples() {
		origins.SetBit(origins, node.ID, 1)
		return
	}
	for _, edge := range node.Inputs {
		addOrigins(origins, edge.From, visited)
	}
}

// joinsOneTuplePerKey reports whether a cycle with a join needs no turns, since a batch looks each key of the writer's
// state up at most once, and writes it at most once.
func joinsOneTuplePerKey(nodes []*Node, writer *Node) bool {
	written := writer.Traits.OwnRow
	for _, node := range nodes {
		if node.Traits.Kind == SpansBatches {
			return false
		}
		if replacedStateRead(node) == written.State && !isUniqueBy(node.Inputs[0], node.Traits.Lookup.Fields, map[*Node]bool{}) {
			return false
		}
	}
	return isUniqueBy(writer.Inputs[0], written.Fields, map[*Node]bool{})
}

// isUniqueBy reports whether it is sure that no two tuples that a batch sends along an edge are equal in these fields.
// The joins that have been found to have one tuple for each key are added to uniqueJoins.
func isUniqueBy(edge Edge, fields []int, uniqueJoins map[*Node]bool) bool {
	node := edge.From
	if edge.Grouping == Broadcast || edge.Grouping == Custom || node.Multiplies() {
		return false
	}
	hasFirst := func(n int) bool {
		for field := range n {
			if !slices.Contains(fields, field) {
				return false
			}
		}
		return true
	}
	switch traits := &node.Traits; {
	case traits.Aggregation != nil:
		// Unless tuples move first, each partition has a result for the same group.
		return node.Inputs[0].Grouping != Fused && hasFirst(len(traits.Aggregation.Key))
	case traits.Kind == JoinsBatch:
		uniqueJoins[node] = uniqueJoins[node] ||
			!slices.ContainsFunc(node.Inputs, func(side Edge) bool { return !isUniqueBy(side, side.Key, uniqueJoins) })
		return uniqueJoins[node] && hasFirst(len(node.Inputs[0].Key))
	case len(node.Inputs) == 0, traits.Kind == MergesInputs, traits.Kind == SpansBatches:
		return false
	}
	var sources []int
	for _, field := range fields {
		if source, copied := inputField(node, field); copied {
			sources = append(sources, source)
		}
	}
	return isUniqueBy(node.Inputs[0], sources, uniqueJoins)
}
