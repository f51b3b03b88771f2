package engine

import (
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// combinesBeforeMoving reports whether each partition aggregates the node's tuples before they move.
// Between two single partitions nothing moves, and the result is the same without it.
func combinesBeforeMoving(node *plan.Node) bool {
	op, ok := node.Op.(*plan.Aggregate)
	return ok && op.Moves && op.Aggregation.Combines() && node.Stage.Parallelism*node.Inputs[0].From.Stage.Parallelism > 1
}

// folder is what the aggregating steps share: it folds a batch's tuples, or partial results, into groups.
type folder struct {
	*site
	aggregation *agg.Aggregation
	grouper     *grouper
	groups      *agg.Groups
	// arguments is nil if the input is partial results.
	arguments *agg.Arguments
	run       []int32
}

func newFolder(s *site, a *agg.Aggregation, partials bool) folder {
	f := folder{site: s, aggregation: a, groups: a.NewGroups(s.context())}
	if partials {
		f.grouper = newGrouper(a.Schema[:len(a.Key)], positions(len(a.Key)))
	} else {
		f.grouper, f.arguments = newGrouper(a.Schema[:len(a.Key)], a.Key), a.NewArguments(s.context())
	}
	return f
}

func (f *folder) start() error {
	f.grouper.reset()
	f.groups.Reset()
	return nil
}

func (f *folder) receive(_ int, rows column.Rows) error {
	rows, err := f.admit(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	f.grouper.assign(rows)
	f.groups.Begin(len(f.grouper.opened))
	return f.fold(rows)
}

// admit evaluates the arguments, and leaves out the tuples on which any fails.
func (f *folder) admit(rows column.Rows) (column.Rows, error) {
	if f.arguments == nil {
		return rows, nil
	}
	counted, failures := f.arguments.Evaluate(rows)
	rows.Sel = counted
	return rows, f.reject(CodeExpression, rows, failures)
}

// fold adds admitted tuples to the groups that they have been assigned.
func (f *folder) fold(rows column.Rows) error {
	if f.arguments != nil {
		f.groups.Fold(f.grouper.groupOf, f.arguments)
	} else {
		f.mergePartials(rows)
	}
	return f.hold(f.groups.Size() + f.grouper.firsts.Size())
}

func (f *folder) mergePartials(rows column.Rows) {
	causes := rows.Cols[len(f.aggregation.Key)]
	for _, row := range rows.Sel {
		if !causes.IsNull(int(row)) {
			f.groups.Fail(f.grouper.groupOf[row], errors.New(string(causes.Text(int(row)))))
		}
	}
	rows.Cols = rows.Cols[len(f.aggregation.Key)+1:]
	f.groups.MergePartials(f.grouper.groupOf, rows)
}

// inRuns calls visit with the batch's groups, in order, a vector at a time.
func (f *folder) inRuns(visit func(groups []int32) error) error {
	most := f.vectorSize()
	if f.aggregation.CanGrow() {
		most = min(most, expr.GrowingRows)
	}
	for start := 0; start < f.groups.Len(); start += most {
		f.run = countFrom(f.run, start, min(most, f.groups.Len()-start))
		if err := visit(f.run); err != nil {
			return err
		}
	}
	return nil
}

// rejectFailedGroups makes one dead letter of each group on which an aggregator failed.
func (f *folder) rejectFailedGroups() error {
	for group := range int32(f.groups.Len()) {
		if cause := f.groups.Failure(group); cause != nil {
			if err := f.rejectGroups(f.grouper.firsts.Cols, []expr.Failure{{Row: group, Err: cause}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *folder) rejectGroups(keys []*column.Vector, failures []expr.Failure) error {
	for _, failure := range failures {
		if err := f.deadLetter(CodeAggregate, f.aggregation.Schema[:len(keys)], keys, failure); err != nil {
			return err
		}
	}
	return nil
}

// inSoundRuns rejects the groups that have failed, and is inRuns for the others.
func (f *folder) inSoundRuns(visit func(groups []int32) error) error {
	if !f.groups.AnyFailed() {
		return f.inRuns(visit)
	}
	if err := f.rejectFailedGroups(); err != nil {
		return err
	}
	return f.inRuns(func(groups []int32) error {
		return visit(slices.DeleteFunc(groups, func(group int32) bool { return f.groups.Failure(group) != nil }))
	})
}

// combineStep aggregates a partition's tuples before they move.
type combineStep struct {
	folder
	partials *column.Table
}

func newCombineStep(s *site) step {
	f := newFolder(s, s.node.Op.(*plan.Aggregate).Aggregation, false)
	return &combineStep{f, column.NewTable(f.aggregation.PartialSchema())}
}

func (s *combineStep) finish() error {
	return s.inRuns(func(groups []int32) error {
		keyCount, cols := len(s.aggregation.Key), s.partials.Cols
		s.partials.Reset()
		viewRows(cols[:keyCount], s.grouper.firsts.Cols, groups)
		for _, group := range groups {
			if cause := s.groups.Failure(group); cause != nil {
				cols[keyCount].AppendText([]byte(cause.Error()))
			} else {
				cols[keyCount].AppendNull()
			}
		}
		s.groups.AppendPartials(groups, cols[keyCount+1:])
		s.partials.Len = len(groups)
		return s.emit(s.partials.Rows())
	})
}

// aggregateStep is aggregate and partition_aggregate: it emits each group's values when the batch finishes.
type aggregateStep struct {
	emitter
	moves bool
}

func newAggregateStep(s *site, op *plan.Aggregate) step {
	f := newFolder(s, op.Aggregation, combinesBeforeMoving(s.node))
	if op.State != nil {
		return newTotalsStep(f, op.State)
	}
	return &aggregateStep{newEmitter(f, s.emit), op.Moves}
}

func (s *aggregateStep) finish() error {
	holdsBatch := int(s.flow.batch.ID%int64(s.node.Stage.Parallelism)) == s.partition.index
	if len(s.keys) == 0 && s.groups.Len() == 0 && (holdsBatch || !s.moves) {
		s.groups.Begin(1)
	}
	return s.emitGroups()
}

// emitter is a folder that can emit its groups' values.
type emitter struct {
	folder
	results *agg.Results
	keys    []*column.Vector
	crosser *crosser
}

func newEmitter(f folder, out inlet) emitter {
	a := f.aggregation
	return emitter{f, a.NewResults(f.context()), column.NewTable(a.Schema[:len(a.Key)]).Cols, newCrosser(f.site, a, out)}
}

func (s *emitter) emitGroups() error {
	return s.inSoundRuns(func(groups []int32) error {
		viewRows(s.keys, s.grouper.firsts.Cols, groups)
		values, failures := s.results.Compute(s.groups, groups, s.keys)
		if err := s.rejectGroups(s.keys, failures); err != nil {
			return err
		}
		return s.crosser.emit(column.Rows{Cols: slices.Concat(s.keys, values), Len: len(groups), Sel: column.All(len(groups))})
	})
}
