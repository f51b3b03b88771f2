package plan

import (
	"errors"
	"slices"
)

// A plan's results are its states, views and outputs. States and views go by their names. Outputs have names of their own,
// so those follow outputPrefix. Dead letters store these names.
const outputPrefix = "output "

// Results returns the names of all results.
func (p *Plan) Results() []string { return p.resultsOf(p.Streams.Nodes) }

// ResultsFrom returns the names of the results that take the tuples which come to a node. It leaves out the views that only
// read other results.
func (p *Plan) ResultsFrom(node *Node) []string { return p.resultsOf(p.streamNodesFrom(node)) }

func (p *Plan) resultsOf(nodes []*Node) []string { return namesOfNodes(nodes, p.resultOf) }

// effectsOf is resultsOf, with the dedupe steps too, since those remember a tuple.
func (p *Plan) effectsOf(nodes []*Node) []string { return namesOfNodes(nodes, p.effectOf) }

func namesOfNodes(nodes []*Node, nameOf func(*Node) string) (names []string) {
	for _, node := range nodes {
		if name := nameOf(node); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// resultOf returns the name of the result that a node writes or belongs to, or nothing.
func (p *Plan) resultOf(node *Node) string {
	if node.View != nil {
		return node.View.Name
	}
	if at := slices.IndexFunc(p.States, func(s *State) bool { return s.Writer == node && !s.Internal }); at >= 0 {
		return p.States[at].Name
	}
	if at := slices.IndexFunc(p.Outputs, func(o *Output) bool { return o.Writer == node }); at >= 0 {
		return outputPrefix + p.Outputs[at].Name
	}
	return ""
}

func (p *Plan) effectOf(node *Node) string {
	if node.Traits.DropsDuplicates {
		return streamOf(node) + " " + string(p.stepAt(node.Path).JSON)
	}
	return p.resultOf(node)
}

// streamNodesFrom returns a node and those that its tuples come to, as far as the first of each view.
func (p *Plan) streamNodesFrom(start *Node) []*Node {
	nodes, passesOn := []*Node{start}, make([]bool, len(p.Streams.Nodes))
	passesOn[start.ID] = true
	for _, node := range p.Streams.Nodes[start.ID+1:] {
		if node.ChangesOf == nil && slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return passesOn[edge.From.ID] }) {
			nodes, passesOn[node.ID] = append(nodes, node), node.View == nil
		}
	}
	return nodes
}

// Withhold returns the nodes that must not get a retried tuple which starts at a node, because these results have it already.
func (p *Plan) Withhold(start *Node, countedIn []string) (nodes []*Node, err error) {
	if len(countedIn) == 0 {
		return nil, nil
	}
	isCounted := func(result string) bool { return slices.Contains(countedIn, result) }
	for _, node := range p.streamNodesFrom(start) {
		if node.Traits.Kind != SpansBatches || node.IsForViews() {
			if isCounted(p.resultOf(node)) {
				nodes = append(nodes, node)
			}
			continue
		}
		// A window emits in a later batch, in which nothing tells the tuple from others.
		results := p.ResultsFrom(node)
		switch lacking := slices.DeleteFunc(slices.Clone(results), isCounted); {
		case len(lacking) == 0:
			nodes = append(nodes, node)
		case len(lacking) < len(results):
			return nil, errors.New("a rebuild has counted the tuple in some of what a window feeds, and not in the rest; rebuild the whole topology")
		}
	}
	return nodes, nil
}
