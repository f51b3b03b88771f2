package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Passage is the way of retried tuples from the node at which they go on, given that some effects have had them already.
type Passage struct {
	// CountedIn has those of the effects that come after that node.
	CountedIn []string
	// Closed are the nodes that must not get the tuples, and Bypassed those that must only pass them on.
	Closed, Bypassed []*Node
}

// PassageFrom returns an error that says why, if the tuples would not count exactly once in all other effects.
func (p *Plan) PassageFrom(start *Node, countedIn []string) (*Passage, error) {
	nodes := p.streamNodesFrom(start)
	isLacking := func(effect string) bool { return !slices.Contains(countedIn, effect) }
	passage := &Passage{CountedIn: slices.DeleteFunc(p.effectsOf(nodes), isLacking)}
	passesOn := map[*Node]bool{}
	for _, node := range nodes {
		if node != start && !slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return passesOn[edge.From] }) {
			continue
		}
		var results []string
		if len(passage.CountedIn) > 0 {
			results = p.ResultsFrom(node)
		}
		isCounted := slices.Contains(passage.CountedIn, p.effectOf(node))
		lacksState := slices.ContainsFunc(results, func(name string) bool { return isLacking(name) && !strings.HasPrefix(name, outputPrefix) })
		switch {
		case len(results) > 0 && !slices.ContainsFunc(results, isLacking), isCounted && node.Traits.Kind != PassesTuples && !lacksState:
			passage.Closed = append(passage.Closed, node)
			continue
		case isCounted && node.Traits.Kind == PassesTuples:
			passage.Bypassed = append(passage.Bypassed, node)
		case isCounted, node.Traits.Kind == SpansBatches && shareAName(results, countedIn):
			// A window emits in a later batch, in which nothing tells the tuple from others.
			return nil, fmt.Errorf("of %s and what follows it, some has the tuple and some lacks it; a rebuild runs the tuple from its source", node.Path)
		}
		if err := checkWithoutItsBatch(start, node); err != nil {
			return nil, err
		}
		passesOn[node] = !node.IsForViews()
	}
	return passage, nil
}

// checkWithoutItsBatch refuses a node that needs to know more of a tuple's first batch than a dead letter says.
func checkWithoutItsBatch(start, node *Node) error {
	switch {
	case node.IsForViews():
	case node.Traits.Kind == JoinsBatch:
		return fmt.Errorf("the join at %s pairs the tuple only with others of its batch", node.Path)
	case node.Traits.Scans && node.Stage == start.Stage && node.Stage.Parallelism > 1 && len(start.Inputs) > 0 && start.Inputs[0].Grouping == Fused:
		return fmt.Errorf("%s scans one partition's share of a state, and the letter does not say which partition had the tuple", node.Path)
	}
	return nil
}
