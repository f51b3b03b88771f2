package plan

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

// step is one step of the document, while it is checked against its input.
type step struct {
	*flowBuilder
	topology.Step
	in tuples
	// groupBy is the step before, if that is a group_by.
	groupBy *topology.Step
}

// add adds the step's node, and returns what leaves it.
func (s *step) add() tuples {
	switch body := s.Body.(type) {
	case *topology.Filter:
		return s.passOn(&Filter{Condition: s.condition("filter", body.Condition)}, Edge{})
	case *topology.Each:
		return s.each(body)
	case *topology.Explode:
		return s.explode(body)
	case *topology.Map:
		return s.replaceFields(body)
	case *topology.Project:
		return s.project(body)
	case *topology.Drop:
		return s.drop(body)
	case *topology.Call:
		return s.call(body)
	case *topology.Peek:
		return s.passOn(&Peek{Label: body.Label}, Edge{})
	case *topology.Output:
		return s.output(body)
	case *topology.Repartition:
		return s.passOn(&Pass{}, Edge{Grouping: Grouping(body.Grouping)})
	case *topology.PartitionBy:
		return s.partitionBy(body)
	case *topology.Partition:
		return s.partition(body)
	case *topology.ParallelismHint:
		return s.parallelismHint(body)
	case *topology.PartitionAggregate:
		return s.partitionAggregate(body)
	case *topology.Aggregate:
		return s.aggregate(body)
	case *topology.PersistentAggregate:
		return s.persistentAggregate(body)
	case *topology.Top:
		return s.top(body)
	case *topology.PartitionPersist:
		return s.partitionPersist(body)
	case *topology.StateQuery:
		return s.stateQuery(body)
	case *topology.Dedupe:
		return s.dedupe(body)
	case *topology.Window:
		return s.window(body)
	default:
		s.groupKey()
		return tuples{s.node(&Pass{}, nil, Edge{}), true}
	}
}

func (s *step) input() column.Schema { return s.in.node.Schema }

// node adds the step's node. The edge says how the input reaches it.
func (s *step) node(op Op, schema column.Schema, edge Edge) *Node {
	edge.From = s.in.node
	node := s.addNode(s.At, op, schema, edge)
	if s.groupBy != nil {
		node.listed = []string{s.groupBy.At.Path, s.At.Path}
	}
	return node
}

// passOn ends a step that changes no field.
func (s *step) passOn(op Op, edge Edge) tuples {
	return tuples{s.node(op, s.input(), edge), s.in.lost}
}

// emit ends a step that names all the fields that leave it.
func (s *step) emit(op Op, schema column.Schema, edge Edge) tuples {
	s.effort += len(schema)
	return tuples{s.node(op, schema, edge), s.Incomplete || s.groupBy != nil && s.groupBy.Incomplete}
}

// extend ends a step that appends fields to its input's.
func (s *step) extend(op Op, added []namedField) tuples {
	out := s.emit(op, s.appendFields(s.input(), added), Edge{})
	out.lost = out.lost || s.in.lost
	return out
}

// compile checks an expression against the input. After a fault its type is unknown.
func (s *step) compile(label string, e topology.Expression) *expr.Expr {
	return s.compileWith(label, e, expr.Compile)
}

// condition is compile for an expression that must be true or false.
func (s *step) condition(label string, e topology.Expression) *expr.Expr {
	return s.compileWith(label, e, func(syntax *expr.Syntax, scope column.Schema) (*expr.Expr, error) {
		return expr.CompileAs(syntax, scope, column.Bool.Type())
	})
}

func (s *step) compileWith(label string, e topology.Expression, compile func(*expr.Syntax, column.Schema) (*expr.Expr, error)) *expr.Expr {
	if e.Syntax != nil && !s.in.lost && !s.isExhausted() {
		compiled, err := compile(e.Syntax, s.input())
		if err == nil {
			s.warnOfConstants(e.At, compiled)
			return compiled
		}
		s.effort += hintEffort * len(s.input())
		s.faults.Add(e.At, "%q: %s", label, e.Explain(err))
	}
	return expr.Column(0, column.Type{})
}
