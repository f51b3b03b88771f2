package plan

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/topology"
)

// chain is the nodes that lead to the end of a stream, through the streams before it, from the nearest source, merge or join.
// Two versions of a stream are compared as chains, so that a step is found again although its path has changed.
type chain struct {
	plan  *Plan
	nodes []*Node
	// steps says what each node does. The first has the zero value.
	steps []writtenStep
}

// writtenStep is a step as the document has it, with any group_by before it.
type writtenStep struct{ kind, text string }

func (p *Plan) chainTo(end *Node) chain {
	c := chain{plan: p}
	for node := end; ; node = node.Inputs[0].From {
		step := writtenStep{kind: p.stepAt(node.Path).Kind}
		for _, path := range node.paths {
			step.text += string(p.stepAt(path).JSON)
		}
		c.nodes, c.steps = append(c.nodes, node), append(c.steps, step)
		if step.kind == "" {
			break
		}
	}
	slices.Reverse(c.nodes)
	slices.Reverse(c.steps)
	return c
}

// stepAt returns the step of a stream that has this path, or the zero value.
func (p *Plan) stepAt(path string) topology.Step {
	for _, stream := range p.doc.Streams {
		for _, step := range stream.Value.Steps {
			if step.At.Path == path {
				return step
			}
		}
	}
	return topology.Step{}
}

// streamOf returns the path of the stream or the source that has a node.
func streamOf(node *Node) string {
	stream, _, _ := strings.Cut(node.Path, ".steps[")
	return stream
}

// endOfStream returns the last node of the stream with this path, or nil.
func (p *Plan) endOfStream(stream string) *Node {
	for _, node := range slices.Backward(p.Streams.Nodes) {
		if streamOf(node) == stream && !node.IsForViews() {
			return node
		}
	}
	return nil
}

// counterpartOfStream returns the last node of the stream that an old version's node was in, or nil. If that has been renamed,
// it is the new stream which leads to the same states or outputs. Several must follow each other, and the last is taken.
func (p *Plan) counterpartOfStream(old *Plan, node *Node) *Node {
	if end := p.endOfStream(streamOf(node)); end != nil {
		return end
	}
	var last *Node
	results := old.ResultsFrom(node)
	for _, stream := range p.doc.Streams {
		end := p.endOfStream(stream.Name.At.Path)
		if end == nil || old.endOfStream(stream.Name.At.Path) != nil {
			continue
		}
		first := p.Streams.Nodes[slices.IndexFunc(p.Streams.Nodes, func(n *Node) bool { return streamOf(n) == streamOf(end) })]
		switch {
		case !shareAName(p.ResultsFrom(first), results):
		case last == nil || slices.Contains(p.chainTo(end).nodes, last):
			last = end
		case !slices.Contains(p.chainTo(last).nodes, end):
			return nil
		}
	}
	return last
}

// counterpartOf returns the position of the node that stands for one of an old chain, or -1.
func (c chain) counterpartOf(old chain, position int) int {
	if position == 0 {
		return 0
	}
	if stream := streamOf(old.nodes[position]); stream != streamOf(old.nodes[position+1]) {
		if end := slices.Index(c.nodes, c.plan.endOfStream(stream)); end >= 0 {
			return end
		}
	}
	step := old.steps[position]
	for _, isLike := range []func(writtenStep) bool{
		func(other writtenStep) bool { return other == step },
		func(other writtenStep) bool { return other.kind == step.kind },
	} {
		if before, now := old.find(isLike), c.find(isLike); len(before) == len(now) {
			return now[slices.Index(before, position)]
		}
	}
	return -1
}

func (c chain) find(matches func(writtenStep) bool) (positions []int) {
	for position, step := range c.steps {
		if matches(step) {
			positions = append(positions, position)
		}
	}
	return positions
}
