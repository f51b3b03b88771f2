package engine

import (
	"cmp"
	"fmt"

	"github.com/tine-stream/tine/engine/box"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
)

// callStep runs a filter or function written in Go. A filter is a function that emits no field, once or not at all.
type callStep struct {
	picker
	op       *plan.Call
	function operator.Function
	emitted  *column.Table
}

func newCallStep(s *site, op *plan.Call) *callStep {
	return &callStep{picker: picker{widener: newWidener(s)}, op: op, emitted: column.NewTable(s.node.Schema[len(s.inputSchema()):])}
}

// start prepares the operator before its first batch, where a failure or a panic can be blamed on the step.
func (s *callStep) start() (err error) {
	if s.function != nil {
		return nil
	}
	partition := operator.Partition{Index: s.partition.index, Count: s.node.Stage.Parallelism}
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
		return s.fail(fmt.Sprintf("%s: %v", s.op.Name, err))
	}
	return nil
}

func (s *callStep) receive(_ int, rows column.Rows) error {
	var misfit error
	emit, input := box.Emitter(s.emitted, &misfit), column.Pick(rows.Cols, s.op.Input)
	s.emitted.Reset()
	for _, row := range rows.Sel {
		if len(s.picked) == 0 {
			s.emitted.Reset()
		}
		before := s.emitted.Len
		misfit = nil
		err := s.function(box.Tuple(input, int(row)), emit)
		if err = cmp.Or(err, misfit); err != nil {
			err = s.reject(CodeOperator, rows, []expr.Failure{{Row: row, Err: fmt.Errorf("%s: %w", s.op.Name, err)}})
		} else {
			err = s.pick(rows, row, s.emitted.Cols, int32(before), int32(s.emitted.Len))
		}
		if err != nil {
			return err
		}
	}
	return s.flushPicked(rows, s.emitted.Cols)
}
