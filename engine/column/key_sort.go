package column

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const headBytes = 8

// sortEntry is an id with the next bytes of its key, which are padded with zeros.
type sortEntry struct {
	head uint64
	id   int32
	// length is how many bytes of head are the key's, plus 1 if the key goes on.
	length int32
}

func (e sortEntry) compare(other sortEntry) int {
	if e.head != other.head {
		return cmp.Compare(e.head, other.head)
	}
	return int(e.length - other.length)
}

// SortByKey puts ids in the order of their keys.
//
// A comparison that reads two keys among many misses the processor's cache twice. So each id is sorted together with
// the eight bytes that follow what all the keys start with, and those that tie are then sorted likewise among themselves.
func SortByKey(ids []int32, keyOf func(id int32) []byte) {
	if len(ids) < 2 {
		return
	}
	entries := make([]sortEntry, len(ids))
	for i, id := range ids {
		entries[i].id = id
	}
	sortFrom(0, entries, keyOf)
	for i, e := range entries {
		ids[i] = e.id
	}
}

// sortFrom sorts entries whose keys are equal before this offset.
func sortFrom(offset int, entries []sortEntry, keyOf func(id int32) []byte) {
	offset += sharedLength(offset, entries, keyOf)
	for i, e := range entries {
		var head [headBytes]byte
		rest := keyOf(e.id)[offset:]
		copy(head[:], rest)
		entries[i] = sortEntry{binary.BigEndian.Uint64(head[:]), e.id, int32(min(len(rest), headBytes+1))}
	}
	slices.SortFunc(entries, sortEntry.compare)
	for start, end := 0, 0; start < len(entries); start = end {
		for end < len(entries) && entries[end].compare(entries[start]) == 0 {
			end++
		}
		if end-start > 1 && entries[start].length > headBytes {
			sortFrom(offset+headBytes, entries[start:end], keyOf)
		}
	}
}

// sharedLength returns for how many bytes from this offset on all the keys are equal.
func sharedLength(offset int, entries []sortEntry, keyOf func(id int32) []byte) int {
	shared := keyOf(entries[0].id)[offset:]
	for i := 1; i < len(entries) && len(shared) > 0; i++ {
		key, length := keyOf(entries[i].id)[offset:], 0
		for length < min(len(key), len(shared)) && key[length] == shared[length] {
			length++
		}
		shared = shared[:length]
	}
	return len(shared)
}
