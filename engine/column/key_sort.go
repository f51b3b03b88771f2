package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// SortByKey puts ids in the order of their keys.
//
// A comparison that reads two keys among many misses the processor's cache twice. So each id is sorted together with
// the eight bytes that follow what all the keys start with, and those settle most comparisons.
func SortByKey(ids []int32, keyOf func(id int32) []byte) {
	if len(ids) < 2 {
		return
	}
	shared := keyOf(ids[0])
	for _, id := range ids[1:] {
		key, length := keyOf(id), 0
		for length < min(len(key), len(shared)) && key[length] == shared[length] {
			length++
		}
		shared = shared[:length]
	}
	type entry struct {
		head uint64
		id   int32
	}
	entries := make([]entry, len(ids))
	for i, id := range ids {
		var head [8]byte
		copy(head[:], keyOf(id)[len(shared):])
		entries[i] = entry{binary.BigEndian.Uint64(head[:]), id}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return bytes.Compare(keyOf(a.id), keyOf(b.id))
	})
	for i, e := range entries {
		ids[i] = e.id
	}
}
