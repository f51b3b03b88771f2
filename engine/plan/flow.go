package plan

import (
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// flowBuilder makes the nodes of the streams, or of one query.
type flowBuilder struct {
	*builder
	isQuery bool
	// isTrial says that the nodes only serve to infer types, and will be dropped.
	isTrial bool
	nodes   []*Node
}

// tuples are what leaves a node.
type tuples struct {
	node *Node
	// lost says that a fault has left their fields in doubt, so that no name can be checked against them.
	lost bool
}

func (f *flowBuilder) addNode(at topology.Position, op Op, schema column.Schema, inputs ...Edge) *Node {
	node := &Node{ID: len(f.nodes), Path: at.Path, Op: op, Inputs: inputs, Schema: schema, at: at, listed: []string{at.Path}}
	f.nodes = append(f.nodes, node)
	f.effort++
	return node
}

// addLost stands in for what could not be planned.
func (f *flowBuilder) addLost(at topology.Position) tuples {
	return tuples{f.addNode(at, &Pass{}, nil), true}
}

func (f *flowBuilder) addSpout(at topology.Position, source int, fields []codec.Field, incomplete bool) tuples {
	return tuples{f.addNode(at, &Spout{Source: source}, codec.Schema(fields)), incomplete}
}

func (f *flowBuilder) addStream(s *stream) {
	if source := s.source; source != nil {
		s.tail = f.addSpout(s.name.At, source.Index, source.Fields, f.doc.Sources[source.Index].Value.Incomplete)
		source.Node = s.tail.node
		return
	}
	s.tail = f.addSteps(f.addStart(s), s.doc.Steps)
	if s.doc.Incomplete && s.doc.Steps == nil {
		s.tail.lost = true
	}
}

// addStart returns what a stream's first step reads.
func (f *flowBuilder) addStart(s *stream) tuples {
	var inputs []*Node
	for _, input := range s.inputs {
		if input == nil || input.tail.lost {
			return f.addLost(s.name.At)
		}
		inputs = append(inputs, input.tail.node)
	}
	switch {
	case s.doc.From.Text != "" && len(inputs) == 1:
		return s.inputs[0].tail
	case s.doc.Incomplete:
		return f.addLost(s.name.At)
	case s.doc.Join != nil:
		return f.addJoin(s, inputs)
	default:
		return f.addMerge(s, inputs)
	}
}

func (f *flowBuilder) addSteps(in tuples, steps []topology.Step) tuples {
	var groupBy *topology.Step
	for i, doc := range steps {
		if f.isExhausted() {
			return tuples{in.node, true}
		}
		s := &step{flowBuilder: f, Step: doc, in: in, groupBy: groupBy}
		groupBy = nil
		if body, ok := doc.Body.(*topology.GroupBy); !ok {
			in = s.add()
		} else if i+1 < len(steps) && takesGroups(steps[i+1].Body) {
			groupBy = &steps[i]
		} else {
			s.pick(body.Fields)
			f.faults.Add(doc.At, "group_by applies to the very next step, which must be partition_aggregate, aggregate, persistent_aggregate, top or window")
		}
	}
	return in
}

// finish divides the nodes into stages.
func (f *flowBuilder) finish() *Flow {
	flow := &Flow{Nodes: f.nodes, Stages: fuse(f.nodes)}
	flow.setParallelism()
	flow.setBatchGroups()
	for _, node := range flow.Nodes {
		if call, ok := node.Op.(*Call); ok {
			if err := call.try(node.Stage.Parallelism); err != nil {
				f.faults.Add(node.at, "the function %q refuses this step: %v", call.Name, err)
			}
		}
	}
	return flow
}
