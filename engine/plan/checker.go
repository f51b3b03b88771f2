package plan

import (
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
)

// Checker is what a step is given to check itself: its input, the rest of the topology, and the plan to add its node to.
type Checker struct {
	*FlowBuilder
	topology.Step
	// In is what leaves the step before.
	In Tuples

	// next is the step after this one, or nil.
	next *topology.Step
	// groups is set if the step before is a group_by, and nextGroups if this one is.
	groups, nextGroups *groupBy
	// values are those that the step has given to CompileAggregation.
	values []topology.Named[topology.Expression]
}

// groupBy is a group_by, which has no node and only gives the next step its key.
type groupBy struct {
	topology.Step
	fields []topology.Name
}

// check adds the step's node, and returns what leaves it.
func (c *Checker) check() Tuples {
	if body, known := c.Body.(Body); known {
		return body.Check(c)
	}
	c.GroupKey()
	return Tuples{c.addStepNode(&Pass{}, nil, Edge{}), true}
}

// StreamPath returns the path of the stream that has the step.
func (c *Checker) StreamPath() string {
	stream, _, _ := strings.Cut(c.At.Path, ".steps[")
	return stream
}

// GoOperators returns the filters, functions and aggregators in Go that the server has, by name.
func (c *Checker) GoOperators() map[string]operator.Definition { return c.operators }

// ZoneOf returns the zone of a local timestamp in the input, or nil if it is an instant or its zone is not known.
func (c *Checker) ZoneOf(field int) *time.Location { return zoneOf(c.In.Node, field) }

// Input has the fields of the tuples that come in.
func (c *Checker) Input() column.Schema { return c.In.Node.Schema }

// addStepNode adds the step's node. The edge says how the input reaches it.
func (c *Checker) addStepNode(op Op, schema column.Schema, edge Edge) *Node {
	edge.From = c.In.Node
	node := c.AddNode(c.At, op, schema, edge)
	node.values = c.values
	if c.groups != nil {
		node.paths = []string{c.groups.At.Path, c.At.Path}
	}
	return node
}

// PassOn adds the node of a step that changes no field. The edge says how tuples move to it: the zero Edge if they stay
// in their partition, or one from Gather.
func (c *Checker) PassOn(op Op, edge Edge) Tuples {
	return Tuples{c.addStepNode(op, c.Input(), edge), c.In.Unknown}
}

// Replace is PassOn for a step whose tuples have these fields in place of the input's.
func (c *Checker) Replace(op Op, schema column.Schema, edge Edge) Tuples {
	c.effort += len(schema)
	return Tuples{c.addStepNode(op, schema, edge), c.Incomplete || c.groups != nil && c.groups.Incomplete}
}

// Append is PassOn for a step that appends these fields to the input's.
func (c *Checker) Append(op Op, added []NamedField, edge Edge) Tuples {
	out := c.Replace(op, c.AppendFields(c.Input(), added), edge)
	out.Unknown = out.Unknown || c.In.Unknown
	return out
}

// Compile checks an expression against the input. The label names it in messages. After a mistake it returns an
// expression of unknown type.
func (c *Checker) Compile(label string, e topology.Expression) *expr.Expr {
	return c.compileWith(label, e, expr.Compile)
}

// CompileCondition is Compile for an expression that must be true or false.
func (c *Checker) CompileCondition(label string, e topology.Expression) *expr.Expr {
	return c.compileWith(label, e, func(syntax *expr.Syntax, scope column.Schema) (*expr.Expr, error) {
		return expr.CompileAs(syntax, scope, column.Bool.Type())
	})
}

func (c *Checker) compileWith(label string, e topology.Expression, compile func(*expr.Syntax, column.Schema) (*expr.Expr, error)) *expr.Expr {
	if e.Syntax != nil && !c.In.Unknown && !c.IsExhausted() {
		compiled, err := compile(e.Syntax, c.Input())
		if err == nil {
			c.warnOfConstants(e.At, compiled)
			return compiled
		}
		c.effort += hintEffort * len(c.Input())
		c.Report(e.At, "%q: %s", label, e.Explain(err))
	}
	return expr.Column(0, column.Type{})
}

// CompileFields compiles named expressions, and returns the fields that they give.
func (c *Checker) CompileFields(docs []topology.Named[topology.Expression]) ([]*expr.Expr, []NamedField) {
	computed, fields := make([]*expr.Expr, len(docs)), make([]NamedField, len(docs))
	for i, doc := range docs {
		computed[i] = c.Compile(doc.Name.Text, doc.Value)
		fields[i] = NamedField{Name: doc.Name, Value: computed[i].Type()}
	}
	return computed, fields
}

// Gather returns the edge that brings tuples with equal keys to one partition. If the key is empty, all tuples must
// meet, by the grouping whole.
func Gather(key []int, whole Grouping) Edge {
	if len(key) == 0 {
		return Edge{Grouping: whole}
	}
	return Edge{Grouping: ByFields, Key: key}
}
