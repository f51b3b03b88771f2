package steps

import (
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// groupAggregator is what the aggregating steps share: it folds a batch's tuples, or partial results, into groups.
type groupAggregator struct {
	*exec.Context
	aggregation *agg.Aggregation
	grouper     *exec.Grouper
	groups      *agg.Groups
	// arguments is nil if the input is partial results.
	arguments *agg.Arguments
	run       []int32

	memory exec.GroupMemory
	// spilled is nil unless the present batch's groups have outgrown memory.
	spilled *spilledGroups
	// failuresFirst says that the groups which fail become dead letters before any other group is finished.
	failuresFirst bool
}

func newGroupAggregator(c *exec.Context, a *agg.Aggregation, partials bool) groupAggregator {
	f := groupAggregator{Context: c, aggregation: a, groups: a.NewGroups(c.ExprContext()), memory: c.NewGroupMemory(), failuresFirst: true}
	if partials {
		f.grouper = exec.NewGrouper(a.Schema[:len(a.Key)], exec.Positions(len(a.Key)))
	} else {
		f.grouper, f.arguments = exec.NewGrouper(a.Schema[:len(a.Key)], a.Key), a.NewArguments(c.ExprContext())
	}
	return f
}

func (f *groupAggregator) Start() error {
	f.grouper.Reset()
	f.groups.Reset()
	return nil
}

func (f *groupAggregator) Receive(_ int, rows column.Rows) error {
	rows, err := f.evaluateArguments(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	if f.spilled != nil {
		return f.spilled.add(rows)
	}
	f.grouper.Assign(rows)
	f.groups.Begin(len(f.grouper.Opened))
	f.fold(rows)
	if !f.aggregation.CanSave() {
		return f.Hold(f.size())
	}
	tooLarge, err := f.memory.TooLarge(f.size())
	if !tooLarge {
		return err
	}
	return f.spill(nil, f.VectorSize())
}

func (f *groupAggregator) size() int { return f.groups.Size() + f.grouper.Size() }

// clear drops every group.
func (f *groupAggregator) clear() {
	if f.memory.IsWorthFreeing(f.size()) {
		f.grouper.Free()
		f.groups = f.aggregation.NewGroups(f.ExprContext())
		return
	}
	f.grouper.Reset()
	f.groups.Reset()
}

// finishGroups calls finish with the batch's groups in the table: all at once if they fit in memory, and otherwise a
// few at a time, in their order.
func (f *groupAggregator) finishGroups(finish func() error) error {
	err := f.memory.Finish(func(firsts []int64) error {
		if f.spilled != nil {
			f.spilled.firsts = firsts
		}
		return finish()
	})
	if f.spilled != nil {
		f.spilled.close()
		f.spilled = nil
	}
	if f.memory.IsWorthFreeing(f.size()) {
		f.clear()
	}
	return err
}

// evaluateArguments evaluates the arguments, and leaves out the tuples on which any fails.
func (f *groupAggregator) evaluateArguments(rows column.Rows) (column.Rows, error) {
	if f.arguments == nil {
		return rows, nil
	}
	counted, failures := f.arguments.Evaluate(rows)
	rows.Sel = counted
	return rows, f.Reject(exec.CodeExpression, rows, failures)
}

// fold adds tuples, whose arguments have been evaluated, to the groups that they have been assigned.
func (f *groupAggregator) fold(rows column.Rows) {
	if f.arguments != nil {
		f.groups.Fold(f.grouper.GroupOf, f.arguments)
	} else {
		f.mergePartials(rows)
	}
}

func (f *groupAggregator) mergePartials(rows column.Rows) {
	causes := rows.Cols[len(f.aggregation.Key)]
	for _, row := range rows.Sel {
		if !causes.IsNull(int(row)) {
			f.groups.Fail(f.grouper.GroupOf[row], errors.New(string(causes.Text(int(row)))))
		}
	}
	rows.Cols = rows.Cols[len(f.aggregation.Key)+1:]
	f.groups.MergePartials(f.grouper.GroupOf, rows)
}

// forEachVector calls visit with the batch's groups, in order, a vector at a time.
func (f *groupAggregator) forEachVector(visit func(groups []int32) error) error {
	most := f.RowsPerVector(f.groups.Size() / max(f.groups.Len(), 1))
	if f.aggregation.CanGrow() {
		most = min(most, expr.GrowingRows)
	}
	for start := 0; start < f.groups.Len(); start += most {
		f.run = exec.CountFrom(f.run, start, min(most, f.groups.Len()-start))
		if err := visit(f.run); err != nil {
			return err
		}
	}
	return nil
}

// rejectFailedGroups makes one dead letter of each group on which an aggregator failed.
func (f *groupAggregator) rejectFailedGroups() error {
	for group := range int32(f.groups.Len()) {
		if cause := f.groups.Failure(group); cause != nil {
			if err := f.rejectGroups(f.grouper.GroupKeys.Cols, []expr.Failure{{Row: group, Err: cause}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *groupAggregator) rejectGroups(keys []*column.Vector, failures []expr.Failure) error {
	for _, failure := range failures {
		if err := f.RejectRow(exec.CodeAggregate, f.aggregation.Schema[:len(keys)], keys, failure); err != nil {
			return err
		}
	}
	return nil
}

// forEachGoodVector rejects the groups that have failed, and is forEachVector for the others.
func (f *groupAggregator) forEachGoodVector(visit func(groups []int32) error) error {
	if !f.groups.AnyFailed() {
		return f.forEachVector(visit)
	}
	if err := f.rejectFailedGroups(); err != nil {
		return err
	}
	return f.forEachVector(func(groups []int32) error {
		return visit(slices.DeleteFunc(groups, func(group int32) bool { return f.groups.Failure(group) != nil }))
	})
}

// groupEmitter is a groupAggregator that can emit its groups' values.
type groupEmitter struct {
	groupAggregator
	results *agg.Results
	keys    []*column.Vector
	product *crossProduct
}

func newGroupEmitter(f groupAggregator, out exec.Receiver) groupEmitter {
	a := f.aggregation
	return groupEmitter{f, a.NewResults(f.ExprContext()), column.NewTable(a.Schema[:len(a.Key)]).Cols, newCrossProduct(f.Context, a, out)}
}

func (s *groupEmitter) emitGroups() error { return s.forEachGoodVector(s.emitVector) }

// emitVector emits some groups on which no aggregator has failed.
func (s *groupEmitter) emitVector(groups []int32) error {
	exec.ViewRows(s.keys, s.grouper.GroupKeys.Cols, groups)
	values, failures := s.results.Compute(s.groups, groups, s.keys)
	if err := s.rejectGroups(s.keys, failures); err != nil {
		return err
	}
	return s.product.emit(column.Rows{Cols: slices.Concat(s.keys, values), Len: len(groups), Sel: column.All(len(groups))})
}
