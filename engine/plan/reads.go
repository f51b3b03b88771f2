package plan

import (
	"github.com/tine-stream/tine/engine/expr"
)

// Reads gathers the fields of one input that an op needs. An op that can make a dead letter of a tuple needs all of
// them, since the letter shows the whole tuple.
type Reads struct {
	Node  *Node
	Input int
	// Output says which of the fields that leave the node are read by anything.
	Output []bool

	// Needed is the result, by field of the input.
	Needed []bool
	// ExpressionParts counts the parts of the op's expressions, each of which keeps a vector while it runs.
	ExpressionParts int
}

// Fields marks the fields at these positions.
func (r *Reads) Fields(positions ...int) {
	for _, position := range positions {
		r.Needed[position] = true
	}
}

// All marks every field.
func (r *Reads) All() {
	for position := range r.Needed {
		r.Needed[position] = true
	}
}

// PassedOn marks the fields that later steps read, for an op that leaves the input's fields in their places.
func (r *Reads) PassedOn() {
	for position := range r.Needed {
		r.Needed[position] = r.Needed[position] || r.Output[position]
	}
}

// Expressions marks what these read, or every field if one of them can fail. It passes over those that are nil.
func (r *Reads) Expressions(all ...*expr.Expr) {
	for _, e := range all {
		if e == nil {
			continue
		}
		r.Fields(e.Columns()...)
		r.ExpressionParts += e.Parts()
		if e.CanFail() {
			r.All()
		}
	}
}
