// Package viewtest lets tests search what the operators of views store.
package viewtest

import (
	"bytes"

	"github.com/klauspost/compress/s2"
)

// Has reports whether a key or a blob of a view's table has these bytes: as they are, in a join's compressed run, or
// inverted, as in the key of a descending order. Other bytes may be searched in the same way.
func Has(stored, sought []byte) bool {
	inverted := make([]byte, len(sought))
	for i, b := range sought {
		inverted[i] = ^b
	}
	if bytes.Contains(stored, sought) || bytes.Contains(stored, inverted) {
		return true
	}
	// Bytes that are no run can claim to unpack to any length.
	const mostBytes = 64 << 20
	if length, err := s2.DecodedLen(stored); err != nil || length > mostBytes {
		return false
	}
	unpacked, err := s2.Decode(nil, stored)
	return err == nil && bytes.Contains(unpacked, sought)
}
