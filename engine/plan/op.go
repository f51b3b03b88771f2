package plan

import (
	"time"

	"github.com/tine-stream/tine/engine/agg"
)

// Op is what a node does, with its settings checked. Positions and expressions in it refer to the fields of the node's
// input. The planner and the engine know an op only by these methods, which they call once all checks have run. If the
// topology is going to be refused, Traits may still be called, and must allow for a state that is nil.
type Op interface {
	// Traits says how the op behaves in this node.
	Traits(node *Node) Traits
	// Reads marks the fields of one input that the op needs. The others may not be computed, or moved, at all.
	Reads(r *Reads)
}

// Defaults can be embedded in an op that passes each tuple on as it comes, and may read all of its fields.
type Defaults struct{}

// Traits implements Op.
func (Defaults) Traits(*Node) Traits { return Traits{} }

// Reads implements Op.
func (Defaults) Reads(r *Reads) { r.All() }

// StageChecker is an Op that has more to check once its stage is known.
type StageChecker interface {
	// CheckStage returns an error, worded for the topology's author, to refuse the step.
	CheckStage(stage *Stage) error
}

// Traits are the facts about an op from which the planner finds loops, lost tuples and likely mistakes.
// The zero value describes an op that passes each tuple on as it comes, with its fields in their places.
type Traits struct {
	Kind Kind
	// Lineage says where each field that leaves comes from. If it is nil, the input's fields keep their places, and any
	// others may depend on all of them.
	Lineage func(field int) Lineage
	// MayDrop says that the op chooses among tuples, as a filter does.
	MayDrop bool
	// DropsDuplicates says that the tuples which it drops are to be counted as repeats.
	DropsDuplicates bool
	// VersionsOf, unless nil, is a state whose rows the op emits each time that they change. Those tuples are not events.
	VersionsOf *State
	// EmitsWithoutInput says that it can emit in a batch that brings it no tuple.
	EmitsWithoutInput bool
	// Idle, unless 0, is how long a silence must last before the op acts on it. The job's uptime is then recorded.
	Idle time.Duration

	// Lookup is set if the op reads a state that a step writes by name: the row of each tuple's key or, if Scans, all rows.
	Lookup *KeyUse
	Scans  bool
	// OwnRow is set if each tuple reads and writes only one row of the op's own state. In a loop, tuples with different
	// keys can then take their turns together. An op that has a state and does not set it gets one tuple at a time there.
	OwnRow *KeyUse

	// Aggregation is set if the op emits one tuple for each of its groups in a batch, with the key's fields first.
	Aggregation *agg.Aggregation
	// OptionalInputs says, for each input of a JoinsBatch, whether the op emits tuples that have no match in it.
	OptionalInputs []bool
}

// Kind says how the tuples that leave an op are related to those that come in.
type Kind int

const (
	// PassesTuples emits each tuple as it comes, at most once.
	PassesTuples Kind = iota
	// ExpandsTuples emits each tuple as it comes, any number of times, with more fields.
	ExpandsTuples
	// MergesInputs passes on the tuples of several inputs.
	MergesInputs
	// ReducesBatch emits, when a batch finishes, results that are made from all of its tuples and from no earlier ones.
	ReducesBatch
	// UpdatesTotals adds a batch to a state, and emits the rows that changed when the batch finishes.
	UpdatesTotals
	// ReplacesRows stores each tuple as the row of its key, which OwnRow names, and emits the stored rows. A stream that
	// looks the state up on its way to such an op makes a Loop.
	ReplacesRows
	// JoinsBatch pairs the tuples that its inputs have in one batch, by the keys of their edges.
	JoinsBatch
	// SpansBatches keeps tuples, or what it makes of them, and emits in a later batch.
	SpansBatches
)

// MakesNewTuples reports whether the tuples that leave a node are new, and not each made from one that has just come in.
func (n *Node) MakesNewTuples() bool {
	switch n.Traits.Kind {
	case PassesTuples, ExpandsTuples, MergesInputs:
		return len(n.Inputs) == 0
	default:
		return true
	}
}

// Spout emits a source's tuples, or a query's arguments. It has no input.
type Spout struct {
	Defaults
	// Source is a position in Plan.Sources; in a query it is 0.
	Source int
}

// Pass changes nothing. It stands for a hint, or for a repartition, which is on its edge.
type Pass struct{ Defaults }

// Reads implements Op.
func (*Pass) Reads(r *Reads) { r.PassedOn() }
