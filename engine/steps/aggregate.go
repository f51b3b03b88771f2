package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// CombinesBeforeMoving reports whether each partition aggregates the node's tuples before they move.
// Between two single partitions nothing moves, and the result is the same without it.
func CombinesBeforeMoving(node *plan.Node) bool {
	op, ok := node.Op.(*plan.Aggregate)
	return ok && op.Moves && op.Aggregation.Combines() && node.Stage.Parallelism*node.Inputs[0].From.Stage.Parallelism > 1
}

// Combiner aggregates a partition's tuples before they move.
type Combiner struct {
	groupAggregator
	partials *column.Table
}

// NewCombiner returns the operator that aggregates a sending partition's tuples.
func NewCombiner(s *exec.Context) exec.Operator {
	f := newGroupAggregator(s, s.Node.Op.(*plan.Aggregate).Aggregation, false)
	return &Combiner{f, column.NewTable(f.aggregation.PartialSchema())}
}

// Finish emits each group's partial result.
func (s *Combiner) Finish() error {
	return s.forEachVector(func(groups []int32) error {
		keyCount, cols := len(s.aggregation.Key), s.partials.Cols
		s.partials.Reset()
		exec.ViewRows(cols[:keyCount], s.grouper.GroupKeys.Cols, groups)
		for _, group := range groups {
			if cause := s.groups.Failure(group); cause != nil {
				cols[keyCount].AppendText([]byte(cause.Error()))
			} else {
				cols[keyCount].AppendNull()
			}
		}
		s.groups.AppendPartials(groups, cols[keyCount+1:])
		s.partials.Len = len(groups)
		return s.Emit(s.partials.Rows())
	})
}

// aggregateOperator is aggregate and partition_aggregate: it emits each group's values when the batch finishes.
type aggregateOperator struct {
	groupEmitter
	moves bool
}

func newAggregateOperator(s *exec.Context, op *plan.Aggregate) exec.Operator {
	f := newGroupAggregator(s, op.Aggregation, CombinesBeforeMoving(s.Node))
	if op.State != nil {
		return newTotalsOperator(f, op.State)
	}
	return &aggregateOperator{newGroupEmitter(f, s.Emit), op.Moves}
}

func (s *aggregateOperator) Finish() error {
	holdsBatch := int(s.Batch().ID%int64(s.Node.Stage.Parallelism)) == s.Partition.Index
	if len(s.keys) == 0 && s.groups.Len() == 0 && (holdsBatch || !s.moves) {
		s.groups.Begin(1)
	}
	return s.emitGroups()
}
