package plan

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
)

// Options are what a plan depends on besides its document.
type Options struct {
	Operators *operator.Registry
	// DefaultName names a topology whose document has no name.
	DefaultName string
	Limits      topology.Limits
	// Stored says that the topology has been admitted before, so that neither Limits nor the rules which only
	// guard admission apply.
	Stored bool
}

// Build parses and checks a topology in YAML or JSON. Its error is a *topology.Error with every fault found.
func Build(document []byte, options Options) (*Plan, error) {
	if options.Stored {
		options.Limits = topology.NoLimits
	}
	doc, err := topology.Parse(document, options.DefaultName, options.Limits)
	if err != nil {
		return nil, err
	}
	return build(doc, options)
}

// BuildNode is Build for a topology that is part of a larger document.
func BuildNode(root *yaml.Node, options Options) (*Plan, error) {
	doc, err := topology.ParseNode(root, options.DefaultName, options.Limits)
	if err != nil {
		return nil, err
	}
	return build(doc, options)
}

// builder makes a plan. It goes on after a fault, so as to find them all, and in two ways keeps one fault from
// causing others: a type that a fault has hidden is column.Unknown, which fits anywhere, and tuples whose very
// fields are in doubt are marked as lost. A plan that has either is never returned.
type builder struct {
	doc       *topology.Topology
	operators map[string]operator.Definition
	library   *agg.Library
	plan      *Plan
	stored    bool

	// streams has the sources and streams, each after those that it reads.
	streams []*stream
	states  map[string]*declaredState

	faults, warnings topology.Faults
	effort           int
}

func build(doc *topology.Topology, options Options) (*Plan, error) {
	operators := options.Operators
	b := &builder{
		doc: doc, operators: operators.Definitions(), library: agg.NewLibrary(operators), faults: doc.Faults,
		states: map[string]*declaredState{}, stored: options.Stored,
		plan: &Plan{
			Name: doc.Name.Text, BatchSize: doc.BatchSize, Retain: doc.Retain, Definition: doc.Definition, doc: doc,
			sources: map[string]*Source{}, states: map[string]*State{}, queries: map[string]*Query{}, outputs: map[string]*Output{},
		},
	}
	b.defineAggregators()
	b.orderStreams()
	b.declareWriters()
	b.inferStates()
	b.planStreams()
	for _, query := range doc.Queries {
		b.planQuery(query)
	}
	if len(b.faults) == 0 && !b.isExhausted() {
		b.findLoops()
	}
	if b.isExhausted() {
		b.faults.Add(topology.Position{}, "the topology is too large to check: its steps have too many fields, or too many faults")
	}
	if len(b.faults) > 0 {
		return nil, &topology.Error{Faults: slices.Compact(b.faults.Sorted())}
	}
	b.plan.findJoinedSources()
	b.warnOfRunningTotals()
	b.warnOfJoinedSources()
	b.plan.Warnings = b.warnings.Sorted()
	return b.plan, nil
}

func (b *builder) planStreams() {
	f := &flowBuilder{builder: b}
	for _, s := range b.streams {
		if b.isExhausted() {
			return
		}
		f.addStream(s)
	}
	b.plan.Streams = f.finish()
	for _, s := range b.streams {
		group := &b.plan.Streams.BatchGroups[s.tail.node.Stage.BatchGroup]
		*group = append(*group, s.name.Text)
	}
	b.checkInferred()
}

// The work and memory that a plan takes grow with its steps times their fields, and its faults times the names that
// a hint compares, so the document's size alone does not bound them. Effort is counted in fields.
const (
	mostEffort = 5_000_000
	hintEffort = 5
)

func (b *builder) isExhausted() bool { return b.effort > mostEffort }

// hint is nearest.Hint within the bound on effort.
func (b *builder) hint(name string, known func() []string) string {
	if b.isExhausted() {
		return ""
	}
	names := known()
	b.effort += hintEffort * len(names)
	return nearest.Hint(name, names)
}
