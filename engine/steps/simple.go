package steps

import (
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// spoutOperator emits this partition's run of a source's tuples. It has no input, so it does so when its turn to finish comes.
type spoutOperator struct {
	*exec.Context
	source int
}

func (*spoutOperator) Receive(int, column.Rows) error { return nil }

func (s *spoutOperator) Finish() error {
	sources := s.Batch().Sources
	if s.source >= len(sources) || sources[s.source] == nil {
		return nil
	}
	table, index, count := sources[s.source], s.Partition.Index, s.Node.Stage.Parallelism
	runStart := func(index int) int { return index*(table.Len/count) + min(index, table.Len%count) }
	s.Counts.In += int64(runStart(index+1) - runStart(index))
	return exec.EmitTable(table, runStart(index), runStart(index+1), s.VectorSize(), s.Emit)
}

type passOperator struct{ *exec.Context }

// NewPassOperator returns an operator that emits what it receives.
func NewPassOperator(s *exec.Context) exec.Operator { return passOperator{s} }

func (s passOperator) Receive(_ int, rows column.Rows) error { return s.Emit(rows) }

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

type mapOperator struct {
	*exec.Context
	keep []int
	// computed is nil for a field that cannot fail and that nothing reads.
	computed []*expr.Evaluator
	cols     []*column.Vector
	failures exec.Failures
}

func newMapOperator(s *exec.Context, op *plan.Map) *mapOperator {
	m := &mapOperator{Context: s, keep: op.Keep, computed: make([]*expr.Evaluator, len(op.Computed)), cols: make([]*column.Vector, len(s.Node.Schema))}
	var last *expr.Evaluator
	for i, computed := range op.Computed {
		if s.LiveOutput()[len(op.Keep)+i] || computed.CanFail() {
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

const peeksPerBatch = 10

type peekOperator struct {
	*exec.Context
	label string
	left  int
}

func (s *peekOperator) Start() error {
	if s.Options().Peek != nil {
		s.left = peeksPerBatch
	}
	return nil
}

func (s *peekOperator) Receive(_ int, rows column.Rows) error {
	for _, row := range rows.Sel[:min(s.left, len(rows.Sel))] {
		s.Options().Peek(s.label, codec.AppendTuple(nil, s.Node.Schema, rows.Cols, int(row)))
		s.left--
	}
	return s.Emit(rows)
}

type outputOperator struct {
	*exec.Context
	name string
}

func (s *outputOperator) Receive(_ int, rows column.Rows) error {
	if err := s.AppendOutput(s.name, rows); err != nil {
		return err
	}
	return s.Emit(rows)
}

// mergeOperator passes its first input straight on, and holds the others back until that has ended.
type mergeOperator struct {
	*exec.Context
	later []exec.Buffer
}

func newMergeOperator(s *exec.Context) *mergeOperator {
	m := &mergeOperator{s, make([]exec.Buffer, len(s.Node.Inputs)-1)}
	for i := range m.later {
		m.later[i] = exec.Buffer{Schema: s.Node.Schema, Live: s.LiveOutput()}
	}
	return m
}

func (s *mergeOperator) Receive(input int, rows column.Rows) error {
	if input == 0 {
		return s.Emit(rows)
	}
	s.later[input-1].Add(rows)
	return s.Hold(s.later[input-1].Bytes)
}

func (s *mergeOperator) Finish() error {
	for i := range s.later {
		if err := s.later[i].Drain(s.VectorSize(), s.Emit); err != nil {
			return err
		}
	}
	return nil
}
