package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/spill"
)

// spilledGroups is a groupAggregator's table as a spill.Regrouper sees it, for the rest of a batch that has outgrown memory.
// A saved group is its key's fields, and then the columns of the aggregation's SavedSchema. A spilled tuple has the fields
// that the aggregation reads, and then its place in the stream, or nil if no aggregator needs that.
type spilledGroups struct {
	*groupAggregator
	// seed, unless nil, is given the groups that tuples have just begun, before those are folded.
	seed func(groups []int32) error
	// read says which fields of a tuple the aggregation reads. It is nil until the first tuple.
	read []bool

	// members has, for each count(distinct) that is kept beside the state, the members that have left their groups. A single
	// group can have more than fit in memory, and their order does not matter. Their ranks identify their groups.
	members []*spill.Sorter
	// firsts identifies the groups that are being finished.
	firsts []int64

	cols   []*column.Vector
	opened []int32
}

// spill moves the groups out of memory. They come back at the finish, at most so many at a time.
func (f *groupAggregator) spill(seed func(groups []int32) error, vectorSize int) error {
	f.spilled = &spilledGroups{groupAggregator: f, seed: seed}
	for range f.aggregation.SetsBeside() {
		f.spilled.members = append(f.spilled.members, f.memory.NewSorter())
	}
	return f.memory.Spill(spill.Grouping{
		Groups: f.spilled, Len: f.groups.Len(), VectorSize: vectorSize,
		TupleKey: f.grouper.Positions, SavedKey: exec.Positions(len(f.grouper.Positions)),
	})
}

// add spills tuples whose arguments have just been evaluated, and have not failed.
func (s *spilledGroups) add(rows column.Rows) error {
	if s.arguments == nil {
		return s.memory.Add(rows)
	}
	if s.read == nil {
		s.read = make([]bool, len(rows.Cols))
		for _, field := range aggregatedFields(s.aggregation.Key, s.aggregation) {
			s.read[field] = true
		}
	}
	s.cols = append(exec.OnlyLive(s.cols, rows.Cols, s.read), s.arguments.Places())
	rows.Cols = s.cols
	return s.memory.Add(rows)
}

func (s *spilledGroups) close() {
	for _, sorter := range s.members {
		sorter.Close()
	}
}

func (s *spilledGroups) Size() int { return s.size() }

func (s *spilledGroups) Clear() { s.clear() }

func (s *spilledGroups) ComesFirst(group int32) bool {
	return s.failuresFirst && s.groups.Failure(group) != nil
}

func (s *spilledGroups) Fold(tuples column.Rows) ([]int32, error) {
	s.opened = s.opened[:0]
	err := exec.ReceiveInHalves(tuples, s.foldAgain)
	return s.opened, err
}

func (s *spilledGroups) foldAgain(rows column.Rows) error {
	if s.arguments != nil {
		last := len(rows.Cols) - 1
		places := rows.Cols[last]
		rows.Cols = rows.Cols[:last]
		// These tuples have not failed before, but they now share a vector with others.
		if _, failures := s.arguments.EvaluateAgain(rows, places); len(failures) > 0 {
			return expr.ErrVectorFull
		}
	}
	known := s.groups.Len()
	s.grouper.Assign(rows)
	s.groups.Begin(len(s.grouper.Opened))
	s.opened = append(s.opened, s.grouper.Opened...)
	if s.seed != nil {
		if err := s.seed(exec.CountFrom(nil, known, len(s.grouper.Opened))); err != nil {
			return err
		}
	}
	s.fold(rows)
	return nil
}

func (s *spilledGroups) Save(yield func(rows column.Rows, groups []int32) error) error {
	keyCount := len(s.aggregation.Key)
	saved := column.NewTable(slices.Concat(s.aggregation.Schema[:keyCount], s.aggregation.SavedSchema()))
	return s.forEachVector(func(groups []int32) error {
		saved.Reset()
		exec.ViewRows(saved.Cols[:keyCount], s.grouper.GroupKeys.Cols, groups)
		s.groups.Save(groups, saved.Cols[keyCount:])
		saved.Len = len(groups)
		return yield(saved.Rows(), groups)
	})
}

func (s *spilledGroups) Restore(saved column.Rows) ([]int32, error) {
	s.grouper.AssignByLeadingFields(saved)
	saved.Cols = saved.Cols[len(s.aggregation.Key):]
	s.groups.Restore(saved)
	return s.grouper.Opened, nil
}

// Unload moves the members of the sets that are kept beside the state out of the groups.
func (s *spilledGroups) Unload(firsts []int64) error {
	members := column.NewTable(column.Schema{{Type: column.Bytes.Type()}})
	var ranks []int64
	for set, sorter := range s.members {
		flush := func() error {
			members.Len = len(ranks)
			err := sorter.Add(members.Rows(), ranks)
			members.Reset()
			ranks = ranks[:0]
			return err
		}
		for group, first := range firsts {
			for member := range s.groups.Members(set, int32(group)) {
				members.Cols[0].AppendText(member)
				ranks = append(ranks, first)
				if len(ranks) < s.VectorSize() {
					continue
				}
				if err := flush(); err != nil {
					return err
				}
			}
		}
		if err := flush(); err != nil {
			return err
		}
		s.groups.DropMembers(set)
	}
	return nil
}

// forEachMember calls visit with the members that were unloaded from these groups, and the position of each one's group.
// A member may come more than once. The groups must follow those of the last call, and any between them are passed over.
func (s *spilledGroups) forEachMember(set int, groups []int32, visit func(at int, member []byte) error) error {
	for at := 0; len(groups) > 0; {
		members, ranks, err := s.members[set].Next(s.firsts[groups[len(groups)-1]], s.VectorSize())
		if err != nil || len(ranks) == 0 {
			return err
		}
		for row, rank := range ranks {
			for s.firsts[groups[at]] < rank {
				at++
			}
			if s.firsts[groups[at]] > rank {
				continue
			}
			if err := visit(at, members.Cols[0].Text(row)); err != nil {
				return err
			}
		}
	}
	return nil
}

// forEachSetMember calls visit with what these groups have gathered for a set that is kept beside the state.
func (f *groupAggregator) forEachSetMember(set int, groups []int32, visit func(at int, member []byte) error) error {
	if f.spilled != nil {
		return f.spilled.forEachMember(set, groups, visit)
	}
	for at, group := range groups {
		for member := range f.groups.Members(set, group) {
			if err := visit(at, member); err != nil {
				return err
			}
		}
	}
	return nil
}
