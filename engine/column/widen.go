package column

import (
	"encoding/binary"
	"slices"
)

// WidensTo reports whether a field of this type can be given the other, with every value kept exactly. That is so from int to
// decimal, and likewise for their arrays. A float holds neither all ints nor all decimals.
func (t Type) WidensTo(wider Type) bool {
	return t.Kind == Int && wider.Kind == Decimal && t.IsArray == wider.IsArray
}

// FitsIn reports whether stored values of this type can be read as the other: it is the same, or a wider one.
func (t Type) FitsIn(other Type) bool { return t.Stored() == other.Stored() || t.WidensTo(other) }

// As returns the vector's values in a type that they fit in. That is the vector itself if it has the type.
func (v *Vector) As(t Type) *Vector {
	if !v.Type.WidensTo(t) {
		return v
	}
	wide := &Vector{Type: t.Stored(), Nulls: slices.Clone(v.Nulls)}
	if t.IsArray {
		wide.Spans, wide.Elems = slices.Clone(v.Spans), v.Elems.As(t.Element())
		return wide
	}
	wide.Decimals = make([]Dec, len(v.Ints))
	for row, n := range v.Ints {
		wide.Decimals[row] = NewDec(n, 0)
	}
	return wide
}

// IntOfKey returns the int that has this key. Any bytes that the key lacks at its end are zeros.
func IntOfKey(key []byte) int64 {
	var whole [9]byte
	copy(whole[:], key)
	return int64(binary.BigEndian.Uint64(whole[1:]) ^ 1<<63)
}
