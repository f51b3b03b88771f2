package agg

import (
	"encoding/binary"

	"github.com/tine-stream/tine/engine/column"
)

// These functions convert the stored members of a count(distinct) whose argument an update has widened from int to decimal.

// intKeyBytes is the length of an int as a key.
const intKeyBytes = 9

// WidenMember returns the key of the decimal that equals the int with this key. It takes the zeros that the key may lack at
// its end for given, so it also turns a separator of pages into the least int that is not below it.
func WidenMember(key []byte) []byte {
	n := column.Vector{Type: column.Decimal.Type(), Decimals: []column.Dec{column.NewDec(column.IntOfKey(key), 0)}}
	wide := column.AppendKey(nil, &n, 0)
	// Where an erasure has put a separator just above an int, it must stay above it. See MemberPage.Without.
	if len(key) > intKeyBytes {
		wide = append(wide, 0xff)
	}
	return wide
}

// WidenSet converts a set that is stored in its row.
func WidenSet(stored []byte) (wide []byte) {
	for len(stored) > 0 {
		length, start := binary.Uvarint(stored)
		member := WidenMember(stored[start:][:length])
		wide, stored = append(binary.AppendUvarint(wide, uint64(len(member))), member...), stored[start:][length:]
	}
	return wide
}

// Widened converts a page. Ints and decimals sort alike, so its tree keeps its shape. The result may be overfull.
func (p MemberPage) Widened() MemberPage {
	entries := p.Entries()
	if len(entries) == 0 {
		return p // An erasure has emptied it.
	}
	for i, e := range entries {
		if len(e.Key) > 0 {
			entries[i].Key = TrimMember(WidenMember(e.Key))
		}
	}
	wide := AppendMemberPage(nil, p.Height(), entries)
	if p.Height() > 0 {
		wide.SetLastNumber(p.LastNumber())
	}
	return wide
}
