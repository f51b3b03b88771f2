package plan

import "slices"

// fuse divides nodes, which are in topological order, into stages, and returns those in topological order.
//
// Each node joins the stage of its fused inputs. The exception is a stream that branches, repartitions one branch, and
// merges the two again: fusing the other branch would make tuples leave a stage and come back to it. Such an edge is
// cut, and becomes an identity, which moves each tuple to the same partition of the next stage. No other edge is cut,
// so the stages are as few as they can be.
func fuse(nodes []*Node) []*Stage {
	g := stageGraph{unionFind: newUnionFind(len(nodes)), inputs: make([][]int, len(nodes))}
	for _, node := range nodes {
		upstream := g.upstreamOfInputs(node)
		for i := range node.Inputs {
			edge := &node.Inputs[i]
			if edge.Grouping == Fused && upstream[g.find(edge.From.ID)] {
				edge.Grouping = Identity
			}
		}
		for _, edge := range node.Inputs {
			g.connect(edge, node)
		}
	}
	return g.stages(nodes)
}

// stageGraph is the stages so far. A stage is known by the id of one of its nodes.
type stageGraph struct {
	unionFind
	// inputs has, for each stage, the nodes outside it that it reads.
	inputs [][]int
}

// upstreamOfInputs returns the stages that lead to the stage of one of a node's inputs.
func (g stageGraph) upstreamOfInputs(node *Node) map[int]bool {
	if len(node.Inputs) < 2 || !slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return edge.Grouping == Fused }) {
		return nil // Only a fused input beside another input can be cut.
	}
	upstream, visited := map[int]bool{}, map[int]bool{}
	var visit func(stage int)
	visit = func(stage int) {
		if visited[stage] {
			return
		}
		visited[stage] = true
		for _, from := range g.inputs[stage] {
			upstream[g.find(from)] = true
			visit(g.find(from))
		}
	}
	for _, edge := range node.Inputs {
		visit(g.find(edge.From.ID))
	}
	return upstream
}

func (g stageGraph) connect(edge Edge, to *Node) {
	from, stage := g.find(edge.From.ID), g.find(to.ID)
	if edge.Grouping != Fused {
		g.inputs[stage] = append(g.inputs[stage], from)
	} else if from != stage {
		g.union(from, stage)
		g.inputs[from] = append(g.inputs[from], g.inputs[stage]...)
	}
}

func (g stageGraph) stages(nodes []*Node) []*Stage {
	var stages []*Stage
	byRoot := make([]*Stage, len(nodes))
	var visit func(root int) *Stage
	visit = func(root int) *Stage {
		if byRoot[root] == nil {
			for _, from := range g.inputs[root] {
				visit(g.find(from))
			}
			byRoot[root] = &Stage{ID: len(stages)}
			stages = append(stages, byRoot[root])
		}
		return byRoot[root]
	}
	for _, node := range nodes {
		stage := visit(g.find(node.ID))
		node.Stage, stage.Nodes, stage.Paths = stage, append(stage.Nodes, node), append(stage.Paths, node.paths...)
	}
	return stages
}

// setParallelism gives the stages that identities tie together the largest of their hints.
func (f *Flow) setParallelism() {
	tied := f.connectedStages(func(edge Edge, _ *Node) bool { return edge.Grouping == Identity })
	largest := slices.Repeat([]int{1}, len(f.Stages))
	for _, node := range f.Nodes {
		root := tied.find(node.Stage.ID)
		largest[root] = max(largest[root], node.ParallelismHint)
	}
	for _, stage := range f.Stages {
		stage.Parallelism = largest[tied.find(stage.ID)]
	}
}

// setBatchGroups numbers the connected parts of the flow, in the order of their first nodes. It leaves them unnamed.
// A view runs in every batch, and so does not connect the sources that it reads.
func (f *Flow) setBatchGroups() {
	connected, groups := f.connectedStages(func(edge Edge, to *Node) bool { return edge.From.IsForViews() == to.IsForViews() }), map[int]int{}
	for _, node := range f.Nodes {
		root := connected.find(node.Stage.ID)
		if _, numbered := groups[root]; !numbered {
			groups[root] = len(groups)
		}
		node.Stage.BatchGroup = groups[root]
	}
	f.BatchGroups = make([][]string, len(groups))
}

func (f *Flow) connectedStages(connects func(edge Edge, to *Node) bool) unionFind {
	connected := newUnionFind(len(f.Stages))
	for _, node := range f.Nodes {
		for _, edge := range node.Inputs {
			if connects(edge, node) {
				connected.union(edge.From.Stage.ID, node.Stage.ID)
			}
		}
	}
	return connected
}

// unionFind is a union-find over the numbers from 0. It holds each one's parent.
type unionFind []int

func newUnionFind(n int) unionFind {
	s := make(unionFind, n)
	for i := range s {
		s[i] = i
	}
	return s
}

func (s unionFind) find(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// union puts b's set into a's, whose root stays as it is.
func (s unionFind) union(a, b int) { s[s.find(b)] = s.find(a) }
