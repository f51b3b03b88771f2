package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// deleteCondition is the delete_if of a partition_persist or a keyed source.
type deleteCondition struct {
	step *exec.Context
	// condition is nil if there is no delete_if.
	condition  *expr.Evaluator
	ok, failed column.Selection
}

func newDeleteCondition(c *exec.Context, condition *expr.Expr) deleteCondition {
	if condition == nil {
		return deleteCondition{}
	}
	return deleteCondition{step: c, condition: condition.NewEvaluator()}
}

// evaluate rejects the tuples on which the condition fails. It returns the others, and those of them of which it is true.
func (d *deleteCondition) evaluate(rows column.Rows) (_ column.Rows, deleting column.Selection, err error) {
	if d.condition == nil {
		return rows, nil, nil
	}
	deleting, failures := d.condition.Select(d.step.ExprContext(), rows)
	if err := d.step.Reject(exec.CodeExpression, rows, failures); err != nil {
		return rows, nil, err
	}
	d.failed = d.failed[:0]
	for _, failure := range failures {
		d.failed = append(d.failed, failure.Row)
	}
	d.ok = column.Without(d.ok, rows.Sel, d.failed)
	rows.Sel = d.ok
	return rows, deleting, nil
}
