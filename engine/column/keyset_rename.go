package column

import "slices"

// Rename gives each id the key in the same row of keys, which must be as long as its old one. If the set has that key
// already, the two ids exchange their keys, and the other must not be among the ids that follow. It appends that other
// id to others, or else -1.
func (s *KeySet) Rename(others, ids []int32, keys *Vector) []int32 {
	const renamesAtOnce = 128
	mask, spans := uint64(len(s.slots)-1), keys.Spans
	for ids := range slices.Chunk(ids, renamesAtOnce) {
		s.probes = lengthen(s.probes[:0], 2*len(ids))
		for i, id := range ids {
			s.probes[2*i].prepare(s.Key(id))
			s.probes[2*i+1].prepare(keys.Data[spans[i].Start:spans[i].End])
		}
		// In a loop this short, the processor overlaps the cache misses that the renames would each wait for.
		for i := range s.probes {
			s.probes[i].first = s.slots[s.probes[i].tag&mask]
		}
		for i, id := range ids {
			others = append(others, s.rename(id, &s.probes[2*i], &s.probes[2*i+1], keys.Data[spans[i].Start:spans[i].End]))
		}
		spans = spans[len(ids):]
	}
	return others
}

func (s *KeySet) rename(id int32, from, to *probe, key []byte) (other int32) {
	mask := uint64(len(s.slots) - 1)
	at := from.tag & mask
	for uint32(s.slots[at]) != uint32(id+1) {
		at = (at + 1) & mask
	}
	other, otherAt := s.search(to, key)
	if other >= 0 {
		s.slots[at], s.slots[otherAt] = from.tag<<32|uint64(other+1), to.tag<<32|uint64(id+1)
		copy(s.Key(other), s.Key(id))
	} else {
		s.vacate(at)
		s.place(to.tag<<32 | uint64(id+1))
	}
	copy(s.Key(id), key)
	return other
}

// vacate empties a slot of the table. A search ends at an empty slot, so later entries that had to pass this one move back.
func (s *KeySet) vacate(hole uint64) {
	mask := uint64(len(s.slots) - 1)
	for at := (hole + 1) & mask; s.slots[at] != 0; at = (at + 1) & mask {
		if home := s.slots[at] >> 32 & mask; (at-home)&mask >= (at-hole)&mask {
			s.slots[hole], hole = s.slots[at], at
		}
	}
	s.slots[hole] = 0
}
