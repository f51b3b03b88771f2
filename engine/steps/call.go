package steps

import (
	"cmp"
	"fmt"

	"github.com/tine-stream/tine/engine/box"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
)

// callOperator runs a filter or function written in Go. A filter is a function that emits no field, once or not at all.
type callOperator struct {
	rowExpander
	op       *plan.Call
	function operator.Function
	emitted  *column.Table
}

func newCallOperator(s *exec.Context, op *plan.Call) *callOperator {
	return &callOperator{rowExpander: rowExpander{expander: newExpander(s)}, op: op, emitted: column.NewTable(s.Node.Schema[len(s.InputSchema()):])}
}

// Start prepares the operator before its first batch, where a failure or a panic can be blamed on the step.
func (s *callOperator) Start() (err error) {
	if s.function != nil {
		return nil
	}
	partition := operator.Partition{Index: s.Partition.Index, Count: s.Node.Stage.Parallelism}
	if s.op.Operator.NewFunction != nil {
		s.function, err = s.op.Operator.NewFunction(partition, s.op.Config)
	} else {
		var filter operator.Filter
		filter, err = s.op.Operator.NewFilter(partition, s.op.Config)
		s.function = func(input operator.Tuple, emit operator.Emit) error {
			keep, err := filter(input)
			if keep {
				emit()
			}
			return err
		}
	}
	if err != nil {
		return s.Fail(fmt.Sprintf("%s: %v", s.op.Name, err))
	}
	return nil
}

func (s *callOperator) Receive(_ int, rows column.Rows) error {
	var misfit error
	emit, input := box.Emitter(s.emitted, &misfit), column.Pick(rows.Cols, s.op.Input)
	s.emitted.Reset()
	for _, row := range rows.Sel {
		if len(s.addedRows) == 0 {
			s.emitted.Reset()
		}
		before := s.emitted.Len
		misfit = nil
		err := s.function(box.Tuple(input, int(row)), emit)
		if err = cmp.Or(err, misfit); err != nil {
			err = s.Reject(exec.CodeOperator, rows, []expr.Failure{{Row: row, Err: fmt.Errorf("%s: %w", s.op.Name, err)}})
		} else {
			err = s.expandRow(rows, row, s.emitted.Cols, int32(before), int32(s.emitted.Len))
		}
		if err != nil {
			return err
		}
	}
	return s.flushRows(rows, s.emitted.Cols)
}
