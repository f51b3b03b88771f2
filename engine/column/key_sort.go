package column

import "encoding/binary"

const headBytes = 8

// sortEntry is an id with the next bytes of its key, which are padded with zeros.
type sortEntry struct {
	head uint64
	id   int32
	// length is how many bytes of head are the key's, plus 1 if the key goes on.
	length int32
}

func (e sortEntry) isAfter(other sortEntry) bool {
	return e.head > other.head || e.head == other.head && e.length > other.length
}

// SortByKey puts ids in the order of their keys.
//
// A comparison that reads two keys among many misses the processor's cache twice. So each id is sorted together with
// the eight bytes that follow what all the keys start with, and those that tie are then sorted likewise among themselves.
func SortByKey(ids []int32, keyOf func(id int32) []byte) {
	if len(ids) < 2 {
		return
	}
	entries, spare := make([]sortEntry, len(ids)), make([]sortEntry, len(ids))
	for i, id := range ids {
		entries[i].id = id
	}
	sortFrom(0, entries, spare, keyOf)
	for i, e := range entries {
		ids[i] = e.id
	}
}

// sortFrom sorts entries whose keys are equal before this offset.
func sortFrom(offset int, entries, spare []sortEntry, keyOf func(id int32) []byte) {
	offset += sharedLength(offset, entries, keyOf)
	for i, e := range entries {
		rest := keyOf(e.id)[offset:]
		entries[i] = sortEntry{headOf(rest), e.id, int32(min(len(rest), headBytes+1))}
	}
	sortByHead(entries, spare[:len(entries)])
	for start, end := 0, 0; start < len(entries); start = end {
		for end < len(entries) && !entries[end].isAfter(entries[start]) {
			end++
		}
		if end-start > 1 && entries[start].length > headBytes {
			sortFrom(offset+headBytes, entries[start:end], spare, keyOf)
		}
	}
}

func headOf(key []byte) uint64 {
	if len(key) >= headBytes {
		return binary.BigEndian.Uint64(key)
	}
	var head [headBytes]byte
	copy(head[:], key)
	return binary.BigEndian.Uint64(head[:])
}

// sortByHead sorts a few entries by insertion, and more by radix: in one pass for each byte in which they differ.
func sortByHead(entries, spare []sortEntry) {
	const few = 32
	if len(entries) <= few {
		for i, e := range entries {
			for ; i > 0 && entries[i-1].isAfter(e); i-- {
				entries[i] = entries[i-1]
			}
			entries[i] = e
		}
		return
	}
	var differences sortEntry
	for _, e := range entries {
		differences.head |= e.head ^ entries[0].head
		differences.length |= e.length ^ entries[0].length
	}
	from, to := entries, spare
	for place := range headBytes + 1 {
		if differences.digit(place) != 0 {
			sortByDigit(to, from, place)
			from, to = to, from
		}
	}
	copy(entries, from)
}

// digit returns the length for place 0, and then the head's bytes from the last to the first.
func (e sortEntry) digit(place int) byte {
	if place == 0 {
		return byte(e.length)
	}
	return byte(e.head >> (8 * (place - 1) & 63))
}

// sortByDigit keeps the order of entries that tie.
func sortByDigit(to, from []sortEntry, place int) {
	var next [256]int32
	for _, e := range from {
		next[e.digit(place)]++
	}
	var start int32
	for digit, count := range next {
		next[digit], start = start, start+count
	}
	for _, e := range from {
		at := &next[e.digit(place)]
		to[*at] = e
		*at++
	}
}

// sharedLength returns for how many bytes from this offset on all the keys are equal.
func sharedLength(offset int, entries []sortEntry, keyOf func(id int32) []byte) int {
	shared := keyOf(entries[0].id)[offset:]
	for i := 1; i < len(entries) && len(shared) > 0; i++ {
		shared = shared[:SharedLength(shared, keyOf(entries[i].id)[offset:])]
	}
	return len(shared)
}
