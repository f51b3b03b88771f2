package plan

import (
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// FlowBuilder makes the nodes of the streams, or of one query.
type FlowBuilder struct {
	*builder
	isQuery bool
	// isTrial says that the nodes only serve to infer types, and will be dropped.
	isTrial bool
	nodes   []*Node

	viewStatus map[*View]viewStatus
	// viewPath names the views that are being planned, each of which reads the next.
	viewPath []string
	changes  map[*State]*Node
}

// Tuples are what leaves a node.
type Tuples struct {
	Node *Node
	// Unknown says that an earlier mistake hides which fields they have, so no name is checked against them.
	Unknown bool
}

// AddNode adds a node that reads these edges, whose tuples have this schema.
func (f *FlowBuilder) AddNode(at topology.Position, op Op, schema column.Schema, inputs ...Edge) *Node {
	node := &Node{ID: len(f.nodes), Path: at.Path, Op: op, Inputs: inputs, Schema: schema, at: at, paths: []string{at.Path}}
	f.nodes = append(f.nodes, node)
	f.effort++
	return node
}

// AddHiddenNode is AddNode for a node that the document does not have, and that descriptions of the plan leave out.
func (f *FlowBuilder) AddHiddenNode(at topology.Position, op Op, schema column.Schema, inputs ...Edge) *Node {
	node := f.AddNode(at, op, schema, inputs...)
	node.paths = nil
	return node
}

// AddUnknown adds a placeholder for a node that could not be planned.
func (f *FlowBuilder) AddUnknown(at topology.Position) Tuples {
	return Tuples{f.AddNode(at, &Pass{}, nil), true}
}

func (f *FlowBuilder) addSpout(at topology.Position, source int, fields []codec.Field, incomplete bool) Tuples {
	return Tuples{f.AddNode(at, &Spout{Source: source}, codec.Schema(fields)), incomplete}
}

func (f *FlowBuilder) addStream(s *stream) {
	if s.source != nil {
		s.output = f.addSource(s.name, s.source)
		return
	}
	s.output = f.addSteps(f.addStart(s), s.doc.Steps)
	if s.doc.Incomplete && s.doc.Steps == nil {
		s.output.Unknown = true
	}
}

// keyPathSuffix follows a source's path where a description of the plan lists the node that keeps its rows.
const keyPathSuffix = ".key"

func (f *FlowBuilder) addSource(name topology.Name, source *Source) Tuples {
	doc := &f.doc.Sources[source.Index].Value
	out := f.addSpout(name.At, source.Index, source.Fields, doc.Incomplete)
	source.Node = out.Node
	if doc.Key == nil || doc.Incomplete {
		return out
	}
	out = f.registry.KeyedSource(&Checker{FlowBuilder: f, Step: topology.Step{At: name.At}, In: out}, name, doc)
	source.State = f.plan.states[name.Text]
	if source.State != nil && source.State.Writer != nil {
		source.State.Writer.paths = []string{name.At.Path + keyPathSuffix}
	}
	return out
}

// addStart returns what a stream's first step reads.
func (f *FlowBuilder) addStart(s *stream) Tuples {
	var inputs []*Node
	for _, input := range s.inputs {
		if input == nil || input.output.Unknown {
			return f.AddUnknown(s.name.At)
		}
		inputs = append(inputs, input.output.Node)
	}
	junction := &Junction{FlowBuilder: f, At: s.name.At, Stream: s.doc, Inputs: inputs, IsAnswer: s.isAnswer}
	switch {
	case s.doc.From.Text != "" && len(inputs) == 1:
		return s.inputs[0].output
	case s.doc.Incomplete:
		return f.AddUnknown(s.name.At)
	case s.doc.Join != nil:
		return f.registry.Join(junction)
	default:
		return f.registry.Merge(junction)
	}
}

func (f *FlowBuilder) addSteps(in Tuples, steps []topology.Step) Tuples {
	var groups *groupBy
	for i, step := range steps {
		if f.IsExhausted() {
			return Tuples{in.Node, true}
		}
		c := &Checker{FlowBuilder: f, Step: step, In: in, groups: groups}
		if i+1 < len(steps) {
			c.next = &steps[i+1]
		}
		in = c.check()
		groups = c.nextGroups
	}
	return in
}

// finish divides the nodes into stages.
func (f *FlowBuilder) finish() *Flow {
	flow := &Flow{Nodes: f.nodes, Stages: fuse(f.nodes)}
	flow.setParallelism()
	flow.setBatchGroups()
	for _, node := range flow.Nodes {
		node.Traits = node.Op.Traits(node)
		if checker, ok := node.Op.(StageChecker); ok {
			if err := checker.CheckStage(node.Stage); err != nil {
				f.Report(node.at, "%v", err)
			}
		}
	}
	return flow
}
