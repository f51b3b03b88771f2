package steps

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// persistentAggregateStep aggregates all batches into a state.
type persistentAggregateStep struct {
	State  topology.Name
	Values []topology.Named[topology.Expression]
	topology.Storage
}

func (s *persistentAggregateStep) Form() topology.Form {
	return topology.StateWriter(&s.State, &s.Storage, topology.Required("values", "Expressions over aggregate calls.", topology.NamedExprs(&s.Values)))
}

func (s *persistentAggregateStep) Declare() plan.Declaration {
	return plan.Declaration{WritesState: s.State, TakesGroups: true}
}

func (s *persistentAggregateStep) Check(c *plan.Checker) plan.Tuples {
	aggregation, schema := c.CompileAggregation(s.Values, agg.Use{Stored: true, Shown: true, SetsBeside: true})
	op := &Aggregate{Aggregation: aggregation, Moves: true}
	out := c.Replace(op, schema, plan.Gather(aggregation.Key, plan.Global))
	op.State = c.WriteState(s.State, out, len(aggregation.Key), aggregation)
	if op.State != nil {
		c.ApplyStorage(op.State, s.Storage)
		addSets(c, op.State)
	}
	return out
}

// addSets gives each count(distinct) a table, with a row for each member.
func addSets(c *plan.Checker, state *plan.State) {
	state.Sets = nil
	for set := range state.Aggregation.SetsBeside() {
		own := column.Schema{{Name: "member", Type: column.Bytes.Type()}, {Name: "since", Type: column.Int.Type()}}
		state.Sets = append(state.Sets, c.AddInternalState(state.Writer, fmt.Sprint("set ", set), &plan.State{
			Columns: slices.Concat(state.Columns[:state.KeyCount], own), KeyCount: state.KeyCount + 1, ValueCount: 1, PartitionedBy: state.KeyCount,
			Role: layout.Companion,
		}))
	}
}

// totalsOperator is persistent_aggregate. It folds a batch into groups of its own, and only at the finish brings the
// state's rows up to date with those that did not fail.
type totalsOperator struct {
	groupAggregator
	state *exec.State
	shard *exec.KeyedState
	// slots has each group's slot in the shard. A slot's group field counts only if slots agrees with it,
	// so nothing has to be cleared between batches.
	slots   []int32
	results *agg.Results
	keys    []*column.Vector
	sets    []*memberWriter
	// created is set if the rows are a window's pieces, which are not passed on. It is told of each new one.
	created func(slot int32)

	someGroups, someSlots []int32
}

func newTotalsOperator(f groupAggregator, definition *plan.State) *totalsOperator {
	state := f.State(definition)
	s := &totalsOperator{
		groupAggregator: f, state: state, shard: state.Partitions[f.Partition.Index],
		results: f.aggregation.NewResults(f.ExprContext()), keys: column.NewTable(definition.Columns[:definition.KeyCount]).Cols,
	}
	for set, members := range definition.Sets {
		s.sets = append(s.sets, newMemberWriter(s, set, members))
	}
	return s
}

func (s *totalsOperator) Start() error {
	s.slots = s.slots[:0]
	return s.groupAggregator.Start()
}

func (s *totalsOperator) Receive(_ int, rows column.Rows) error {
	rows, err := s.evaluateArguments(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	slots, err := s.shard.Find(s.Ctx(), s.grouper.Encode(rows))
	if err != nil {
		return err
	}
	s.assign(rows, slots)
	return s.fold(rows)
}

// assign is grouper.assign by way of the tuples' slots, which saves hashing their keys twice.
func (s *totalsOperator) assign(rows column.Rows, slots []int32) {
	g, known := s.grouper, len(s.slots)
	g.Prepare(rows)
	s.someGroups, s.someSlots = s.someGroups[:0], s.someSlots[:0]
	for i, row := range rows.Sel {
		slot := &s.shard.Slots[slots[i]]
		if int(slot.Group) >= len(s.slots) || s.slots[slot.Group] != slots[i] {
			slot.Group = int32(len(s.slots))
			s.slots, g.Opened = append(s.slots, slots[i]), append(g.Opened, row)
			if slot.Exists && s.shard.HasExpired(slots[i], s.Batch().Now) {
				slot.Exists = false
				s.shard.Accumulators.Clear(slots[i])
			}
			if slot.Exists {
				s.someGroups, s.someSlots = append(s.someGroups, slot.Group), append(s.someSlots, slots[i])
			}
		}
		g.GroupOf[row] = slot.Group
	}
	g.KeepGroupKeys()
	s.groups.Begin(len(s.slots) - known)
	s.groups.Seed(s.someGroups, s.shard.Accumulators, s.someSlots)
}

func (s *totalsOperator) Finish() error {
	return s.forEachGoodVector(func(groups []int32) error {
		s.someSlots = s.someSlots[:0]
		for _, group := range groups {
			slot := s.slots[group]
			s.someSlots = append(s.someSlots, slot)
			if !s.shard.Slots[slot].Exists {
				s.create(slot, group)
			}
			s.shard.MarkChanged(slot, s.Batch(), true)
		}
		s.shard.Accumulators.Absorb(s.someSlots, s.groups, groups)
		for _, set := range s.sets {
			if err := set.absorb(s.someSlots, groups); err != nil {
				return err
			}
		}
		return s.emitNewValues(s.someSlots)
	})
}

func (s *totalsOperator) create(slot, group int32) {
	s.shard.SetRow(slot, s.grouper.GroupKeys.Cols, int(group))
	if s.created != nil {
		s.created(slot)
	}
}

// emitNewValues computes the rows' values, if anything needs them before the commit, or one may be a dead letter.
func (s *totalsOperator) emitNewValues(slots []int32) error {
	passesOn := s.created == nil
	wanted := passesOn && (len(s.Readers) > 0 || s.shard.Accumulators.AnyWide(slots))
	if !wanted && s.state.Lookups == nil && !s.shard.KeepsValues() {
		if passesOn {
			s.Counts.Out += int64(len(slots))
		}
		return nil
	}
	exec.ViewRows(s.keys, s.shard.Rows.Cols, slots)
	values, failures := s.results.Compute(s.shard.Accumulators, slots, s.keys)
	rows := column.Rows{Cols: slices.Concat(s.keys, values), Len: len(slots), Sel: column.All(len(slots))}
	if s.shard.KeepsValues() {
		for i, col := range s.shard.Rows.Cols[len(s.keys):] {
			col.SetRows(slots, values[i], rows.Sel)
			col.Compact()
		}
	}
	if s.state.Lookups != nil {
		s.state.Staged[s.Partition.Index].Stored.Add(rows)
	}
	if !passesOn {
		return nil
	}
	if err := s.rejectGroups(s.keys, failures); err != nil {
		return err
	}
	return s.Emit(rows)
}
