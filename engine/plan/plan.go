// Package plan checks a topology and turns it into what the engine runs: a graph of typed ops, fused into stages.
//
// It knows no step of its own. Each step in the Registry checks itself with a Checker and adds an Op to the graph, and
// the planner's analyses of stages, loops and likely mistakes use only the Traits that ops declare.
package plan

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/topology"
)

// Plan is a checked topology. Nothing changes it once it is built, so goroutines can share it.
type Plan struct {
	Name      string
	BatchSize int // 0: a push is one batch
	Retain    time.Duration
	Sources   []*Source
	// Streams holds every source, stream and view.
	Streams *Flow
	// Views are each after those that they read.
	Views   []*View
	Queries []*Query
	States  []*State
	Outputs []*Output
	Sinks   []*Sink
	// Connectors are the sources and sinks that use a connection.
	Connectors []Connector
	Warnings   []topology.Diagnostic
	// Definition is the document as JSON, with its name. It is the same however the topology was written, and building
	// it gives this plan again.
	Definition json.RawMessage

	doc     *topology.Topology
	sources map[string]*Source
	states  map[string]*State
	queries map[string]*Query
	outputs map[string]*Output
}

// Source returns the source of this name, or nil.
func (p *Plan) Source(name string) *Source { return p.sources[name] }

// State returns the state of this name, or nil.
func (p *Plan) State(name string) *State { return p.states[name] }

// Query returns the query of this name, or nil.
func (p *Plan) Query(name string) *Query { return p.queries[name] }

// Output returns the output of this name, or nil.
func (p *Plan) Output(name string) *Output { return p.outputs[name] }

// Source is where tuples come in.
type Source struct {
	Name string
	// Index is the position in Plan.Sources.
	Index    int
	Fields   []codec.Field
	Settings codec.Settings
	Node     *Node
	// State has the rows of a source with a key, and is nil for any other.
	State *State
	// These are the document's. At most one is set.
	Postgres *topology.Postgres
	Kafka    *topology.Kafka
	Verify   *topology.Verify
	// IsAwaited says that an event-time window waits for the partitions of the source's topic.
	IsAwaited bool

	// reachesOnlyByJoin says that the source's tuples reach a state or an output only by way of a join.
	reachesOnlyByJoin bool
}

// NewDecoder returns a decoder of the source's input. The fields are its own, or a copy that the caller has altered.
func (s *Source) NewDecoder(fields []codec.Field) *codec.Decoder {
	return s.Settings.NewDecoder(s.Name, fields)
}

// Query is a read-only flow that runs on one tuple of arguments.
type Query struct {
	Name   string
	Fields []codec.Field
	// Flow starts with a Spout for the arguments. The tuples that leave its last node are the result.
	Flow *Flow
}

// State is a table that exactly one step, keyed source or view writes.
type State struct {
	Name string
	// Index is the position in Plan.States.
	Index int
	// Columns are the key's fields, the values, then the hidden accumulators.
	Columns              column.Schema
	KeyCount, ValueCount int
	// Appended is how many of an internal state's values, the last ones, came with a later format. They are null in older rows.
	Appended int
	Writer   *Node
	// Internal marks what a step keeps for itself, such as open windows. Users cannot read it, and its Name,
	// which starts with the step's path, is no other state's.
	Internal bool
	// Aggregation is set if the rows hold accumulators.
	Aggregation *agg.Aggregation
	// Sets has a state for each of its count(distinct) calls, with a row for each agg.MemberPage. Their columns are this
	// state's key, the page's name, the batch in which the set began, and the page. In the first format a row had no page, and
	// one member's stored key in place of the name.
	Sets []*State
	// PartitionedBy is how many of the key's fields decide which of the writer's partitions has a row.
	PartitionedBy int
	// Resident marks a state of one row, such as a watermark, which is never evicted.
	Resident bool
	// If TTL is not 0, the last column has the time from which the row is gone.
	TTL, History time.Duration
	// Defaults has, by position, the value that a keyed source gives a field which a tuple lacks.
	Defaults map[int]*column.Vector
	// Indexed has the positions of the fields to order by quickly.
	Indexed []int
	// Packed says that rows are seldom changed in place.
	Packed bool

	// Role and Settings decide whether the rows outlast an update of the topology: they do if the new version has a table
	// with the same role, settings, key and values. Both are recorded, and must never change for the same step.
	// AddInternalState and WriteState have defaults for them.
	Role     layout.Role
	Settings string
	// Progress, unless nil, is a layout.Companion that is kept or dropped along with this state.
	Progress *State
	// Mirror is set for the rows of a source that follows a table. Mirrors has those of all the sources that the rows come
	// from, by way of streams, lookups and views too.
	Mirror  *Mirror
	Mirrors []*Mirror

	// View is the view that the state belongs to, as its rows or as an internal table, or nil.
	View *View
	// Shown, unless nil, has the positions of the fields that users see, in their order. The others have empty names.
	Shown []int
}

// Fields returns the key and the values.
func (s *State) Fields() column.Schema { return s.Columns[:s.KeyCount+s.ValueCount] }

// IsReplaced reports whether the state's writer replaces whole rows without reading them, as partition_persist does.
func (s *State) IsReplaced() bool { return s.Writer.Traits.Kind == ReplacesRows }

// Output is a durable feed that exactly one step writes.
type Output struct {
	Name   string
	Writer *Node
}

// Flow is a graph of steps, and its division into stages.
type Flow struct {
	// Nodes are in topological order.
	Nodes []*Node
	// Stages are in topological order.
	Stages []*Stage
	// BatchGroups has the names of the sources and streams in each connected part of the graph.
	BatchGroups [][]string
	// Loops are the parts of the graph in which tuples take turns.
	Loops []*Loop
	// Expansions are the parts in which several steps multiply one tuple. A query has none listed.
	Expansions []Expansion
}

// ChangesOf returns the node that gives views the changes of a state, or nil if nothing needs them.
func (f *Flow) ChangesOf(state *State) *Node {
	if at := slices.IndexFunc(f.Nodes, func(node *Node) bool { return node.ChangesOf == state }); at >= 0 {
		return f.Nodes[at]
	}
	return nil
}

// Stage is a set of fused steps that runs once for each partition.
type Stage struct {
	// ID is the position in Flow.Stages.
	ID          int
	Parallelism int
	// BatchGroup is a position in Flow.BatchGroups.
	BatchGroup int
	// Nodes are in topological order.
	Nodes []*Node
	// Paths lists the steps as users wrote them, including those with no node of their own, such as group_by.
	Paths []string
}

// IsForViews reports whether the stage's nodes are those of views, which no stream shares a stage with.
func (s *Stage) IsForViews() bool { return s.Nodes[0].IsForViews() }

// Node is one step, or one operator of a view.
type Node struct {
	// ID is the position in Flow.Nodes.
	ID int
	// Path names the step in the document. A node that the planner added has the path of the step that it serves.
	Path   string
	Op     Op
	Inputs []Edge
	// Schema has the fields of the tuples that leave.
	Schema column.Schema
	Stage  *Stage
	// Loop is the loop that the node is in, or nil.
	Loop *Loop

	// Traits are those of Op. They are set once all nodes of the flow have been added.
	Traits Traits
	// ParallelismHint, unless 0, is the number of partitions that the node asks its stage to have.
	ParallelismHint int
	// AsEvents says that the tuples which leave are to be taken for events, even if they are versions of rows.
	AsEvents bool
	// View is the view that the node belongs to. ChangesOf is the state whose changes it gives to all views that read it.
	// At most one of them is set.
	View      *View
	ChangesOf *State

	at topology.Position
	// paths is what the node adds to Stage.Paths: its own path, with that of a group_by before it, or nothing if it is
	// hidden.
	paths []string
	// values are the node's aggregate expressions, as the document spells them.
	values []topology.Named[topology.Expression]
	// hasState says that the node writes a state, and isSink that it writes a state or an output that users can read.
	hasState, isSink bool
}

// IsForViews reports whether the node belongs to a view, or serves views.
func (n *Node) IsForViews() bool { return n.View != nil || n.ChangesOf != nil }

// Edge brings a node the tuples that leave another.
type Edge struct {
	From *Node
	// Grouping is Fused exactly when both nodes are in one stage.
	Grouping Grouping
	// Key has the positions in From.Schema that ByFields hashes.
	Key []int
	// Partitioner is the int or int array expression of Custom.
	Partitioner *expr.Expr
}

// Grouping says which partition an edge sends a tuple to.
type Grouping string

// The groupings, named as in a topology.
const (
	Fused       Grouping = ""
	Shuffle     Grouping = "shuffle"
	Broadcast   Grouping = "broadcast"
	Global      Grouping = "global"
	BatchGlobal Grouping = "batch_global"
	Identity    Grouping = "identity"
	ByFields    Grouping = "partition_by"
	Custom      Grouping = "partition"
)
