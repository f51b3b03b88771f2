package column

import "bytes"

// KeyFieldLength returns how many bytes the first field of a key takes, given its type. It is 1 exactly for a null. The type
// cannot be Bytes, in which any byte may occur.
func KeyFieldLength(key []byte, t Type) int {
	const wordBytes, decimalHeadBytes = 8, 4
	if key[0] != keyValue {
		return 1
	}
	switch t.Layout() {
	case InInts, InFloats:
		return 1 + wordBytes
	case InDecimals:
		sign, end := int(key[1])-1, byte(keyEnd)
		if sign == 0 {
			return 2
		}
		if sign < 0 {
			end = ^end
		}
		return decimalHeadBytes + bytes.IndexByte(key[decimalHeadBytes:], end) + 1
	case InElems:
		length := 1
		for key[length] != keyEnd {
			length += KeyFieldLength(key[length:], t.Kind.Type())
		}
		return length + 1
	default:
		return bytes.IndexByte(key, keyEnd) + 1
	}
}
