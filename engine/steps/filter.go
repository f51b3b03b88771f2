package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// filterStep keeps the tuples for which Condition is true.
type filterStep struct{ Condition topology.Expression }

func (s *filterStep) Form() topology.Form { return topology.Expr(&s.Condition) }

func (s *filterStep) Check(c *plan.Checker) plan.Tuples {
	return c.PassOn(&Filter{Condition: c.CompileCondition("filter", s.Condition)}, plan.Edge{})
}

// Filter keeps the tuples for which Condition is true.
type Filter struct{ Condition *expr.Expr }

// Traits implements plan.Op.
func (op *Filter) Traits(*plan.Node) plan.Traits {
	return plan.Traits{MayDrop: true}
}

// Reads implements plan.Op.
func (op *Filter) Reads(r *plan.Reads) {
	r.PassedOn()
	r.Expressions(op.Condition)
}

// NewOperator implements exec.Op.
func (op *Filter) NewOperator(c *exec.Context) exec.Operator {
	return &filterOperator{c, op.Condition.NewEvaluator()}
}

type filterOperator struct {
	*exec.Context
	condition *expr.Evaluator
}

func (s *filterOperator) Receive(_ int, rows column.Rows) error {
	kept, failures := s.condition.Select(s.ExprContext(), rows)
	if err := s.Reject(exec.CodeExpression, rows, failures); err != nil {
		return err
	}
	rows.Sel = kept
	return s.Emit(rows)
}
