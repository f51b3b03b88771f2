package plan

import "slices"

// StatesFedBy returns the names of the states that a tuple could still have reached when it failed at the step or the
// source with this path. It leaves out internal states, and reports whether the streams have the path at all.
func (p *Plan) StatesFedBy(path string) (names []string, found bool) {
	reached := p.downstreamOf(func(node *Node) bool { return node.Path == path })
	for _, state := range p.States {
		if !state.Internal && reached[state.Writer.ID] {
			names = append(names, state.Name)
		}
	}
	return names, slices.Contains(reached, true)
}

// downstreamOf returns, by id, the nodes that are starts or that come after one.
func (p *Plan) downstreamOf(isStart func(*Node) bool) []bool {
	reached := make([]bool, len(p.Streams.Nodes))
	for _, node := range p.Streams.Nodes {
		reached[node.ID] = isStart(node) || slices.ContainsFunc(node.Inputs, func(in Edge) bool { return reached[in.From.ID] })
	}
	return reached
}
