package plan

import (
	"fmt"
	"slices"
	"strings"
)

// UnmatchedError refuses a push that leaves out a side of a join, so that a source's tuples would be lost.
type UnmatchedError struct {
	Topology string
	// Source has the tuples, and Join is the path of a join that they would end at.
	Source, Join string
	// Missing are the sources of the sides that the push leaves out.
	Missing []string
}

func (e *UnmatchedError) Error() string {
	var missing, body []string
	for _, name := range e.Missing {
		missing = append(missing, fmt.Sprintf("%q", name))
	}
	for _, name := range slices.Concat([]string{e.Source}, e.Missing) {
		body = append(body, fmt.Sprintf("%q: [...]", name))
	}
	return fmt.Sprintf("the tuples for %q would reach no state or output: the join at %s pairs them only with tuples for %s in the same push. "+
		"Push the sources together, as in POST /v1/topologies/%s/sources with {%s}; "+
		"or, to match across pushes, store one side with partition_persist and look it up with state_query",
		e.Source, e.Join, strings.Join(missing, " and "), e.Topology, strings.Join(body, ", "))
}

// CheckPush returns an *UnmatchedError if the source's tuples can reach no state or output in a push that names these
// sources, although they can in one that names more. A source that is named counts even if it has no tuples.
func (p *Plan) CheckPush(source *Source, named func(*Source) bool) error {
	// Naming more sources only opens more ways, so most pushes need no search.
	if !source.reachesOnlyByJoin {
		return nil
	}
	nodes := p.Streams.Nodes
	emitting := p.emittingNodes(named)
	reaches := p.nodesReachingSinks(p.emittingNodes(everySource), nil)
	if p.nodesReachingSinks(emitting, reaches)[source.Node.ID] {
		return nil
	}
	refusal := &UnmatchedError{Topology: p.Name, Source: source.Name}
	reached, needed := p.downstreamOf(func(node *Node) bool { return node == source.Node }), make([]bool, len(nodes))
	// The sources to name are those behind the empty sides of the joins that stop the tuples.
	for _, node := range slices.Backward(nodes) {
		joins, optional := node.Traits.Kind == JoinsBatch, node.Traits.OptionalInputs
		stops := joins && reached[node.ID] && reaches[node.ID] && !emitting[node.ID]
		if stops {
			refusal.Join = node.Path
		}
		for input, edge := range node.Inputs {
			dispensable := joins && optional[input] && slices.Contains(optional, false)
			if (stops || needed[node.ID]) && !emitting[edge.From.ID] && !dispensable {
				needed[edge.From.ID] = true
			}
		}
	}
	for _, other := range p.Sources {
		if needed[other.Node.ID] {
			refusal.Missing = append(refusal.Missing, other.Name)
		}
	}
	return refusal
}

// CheckPushAlone is CheckPush for a push, or a load, of that source only.
func (p *Plan) CheckPushAlone(source *Source) error {
	return p.CheckPush(source, func(other *Source) bool { return other == source })
}

func everySource(*Source) bool { return true }

// findJoinedSources marks the sources that may need others beside them: those from which every way to a state or an
// output passes a join.
func (p *Plan) findJoinedSources() {
	open := p.emittingNodes(everySource)
	reaches := p.nodesReachingSinks(open, nil)
	for _, node := range p.Streams.Nodes {
		open[node.ID] = node.Traits.Kind != JoinsBatch
	}
	reachesWithoutJoins := p.nodesReachingSinks(open, reaches)
	for _, source := range p.Sources {
		source.reachesOnlyByJoin = reaches[source.Node.ID] && !reachesWithoutJoins[source.Node.ID]
	}
}

// emittingNodes returns the nodes that may emit tuples in a batch that names these sources.
func (p *Plan) emittingNodes(named func(*Source) bool) []bool {
	emitting := make([]bool, len(p.Streams.Nodes))
	for _, node := range p.Streams.Nodes {
		emits := slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return emitting[edge.From.ID] })
		for input, optional := range node.Traits.OptionalInputs {
			emits = emits && (optional || emitting[node.Inputs[input].From.ID])
		}
		if spout, ok := node.Op.(*Spout); ok {
			emits = named(p.Sources[spout.Source])
		}
		emitting[node.ID] = emits || node.Traits.EmitsWithoutInput
	}
	return emitting
}

// nodesReachingSinks returns the nodes from which tuples can reach a state or an output, by way of emitting nodes only.
// A window keeps its tuples for later batches, which may name other sources, so it also counts if it is in
// reachesLater, which may be nil.
func (p *Plan) nodesReachingSinks(emitting, reachesLater []bool) []bool {
	reaches := make([]bool, len(emitting))
	for _, node := range slices.Backward(p.Streams.Nodes) {
		keeps := node.isSink || node.Traits.Kind == SpansBatches && reachesLater != nil && reachesLater[node.ID]
		reaches[node.ID] = emitting[node.ID] && (keeps || reaches[node.ID])
		for _, edge := range node.Inputs {
			reaches[edge.From.ID] = reaches[edge.From.ID] || reaches[node.ID]
		}
	}
	return reaches
}
