package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// partitionAggregateStep aggregates within each partition.
type partitionAggregateStep struct {
	Values []topology.Named[topology.Expression]
}

func (s *partitionAggregateStep) Form() topology.Form { return topology.NamedExprs(&s.Values) }

func (s *partitionAggregateStep) Declare() plan.Declaration {
	return plan.Declaration{TakesGroups: true}
}

func (s *partitionAggregateStep) Check(c *plan.Checker) plan.Tuples {
	aggregation, schema := c.CompileAggregation(s.Values, agg.Use{})
	return c.Replace(&Aggregate{Aggregation: aggregation}, schema, plan.Edge{})
}

// aggregateStep aggregates a batch.
type aggregateStep struct {
	Values []topology.Named[topology.Expression]
}

func (s *aggregateStep) Form() topology.Form { return topology.NamedExprs(&s.Values) }

func (s *aggregateStep) Declare() plan.Declaration {
	return plan.Declaration{TakesGroups: true}
}

func (s *aggregateStep) Check(c *plan.Checker) plan.Tuples {
	aggregation, schema := c.CompileAggregation(s.Values, agg.Use{})
	return c.Replace(&Aggregate{Aggregation: aggregation, Moves: true}, schema, plan.Gather(aggregation.Key, plan.BatchGlobal))
}

// Aggregate is partition_aggregate on a fused edge or an identity, aggregate on a repartition, and
// persistent_aggregate if it has a State. A view uses the last for input that only grows: see view_totals.go.
type Aggregate struct {
	Aggregation *agg.Aggregation
	// Moves is false for partition_aggregate.
	Moves bool
	State *plan.State
}

// Traits implements plan.Op.
func (op *Aggregate) Traits(*plan.Node) plan.Traits {
	key := op.Aggregation.Key
	traits := plan.Traits{Kind: plan.ReducesBatch, Aggregation: op.Aggregation, EmitsWithoutInput: len(key) == 0}
	if op.State != nil {
		traits.Kind, traits.EmitsWithoutInput = plan.UpdatesTotals, false
	}
	from := aggregatedFields(key, op.Aggregation)
	traits.Lineage = func(field int) plan.Lineage {
		if field < len(key) {
			return plan.Lineage{Kind: plan.Regrouped, Field: key[field], From: from}
		}
		return plan.Lineage{From: from, TotalOf: op.State}
	}
	return traits
}

// Reads implements plan.Op.
func (op *Aggregate) Reads(r *plan.Reads) {
	r.Fields(op.Aggregation.Key...)
	r.Expressions(op.Aggregation.Expressions()...)
}

// aggregatedFields returns the fields of the input that an aggregation with this key reads.
func aggregatedFields(key []int, aggregation *agg.Aggregation) []int {
	fields := slices.Clone(key)
	for _, e := range aggregation.Expressions() {
		fields = append(fields, e.Columns()...)
	}
	return fields
}

// Sender implements exec.SplitOp.
func (op *Aggregate) Sender(node *plan.Node) *exec.Sender {
	if !op.combinesBeforeMoving(node) {
		return nil
	}
	return &exec.Sender{
		NewOperator: op.newCombiner, HoldsTuples: true,
		Schema: op.Aggregation.PartialSchema(), Key: exec.Positions(len(op.Aggregation.Key)),
	}
}

// combinesBeforeMoving reports whether each partition aggregates the node's tuples before they move.
// Between two single partitions nothing moves, and the result is the same without it.
func (op *Aggregate) combinesBeforeMoving(node *plan.Node) bool {
	return op.Moves && op.Aggregation.Combines() && node.Stage.Parallelism*node.Inputs[0].From.Stage.Parallelism > 1
}

// combiner aggregates a partition's tuples before they move.
type combiner struct {
	groupAggregator
	partials *column.Table
}

func (op *Aggregate) newCombiner(c *exec.Context) exec.Operator {
	f := newGroupAggregator(c, op.Aggregation, false)
	f.failuresFirst = false // It passes failures on in their places.
	return &combiner{f, column.NewTable(f.aggregation.PartialSchema())}
}

// Finish emits each group's partial result.
func (s *combiner) Finish() error {
	return s.finishGroups(func() error { return s.forEachVector(s.emitVector) })
}

func (s *combiner) emitVector(groups []int32) error {
	if err := s.emitPartials(groups, s.groups, groups); err != nil || s.spilled == nil {
		return err
	}
	for set := range s.aggregation.SetsBeside() {
		if err := s.emitUnloadedMembers(set, groups); err != nil {
			return err
		}
	}
	return nil
}

// emitPartials emits the keys of some groups, each with the accumulators that from has at the same position in rows.
func (s *combiner) emitPartials(groups []int32, from *agg.Groups, rows []int32) error {
	keyCount, cols := len(s.aggregation.Key), s.partials.Cols
	s.partials.Reset()
	exec.ViewRows(cols[:keyCount], s.grouper.GroupKeys.Cols, groups)
	for _, row := range rows {
		if cause := from.Failure(row); cause != nil {
			cols[keyCount].AppendText([]byte(cause.Error()))
		} else {
			cols[keyCount].AppendNull()
		}
	}
	from.AppendPartials(rows, cols[keyCount+1:])
	s.partials.Len = len(groups)
	return s.Emit(s.partials.Rows())
}

// emitUnloadedMembers sends the members that were spilled apart from their groups, a few at a time, as further partial
// results of those groups. Their other accumulators have seen no tuple, so merging them changes nothing.
func (s *combiner) emitUnloadedMembers(set int, groups []int32) error {
	blank, members := s.aggregation.NewGroups(s.ExprContext()), 0
	var owners []int32
	flush := func() error {
		err := s.emitPartials(owners, blank, column.All(len(owners)))
		blank.Reset()
		owners, members = owners[:0], 0
		return err
	}
	err := s.forEachSetMember(set, groups, func(at int, member []byte) error {
		if len(owners) == 0 || owners[len(owners)-1] != groups[at] {
			owners = append(owners, groups[at])
			blank.Grow(1)
		}
		blank.AddMember(set, int32(len(owners)-1), member)
		members++
		if members < s.VectorSize() {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// aggregateOperator is aggregate and partition_aggregate: it emits each group's values when the batch finishes.
type aggregateOperator struct {
	groupEmitter
	moves bool
}

// NewOperator implements exec.Op.
func (op *Aggregate) NewOperator(c *exec.Context) exec.Operator {
	f := newGroupAggregator(c, op.Aggregation, op.combinesBeforeMoving(c.Node))
	if op.State != nil {
		return newTotalsOperator(f, op.State)
	}
	return &aggregateOperator{newGroupEmitter(f, c.Emit), op.Moves}
}

func (s *aggregateOperator) Finish() error {
	holdsBatch := int(int64(s.Batch().ID)%int64(s.Node.Stage.Parallelism)) == s.Partition.Index
	if len(s.keys) == 0 && s.groups.Len() == 0 && s.spilled == nil && (holdsBatch || !s.moves) {
		s.groups.Begin(1)
	}
	return s.finishGroups(s.emitGroups)
}
