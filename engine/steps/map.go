package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// eachStep appends fields.
type eachStep struct {
	Fields []topology.Named[topology.Expression]
}

func (s *eachStep) Form() topology.Form { return topology.NamedExprs(&s.Fields) }

func (s *eachStep) Check(c *plan.Checker) plan.Tuples {
	computed, fields := c.CompileFields(s.Fields)
	return c.Append(&Map{Keep: plan.PositionsExcept(c.Input(), nil), Computed: computed}, fields, plan.Edge{})
}

// mapStep replaces all fields.
type mapStep struct {
	Fields []topology.Named[topology.Expression]
}

func (s *mapStep) Form() topology.Form { return topology.NamedExprs(&s.Fields) }

func (s *mapStep) Check(c *plan.Checker) plan.Tuples {
	computed, fields := c.CompileFields(s.Fields)
	return c.Replace(&Map{Computed: computed}, c.AppendFields(nil, fields), plan.Edge{})
}

// projectStep keeps some fields.
type projectStep struct{ Fields []topology.Name }

func (s *projectStep) Form() topology.Form { return topology.References(&s.Fields) }

func (s *projectStep) Check(c *plan.Checker) plan.Tuples {
	keep, fields := c.Pick(s.Fields)
	return c.Replace(&Map{Keep: keep}, fields, plan.Edge{})
}

// dropStep removes some fields.
type dropStep struct{ Fields []topology.Name }

func (s *dropStep) Form() topology.Form { return topology.References(&s.Fields) }

func (s *dropStep) Check(c *plan.Checker) plan.Tuples {
	dropped, _ := c.Pick(s.Fields)
	keep := plan.PositionsExcept(c.Input(), dropped)
	out := c.Replace(&Map{Keep: keep}, column.Pick(c.Input(), keep), plan.Edge{})
	out.Unknown = out.Unknown || c.In.Unknown
	return out
}

// Map replaces a tuple's fields: with the input's fields at Keep, then the Computed ones.
// It stands for each, map, project and drop, and widens numbers before a merge or join.
type Map struct {
	Keep     []int
	Computed []*expr.Expr
}

// Traits implements plan.Op.
func (op *Map) Traits(*plan.Node) plan.Traits {
	return plan.Traits{Lineage: func(field int) plan.Lineage {
		if field < len(op.Keep) {
			return plan.CopyOf(op.Keep[field])
		}
		return plan.ComputedBy(op.Computed[field-len(op.Keep)])
	}}
}

// Reads implements plan.Op.
func (op *Map) Reads(r *plan.Reads) {
	for at, field := range op.Keep {
		if r.Output[at] {
			r.Fields(field)
		}
	}
	for i, computed := range op.Computed {
		if r.Output[len(op.Keep)+i] || computed.CanFail() {
			r.Expressions(computed)
		}
	}
}

type mapOperator struct {
	*exec.Context
	keep []int
	// computed is nil for a field that cannot fail and that nothing reads.
	computed []*expr.Evaluator
	cols     []*column.Vector
	failures exec.Failures
}

// NewOperator implements exec.Op.
func (op *Map) NewOperator(c *exec.Context) exec.Operator {
	m := &mapOperator{Context: c, keep: op.Keep, computed: make([]*expr.Evaluator, len(op.Computed)), cols: make([]*column.Vector, len(c.Node.Schema))}
	var last *expr.Evaluator
	for i, computed := range op.Computed {
		if c.LiveOutput()[len(op.Keep)+i] || computed.CanFail() {
			last = computed.NewBoundedEvaluator(last)
			m.computed[i] = last
		}
	}
	return m
}

func (s *mapOperator) Receive(_ int, rows column.Rows) error {
	defer clear(s.cols) // so that an idle partition keeps no large value alive
	for i, position := range s.keep {
		s.cols[i] = rows.Cols[position]
	}
	s.failures = s.failures[:0]
	for i, computed := range s.computed {
		if computed != nil {
			var failures []expr.Failure
			s.cols[len(s.keep)+i], rows.Sel, failures = computed.Eval(s.ExprContext(), rows)
			s.failures = append(s.failures, failures...)
		}
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil {
		return err
	}
	rows.Cols = s.cols
	return s.Emit(rows)
}
