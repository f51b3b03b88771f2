package column

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
)

// A key is its fields' encodings one after another. Two keys are equal exactly when their values are, they sort
// as their values do, and no field's encoding is a prefix of another's. Keys are stored in Postgres and decide
// partitions, so the encoding never changes.
const (
	keyEnd   = 0
	keyValue = 1
	keyNull  = 2
)

// MaxPlainKey is the length up to which a key is stored as it is.
const MaxPlainKey = 256

// AppendKey appends the encoding of one field of a key.
func AppendKey(dst []byte, v *Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, keyNull)
	}
	dst = append(dst, keyValue)
	switch v.Type.Layout() {
	case InInts:
		return appendIntKey(dst, v.Ints[row])
	case InFloats:
		return binary.BigEndian.AppendUint64(dst, orderedBits(v.Floats[row]))
	case InDecimals:
		return appendDecimalKey(dst, v.Decimals[row])
	case InElems:
		for elem := v.Spans[row].Start; elem < v.Spans[row].End; elem++ {
			dst = AppendKey(dst, v.Elems, int(elem))
		}
		return append(dst, keyEnd)
	default:
		if v.Type.Kind == JSON {
			return append(appendJSONKey(dst, v.Text(row)), keyEnd)
		}
		return append(append(dst, v.Text(row)...), keyEnd)
	}
}

func appendIntKey(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

// EncodeKeys resets keys, a vector of Bytes, to the key of each selected row: its row i belongs to sel[i].
func EncodeKeys(keys *Vector, fields []*Vector, sel Selection) {
	keys.Prepare(len(sel))
	data, spans := keys.Data, keys.Spans
	for i, row := range sel {
		start := len(data)
		for _, field := range fields {
			if field.Type.Layout() == InInts && !field.IsNull(int(row)) {
				data = appendIntKey(append(data, keyValue), field.Ints[row])
				continue
			}
			if !field.Type.Is(Text) || field.IsNull(int(row)) {
				data = AppendKey(data, field, int(row))
				continue
			}
			text, at := field.Data[field.Spans[row].Start:field.Spans[row].End], len(data)
			if len(text) > len(block{}) || cap(text) < len(block{}) || cap(data)-at < len(block{})+2 {
				data = append(append(append(data, keyValue), text...), keyEnd)
				continue
			}
			*(*block)(data[at+1 : at+1+len(block{})]) = *(*block)(text[:len(block{})])
			data = data[:at+len(text)+2]
			data[at], data[len(data)-1] = keyValue, keyEnd
		}
		spans[i] = Span{uint32(start), uint32(len(data))}
	}
	keys.Data = data
}

// block is copied whole for any shorter text: one move, where copying the exact length would branch on it.
type block [16]byte

// IsKeyOf reports whether a key is that of one field of the type Bytes, with this value.
func IsKeyOf(key, value []byte) bool {
	return len(key) == len(value)+2 && bytes.Equal(key[1:len(key)-1], value)
}

// NextKey returns the least byte string that is greater than a key.
func NextKey(key []byte) []byte { return append(slices.Clip(key), 0) }

// SharedLength returns for how many bytes from their start two keys are equal.
func SharedLength(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// StoredKey returns the key as Postgres indexes it. An index entry is limited to 2,704 bytes, so a long key
// becomes its first MaxPlainKey bytes and its SHA-256; a search by a shorter prefix still finds it.
func StoredKey(key []byte) []byte {
	if len(key) <= MaxPlainKey {
		return key
	}
	digest := sha256.Sum256(key)
	return append(key[:MaxPlainKey:MaxPlainKey], digest[:]...)
}

func orderedBits(f float64) uint64 {
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63 // -0 and 0 meet here
}

// appendDecimalKey writes the sign, the position of the first digit, and the digits without trailing zeros.
func appendDecimalKey(dst []byte, d Dec) []byte {
	dst = append(dst, byte(d.Sign()+1))
	if d.Sign() == 0 {
		return dst
	}
	var buffer [MaxDigits + 1]byte
	digits := d.AppendDigits(buffer[:0])
	start := len(dst)
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(digits)-d.Scale()+1<<15))
	dst = append(append(dst, bytes.TrimRight(digits, "0")...), keyEnd)
	if d.Sign() < 0 {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// appendJSONKey drops the trailing zeros of each number's fraction, the only way that equal jsonb texts differ.
func appendJSONKey(dst, text []byte) []byte {
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			dst = append(dst, c, text[i+1])
			i++
		case c == '.' && !inString:
			end := i + 1
			for end < len(text) && '0' <= text[end] && text[end] <= '9' {
				end++
			}
			dst = append(dst, bytes.TrimSuffix(bytes.TrimRight(text[i:end], "0"), []byte("."))...)
			i = end - 1
		default:
			inString = inString != (c == '"')
			dst = append(dst, c)
		}
	}
	return dst
}
