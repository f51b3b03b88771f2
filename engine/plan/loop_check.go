package plan

import (
	"slices"
)

// checkCycle refuses the paths from a lookup to the write of the same state on which updates would be lost even though
// tuples take turns, or because they cannot. The nodes are in topological order. A topology that is already stored is
// not refused.
func (b *builder) checkCycle(nodes []*Node) {
	if b.stored || !slices.ContainsFunc(nodes, func(node *Node) bool { return needsWholeBatch(node) || node.Multiplies() }) {
		return
	}
	blocker := slices.IndexFunc(nodes, needsWholeBatch)
	for _, writer := range nodes {
		if writer.Traits.Kind != ReplacesRows || b.IsExhausted() {
			continue
		}
		written := writer.Traits.OwnRow
		inputs := b.traceWrite(nodes, writer)
		if blocker < 0 {
			b.checkRepeatedWrite(writer, inputs)
			continue
		}
		if joinsOneTuplePerKey(nodes, writer) {
			continue
		}
		// Nothing is lost if the lookup only decides which tuples go into a window, for example by dropping banned users.
		lost := slices.IndexFunc(nodes, func(node *Node) bool {
			return replacedStateRead(node) == written.State && (inputs.withoutWindow[node] || inputs.usesAddedField(node))
		})
		if lost >= 0 {
			b.Report(nodes[lost].at, "the state %q is read here and then written by %s, so tuples must take turns between the two, "+
				"but the join or window at %s needs many tuples at once, and updates would be lost; put the state_query after it",
				written.State.Name, writer.Path, nodes[blocker].Path)
		}
	}
}

// checkRepeatedWrite finds a lookup, then an explode whose elements all write one key. Each of them has the same old
// row, so only the last counts. That is surely wrong unless a step after the explode picks among them.
func (b *builder) checkRepeatedWrite(writer *Node, inputs writeInputs) {
	written := writer.Traits.OwnRow
	var explode *Node
	picks, report := false, b.diagnostics.Add
	for node, key := writer.Inputs[0].From, written.Fields; len(node.Inputs) == 1; node = node.Inputs[0].From {
		switch traits := &node.Traits; {
		case traits.Kind == ReplacesRows, traits.Kind == ReducesBatch && traits.MayDrop:
			return // Keeping only some tuples of each key is what this step is for.
		case traits.MayDrop:
			picks = true
		case traits.Kind == ExpandsTuples && !traits.Scans && explode == nil && inputs.usesAddedField(node):
			explode = node
			if picks {
				report = b.warnings.Add
			}
		}
		if replacedStateRead(node) == written.State && inputs.usesAddedField(node) {
			if explode != nil {
				report(node.at, "the state %q is read once here, and then every element of the explode at %s writes the same key, "+
					"so only the last of them counts; put the state_query after the explode", written.State.Name, explode.Path)
			}
			return
		}
		if explode == nil || explode == node {
			inInput, copied := inputFields(node, key)
			if !copied {
				return
			}
			key = inInput
		}
	}
}

// warnOfBatchSteps warns of the steps that work on a whole batch elsewhere, but on one turn in a loop.
func (b *builder) warnOfBatchSteps(loop *Loop) {
	for _, node := range loop.Nodes {
		if reducesBatch(node) {
			b.warnings.Add(node.at, "this step is between a state_query and the partition_persist of that state, where tuples take turns, "+
				"so it works on one tuple's turn at a time; put it before the state_query to work on the whole batch")
		}
	}
}

// writeInputs says what a partition_persist's rows are made from.
type writeInputs struct {
	// fields has, for each node upstream, the fields of its output that the written values are computed from.
	fields map[*Node][]bool
	// withoutWindow has the nodes that reach the writer by some path with no window on it.
	withoutWindow map[*Node]bool
}

func (w writeInputs) usesAddedField(node *Node) bool {
	used := w.fields[node]
	return used != nil && slices.Contains(used[len(node.Inputs[0].From.Schema):], true)
}

// traceWrite works back from a writer through the nodes of its cycle.
func (b *builder) traceWrite(nodes []*Node, writer *Node) writeInputs {
	stored := slices.Repeat([]bool{true}, len(writer.Schema))
	clear(stored[:len(writer.Traits.OwnRow.Fields)])
	w := writeInputs{map[*Node][]bool{writer: stored}, map[*Node]bool{writer: true}}
	for _, node := range slices.Backward(nodes) {
		if w.fields[node] == nil {
			continue
		}
		isWindow := node.Traits.Kind == SpansBatches
		for _, edge := range node.Inputs {
			if w.fields[edge.From] == nil {
				w.fields[edge.From] = make([]bool, len(edge.From.Schema))
			}
			b.effort += len(edge.From.Schema)
			markSources(node, w.fields[node], w.fields[edge.From])
			w.withoutWindow[edge.From] = w.withoutWindow[edge.From] || w.withoutWindow[node] && !isWindow
		}
	}
	return w
}

// markSources marks the fields of a node's input that the used fields of its output may be computed from.
func markSources(node *Node, used, input []bool) {
	for field, isUsed := range used {
		if !isUsed {
			continue
		}
		for _, source := range node.Traits.lineageOf(node, field).sources() {
			if source < len(input) { // One side of a join may have fewer fields than another.
				input[source] = true
			}
		}
	}
}
