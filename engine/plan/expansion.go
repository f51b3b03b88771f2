package plan

import "slices"

// An Expansion is all that becomes of the tuples which leave one node, if two or more steps multiply them: as two explodes
// do, one after the other or in two branches. It ends at steps that combine tuples or keep a state, where a tuple's own
// share can no longer be told.
type Expansion struct {
	Origin *Node
	// Flow has a source with the origin's fields, then copies of the steps that multiply and of those on the way to them,
	// in one partition. It writes nothing, so it can be run to learn how many tuples one tuple makes.
	Flow *Flow
}

func (p *Plan) findExpansions() {
	nodes := p.Streams.Nodes
	// copyable has the nodes whose work on a tuple depends neither on earlier tuples nor on its partition.
	copyable := make([]bool, len(nodes))
	for _, node := range nodes {
		seesTurns := node.Loop != nil && node.Traits.Lookup != nil
		copyable[node.ID] = (!node.MakesNewTuples() || node.Traits.Kind == JoinsBatch) && !seesTurns && !node.scansAShare()
	}
	for _, state := range p.States {
		copyable[state.Writer.ID] = false
	}
	// wanted has those of them that multiply tuples, or lead to one that does.
	wanted := make([]bool, len(nodes))
	for _, node := range slices.Backward(nodes) {
		wanted[node.ID] = copyable[node.ID] && (wanted[node.ID] || node.fansOut())
		for _, edge := range node.Inputs {
			wanted[edge.From.ID] = wanted[edge.From.ID] || wanted[node.ID]
		}
	}
	for _, origin := range nodes {
		if copyable[origin.ID] && !origin.MakesNewTuples() {
			continue
		}
		if flow, multipliers := copyDownstream(origin, nodes[origin.ID+1:], wanted); multipliers > 1 {
			p.Streams.Expansions = append(p.Streams.Expansions, Expansion{origin, flow})
		}
	}
}

// fansOut is true of the steps whose tuples count against --max-fan-out.
func (n *Node) fansOut() bool {
	return n.Traits.Kind == ExpandsTuples || n.Traits.Kind == JoinsBatch
}

// scansAShare is true of a scan in which a tuple meets only one partition's rows. A copy would give it all of them.
func (n *Node) scansAShare() bool {
	return n.Traits.Scans && n.Stage.Parallelism > 1 && !n.getsBroadcast()
}

// getsBroadcast reports whether the node's tuples come down one chain of steps from a broadcast to its stage.
func (n *Node) getsBroadcast() bool {
	if len(n.Inputs) != 1 {
		return false
	}
	edge := n.Inputs[0]
	return edge.Grouping == Broadcast || edge.Grouping == Fused && edge.From.getsBroadcast()
}

// copyDownstream makes a flow of the wanted nodes that an origin's tuples reach, and counts those that multiply.
func copyDownstream(origin *Node, later []*Node, wanted []bool) (flow *Flow, multipliers int) {
	stage := &Stage{Parallelism: 1}
	add := func(node Node) *Node {
		node.ID, node.Stage, node.Loop = len(stage.Nodes), stage, nil
		stage.Nodes = append(stage.Nodes, &node)
		return &node
	}
	copies := map[*Node]*Node{origin: add(Node{Path: origin.Path, Op: &Spout{}, Schema: origin.Schema})}
	for _, node := range later {
		if !wanted[node.ID] || !slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return copies[edge.From] != nil }) {
			continue
		}
		copied := *node
		copied.Inputs = nil
		for _, edge := range node.Inputs {
			from := copies[edge.From]
			if from == nil {
				// This side of a merge or a join gets nothing from the origin, so a source with no tuples stands in for it.
				from = add(Node{Path: edge.From.Path, Op: &Spout{Source: 1}, Schema: edge.From.Schema})
			}
			copied.Inputs = append(copied.Inputs, Edge{From: from, Key: edge.Key})
		}
		if node.changesNoTuple() {
			copied.Op, copied.Traits = &Pass{}, Traits{}
		}
		if node.fansOut() {
			multipliers++
		}
		copies[node] = add(copied)
	}
	return &Flow{Nodes: stage.Nodes, Stages: []*Stage{stage}, BatchGroups: make([][]string, 1)}, multipliers
}

// changesNoTuple is true of steps such as merge, output and peek.
func (n *Node) changesNoTuple() bool {
	passes := n.Traits.Kind == PassesTuples && !n.Traits.MayDrop && n.Traits.Lineage == nil && len(n.Schema) == len(n.Inputs[0].From.Schema)
	return passes || n.Traits.Kind == MergesInputs
}
