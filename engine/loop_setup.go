package engine

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// prepareLoops rewires a flow whose tasks are all connected, so that tuples take turns in its loops. It is the only
// place that does, and a flow with no loop runs none of what it adds.
func (f *flow) prepareLoops() {
	graph := newLinkGraph(f.plan)
	phases := f.setPhases()
	loops := map[*plan.Loop]*loop{}
	for _, definition := range f.plan.Loops {
		l := &loop{flow: f, plan: definition, ranks: graph.rank(definition), phase: phases[definition.Nodes[0].ID]}
		if definition.CombinesBranches {
			l.divergingLinks = graph.divergingLinks(definition)
		}
		l.wire(graph)
		loops[definition], f.loops = l, append(f.loops, l)
	}
	for _, node := range f.plan.Nodes {
		for _, t := range f.tasks[node.ID] {
			if graph.hasPositions[node.ID] {
				graph.markBranches(t)
			}
			if node.Loop != nil && !node.Loop.Vectorised {
				loops[node.Loop].passOneAtATime(t, graph.out[node.ID])
			}
		}
		if graph.hasPositions[node.ID] {
			markTuples(node, f.tasks[node.ID])
		}
	}
}

// setPhases divides a batch's finish into phases, and returns each node's. A loop runs once all that feeds it has
// finished, and before its own steps and those after them finish, although all of these may share a stage.
func (f *flow) setPhases() []int {
	phases := slices.Repeat([]int{-1}, len(f.plan.Nodes))
	var phaseOf func(node *plan.Node) int
	phaseOf = func(node *plan.Node) int {
		if phases[node.ID] >= 0 {
			return phases[node.ID]
		}
		phase, together := 0, []*plan.Node{node}
		if node.Loop == nil {
			for _, edge := range node.Inputs {
				phase = max(phase, phaseOf(edge.From))
			}
		} else {
			together = node.Loop.Nodes
			for _, entry := range node.Loop.Entries {
				phase = max(phase, phaseOf(entry.Node.Inputs[entry.Input].From)+1)
			}
		}
		for _, member := range together {
			phases[member.ID] = phase
		}
		return phase
	}
	for _, node := range f.plan.Nodes {
		f.lastPhase = max(f.lastPhase, phaseOf(node))
		for _, t := range f.tasks[node.ID] {
			t.phase = phases[node.ID]
			t.owner.stage.addPhase(t.phase)
		}
	}
	for _, s := range f.stages {
		for _, x := range s.inbound {
			x.phase = phases[x.edge.From.ID]
			s.addPhase(x.phase)
			for _, sender := range x.senders {
				sender.phase = x.phase
			}
		}
	}
	return phases
}

// wire puts a gate on each entry, and makes every step that holds tuples back let them go at the end of each round.
// It works in topological order, which is the order in which they then do.
func (l *loop) wire(graph *linkGraph) {
	entries := l.plan.Entries
	for _, node := range l.plan.Nodes {
		for _, in := range graph.in[node.ID] {
			if in.isInLoop() {
				l.wireExchange(in)
				continue
			}
			for index, t := range l.flow.tasks[node.ID] {
				reader := l.flow.readerOf(graph, in, index)
				g := newGate(t, entries[0], *reader, graph.hasPositions[node.ID])
				l.gates, *reader = append(l.gates, g), g.add
				if len(l.plan.Entries) == 1 && comeInOrder(in.from()) {
					*reader = l.addInOrder
				}
			}
			entries = entries[1:]
		}
		for _, t := range l.flow.tasks[node.ID] {
			l.wireOperator(t)
		}
	}
	l.aggregateEmptyScans()
	// Where tuples have the same position, as after a broadcast, the gates decide their order.
	slices.SortStableFunc(l.gates, func(a, b *gate) int {
		return cmp.Compare(l.ranks[graph.in[a.Node.ID][a.entry.Input].id], l.ranks[graph.in[b.Node.ID][b.entry.Input].id])
	})
}

// aggregateEmptyScans makes an aggregate without groups give its result in each turn that scans for it, even if the scan
// finds no row. Otherwise a count of the rows of an empty state would never be written.
func (l *loop) aggregateEmptyScans() {
	for _, node := range l.plan.Nodes {
		if node.Traits.Kind != plan.ReducesBatch || !node.Traits.EmitsWithoutInput {
			continue
		}
		var aggregates []roundOperator
		for _, t := range l.flow.tasks[node.ID] {
			aggregates = append(aggregates, t.Operator.(roundOperator))
		}
		for _, scan := range l.plan.ScansBefore(node) {
			for _, t := range l.flow.tasks[scan.ID] {
				t.Operator = roundStarter{t.Operator, aggregates}
			}
		}
	}
}

// comeInOrder reports whether the tuples that leave a node are already in the order of their turns, because they have
// come by a single path, in a single partition, since they were made.
func comeInOrder(node *plan.Node) bool {
	for ; node.Stage.Parallelism == 1 && node.Loop == nil; node = node.Inputs[0].From {
		if beginsTuples(node) {
			return true
		}
		if len(node.Inputs) > 1 {
			break
		}
	}
	return false
}

// exchangeOf returns the exchange that carries a link's tuples, or nil if its nodes are fused.
func (f *flow) exchangeOf(l link) *exchange {
	for _, x := range f.stages[l.to.Stage.ID].inbound {
		if x.node == l.to && x.input == l.input {
			return x
		}
	}
	return nil
}

// readerOf returns the place that holds the receiver by which a link's tuples reach its step in one partition.
func (f *flow) readerOf(graph *linkGraph, l link, partition int) *exec.Receiver {
	if x := f.exchangeOf(l); x != nil {
		return &x.receivers[partition]
	}
	from := l.from().ID
	return &f.tasks[from][partition].Readers[slices.Index(graph.out[from], l)]
}

// wireExchange makes tuples move at once between the stages of a loop.
func (l *loop) wireExchange(in link) {
	x := l.flow.exchangeOf(in)
	if x == nil {
		return
	}
	x.direct = true
	for _, sender := range x.splitTasks {
		if x.split.HoldsTuples {
			l.finishEachRound(sender)
		}
	}
	if !l.plan.Vectorised || len(x.receivers) == 1 {
		return
	}
	// Each partition takes all its tuples of a round before the next does, or the size of vectors would show in their order.
	for index, receiver := range x.receivers {
		waiting := l.flow.tasks[in.to.ID][index].NewBuffer(x.schema, x.live)
		h := l.newRoundBuffer(l.flow.tasks[in.to.ID][index], func() error { return waiting.Drain(l.flow.Options.VectorSize, receiver) })
		x.receivers[index] = func(rows column.Rows) error {
			h.open()
			return waiting.Add(rows)
		}
	}
}

// loopReader is the operator of an op that has a Lookup, and can be in a loop with the writer of that state.
type loopReader interface {
	// ReadThrough gives it the loop's writes, which take precedence over the rows of the previous batch.
	ReadThrough(*exec.Overlay)
}

// wireOperator makes an operator that holds tuples back finish after each round, and a lookup see the loop's writes.
func (l *loop) wireOperator(t *task) {
	switch t.Node.Traits.Kind {
	case plan.ReducesBatch, plan.UpdatesTotals:
		l.finishEachRound(t)
	case plan.MergesInputs:
		if l.plan.Vectorised {
			l.finishEachRound(t)
		}
	}
	state := l.plan.Reads(t.Node)
	if state == nil {
		return
	}
	written := l.flow.StateOf(state).LoopWrites
	rows := written.Latest
	// One partition's scan must not find a row that another's has written in the same turn.
	if !l.plan.FeedsItself(t.Node) || t.Node.ScansInParts() {
		rows = written.BeforeTurn()
		if !slices.Contains(l.delayedWrites, written) {
			l.delayedWrites = append(l.delayedWrites, written)
		}
	}
	t.Operator.(loopReader).ReadThrough(rows)
}

// passOneAtATime makes a task give its readers in the loop one tuple at a time, in the order in which merges list them.
// Each tuple has then been written before the next is looked up, even if both were made from one.
func (l *loop) passOneAtATime(t *task, links []link) {
	rankOf := func(i int) int {
		if !links[i].isInLoop() {
			return -1
		}
		return l.ranks[links[i].id]
	}
	order := exec.Positions(len(links))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rankOf(a), rankOf(b)) })
	t.Readers = column.Pick(t.Readers, order)
	for at, i := range order {
		if !links[i].isInLoop() {
			continue
		}
		reader, one := t.Readers[at], newRowView(t.Node.Schema, t.LiveOutput())
		t.Readers[at] = func(rows column.Rows) error {
			if rows.Len == 1 {
				return reader(rows)
			}
			for i := range rows.Sel {
				if err := reader(one.of(rows, rows.Sel[i:i+1])); err != nil {
					return err
				}
			}
			return nil
		}
	}
}
