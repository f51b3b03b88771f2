package plan

import (
	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/operator"
)

// Op is what a node does: a pointer to one of the types in this file.
// Positions and expressions refer to the fields of the node's input.
type Op any

// Spout emits a source's tuples, or a query's arguments. It has no input.
type Spout struct {
	// Source is a position in Plan.Sources; in a query it is 0.
	Source int
}

// Pass changes nothing. It stands for a hint, or for a repartition, which is on its edge.
type Pass struct{}

// Filter keeps the tuples for which Condition is true.
type Filter struct{ Condition *expr.Expr }

// Map replaces a tuple's fields: with the input's fields at Keep, then the Computed ones.
// It stands for each, map, project and drop, and widens numbers before a merge or join.
type Map struct {
	Keep     []int
	Computed []*expr.Expr
}

// Explode emits a tuple once for each element of Array, which it appends.
type Explode struct{ Array *expr.Expr }

// Call runs a filter or function written in Go. What a function emits is appended.
type Call struct {
	Name     string
	Operator operator.Definition
	Config   operator.Config
	Input    []int
}

// Peek logs tuples and passes them on.
type Peek struct{ Label string }

// Emit appends tuples to an output and passes them on.
type Emit struct{ Output string }

// Aggregate is partition_aggregate on a fused edge or an identity, aggregate on a repartition, and
// persistent_aggregate if it has a State.
type Aggregate struct {
	Aggregation *agg.Aggregation
	// Moves is false for partition_aggregate.
	Moves bool
	State *State
}

// Top keeps the first N tuples of each group, or of the batch if Key is empty.
type Top struct {
	Key []int
	N   int
	By  []column.Order
}

// Persist stores each key's last tuple, and emits the stored rows: the key's fields, then the values.
type Persist struct {
	State       *State
	Key, Values []int
	DeleteIf    *expr.Expr // or nil
}

// StateQuery appends fields of a state's rows.
type StateQuery struct {
	State *State
	Scan  bool
	// Key has one field for each of the state's key. A number may be of another type than the state's.
	Key []int
	// Values are positions in State.Fields.
	Values []int
}

// Merge passes on the tuples of its inputs, in their order. All inputs have the node's types.
type Merge struct{}

// Join pairs its inputs' tuples within a batch. Each input's edge has that side's key, and the types of all sides'
// keys are the same. It emits the key's fields, then each side's other fields.
type Join struct{ Optional []bool }
