package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/engine/views"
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
		addSets(op.State, func(name string, members *plan.State) *plan.State { return c.AddInternalState(out.Node, name, members) })
	}
	return out
}

// totalsOperator is persistent_aggregate. It folds a batch into groups of its own, and only at the finish brings the
// state's rows up to date with those that did not fail.
//
// While all fits in memory, it finds each key's row in the state as the key's first tuple comes, and keeps the slot until
// the finish. The state cannot make room during that time. So if it must, or if the groups are too large, they are spilled
// and the slots are let go. The finish then finds the rows again, a vector of groups at a time.
type totalsOperator struct {
	groupAggregator
	state *exec.State
	cache *exec.KeyedState
	// slots has each group's slot in the cache. A slot's Group field counts only if slots agrees with it,
	// so nothing has to be cleared between batches.
	slots   []int32
	results *agg.Results
	keys    []*column.Vector
	sets    []*memberWriter
	// groupKeys encodes the keys of groups.
	groupKeys exec.KeyEncoder
	// keepsPanes says that the rows are a window's panes, which are not passed on.
	keepsPanes bool
	// beforeAbsorb, unless nil, is given all the groups, a vector at a time, before they go into the state. It may read rows
	// of the state into its cache, merge them into the groups, and so fail groups.
	beforeAbsorb func(groups []int32) error
	// afterAbsorb, unless nil, is given groups that have just gone into the state, with the slots of their rows.
	afterAbsorb func(groups, slots []int32) error

	someGroups, someSlots []int32
	// changes is nil unless the operator belongs to a view.
	changes *views.GroupChanges
}

func newTotalsOperator(f groupAggregator, definition *plan.State) *totalsOperator {
	state := f.State(definition)
	s := &totalsOperator{
		groupAggregator: f, state: state, cache: state.Partitions[f.Partition.Index], groupKeys: exec.NewKeyEncoder(exec.Positions(definition.KeyCount)),
		results: f.aggregation.NewResults(f.ExprContext()), keys: column.NewTable(definition.Columns[:definition.KeyCount]).Cols,
	}
	if definition.View != nil {
		s.changes = views.NewGroupChanges(f.Context, definition)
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

func (s *totalsOperator) Receive(_ int, rows column.Rows) error { return s.receive(rows) }

func (s *totalsOperator) receive(rows column.Rows) error {
	if s.spilled != nil {
		return s.groupAggregator.Receive(0, rows)
	}
	if !s.cache.Complete && len(rows.Sel) > s.cache.ReadLimit() {
		return expr.ErrVectorFull // The stored rows of so many keys could be too large.
	}
	rows, err := s.evaluateArguments(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	slots, err := s.cache.Find(s.Ctx(), s.grouper.Encode(rows))
	if err != nil {
		return err
	}
	s.assign(rows, slots)
	s.fold(rows)
	tooLarge, err := s.memory.TooLarge(s.size())
	if err != nil || !tooLarge && !s.cache.IsOverBudget() {
		return err
	}
	return s.spillGroups()
}

// spillGroups moves the groups out of memory, after which the state is free to make room.
func (s *totalsOperator) spillGroups() error {
	var seed func([]int32) error
	if s.aggregation.IsSeeded() {
		seed = s.seed
	}
	vectorSize := s.VectorSize()
	if s.beforeAbsorb != nil {
		// That reads about one row for each group, so the groups must come back no faster than rows may be read.
		vectorSize, s.failuresFirst = min(vectorSize, s.cache.ReadLimit()), false
	}
	s.slots = nil
	if err := s.spill(seed, vectorSize); err != nil {
		return err
	}
	return s.cache.MakeRoom(s.Ctx())
}

// withSlots calls visit with a few of these groups at a time and the slots of their rows, and makes room in between.
func (s *totalsOperator) withSlots(groups []int32, visit func(groups, slots []int32) error) error {
	for len(groups) > 0 {
		some := groups[:min(len(groups), s.cache.ReadLimit())]
		slots, err := s.cache.Find(s.Ctx(), s.groupKeys.Encode(column.Rows{Cols: s.grouper.GroupKeys.Cols, Sel: some}))
		if err != nil {
			return err
		}
		for _, slot := range slots {
			s.clearIfExpired(slot)
		}
		if err := visit(some, slots); err != nil {
			return err
		}
		if err := s.cache.MakeRoom(s.Ctx()); err != nil {
			return err
		}
		groups = groups[len(some):]
	}
	return nil
}

// seed starts new groups from the state's rows, once the groups have been spilled.
func (s *totalsOperator) seed(groups []int32) error {
	return s.withSlots(groups, func(groups, slots []int32) error {
		s.someGroups, s.someSlots = s.someGroups[:0], s.someSlots[:0]
		for i, slot := range slots {
			if s.cache.Slots[slot].Exists {
				s.someGroups, s.someSlots = append(s.someGroups, groups[i]), append(s.someSlots, slot)
			}
		}
		s.groups.Seed(s.someGroups, s.cache.Accumulators, s.someSlots)
		return nil
	})
}

func (s *totalsOperator) clearIfExpired(slot int32) {
	if s.cache.Slots[slot].Exists && s.cache.HasExpired(slot, s.Batch().Now) {
		s.cache.Slots[slot].Exists = false
		s.cache.Accumulators.Clear(slot)
	}
}

// assign is grouper.assign by way of the tuples' slots, which saves hashing their keys twice.
func (s *totalsOperator) assign(rows column.Rows, slots []int32) {
	g, known, hasTTL := s.grouper, len(s.slots), s.state.Definition.TTL > 0
	g.Prepare(rows)
	s.someGroups, s.someSlots = s.someGroups[:0], s.someSlots[:0]
	for i, row := range rows.Sel {
		slot := &s.cache.Slots[slots[i]]
		if int(slot.Group) >= len(s.slots) || s.slots[slot.Group] != slots[i] {
			slot.Group = int32(len(s.slots))
			s.slots, g.Opened = append(s.slots, slots[i]), append(g.Opened, row)
			if hasTTL {
				s.clearIfExpired(slots[i])
			}
			if slot.Exists {
				s.someGroups, s.someSlots = append(s.someGroups, slot.Group), append(s.someSlots, slots[i])
			}
		}
		g.GroupOf[row] = slot.Group
	}
	g.KeepGroupKeys()
	s.groups.Begin(len(s.slots) - known)
	s.groups.Seed(s.someGroups, s.cache.Accumulators, s.someSlots)
}

func (s *totalsOperator) Finish() error {
	if err := s.seedView(); err != nil {
		return err
	}
	if s.spilled == nil && s.hookMayReadTooMuch() {
		if err := s.spillGroups(); err != nil {
			return err
		}
	}
	if err := s.finishGroups(s.absorbGroups); err != nil {
		return err
	}
	if erasure := s.Batch().Erasure; erasure != nil {
		return s.Erase(erasure) // Only a view's operator is finished in such a batch.
	}
	return s.cache.MakeRoom(s.Ctx())
}

// hookMayReadTooMuch reports whether beforeAbsorb could fill memory with large rows while the groups hold their slots.
func (s *totalsOperator) hookMayReadTooMuch() bool {
	if s.beforeAbsorb == nil || s.cache.Complete || !s.memory.CanSpill() {
		return false
	}
	limit := s.cache.ReadLimit()
	return limit < exec.DefaultVectorSize && s.groups.Len() > limit
}

// absorbGroups brings the state's rows up to date with the groups that are in memory.
func (s *totalsOperator) absorbGroups() error {
	if s.beforeAbsorb != nil {
		if err := s.forEachVector(s.beforeAbsorb); err != nil {
			return err
		}
	}
	return s.forEachGoodVector(func(groups []int32) error {
		if s.spilled != nil {
			return s.withSlots(groups, s.absorb)
		}
		s.someSlots = s.someSlots[:0]
		for _, group := range groups {
			s.someSlots = append(s.someSlots, s.slots[group])
		}
		return s.absorb(groups, s.someSlots)
	})
}

func (s *totalsOperator) absorb(groups, slots []int32) error {
	batch := s.Batch()
	if s.changes != nil {
		s.noteOldValues(slots)
	}
	for i, slot := range slots {
		if !s.cache.Slots[slot].Exists {
			s.cache.SetRow(slot, s.grouper.GroupKeys.Cols, int(groups[i]))
		}
		s.cache.MarkChanged(slot, batch, true)
	}
	s.cache.Accumulators.Absorb(slots, s.groups, groups)
	for _, set := range s.sets {
		if err := set.absorb(slots, groups); err != nil {
			return err
		}
	}
	if s.afterAbsorb != nil {
		if err := s.afterAbsorb(groups, slots); err != nil {
			return err
		}
	}
	return s.emitNewValues(slots)
}

// emitNewValues computes the rows' values, if anything needs them before the commit, or one may be a dead letter.
func (s *totalsOperator) emitNewValues(slots []int32) error {
	passesOn := !s.keepsPanes
	wanted := passesOn && (len(s.Readers) > 0 || s.cache.Accumulators.AnyWide(slots) || s.changes.HasOldValues())
	if !wanted && s.state.Lookups == nil && !s.cache.KeepsValues() {
		if passesOn {
			s.Counts.Out += int64(len(slots))
		}
		return nil
	}
	rows, failures, err := s.storeNewValues(slots)
	if err != nil || !passesOn {
		return err
	}
	if s.changes != nil {
		return s.changes.Emit(rows, failures)
	}
	if err := s.rejectGroups(s.keys, failures); err != nil {
		return err
	}
	return s.Emit(rows)
}

// storeNewValues is valuesOf that also gives the values to the cache and to lookups, if those hold any.
func (s *totalsOperator) storeNewValues(slots []int32) (rows column.Rows, failures []expr.Failure, err error) {
	rows, failures = s.valuesOf(slots)
	if s.cache.KeepsValues() {
		for i, col := range s.cache.Rows.Cols[len(s.keys):] {
			col.SetRows(slots, rows.Cols[len(s.keys)+i], rows.Sel)
			col.Compact()
		}
	}
	if s.state.Lookups != nil {
		err = s.state.Staged[s.Partition.Index].Stored.Add(rows)
	}
	return rows, failures, err
}

// valuesOf returns the keys and the values of some rows, which are valid until the next call.
func (s *totalsOperator) valuesOf(slots []int32) (column.Rows, []expr.Failure) {
	exec.ViewRows(s.keys, s.cache.Rows.Cols, slots)
	s.results.OmitsLists = len(s.Readers) == 0 && s.state.Lookups == nil // A commit takes them from the accumulators.
	values, failures := s.results.Compute(s.cache.Accumulators, slots, s.keys)
	return column.Rows{Cols: slices.Concat(s.keys, values), Len: len(slots), Sel: column.All(len(slots))}, failures
}

// NewPartialsReceiver returns a receiver that adds partial results, which were computed elsewhere, to the state of a
// persistent_aggregate. They have each key once, so it can treat each vector of them as if that were the whole batch.
func (op *Aggregate) NewPartialsReceiver(partitions []*exec.Context) exec.Receiver {
	keys := exec.NewKeyEncoder(exec.Positions(op.State.KeyCount))
	totals := make([]*totalsOperator, len(partitions))
	for i, c := range partitions {
		totals[i] = newTotalsOperator(newGroupAggregator(c, op.Aggregation, true), op.State)
	}
	return func(rows column.Rows) error {
		for i, sel := range keys.ByPartition(rows, len(totals)) {
			if len(sel) == 0 {
				continue
			}
			rows.Sel = sel
			if err := mergeAsBatch(totals[i], rows); err != nil {
				return err
			}
		}
		return nil
	}
}

// mergeAsBatch treats some groups as if they were all of the batch's.
func mergeAsBatch(totals *totalsOperator, rows column.Rows) (err error) {
	totals.Partition.Running = totals.Context
	defer totals.Partition.RecoverPanic(&err)
	totals.Counts.In += int64(len(rows.Sel))
	if err := totals.Start(); err != nil {
		return err
	}
	if err := exec.ReceiveInHalves(rows, totals.receive); err != nil {
		return err
	}
	return totals.Finish()
}
