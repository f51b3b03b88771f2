package plan

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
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
	// Stored says that the topology was accepted before and has a job. Neither Limits nor the rules that only refuse
	// likely mistakes then apply, since a newer server must still run it.
	Stored bool
	// Recorded, unless nil, has the tables that the plan is to go on with. Where a view could be keyed by its ranking's
	// partition and place, but is stored without a key, it stays so. Nothing else depends on this.
	Recorded *layout.Layout
	// Tables is as in topology.Context.
	Tables map[string]topology.Table
}

func (o Options) parsing(registry Registry) topology.Context {
	return topology.Context{Kinds: registry.Steps, DefaultName: o.DefaultName, Limits: o.Limits, Tables: o.Tables}
}

// Build parses and checks a topology in YAML or JSON, whose steps are those of the registry. Its error is a
// *topology.Error with every mistake found.
func Build(document []byte, registry Registry, options Options) (*Plan, error) {
	if options.Stored {
		options.Limits = topology.NoLimits
	}
	doc, err := topology.Parse(document, options.parsing(registry))
	if err != nil {
		return nil, err
	}
	return build(doc, registry, options)
}

// BuildNode is Build for a topology that is part of a larger document.
func BuildNode(root *yaml.Node, document []byte, registry Registry, options Options) (*Plan, error) {
	doc, err := topology.ParseNode(root, document, options.parsing(registry))
	if err != nil {
		return nil, err
	}
	return build(doc, registry, options)
}

// builder makes a plan. It goes on after a mistake in the topology, so as to report them all at once. Two things keep
// one mistake from being reported again in every later step: a type that could not be worked out is column.Unknown,
// which fits anywhere, and Tuples whose very fields could not be worked out are marked Unknown. A plan that has either
// is never returned.
type builder struct {
	doc       *topology.Topology
	registry  Registry
	operators map[string]operator.Definition
	library   *agg.Library
	plan      *Plan
	stored    bool
	recorded  *layout.Layout

	// streams has the sources and streams, each after those that it reads.
	streams []*stream
	states  map[string]*declaredState
	// views are in the order of the document.
	views []*View

	diagnostics, warnings topology.Diagnostics
	effort                int
}

func build(doc *topology.Topology, registry Registry, options Options) (*Plan, error) {
	operators := options.Operators
	b := &builder{
		doc: doc, registry: registry, operators: operators.Definitions(), library: agg.NewLibrary(operators), diagnostics: doc.Diagnostics,
		states: map[string]*declaredState{}, stored: options.Stored, recorded: options.Recorded,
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
	b.planConnectors()
	if len(b.diagnostics) == 0 && !b.IsExhausted() {
		b.findLoops()
		b.finishViews()
		b.plan.shareHistoriesWithSets()
		b.plan.findJoinedSources()
		if !b.stored {
			b.refuseCountedVersions()
			b.refuseJoinedTopics()
		}
	}
	if b.IsExhausted() {
		b.diagnostics.Add(topology.Position{}, "the topology is too large to check: its steps have too many fields, or too many errors")
	}
	if len(b.diagnostics) > 0 {
		return nil, &topology.Error{Diagnostics: slices.Compact(b.diagnostics.Sorted())}
	}
	b.plan.findMirrors()
	b.plan.findExpansions()
	b.warnOfRunningTotals()
	b.warnOfJoinedSources()
	b.plan.Warnings = b.warnings.Sorted()
	return b.plan, nil
}

func (b *builder) planStreams() {
	f := &FlowBuilder{builder: b}
	for _, s := range b.streams {
		if b.IsExhausted() {
			return
		}
		f.addStream(s)
	}
	f.addViews()
	b.plan.Streams = f.finish()
	for _, s := range b.streams {
		group := &b.plan.Streams.BatchGroups[s.output.Node.Stage.BatchGroup]
		*group = append(*group, s.name.Text)
	}
	for _, v := range b.plan.Views {
		group := &b.plan.Streams.BatchGroups[v.State.Writer.Stage.BatchGroup]
		*group = append(*group, v.Name)
	}
	b.checkInferred()
}

// The document's size does not bound the work and memory that planning takes: these grow with the steps times their
// fields, and with the unknown names times the known ones that a hint compares them with. So the builder counts its
// effort, in fields handled, and gives up at maxEffort.
const (
	maxEffort  = 5_000_000
	hintEffort = 5
)

// Report notes a mistake in the topology, which is then refused.
func (b *builder) Report(at topology.Position, format string, args ...any) {
	b.diagnostics.Add(at, format, args...)
}

// CountEffort adds work on so many fields to the effort.
func (b *builder) CountEffort(fields int) { b.effort += fields }

// IsExhausted reports whether the topology is too large to check, so that long loops should end.
func (b *builder) IsExhausted() bool { return b.effort > maxEffort }

// hint is nearest.Hint. It gives nothing once the effort is used up, and asks for the known names only if it needs
// them.
func (b *builder) hint(name string, known func() []string) string {
	if b.IsExhausted() {
		return ""
	}
	names := known()
	b.effort += hintEffort * len(names)
	return nearest.Hint(name, names)
}

// Hint suggests the known name that an unknown one is most like, as the end of a message.
func (b *builder) Hint(name string, known []string) string {
	return b.hint(name, func() []string { return known })
}

// HintField is Hint among the fields of a schema.
func (b *builder) HintField(name string, schema column.Schema) string {
	return b.hint(name, schema.Names)
}
