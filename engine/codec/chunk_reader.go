package codec

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"sync"

	"github.com/klauspost/compress/huff0"

	"github.com/tine-stream/tine/engine/column"
)

// DecodeChunk reads what AppendChunk wrote. Nothing in the result points into data.
// An error wraps ErrCorrupt or ErrNewerFormat.
func DecodeChunk(data []byte) (column.Schema, *column.Table, error) {
	r, rows, err := startChunk(data)
	if err != nil {
		return nil, nil, err
	}
	defer r.close()
	schema := make(column.Schema, r.fields)
	table := &column.Table{Cols: make([]*column.Vector, len(schema)), Len: rows}
	for i := 0; i < len(schema) && !r.failed; i++ {
		schema[i] = r.field(i)
		table.Cols[i] = r.column(schema[i].Type, rows)
	}
	if r.failed || len(r.rest) > 0 {
		return nil, nil, malformed(data)
	}
	return schema, table, nil
}

// startChunk checks a chunk's checksum and version, and returns a reader at its first field. The caller closes that.
func startChunk(data []byte) (r *chunkReader, rows int, err error) {
	if len(data) <= checksumLen || binary.LittleEndian.Uint32(data) != crc32.Checksum(data[checksumLen:], castagnoli) {
		return nil, 0, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	version := data[checksumLen]
	if version > chunkVersion {
		return nil, 0, fmt.Errorf("%w: its format is %d, and this version reads up to %d", ErrNewerFormat, version, chunkVersion)
	}
	r = chunkReaders.Get().(*chunkReader)
	r.rest = data[checksumLen+1:]
	r.require(version > 0)
	rows = r.count(math.MaxInt32)
	r.fields = r.count(len(r.rest))
	return r, rows, nil
}

func malformed(data []byte) error {
	return fmt.Errorf("%w: its content does not follow format %d", ErrCorrupt, data[checksumLen])
}

// chunkReader consumes a chunk. Once it has failed, it has no bytes left and what it returns means nothing.
// It checks that the bytes for a count could be there before it allocates for that count.
type chunkReader struct {
	rest   []byte
	failed bool
	fields int
	// A small chunk would otherwise spend most of its time allocating.
	vectorSlab slab[column.Vector]
	intSlab    slab[int64]
	spanSlab   slab[column.Span]
	byteSlab   slab[byte]
	// The rest outlasts a chunk. The next most likely has the same names.
	coder   *huff0.Scratch
	scratch []int64
	names   [32]string
}

var chunkReaders = sync.Pool{New: func() any { return new(chunkReader) }}

func (r *chunkReader) close() {
	*r = chunkReader{coder: r.coder, scratch: r.scratch, names: r.names}
	chunkReaders.Put(r)
}

// slab hands out parts of one allocation.
type slab[T any] []T

// take returns n zero values. If it must allocate, it makes at least atLeast.
func (s *slab[T]) take(n, atLeast int) []T {
	if n > len(*s) {
		*s = make([]T, max(n, atLeast))
	}
	taken := (*s)[:n:n]
	*s = (*s)[n:]
	return taken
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

func (r *chunkReader) field(position int) column.Field {
	name := &r.names[position%len(r.names)]
	if stored := r.bytes(r.count(len(r.rest))); string(stored) != *name {
		*name = string(stored)
	}
	code := r.byte()
	kind := column.Kind(code &^ arrayFlag)
	r.require(column.Text <= kind && kind <= column.Date)
	return column.Field{Name: *name, Type: column.Type{Kind: kind, IsArray: code&arrayFlag != 0}}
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
		nulls[row] = bitmap[row/8]>>(row%8)&1 != 0
		if !nulls[row] {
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
	v := &r.vectorSlab.take(1, r.fields)[0]
	v.Type = t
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
