package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// totalsStep is persistent_aggregate. It folds a batch into groups of its own, and only at the finish brings the
// state's rows up to date with those that did not fail.
type totalsStep struct {
	folder
	state *state
	shard *cache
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

func newTotalsStep(f folder, definition *plan.State) *totalsStep {
	state := f.flow.stateOf(definition)
	s := &totalsStep{
		folder: f, state: state, shard: state.shards[f.partition.index],
		results: f.aggregation.NewResults(f.context()), keys: column.NewTable(definition.Columns[:definition.KeyCount]).Cols,
	}
	for set, members := range definition.Sets {
		s.sets = append(s.sets, newMemberWriter(s, set, members))
	}
	return s
}

func (s *totalsStep) start() error {
	s.slots = s.slots[:0]
	return s.folder.start()
}

func (s *totalsStep) receive(_ int, rows column.Rows) error {
	rows, err := s.admit(rows)
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	slots, err := s.shard.find(s.flow.batch.ctx, s.grouper.encode(rows))
	if err != nil {
		return err
	}
	s.assign(rows, slots)
	return s.fold(rows)
}

// assign is grouper.assign by way of the tuples' slots, which saves hashing their keys twice.
func (s *totalsStep) assign(rows column.Rows, slots []int32) {
	g, known := s.grouper, len(s.slots)
	g.prepare(rows)
	s.someGroups, s.someSlots = s.someGroups[:0], s.someSlots[:0]
	for i, row := range rows.Sel {
		slot := &s.shard.slots[slots[i]]
		if int(slot.group) >= len(s.slots) || s.slots[slot.group] != slots[i] {
			slot.group = int32(len(s.slots))
			s.slots, g.opened = append(s.slots, slots[i]), append(g.opened, row)
			if slot.exists && s.shard.hasExpired(slots[i], s.flow.batch.Now) {
				slot.exists = false
				s.shard.accumulators.Clear(slots[i])
			}
			if slot.exists {
				s.someGroups, s.someSlots = append(s.someGroups, slot.group), append(s.someSlots, slots[i])
			}
		}
		g.groupOf[row] = slot.group
	}
	g.keepFirsts()
	s.groups.Begin(len(s.slots) - known)
	s.groups.Seed(s.someGroups, s.shard.accumulators, s.someSlots)
}

func (s *totalsStep) finish() error {
	return s.inSoundRuns(func(groups []int32) error {
		s.someSlots = s.someSlots[:0]
		for _, group := range groups {
			slot := s.slots[group]
			s.someSlots = append(s.someSlots, slot)
			if !s.shard.slots[slot].exists {
				s.create(slot, group)
			}
			s.shard.markChanged(slot, s.flow.batch.Batch, true)
		}
		s.shard.accumulators.Absorb(s.someSlots, s.groups, groups)
		for _, set := range s.sets {
			if err := set.absorb(s.someSlots, groups); err != nil {
				return err
			}
		}
		return s.emitNewValues(s.someSlots)
	})
}

func (s *totalsStep) create(slot, group int32) {
	s.shard.setRow(slot, s.grouper.firsts.Cols, int(group))
	if s.created != nil {
		s.created(slot)
	}
}

// emitNewValues computes the rows' values, if anything needs them before the commit, or one may be a dead letter.
func (s *totalsStep) emitNewValues(slots []int32) error {
	passesOn := s.created == nil
	wanted := passesOn && (len(s.readers) > 0 || s.shard.accumulators.AnyWide(slots))
	if !wanted && s.state.published == nil && !s.shard.keepsValues() {
		if passesOn {
			s.counts.Out += int64(len(slots))
		}
		return nil
	}
	viewRows(s.keys, s.shard.rows.Cols, slots)
	values, failures := s.results.Compute(s.shard.accumulators, slots, s.keys)
	rows := column.Rows{Cols: slices.Concat(s.keys, values), Len: len(slots), Sel: column.All(len(slots))}
	if s.shard.keepsValues() {
		for i, col := range s.shard.rows.Cols[len(s.keys):] {
			col.SetRows(slots, values[i], rows.Sel)
			col.Compact()
		}
	}
	if s.state.published != nil {
		s.state.staged[s.partition.index].stored.add(rows)
	}
	if !passesOn {
		return nil
	}
	if err := s.rejectGroups(s.keys, failures); err != nil {
		return err
	}
	return s.emit(rows)
}
