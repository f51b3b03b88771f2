package agg

import (
	"encoding/binary"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// arrays is array_agg. Its stored form is its result: an array, or null for no tuples.
type arrays struct {
	members column.Chains
	values  *column.Vector
	scratch []*column.Vector
}

func arrayAgg(args []column.Type) (*function, error) {
	if args[0].IsArray {
		return nil, needs("a value that is not an array", args[0])
	}
	stored := []column.Type{args[0].Kind.Array()}
	return &function{result: stored[0], stored: stored, resultIsStored: true, newAccumulators: func(*expr.Context) accumulators {
		return &arrays{values: column.NewVector(args[0]), scratch: newVectors(stored)}
	}}, nil
}

func (a *arrays) grow(n int) { a.members.Grow(n) }

func (a *arrays) size() int { return a.members.Size() + a.values.Size() }

func (a *arrays) reset() {
	a.members.Reset()
	a.values.Reset()
}

func (a *arrays) fold(groupOf []int32, args column.Rows, _ failFunc) {
	a.values.AppendRows(args.Cols[0], args.Sel)
	for _, row := range args.Sel {
		a.members.Add(groupOf[row])
	}
}

func (a *arrays) merge(groupOf []int32, stored column.Rows, _ failFunc) {
	for _, row := range stored.Sel {
		a.extend(groupOf[row], stored.Cols[0], row)
	}
}

func (a *arrays) load(groups []int32, stored []*column.Vector, rows []int32) {
	for i, row := range rows {
		a.extend(groups[i], stored[0], row)
	}
}

func (a *arrays) extend(group int32, stored *column.Vector, row int32) {
	if stored.IsNull(int(row)) {
		return
	}
	span := stored.Spans[row]
	a.values.AppendRange(stored.Elems, int(span.Start), int(span.End))
	for range span.Len() {
		a.members.Add(group)
	}
}

func (a *arrays) stored(groups []int32) ([]*column.Vector, []int32) {
	a.scratch[0].Reset()
	a.results(groups, a.scratch, nil)
	return a.scratch, column.All(len(groups))
}

func (a *arrays) results(groups []int32, out []*column.Vector, _ failFunc) {
	for _, group := range groups {
		if a.members.Count(group) == 0 {
			out[0].AppendNull()
			continue
		}
		start := out[0].Elems.Len()
		for member := range a.members.Of(group) {
			out[0].Elems.Append(a.values, int(member))
		}
		out[0].AppendSpan(start, out[0].Elems.Len())
	}
}

// sets is count(distinct). Its stored form is each member's stored key, after its length as a varint.
type sets struct {
	members column.Chains
	// seen has a group's number, then a member's key.
	seen        column.KeySet
	key, member []byte
	scratch     []*column.Vector
}

const groupPrefix = 4

func countDistinct([]column.Type) (*function, error) {
	stored := []column.Type{column.Bytes.Type()}
	return &function{result: column.Int.Type(), stored: stored, skipNull: 1, newAccumulators: func(*expr.Context) accumulators {
		return &sets{scratch: newVectors(stored)}
	}}, nil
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
