package column

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

const minKeySetSlots = 16

// keySetSeed keeps users from choosing keys that collide. No result depends on it.
var keySetSeed = maphash.MakeSeed()

// KeySet numbers distinct keys 0, 1, 2, ... in the order that they are added. Unlike a Go map it holds no pointer
// for each key, so the garbage collector never walks it. The zero value is empty.
type KeySet struct {
	// slots is probed linearly and at most half full. An entry is the high half of a key's hash, then its id plus 1.
	slots []uint64
	// Key i is data[ends[i]:ends[i+1]].
	ends   []int
	data   []byte
	hashes []uint64
}

// Len returns the number of keys.
func (s *KeySet) Len() int { return max(len(s.ends)-1, 0) }

// Size returns the bytes that the set holds.
func (s *KeySet) Size() int { return 8*(len(s.slots)+cap(s.ends)) + cap(s.data) }

// Key returns the key with this id. It belongs to the set.
func (s *KeySet) Key(id int32) []byte { return s.data[s.ends[id]:s.ends[id+1]] }

// Reset empties the set, at a cost in proportion to the keys that it held.
func (s *KeySet) Reset() {
	if len(s.slots) > 16*max(s.Len(), minKeySetSlots) {
		*s = KeySet{hashes: s.hashes}
	}
	clear(s.slots)
	s.ends, s.data = s.ends[:min(len(s.ends), 1)], s.data[:0]
}

// Add returns the key's id, and whether the key is new.
func (s *KeySet) Add(key []byte) (id int32, added bool) {
	known := s.Len()
	s.reserve(1)
	id = s.add(key, maphash.Bytes(keySetSeed, key))
	return id, int(id) == known
}

// AddAll appends the id of each row of keys to ids. The new keys are those with an id of at least the former Len.
func (s *KeySet) AddAll(ids []int32, keys *Vector) []int32 {
	s.reserve(len(keys.Spans))
	// Hashing apart from probing lets the processor overlap the probes' cache misses.
	s.hashes = lengthen(s.hashes[:0], len(keys.Spans))
	for i, span := range keys.Spans {
		s.hashes[i] = maphash.Bytes(keySetSeed, keys.Data[span.Start:span.End])
	}
	ids = slices.Grow(ids, len(keys.Spans))
	for i, span := range keys.Spans {
		ids = append(ids, s.add(keys.Data[span.Start:span.End], s.hashes[i]))
	}
	return ids
}

func (s *KeySet) add(key []byte, hash uint64) int32 {
	tag, mask := hash>>32, uint64(len(s.slots)-1)
	for at := tag & mask; ; at = (at + 1) & mask {
		entry := s.slots[at]
		if entry == 0 {
			s.data = append(s.data, key...)
			s.ends = append(s.ends, len(s.data))
			s.slots[at] = tag<<32 | uint64(s.Len())
			return int32(s.Len() - 1)
		}
		if id := int32(uint32(entry) - 1); entry>>32 == tag && string(s.Key(id)) == string(key) {
			return id
		}
	}
}

// reserve makes room for n more keys.
func (s *KeySet) reserve(n int) {
	needed := 2 * (s.Len() + n)
	if needed <= len(s.slots) {
		return
	}
	if len(s.ends) == 0 {
		s.ends = append(s.ends, 0)
	}
	old := s.slots
	s.slots = make([]uint64, max(1<<bits.Len(uint(needed-1)), minKeySetSlots))
	mask := uint64(len(s.slots) - 1)
	for _, entry := range old {
		if entry != 0 {
			at := entry >> 32 & mask
			for s.slots[at] != 0 {
				at = (at + 1) & mask
			}
			s.slots[at] = entry
		}
	}
}
