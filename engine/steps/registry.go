// Package steps has the work of every step that a topology can use.
package steps

import (
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// NewOperator returns the operator of a node in one partition.
func NewOperator(s *exec.Context) exec.Operator {
	switch op := s.Node.Op.(type) {
	case *plan.Spout:
		return &spoutOperator{Context: s, source: op.Source}
	case *plan.Filter:
		return &filterOperator{s, op.Condition.NewEvaluator()}
	case *plan.Map:
		return newMapOperator(s, op)
	case *plan.Explode:
		return newExplodeOperator(s, op)
	case *plan.Call:
		return newCallOperator(s, op)
	case *plan.Peek:
		return &peekOperator{Context: s, label: op.Label}
	case *plan.Emit:
		return &outputOperator{s, op.Output}
	case *plan.Aggregate:
		return newAggregateOperator(s, op)
	case *plan.Top:
		return newTopOperator(s, op)
	case *plan.Persist:
		return newPersistOperator(s, op)
	case *plan.StateQuery:
		return newStateQueryOperator(s, op)
	case *plan.Merge:
		return newMergeOperator(s)
	case *plan.Join:
		return newJoinOperator(s, op)
	case *plan.Dedupe:
		return newDedupeOperator(s, op)
	case *plan.Window:
		return newWindowOperator(s, op)
	default:
		return passOperator{s}
	}
}
