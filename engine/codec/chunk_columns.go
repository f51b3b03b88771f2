package codec

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"

	"github.com/tine-stream/tine/engine/column"
)

// Chunk is a stored chunk whose columns have been found, and can be decoded one at a time. It points into its data.
// The errors of its functions wrap ErrCorrupt or ErrNewerFormat.
type Chunk struct {
	Schema column.Schema
	Len    int

	columns []storedColumn
}

type storedColumn struct {
	data []byte
	// decodedSize is about the Size of its vector.
	decodedSize int
}

// ChunkLen returns the number of a chunk's rows. It does not compare the checksum.
func ChunkLen(data []byte) (int, error) {
	r := chunkReader{rest: data}
	r.bytes(checksumLen + 1)
	rows := r.count(math.MaxInt32)
	if r.failed {
		return 0, fmt.Errorf("%w: it has no count of rows", ErrCorrupt)
	}
	return rows, nil
}

// OpenChunk finds the columns of what AppendChunk wrote. Of their values, it reads only the lengths of texts and arrays.
func OpenChunk(data []byte) (*Chunk, error) {
	r, rows, err := startChunk(data)
	if err != nil {
		return nil, err
	}
	defer r.close()
	c := &Chunk{Schema: make(column.Schema, r.fields), Len: rows, columns: make([]storedColumn, r.fields)}
	for i := 0; i < len(c.Schema) && !r.failed; i++ {
		c.Schema[i] = r.field(i)
		start := r.rest
		size := r.skipColumn(c.Schema[i].Type, rows)
		c.columns[i] = storedColumn{start[:len(start)-len(r.rest)], size}
	}
	if r.failed || len(r.rest) > 0 {
		return nil, malformed(data)
	}
	return c, nil
}

// DecodedSize returns about how many bytes Column will allocate.
func (c *Chunk) DecodedSize(position int) int { return c.columns[position].decodedSize }

// Column decodes one column. Nothing in the result points into the chunk.
func (c *Chunk) Column(position int) (*column.Vector, error) {
	r := c.readerOf(position)
	defer r.close()
	v := r.column(c.Schema[position].Type, c.Len)
	if r.failed {
		return nil, fmt.Errorf("%w: its column %q cannot be decoded", ErrCorrupt, c.Schema[position].Name)
	}
	return v, nil
}

func (c *Chunk) readerOf(position int) *chunkReader {
	r := chunkReaders.Get().(*chunkReader)
	r.rest = c.columns[position].data
	return r
}

// skipColumn passes over a column of n rows, and returns about the size of its vector.
func (r *chunkReader) skipColumn(t column.Type, n int) (decodedSize int) {
	present := r.skipNulls(n)
	decodedSize = 9 * n // A vector has a null flag, and a number or a span, for each row.
	switch t.Layout() {
	case column.InInts:
		r.skipInts(present)
	case column.InFloats:
		r.byte()
		r.skipInts(present)
	case column.InDecimals:
		for range 3 {
			r.skipInts(present)
		}
		decodedSize += 32 * n // The decimals are made from two vectors of ints.
	case column.InData:
		decodedSize += r.skipTexts(present)
	case column.InElems:
		decodedSize += r.skipColumn(t.Kind.Type(), r.totalLength(present))
	}
	return decodedSize
}

// skipNulls passes over the start of a column of n rows, and returns how many of them are not null.
func (r *chunkReader) skipNulls(n int) (present int) {
	if r.count(1) == 0 {
		return n
	}
	present = n
	for _, flags := range r.bytes((n + 7) / 8) {
		present -= bits.OnesCount8(flags)
	}
	if !r.require(present >= 0) {
		return 0
	}
	return present
}

// skipTexts returns how many bytes of text it has passed over.
func (r *chunkReader) skipTexts(n int) int {
	entries := r.count(mostEntries)
	if entries == 0 {
		return r.skipList(n)
	}
	total := r.skipList(entries)
	r.skipInts(n)
	return total
}

func (r *chunkReader) skipList(n int) (total int) {
	total = r.totalLength(n)
	for left := total; left > 0 && !r.failed; left -= textBlockLen {
		length := min(left, textBlockLen)
		switch stored := r.count(length); stored {
		case 0:
			r.bytes(length)
		case length:
			for ; length > 0; length -= codedPartLen {
				part := min(length, codedPartLen)
				r.bytes(cmp.Or(r.count(part), part))
			}
		default:
			r.bytes(stored)
		}
	}
	return total
}

// totalLength reads n lengths, and adds them up.
func (r *chunkReader) totalLength(n int) (total int) {
	for ; n > 0 && !r.failed; n -= blockLen {
		for _, length := range r.borrowInts(min(n, blockLen)) {
			if !r.require(0 <= length && length <= math.MaxUint32-int64(total)) {
				return 0
			}
			total += int(length)
		}
	}
	return total
}
