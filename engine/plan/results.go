package plan

import (
	"slices"
	"strings"
)

// A plan's results are its states, views and outputs. States and views go by their names. Outputs have names of their own,
// so those follow outputPrefix. Its effects are all that remembers a tuple: the results, and the dedupe steps. Dead letters
// store these names, with commas between them.
const outputPrefix = "output "

// Results returns the names of all results.
func (p *Plan) Results() []string { return p.resultsOf(p.Streams.Nodes) }

// ResultsFrom returns the names of the results that take the tuples which come to a node. It leaves out the views that only
// read other results.
func (p *Plan) ResultsFrom(node *Node) []string { return p.resultsOf(p.streamNodesFrom(node)) }

func (p *Plan) resultsOf(nodes []*Node) []string { return namesOfNodes(nodes, p.resultOf) }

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
		return streamOf(node) + " " + strings.ReplaceAll(string(p.stepAt(node.Path).JSON), ",", ";")
	}
	return p.resultOf(node)
}

// streamNodesFrom returns a node and those that its tuples come to, as far as the first of each view.
func (p *Plan) streamNodesFrom(start *Node) []*Node {
	nodes, passesOn := []*Node{start}, make([]bool, len(p.Streams.Nodes))
	passesOn[start.ID] = start.View == nil
	for _, node := range p.Streams.Nodes[start.ID+1:] {
		if node.ChangesOf == nil && slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return passesOn[edge.From.ID] }) {
			nodes, passesOn[node.ID] = append(nodes, node), node.View == nil
		}
	}
	return nodes
}

// effectsBeside returns the effects that a tuple has had when it fails at a node: those before that, and in other branches.
func (p *Plan) effectsBeside(failed *Node) []string {
	var reached []*Node
	for _, source := range p.Sources {
		if nodes := p.streamNodesFrom(source.Node); slices.Contains(nodes, failed) {
			reached = append(reached, nodes...)
		}
	}
	lacked := p.effectsOf(p.streamNodesFrom(failed))
	return slices.DeleteFunc(p.effectsOf(reached), func(effect string) bool { return slices.Contains(lacked, effect) })
}

func shareAName(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}
