package plan

import (
	"math/big"
	"slices"
)

// Loop is the steps that lie between a lookup of a state and the partition_persist that writes that state. If a whole
// batch went through them at once, every tuple of a key would read the same old row, and all updates but the last would
// be lost. So tuples take turns in a loop, and each sees what those before it wrote.
//
// States that are computed from each other share one loop. No node is in two loops, and no path leaves a loop and
// comes back to it.
type Loop struct {
	// Nodes are in topological order.
	Nodes []*Node
	// Entries are the edges that come into the loop.
	Entries []*Entry
	// Vectorised says that the entries know every key that a tuple will read or write, so that consecutive tuples with
	// different keys can take their turns together.
	Vectorised bool
	// SharesTurns says that all the copies that a broadcast made of a tuple come in one turn. An aggregate or a top in
	// the loop would otherwise never see them together, and a scan in several partitions would not see one version of
	// the state.
	SharesTurns bool
	// CombinesBranches says that an aggregate or a top takes tuples from several entries, so the copies of a tuple
	// that went down different branches come in one turn too.
	CombinesBranches bool

	// feedsOwnState has the lookups from which a path leads to the writer of the state that they read.
	feedsOwnState map[*Node]bool
}

// Entry is an input of a loop's node that comes from outside the loop.
type Entry struct {
	Node  *Node
	Input int
	// Keys are those of the keys used in the loop that are fields of the tuples that come in here.
	Keys []KeyUse
}

// KeyUse says that a step will read or write the row of State whose key is in these Fields.
type KeyUse struct {
	State  *State
	Fields []int
}

// Reads returns the state that a node of the loop looks up or scans, if the loop also writes that state.
func (l *Loop) Reads(node *Node) *State {
	if state := replacedStateRead(node); state != nil && state.Writer.Loop == l {
		return state
	}
	return nil
}

// FeedsItself reports whether a lookup's tuples go on to write the state that it reads, and not only other states.
func (l *Loop) FeedsItself(lookup *Node) bool { return l.feedsOwnState[lookup] }

// ScansBefore returns the loop's scans from which a path leads to one of its nodes.
func (l *Loop) ScansBefore(last *Node) (scans []*Node) {
	leads := map[*Node]bool{last: true}
	for _, node := range slices.Backward(l.Nodes) {
		if !leads[node] {
			continue
		}
		if node.Traits.Scans {
			scans = append(scans, node)
		}
		for _, edge := range node.Inputs {
			leads[edge.From] = true
		}
	}
	return scans
}

// replacedStateRead returns the state that a node reads, if a step such as partition_persist writes it. Only these
// states make loops: the writer of any other merges each batch into the old row, and so loses no update.
func replacedStateRead(node *Node) *State {
	if lookup := node.Traits.Lookup; lookup != nil && lookup.State.IsReplaced() {
		return lookup.State
	}
	return nil
}

// findLoops marks the loops of the streams. A cycle through a join or a window cannot take turns, since those steps
// need many tuples at once. Neither can one with an aggregate that combines looked-up rows with other tuples of the
// batch. Such a cycle is not marked, and its lookups read the previous batch's rows.
func (b *builder) findLoops() {
	flow := b.plan.Streams
	if !slices.ContainsFunc(flow.Nodes, func(node *Node) bool { return replacedStateRead(node) != nil }) {
		return
	}
	paths := tracePaths(flow.Nodes)
	for _, states := range paths.cycles(b.plan.States) {
		loop := &Loop{feedsOwnState: map[*Node]bool{}}
		for _, node := range flow.Nodes {
			if overlap(&paths.readBefore[node.ID], states) && overlap(&paths.writtenAfter[node.ID], states) {
				loop.Nodes = append(loop.Nodes, node)
			}
		}
		b.checkCycle(loop.Nodes)
		if slices.ContainsFunc(loop.Nodes, needsWholeBatch) {
			continue
		}
		inputs := findBatchStepInputs(loop.Nodes, states)
		if inputs.needsBatch != nil {
			b.warnings.Add(inputs.needsBatch.at, "this step combines what a state_query has read with tuples of another origin, "+
				"so it works on the whole batch: tuples do not take turns, and the state_query sees the previous batch")
			continue
		}
		loop.SharesTurns = slices.ContainsFunc(loop.Nodes, reducesBatch) || slices.ContainsFunc(loop.Nodes, (*Node).ScansInParts)
		loop.CombinesBranches = inputs.ofSeveralEntries
		loop.assignNodes(paths)
		b.warnOfBatchSteps(loop)
		flow.Loops = append(flow.Loops, loop)
	}
}

func needsWholeBatch(node *Node) bool {
	return node.Traits.Kind == JoinsBatch || node.Traits.Kind == SpansBatches
}

func (l *Loop) assignNodes(paths statePaths) {
	for _, node := range l.Nodes {
		node.Loop = l
		for input, edge := range node.Inputs {
			if edge.From.Loop != l {
				l.Entries = append(l.Entries, &Entry{Node: node, Input: input})
			}
		}
		if state := replacedStateRead(node); state != nil {
			l.feedsOwnState[node] = paths.writtenAfter[node.ID].Bit(state.Index) == 1
		}
	}
	l.Vectorised = l.traceKeys() && l.allowsVectors()
}

// statePaths has two sets of states for each node, with a bit for each state that a partition_persist writes.
type statePaths struct {
	// readBefore has those that are read at the node or upstream of it, and writtenAfter those that are written at it or
	// downstream.
	readBefore, writtenAfter []big.Int
}

func tracePaths(nodes []*Node) statePaths {
	p := statePaths{make([]big.Int, len(nodes)), make([]big.Int, len(nodes))}
	for _, node := range nodes {
		read := &p.readBefore[node.ID]
		if state := replacedStateRead(node); state != nil {
			read.SetBit(read, state.Index, 1)
		}
		for _, edge := range node.Inputs {
			read.Or(read, &p.readBefore[edge.From.ID])
		}
	}
	for _, node := range slices.Backward(nodes) {
		written := &p.writtenAfter[node.ID]
		if node.Traits.Kind == ReplacesRows {
			written.SetBit(written, node.Traits.OwnRow.State.Index, 1)
		}
		for _, edge := range node.Inputs {
			earlier := &p.writtenAfter[edge.From.ID]
			earlier.Or(earlier, written)
		}
	}
	return p
}

// cycles returns the strongly connected components of the states, by which is computed from which, as sets of bits. It
// leaves out a single state that does not depend on itself.
func (p statePaths) cycles(states []*State) []*big.Int {
	dependsOn := make([]big.Int, len(states))
	for i, state := range states {
		if state.IsReplaced() {
			dependsOn[i].Set(&p.readBefore[state.Writer.ID])
		}
	}
	// This is Warshall's transitive closure.
	for through := range states {
		for i := range states {
			if dependsOn[i].Bit(through) == 1 {
				dependsOn[i].Or(&dependsOn[i], &dependsOn[through])
			}
		}
	}
	var cycles []*big.Int
	var placed big.Int
	for i := range states {
		if dependsOn[i].Bit(i) == 0 || placed.Bit(i) == 1 {
			continue
		}
		cycle := new(big.Int)
		for other := range states {
			cycle.SetBit(cycle, other, dependsOn[i].Bit(other)&dependsOn[other].Bit(i))
		}
		placed.Or(&placed, cycle)
		cycles = append(cycles, cycle)
	}
	return cycles
}

func overlap(a, b *big.Int) bool { return new(big.Int).And(a, b).Sign() != 0 }
