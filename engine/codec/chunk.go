package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"sync"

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
// The files chunk_numbers.go and chunk_text.go describe ints, floats and texts.
const (
	chunkVersion = 1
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
	ints        []int64
	rows        []int32
	text, block []byte
	dictionary  dictionary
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

// DecodeChunk reads what AppendChunk wrote. Nothing in the result points into data.
// An error wraps ErrCorrupt or ErrNewerFormat.
func DecodeChunk(data []byte) (column.Schema, *column.Table, error) {
	if len(data) <= checksumLen || binary.LittleEndian.Uint32(data) != crc32.Checksum(data[checksumLen:], castagnoli) {
		return nil, nil, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	r := chunkReader{rest: data[checksumLen:]}
	version := r.byte()
	if version > chunkVersion {
		return nil, nil, fmt.Errorf("%w: its format is %d, and this version reads up to %d", ErrNewerFormat, version, chunkVersion)
	}
	r.require(version == chunkVersion)
	rows := r.count(math.MaxInt32)
	schema := make(column.Schema, r.count(len(r.rest)))
	table := &column.Table{Cols: make([]*column.Vector, len(schema)), Len: rows}
	for i := 0; i < len(schema) && !r.failed; i++ {
		schema[i] = r.field()
		table.Cols[i] = r.column(schema[i].Type, rows)
	}
	if r.failed || len(r.rest) > 0 {
		return nil, nil, fmt.Errorf("%w: its content does not follow format %d", ErrCorrupt, chunkVersion)
	}
	return schema, table, nil
}

// chunkReader consumes a chunk. Once it has failed, it has no bytes left and what it returns means nothing.
// It checks that the bytes for a count could be there before it allocates for that count.
type chunkReader struct {
	rest   []byte
	failed bool
}

// require fails unless ok, and reports whether all is well so far.
func (r *chunkReader) require(ok bool) bool {
	if !ok {
		r.rest, r.failed = nil, true
	}
	return !r.failed
}

func (r *chunkReader) bytes(n int) []byte {
	if !r.require(n <= len(r.rest)) {
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *chunkReader) byte() byte { return byteAt(r.bytes(1), 0) }

func (r *chunkReader) count(most int) int {
	value, n := binary.Uvarint(r.rest)
	if !r.require(n > 0 && value <= uint64(most)) {
		return 0
	}
	r.rest = r.rest[n:]
	return int(value)
}

func (r *chunkReader) field() column.Field {
	name := string(r.bytes(r.count(len(r.rest))))
	code := r.byte()
	kind := column.Kind(code &^ arrayFlag)
	r.require(column.Text <= kind && kind <= column.Interval)
	return column.Field{Name: name, Type: column.Type{Kind: kind, IsArray: code&arrayFlag != 0}}
}

func (r *chunkReader) column(t column.Type, n int) *column.Vector {
	if r.count(1) == 0 {
		return r.values(t, n)
	}
	bitmap := r.bytes((n + 7) / 8)
	if r.failed {
		return nil
	}
	nulls, present := make([]bool, n), 0
	for row := range nulls {
		if nulls[row] = bitmap[row/8]>>(row%8)&1 != 0; !nulls[row] {
			present++
		}
	}
	v := r.values(t, present)
	if r.failed || present == n {
		return v
	}
	v.Nulls = nulls
	switch t.Layout() {
	case column.InInts:
		v.Ints = spread(v.Ints, nulls)
	case column.InFloats:
		v.Floats = spread(v.Floats, nulls)
	case column.InDecimals:
		v.Decimals = spread(v.Decimals, nulls)
	case column.InData, column.InElems:
		v.Spans = spread(v.Spans, nulls)
	}
	return v
}

// spread puts values at the rows that are not null.
func spread[T any](values []T, nulls []bool) []T {
	all := make([]T, len(nulls))
	for row, isNull := range nulls {
		if !isNull {
			all[row], values = values[0], values[1:]
		}
	}
	return all
}

func (r *chunkReader) values(t column.Type, n int) *column.Vector {
	v := &column.Vector{Type: t}
	switch t.Layout() {
	case column.InInts:
		v.Ints = r.ints(n)
	case column.InFloats:
		v.Floats = r.floats(n)
	case column.InDecimals:
		v.Decimals = r.decimals(n)
	case column.InData:
		v.Data, v.Spans = r.texts(n)
	case column.InElems:
		var elems int
		v.Spans, elems = r.spans(n)
		v.Elems = r.column(t.Kind.Type(), elems)
	}
	return v
}
