package codec

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/huff0"

	"github.com/tine-stream/tine/engine/column"
)

// A chunk is a table as the log and the feeds store it. Counts are varints.
//
//	chunk    = checksum version rows fields {field}    the checksum is CRC-32C of the rest, in every version
//	field    = length name type column                 type is the kind, plus arrayFlag
//	column   = 0 values | 1 bitmap values              the bitmap marks nulls; values are of the other rows
//	values   = ints | floats | decimals | texts | arrays
//	decimals = ints ints ints                          scales, low words, high words less the low word's sign
//	arrays   = ints column                             lengths, elements
//
// The files chunk_numbers.go, chunk_text.go and chunk_huffman.go describe ints, floats and texts.
const (
	chunkVersion = 2
	checksumLen  = 4
	arrayFlag    = 0x80
)

// The reasons that a chunk cannot be read.
var (
	ErrCorrupt     = errors.New("corrupt chunk")
	ErrNewerFormat = errors.New("chunk written by a newer version of tine")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// chunkWriter has the buffers that writing a chunk needs.
type chunkWriter struct {
	ints, codes []int64
	rows        []int32
	text, block []byte
	dictionary  dictionary
	coder       huff0.Scratch
	// present has the rows of a column that are not null, and presentElems those of its elems.
	present, elems, presentElems column.Vector
}

var chunkWriters = sync.Pool{New: func() any { return new(chunkWriter) }}

// AppendChunk appends the schema's columns of a table, in the stored format. A nil column is stored as nulls.
func AppendChunk(dst []byte, schema column.Schema, table *column.Table) []byte {
	w := chunkWriters.Get().(*chunkWriter)
	defer chunkWriters.Put(w)
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, chunkVersion)
	dst = appendCount(appendCount(dst, table.Len), len(schema))
	for i, field := range schema {
		dst = append(appendCount(dst, len(field.Name)), field.Name...)
		dst = append(dst, typeByte(field.Type))
		col := table.Cols[i]
		if col == nil {
			col = column.NewVector(field.Type)
			col.AppendNulls(table.Len)
		}
		dst = w.column(dst, col, table.Len, &w.present)
	}
	binary.LittleEndian.PutUint32(dst[start:], crc32.Checksum(dst[start+checksumLen:], castagnoli))
	return dst
}

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func typeByte(t column.Type) byte {
	if t.IsArray {
		return byte(t.Kind) | arrayFlag
	}
	return byte(t.Kind)
}

// column writes v's first n rows, using present for those that are not null.
func (w *chunkWriter) column(dst []byte, v *column.Vector, n int, present *column.Vector) []byte {
	if len(v.Nulls) == 0 {
		return w.values(append(dst, 0), v, n)
	}
	dst = append(dst, 1)
	bitmap := len(dst)
	dst = append(dst, make([]byte, (n+7)/8)...)
	w.rows = w.rows[:0]
	for row, isNull := range v.Nulls[:n] {
		if isNull {
			dst[bitmap+row/8] |= 1 << (row % 8)
		} else {
			w.rows = append(w.rows, int32(row))
		}
	}
	defer present.Reset()
	present.Type = v.Type
	present.View(v, w.rows)
	return w.values(dst, present, len(w.rows))
}

func (w *chunkWriter) values(dst []byte, v *column.Vector, n int) []byte {
	switch v.Type.Layout() {
	case column.InInts:
		return appendInts(dst, v.Ints[:n])
	case column.InFloats:
		return w.floats(dst, v.Floats[:n])
	case column.InDecimals:
		return w.decimals(dst, v.Decimals[:n])
	case column.InData:
		return w.texts(dst, v.Data, v.Spans[:n])
	default:
		return w.arrays(dst, v.Elems, v.Spans[:n])
	}
}

func (w *chunkWriter) arrays(dst []byte, elems *column.Vector, spans []column.Span) []byte {
	dst = w.lengths(dst, spans)
	w.rows = w.rows[:0]
	for _, span := range spans {
		for elem := span.Start; elem < span.End; elem++ {
			w.rows = append(w.rows, int32(elem))
		}
	}
	defer w.elems.Reset()
	w.elems.Type = elems.Type
	w.elems.View(elems, w.rows)
	return w.column(dst, &w.elems, len(w.rows), &w.presentElems)
}
