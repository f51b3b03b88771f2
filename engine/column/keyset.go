package column

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
)

const (
	minKeySetSlots = 16
	recordBytes    = 24
	// longKey stands in a record's last byte in place of a length.
	longKey = 0xFF
)

// The seeds keep users from choosing keys that collide. No result depends on them.
var (
	longSeed   = maphash.MakeSeed()
	shortSeeds = [...]uint64{maphash.String(longSeed, "a"), maphash.String(longSeed, "b"), maphash.String(longSeed, "c")}
)

// record is a short key, padded with zeros and ending in its length, so that it is hashed and compared as three words
// with no branch on that length. For a long key it has the key's start and end in KeySet.long.
type record [recordBytes]byte

// keepBytes[n] masks the first n bytes of a record.
var keepBytes = func() (masks [recordBytes][3]uint64) {
	for n := range masks {
		for i := range n {
			masks[n][i/8] |= 0xFF << (i % 8 * 8)
		}
	}
	return masks
}()

func (r *record) word(i int) uint64 { return binary.LittleEndian.Uint64(r[8*i:]) }

func (r *record) setWords(a, b, c uint64) {
	binary.LittleEndian.PutUint64(r[0:], a)
	binary.LittleEndian.PutUint64(r[8:], b)
	binary.LittleEndian.PutUint64(r[16:], c)
}

// probe is a key on its way into the set.
type probe struct {
	record record
	// tag is 32 bits of the key's hash. first is the entry in the slot that it points to.
	tag, first uint64
}

func (p *probe) prepare(key []byte) {
	if len(key) >= recordBytes {
		p.record[recordBytes-1], p.tag = longKey, maphash.Bytes(longSeed, key)>>32
		return
	}
	padded := &p.record
	if cap(key) >= recordBytes {
		padded = (*record)(key[:recordBytes])
	} else {
		copy(padded[:], key)
	}
	keep := &keepBytes[len(key)]
	a, b, c := padded.word(0)&keep[0], padded.word(1)&keep[1], padded.word(2)&keep[2]|uint64(len(key))<<56
	p.record.setWords(a, b, c)
	p.tag = mix(mix(a^shortSeeds[0], b^shortSeeds[1]), c^shortSeeds[2]) >> 32
}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// KeySet numbers distinct keys 0, 1, 2, ... in the order that they are added. Unlike a Go map it holds no pointer
// for each key, so the garbage collector never walks it. The zero value is empty.
type KeySet struct {
	// slots is probed linearly and at most half full. An entry is a key's tag, then its id plus 1.
	slots   []uint64
	records []record
	long    []byte
	probes  []probe
}

// Len returns the number of keys.
func (s *KeySet) Len() int { return len(s.records) }

// Size returns about how many bytes the keys take, with the three slots that each has on average.
func (s *KeySet) Size() int { return (3*8+recordBytes)*s.Len() + len(s.long) }

// CopySize returns about how many bytes the keys would take in a vector. A short key counts as half of a record.
func (s *KeySet) CopySize() int { return 8*s.Len() + max(len(s.long), recordBytes/2*s.Len()) }

// Key returns the key with this id. It belongs to the set, and is valid until a key is added.
func (s *KeySet) Key(id int32) []byte {
	r := &s.records[id]
	if length := r[recordBytes-1]; length != longKey {
		return r[:length]
	}
	return s.long[r.word(0):r.word(1)]
}

// Reset empties the set, at a cost in proportion to the keys that it held.
func (s *KeySet) Reset() {
	if len(s.slots) > 16*max(s.Len(), minKeySetSlots) {
		*s = KeySet{probes: s.probes}
	}
	clear(s.slots)
	s.records, s.long = s.records[:0], s.long[:0]
}

// Add returns the key's id, and whether the key is new.
func (s *KeySet) Add(key []byte) (id int32, added bool) {
	known := s.Len()
	s.Reserve(1)
	var p probe
	p.prepare(key)
	id = s.add(&p, key)
	return id, int(id) == known
}

// AddAll appends the id of each row of keys to ids. The new keys are those with an id of at least the former Len.
func (s *KeySet) AddAll(ids []int32, keys *Vector) []int32 {
	const probesAtOnce = 256
	ids = slices.Grow(ids, len(keys.Spans))
	for spans := range slices.Chunk(keys.Spans, probesAtOnce) {
		s.Reserve(len(spans))
		s.probes = lengthen(s.probes[:0], len(spans))
		for i, span := range spans {
			s.probes[i].prepare(keys.Data[span.Start:span.End])
		}
		ids = s.addPrepared(ids, spans, keys.Data)
	}
	return ids
}

// addPrepared reads all the slots, then all the records, then all long keys, in short loops whose cache misses the processor overlaps.
func (s *KeySet) addPrepared(ids []int32, spans []Span, data []byte) []int32 {
	probes, mask := s.probes, uint64(len(s.slots)-1)
	for i := range probes {
		probes[i].first = s.slots[probes[i].tag&mask]
	}
	at := len(ids)
	for i := range probes {
		p, id := &probes[i], int32(-1)
		if p.first>>32 == p.tag && p.first != 0 && looksSame(&s.records[uint32(p.first)-1], &p.record) {
			id = int32(uint32(p.first) - 1)
		}
		ids = append(ids, id)
	}
	for i := 0; i < len(probes) && len(s.long) > 0; i++ {
		if id, span := ids[at+i], spans[i]; id >= 0 && span.Len() >= recordBytes && string(s.Key(id)) != string(data[span.Start:span.End]) {
			ids[at+i] = -1
		}
	}
	for i, id := range ids[at:] {
		if id < 0 {
			ids[at+i] = s.add(&probes[i], data[spans[i].Start:spans[i].End])
		}
	}
	return ids
}

// looksSame is true of the same short key, and of any two long ones.
func looksSame(a, b *record) bool {
	return (a.word(0)^b.word(0))|(a.word(1)^b.word(1))|(a.word(2)^b.word(2)) == 0 || a[recordBytes-1]&b[recordBytes-1] == longKey
}

// Find returns the key's id, if it is in the set.
func (s *KeySet) Find(key []byte) (id int32, found bool) {
	s.Reserve(1)
	var p probe
	p.prepare(key)
	id, _ = s.search(&p, key)
	return id, id >= 0
}

// search returns the key's id, or -1 and the free slot where it belongs.
func (s *KeySet) search(p *probe, key []byte) (id int32, at uint64) {
	mask := uint64(len(s.slots) - 1)
	for at = p.tag & mask; s.slots[at] != 0; at = (at + 1) & mask {
		id = int32(uint32(s.slots[at]) - 1)
		if s.slots[at]>>32 == p.tag && string(s.Key(id)) == string(key) {
			return id, at
		}
	}
	return -1, at
}

func (s *KeySet) add(p *probe, key []byte) int32 {
	id, at := s.search(p, key)
	if id >= 0 {
		return id
	}
	if len(key) >= recordBytes {
		p.record.setWords(uint64(len(s.long)), uint64(len(s.long)+len(key)), longKey<<56)
		s.long = append(s.long, key...)
	}
	s.records = append(s.records, p.record)
	s.slots[at] = p.tag<<32 | uint64(s.Len())
	return int32(s.Len() - 1)
}

// Reserve makes room in the table for n more keys.
func (s *KeySet) Reserve(n int) {
	s.records = Reserve(s.records, n)
	needed := 2 * (s.Len() + n)
	if needed <= len(s.slots) {
		return
	}
	old := s.slots
	s.slots = make([]uint64, max(1<<bits.Len(uint(needed-1)), minKeySetSlots))
	for _, entry := range old {
		if entry != 0 {
			s.place(entry)
		}
	}
}

// place puts an entry that is not in the table into it.
func (s *KeySet) place(entry uint64) {
	mask := uint64(len(s.slots) - 1)
	at := entry >> 32 & mask
	for s.slots[at] != 0 {
		at = (at + 1) & mask
	}
	s.slots[at] = entry
}
