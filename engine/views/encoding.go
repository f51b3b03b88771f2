package views

import (
	"encoding/binary"
	"math"

	"github.com/tine-stream/tine/engine/column"
)

// A stored row is its values one after another. Unlike a key it keeps every digit, so two rows have the same bytes exactly
// when nothing can tell them apart. A value is 0 if it is null, and otherwise 1 and then:
//
//	int, bool, time   a varint
//	float             8 bytes
//	decimal           three varints: the scale, the low word, and the high word less the low word's sign
//	text, json        a length, and the bytes
//	array             a length, and the elements as values
//
// This is a stored format, whose version is part of each view's fingerprint.
const (
	nullValue    = 0
	presentValue = 1
)

// appendRow appends these fields of a row.
func appendRow(dst []byte, cols []*column.Vector, fields []int, row int32) []byte {
	for _, field := range fields {
		dst = appendValue(dst, cols[field], int(row))
	}
	return dst
}

func appendValue(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, nullValue)
	}
	dst = append(dst, presentValue)
	switch v.Type.Layout() {
	case column.InInts:
		return binary.AppendVarint(dst, v.Ints[row])
	case column.InFloats:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case column.InDecimals:
		hi, lo, scale := v.Decimals[row].Parts()
		return binary.AppendVarint(binary.AppendVarint(appendNumber(dst, scale), int64(lo)), hi-int64(lo)>>63)
	case column.InData:
		return appendSized(dst, v.Text(row))
	default:
		span := v.Spans[row]
		dst = appendNumber(dst, span.Len())
		for elem := span.Start; elem < span.End; elem++ {
			dst = appendValue(dst, v.Elems, int(elem))
		}
		return dst
	}
}

// appendInt is appendValue for an int.
func appendInt(dst []byte, value int64) []byte {
	return binary.AppendVarint(append(dst, presentValue), value)
}

// readRow appends a value to each vector.
func readRow(src []byte, to []*column.Vector) {
	for _, v := range to {
		src = readValue(src, v)
	}
}

func readValue(src []byte, to *column.Vector) []byte {
	if src[0] == nullValue {
		to.AppendNull()
		return src[1:]
	}
	r := reader(src[1:])
	switch to.Type.Layout() {
	case column.InInts:
		to.AppendInt(r.signed())
	case column.InFloats:
		to.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(r)))
		r = r[8:]
	case column.InDecimals:
		scale, lo, hi := r.number(), r.signed(), r.signed()
		to.AppendDecimal(column.DecFromParts(hi+lo>>63, uint64(lo), scale))
	case column.InData:
		to.AppendText(r.sized())
	default:
		start := to.Elems.Len()
		for range r.number() {
			r = readValue(r, to.Elems)
		}
		to.AppendSpan(start, to.Elems.Len())
	}
	return r
}

func appendNumber(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendSized(dst, data []byte) []byte { return append(appendNumber(dst, len(data)), data...) }

// reader reads what appendNumber, binary.AppendVarint and appendSized have written.
type reader []byte

func (r *reader) number() int {
	if first := (*r)[0]; first < 0x80 {
		*r = (*r)[1:]
		return int(first)
	}
	return r.longNumber()
}

func (r *reader) longNumber() int {
	value, size := binary.Uvarint(*r)
	*r = (*r)[size:]
	return int(value)
}

func (r *reader) signed() int64 {
	value, size := binary.Varint(*r)
	*r = (*r)[size:]
	return value
}

func (r *reader) sized() []byte {
	length := r.number()
	data := (*r)[:length:length]
	*r = (*r)[length:]
	return data
}

// sortTerm is one term of an order.
type sortTerm struct {
	field                  int
	descending, nullsFirst bool
}

// appendSortKey appends bytes that compare as the row does in this order. They are equal exactly for peers.
func appendSortKey(dst []byte, cols []*column.Vector, order []sortTerm, row int32) []byte {
	for _, term := range order {
		start := len(dst)
		dst = column.AppendKey(dst, cols[term.field], int(row))
		switch isNull := cols[term.field].IsNull(int(row)); {
		case isNull && term.nullsFirst:
			dst[start] = 0
		case term.descending:
			// The first byte, which only tells a value from null, stays as it is.
			for i := start + 1; i < len(dst); i++ {
				dst[i] = ^dst[i]
			}
		}
	}
	return dst
}

func fieldsOf(order []sortTerm) (fields []int) {
	for _, term := range order {
		fields = append(fields, term.field)
	}
	return fields
}
