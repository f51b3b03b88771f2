package agg

import (
	"encoding/binary"
	"iter"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// sets is count(distinct). Its stored form is each member's stored key, after its length as a varint.
type sets struct {
	members column.Chains
	// seen has a group's number, then a member's key.
	seen        column.KeySet
	key, member []byte
	scratch     []*column.Vector
}

const groupPrefix = 4

func countDistinct() *function {
	stored := []column.Type{column.Bytes.Type()}
	return &function{result: column.Int.Type(), stored: stored, skipNull: 1, keeps: keepsKeys, newAccumulators: func(*expr.Context) accumulators {
		return &sets{scratch: newVectors(stored)}
	}}
}

func (s *sets) grow(n int) { s.members.Grow(n) }

func (s *sets) size() int { return s.members.Size() + s.seen.Size() }

func (s *sets) reset() {
	s.members.Reset()
	s.seen.Reset()
}

func (s *sets) add(group int32, key []byte) {
	s.member = append(binary.BigEndian.AppendUint32(s.member[:0], uint32(group)), key...)
	if _, added := s.seen.Add(s.member); added {
		s.members.Add(group)
	}
}

func (s *sets) addStored(group int32, stored []byte) {
	for len(stored) > 0 {
		length, start := binary.Uvarint(stored)
		s.add(group, stored[start:][:length])
		stored = stored[start:][length:]
	}
}

func (s *sets) fold(groupOf []int32, args column.Rows, _ failFunc) {
	for _, row := range args.Sel {
		s.key = column.AppendKey(s.key[:0], args.Cols[0], int(row))
		s.add(groupOf[row], column.StoredKey(s.key))
	}
}

func (s *sets) merge(groupOf []int32, stored column.Rows, _ failFunc) {
	for _, row := range stored.Sel {
		s.addStored(groupOf[row], stored.Cols[0].Text(int(row)))
	}
}

func (s *sets) load(groups []int32, stored []*column.Vector, rows []int32) {
	for i, row := range rows {
		s.addStored(groups[i], stored[0].Text(int(row)))
	}
}

func (s *sets) stored(groups []int32) ([]*column.Vector, []int32) {
	out := s.scratch[0]
	out.Reset()
	for _, group := range groups {
		start := len(out.Data)
		for member := range s.members.Of(group) {
			key := s.seen.Key(member)[groupPrefix:]
			out.Data = append(binary.AppendUvarint(out.Data, uint64(len(key))), key...)
		}
		out.AppendSpan(start, len(out.Data))
	}
	return s.scratch, column.All(len(groups))
}

func (s *sets) results(groups []int32, out []*column.Vector, _ failFunc) {
	for _, group := range groups {
		out[0].AppendInt(int64(s.members.Count(group)))
	}
}

// clear is never needed: only a persistent_aggregate's rows expire, and its sets are kept beside them.
func (*sets) clear(int32) {}

// keptBeside returns count(distinct) for a state that keeps the members in pages, in a table of their own, so that a
// commit writes only the pages with new ones. The accumulator is a Tally; a batch still gathers its members in a set.
func keptBeside(inBatch *function) *function {
	tally := withCells(function{result: column.Int.Type(), stored: []column.Type{column.Int.Type(), column.Int.Type()}}, cellRules{zeros: 2})
	tally.skipNull, tally.inBatch = inBatch.skipNull, inBatch
	return tally
}

// Tally is what a state's rows hold of one count(distinct) whose members are kept beside them.
type Tally struct {
	Counts []int64
	// Since has the batch in which each row's set began, or 0. A member counts only if it has the same, so removing
	// a row empties its set at once.
	Since []int64
}

// SetsBeside returns how many count(distinct) calls keep their members beside the state.
func (a *Aggregation) SetsBeside() int { return len(a.beside) }

// Tally returns a state's part of one of those sets, for the caller to update. It is valid until the groups grow.
func (g *Groups) Tally(set int) Tally {
	cols := g.calls[g.aggregation.beside[set]].(*cells).cols
	return Tally{cols[0].Ints, cols[1].Ints}
}

// Members yields the keys that a batch's group has gathered for one of those sets.
func (g *Groups) Members(set int, group int32) iter.Seq[[]byte] {
	s := g.calls[g.aggregation.beside[set]].(*sets)
	return func(yield func([]byte) bool) {
		for member := range s.members.Of(group) {
			if !yield(s.seen.Key(member)[groupPrefix:]) {
				return
			}
		}
	}
}
