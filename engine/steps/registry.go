// Package steps has every step that a topology can use, each in a file of its own, and the registry that lists them.
//
// A step's file has four parts, of which filter.go is the shortest example and dedupe.go the shortest with a state:
//
//   - Its form: a type named like filterStep, whose Form method says how the step is written. The parser, its
//     messages and the JSON Schema follow from that.
//   - Its check: the Check method of that type, which checks names and types against the step's input, declares the
//     tables that it stores, and adds an op to the plan.
//   - Its op: a type named like Filter, which has the checked settings, and tells the planner and the engine what it
//     reads and how it behaves. An op needs no form, so another front end can put one into a plan too.
//   - Its work: a type named like filterOperator, which implements exec.Operator.
package steps

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/engine/views"
)

var kinds = []topology.StepKind{
	plan.NewStepKind[filterStep]("filter", "Keeps the tuples for which the expression is true."),
	plan.NewStepKind[eachStep]("each", "Appends fields. Every expression sees the step's input only."),
	plan.NewStepKind[explodeStep]("explode", "Emits the tuple once for each element of an array, which it appends."),
	plan.NewStepKind[mapStep]("map", "Replaces all fields with these."),
	plan.NewStepKind[projectStep]("project", "Keeps these fields, in this order."),
	plan.NewStepKind[dropStep]("drop", "Keeps all the other fields."),
	plan.NewStepKind[callStep]("call", "Runs a filter or function written in Go and registered with the server."),
	plan.NewStepKind[peekStep]("peek", "Writes some tuples to the server's log under this label, and passes all on."),
	plan.NewStepKind[outputStep]("output", "Appends the tuples to a durable feed, and passes them on."),
	plan.NewStepKind[repartitionStep]("repartition", "Moves tuples between partitions."),
	plan.NewStepKind[partitionByStep]("partition_by", "Moves tuples so that equal values of these fields meet."),
	plan.NewStepKind[partitionStep]("partition", "Moves a tuple to the partition, or the partitions, that the expression gives."),
	plan.NewStepKind[parallelismHintStep]("parallelism_hint", "Sets the number of partitions of the stage that it stands in."),
	plan.NewStepKind[groupByStep]("group_by", "Makes the next step work on each group of equal values of these fields."),
	plan.NewStepKind[partitionAggregateStep]("partition_aggregate", "Aggregates each partition of a batch. No tuple moves."),
	plan.NewStepKind[aggregateStep]("aggregate", "Aggregates a batch."),
	plan.NewStepKind[persistentAggregateStep]("persistent_aggregate", "Folds each batch into a state, and passes on the rows that changed."),
	plan.NewStepKind[topStep]("top", "Keeps the first tuples of a batch in some order."),
	plan.NewStepKind[partitionPersistStep]("partition_persist", "Stores each key's last tuple in a state."),
	plan.NewStepKind[stateQueryStep]("state_query", "Appends values from a state."),
	plan.NewStepKind[dedupeStep]("dedupe", "Keeps the first tuple of each key, and drops its repeats for a time."),
	plan.NewStepKind[asEventsStep]("as_events", "Lets later steps count as events the versions of rows that a keyed source, a persistent_aggregate or a partition_persist passes on."),
	plan.NewStepKind[windowStep]("window", "Aggregates over several batches, and emits each window when it closes."),
}

// Registry returns all of tine's steps.
func Registry() plan.Registry {
	return plan.Registry{Steps: slices.Clip(kinds), Merge: checkMerge, Join: checkJoin, KeyedSource: checkKeyedSource, View: views.Planner{NewTotals: newViewTotals}.Plan}
}

// Build is plan.Build with tine's steps.
func Build(document []byte, options plan.Options) (*plan.Plan, error) {
	return plan.Build(document, Registry(), options)
}

// BuildNode is plan.BuildNode with tine's steps.
func BuildNode(root *yaml.Node, document []byte, options plan.Options) (*plan.Plan, error) {
	return plan.BuildNode(root, document, Registry(), options)
}

// Parse is topology.Parse with tine's steps.
func Parse(document []byte, defaultName string, limits topology.Limits) (*topology.Topology, error) {
	return topology.Parse(document, topology.Context{Kinds: kinds, DefaultName: defaultName, Limits: limits})
}

// JSONSchema is topology.JSONSchema with tine's steps.
func JSONSchema() []byte { return topology.JSONSchema(kinds) }
