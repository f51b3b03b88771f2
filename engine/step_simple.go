package engine

import (
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// spoutStep emits this partition's run of a source's tuples. It has no input, so it does so when its turn to finish comes.
type spoutStep struct {
	*site
	source int
}

func (*spoutStep) receive(int, column.Rows) error { return nil }

func (s *spoutStep) finish() error {
	sources := s.flow.batch.Sources
	if s.source >= len(sources) || sources[s.source] == nil {
		return nil
	}
	table, index, count := sources[s.source], s.partition.index, s.node.Stage.Parallelism
	runStart := func(index int) int { return index*(table.Len/count) + min(index, table.Len%count) }
	s.counts.In += int64(runStart(index+1) - runStart(index))
	return feedTable(table, runStart(index), runStart(index+1), s.vectorSize(), s.emit)
}

type passStep struct{ *site }

func (s passStep) receive(_ int, rows column.Rows) error { return s.emit(rows) }

type filterStep struct {
	*site
	condition *expr.Evaluator
}

func (s *filterStep) receive(_ int, rows column.Rows) error {
	kept, failures := s.condition.Select(s.context(), rows)
	if err := s.reject(CodeExpression, rows, failures); err != nil {
		return err
	}
	rows.Sel = kept
	return s.emit(rows)
}

type mapStep struct {
	*site
	keep []int
	// computed is nil for a field that cannot fail and that nothing reads.
	computed []*expr.Evaluator
	cols     []*column.Vector
	failures failureList
}

func newMapStep(s *site, op *plan.Map) *mapStep {
	m := &mapStep{site: s, keep: op.Keep, computed: make([]*expr.Evaluator, len(op.Computed)), cols: make([]*column.Vector, len(s.node.Schema))}
	var last *expr.Evaluator
	for i, computed := range op.Computed {
		if s.liveOutput()[len(op.Keep)+i] || computed.CanFail() {
			last = computed.NewBoundedEvaluator(last)
			m.computed[i] = last
		}
	}
	return m
}

func (s *mapStep) receive(_ int, rows column.Rows) error {
	defer clear(s.cols) // so that an idle partition keeps no large value alive
	for i, position := range s.keep {
		s.cols[i] = rows.Cols[position]
	}
	s.failures = s.failures[:0]
	for i, computed := range s.computed {
		if computed != nil {
			var failures []expr.Failure
			s.cols[len(s.keep)+i], rows.Sel, failures = computed.Eval(s.context(), rows)
			s.failures = append(s.failures, failures...)
		}
	}
	if err := s.reject(CodeExpression, rows, s.failures.inRowOrder()); err != nil {
		return err
	}
	rows.Cols = s.cols
	return s.emit(rows)
}

const peeksPerBatch = 10

type peekStep struct {
	*site
	label string
	left  int
}

func (s *peekStep) start() error {
	if s.flow.options.Peek != nil {
		s.left = peeksPerBatch
	}
	return nil
}

func (s *peekStep) receive(_ int, rows column.Rows) error {
	for _, row := range rows.Sel[:min(s.left, len(rows.Sel))] {
		s.flow.options.Peek(s.label, codec.AppendTuple(nil, s.node.Schema, rows.Cols, int(row)))
		s.left--
	}
	return s.emit(rows)
}

type outputStep struct {
	*site
	name string
	feed feed
}

func (s *outputStep) receive(_ int, rows column.Rows) error {
	s.flow.anyChunks.Store(true)
	s.feed.add(rows)
	if err := s.hold(s.feed.bytes); err != nil {
		return err
	}
	return s.emit(rows)
}

// mergeStep passes its first input straight on, and holds the others back until that has ended.
type mergeStep struct {
	*site
	later []buffer
}

func newMergeStep(s *site) *mergeStep {
	m := &mergeStep{s, make([]buffer, len(s.node.Inputs)-1)}
	for i := range m.later {
		m.later[i] = buffer{schema: s.node.Schema, live: s.liveOutput()}
	}
	return m
}

func (s *mergeStep) receive(input int, rows column.Rows) error {
	if input == 0 {
		return s.emit(rows)
	}
	s.later[input-1].add(rows)
	return s.hold(s.later[input-1].bytes)
}

func (s *mergeStep) finish() error {
	for i := range s.later {
		if err := s.later[i].drain(s.vectorSize(), s.emit); err != nil {
			return err
		}
	}
	return nil
}
