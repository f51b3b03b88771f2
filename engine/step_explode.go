package engine

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// widener emits input tuples, any number of times each, with more fields, in vectors of bounded size.
type widener struct {
	*site
	// cols has views of the input's live fields, then the added ones.
	cols  []*column.Vector
	width int
	// parents has the input row of each tuple that is yet to be emitted.
	parents []int32
	order   *column.Vector
}

func newWidener(s *site) widener {
	return widener{
		site: s, cols: newLiveTable(s.node.Schema, s.liveOutput()).Cols, width: len(s.inputSchema()),
		order: column.NewVector(column.Bytes.Type()),
	}
}

// added returns the columns of the added fields, nil for one that nothing reads.
func (w *widener) added() []*column.Vector { return w.cols[w.width:] }

func (w *widener) room() int { return w.vectorSize() - len(w.parents) }

// flush emits the waiting tuples, whose added fields the caller has filled in.
func (w *widener) flush(input column.Rows) error {
	n := len(w.parents)
	if err := w.fanOut(n); err != nil {
		return err
	}
	viewRows(w.cols[:w.width], input.Cols, w.parents)
	out := column.Rows{Cols: w.cols, Len: n, Sel: column.All(n)}
	if input.Order != nil {
		w.order.View(input.Order, w.parents)
		out.Order = w.order
	}
	w.parents = w.parents[:0]
	return w.emit(out)
}

// picker is a widener whose added fields are rows of other vectors.
type picker struct {
	widener
	picked []int32
}

// pick emits the input's row once for each of the rows [start, end) of from.
func (p *picker) pick(input column.Rows, row int32, from []*column.Vector, start, end int32) error {
	for start < end {
		for stop := min(end, start+int32(p.room())); start < stop; start++ {
			p.parents, p.picked = append(p.parents, row), append(p.picked, start)
		}
		if p.room() == 0 {
			if err := p.flushPicked(input, from); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *picker) flushPicked(input column.Rows, from []*column.Vector) error {
	viewRows(p.added(), from, p.picked)
	p.picked = p.picked[:0]
	return p.flush(input)
}

type explodeStep struct {
	picker
	array *expr.Evaluator
	elems []*column.Vector
}

func newExplodeStep(s *site, op *plan.Explode) step {
	if first, last, ok := op.Array.AsSeries(); ok {
		return &seriesStep{widener: newWidener(s), first: first.NewEvaluator(), last: last.NewEvaluator()}
	}
	return &explodeStep{picker{widener: newWidener(s)}, op.Array.NewBoundedEvaluator(nil), make([]*column.Vector, 1)}
}

func (s *explodeStep) receive(_ int, rows column.Rows) error {
	arrays, ok, failures := s.array.Eval(s.context(), rows)
	if err := s.reject(CodeExpression, rows, failures); err != nil || len(ok) == 0 {
		return err
	}
	s.elems[0] = arrays.Elems
	for _, row := range ok {
		if arrays.IsNull(int(row)) {
			continue
		}
		if err := s.pick(rows, row, s.elems, int32(arrays.Spans[row].Start), int32(arrays.Spans[row].End)); err != nil {
			return err
		}
	}
	return s.flushPicked(rows, s.elems)
}

// seriesStep explodes generate_series without building its array.
type seriesStep struct {
	widener
	first, last *expr.Evaluator
	numbers     []int64
	failures    failureList
}

func (s *seriesStep) receive(_ int, rows column.Rows) error {
	firsts, ok, failures := s.first.Eval(s.context(), rows)
	s.failures = append(s.failures[:0], failures...)
	lasts, ok, failures := s.last.Eval(s.context(), column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: ok})
	s.failures = append(s.failures, failures...)
	if err := s.reject(CodeExpression, rows, s.failures.inRowOrder()); err != nil {
		return err
	}
	for _, row := range ok {
		if firsts.IsNull(int(row)) || lasts.IsNull(int(row)) || firsts.Ints[row] > lasts.Ints[row] {
			continue
		}
		if err := s.count(rows, row, firsts.Ints[row], lasts.Ints[row]); err != nil {
			return err
		}
	}
	return s.flushNumbers(rows)
}

func (s *seriesStep) count(rows column.Rows, row int32, first, last int64) error {
	// A series that is sure to pass the limit is refused before any of it runs.
	if most := s.flow.options.MaxFanOut; uint64(last-first) >= uint64(most) {
		return s.fanOut(int(most) + 1)
	}
	for offset := range last - first + 1 {
		s.parents, s.numbers = append(s.parents, row), append(s.numbers, first+offset)
		if s.room() == 0 {
			if err := s.flushNumbers(rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *seriesStep) flushNumbers(rows column.Rows) error {
	if added := s.added()[0]; added != nil {
		added.Ints = s.numbers
	}
	s.numbers = s.numbers[:0]
	return s.flush(rows)
}
