package codec

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/engine/column"
)

// Texts that repeat, as countries and statuses do, are stored once. That is both smaller and quicker than leaving
// them to the compressor.
//
//	texts = 0 list | entries ints list      with a dictionary: its size, the entry of each row, and its texts
//	list  = ints {piece}                    lengths, then all the bytes, pieceLen to a piece
//	piece = 0 bytes | length s2-block
const (
	pieceLen = 1 << 20
	// Below these sizes the attempt costs more than it can save.
	fewestForDictionary = 16
	shortestCompressed  = 256
	mostEntries         = 4096
)

func (w *chunkWriter) texts(dst, data []byte, spans []column.Span) []byte {
	if len(spans) >= fewestForDictionary {
		if codes := w.intsOf(len(spans)); w.dictionary.encode(codes, data, spans) {
			entries := w.dictionary.entries
			dst = appendInts(appendCount(dst, len(entries)), codes)
			return w.list(dst, data, entries)
		}
	}
	return w.list(append(dst, 0), data, spans)
}

func (w *chunkWriter) lengths(dst []byte, spans []column.Span) []byte {
	lengths := w.intsOf(len(spans))
	for i, span := range spans {
		lengths[i] = int64(span.Len())
	}
	return appendInts(dst, lengths)
}

func (w *chunkWriter) list(dst, data []byte, spans []column.Span) []byte {
	dst = w.lengths(dst, spans)
	for piece := range slices.Chunk(w.joined(data, spans), pieceLen) {
		dst = w.piece(dst, piece)
	}
	return dst
}

// joined returns the spans' bytes one after another, with no copy if they lie so already.
func (w *chunkWriter) joined(data []byte, spans []column.Span) []byte {
	if len(spans) == 0 {
		return nil
	}
	run := 1
	for run < len(spans) && spans[run].Start == spans[run-1].End {
		run++
	}
	head := data[spans[0].Start:spans[run-1].End]
	if run == len(spans) {
		return head
	}
	text := append(w.text[:0], head...)
	for _, span := range spans[run:] {
		text = append(text, data[span.Start:span.End]...)
	}
	w.text = text
	return text
}

func (w *chunkWriter) piece(dst, piece []byte) []byte {
	if len(piece) >= shortestCompressed {
		w.block = s2.Encode(w.block[:cap(w.block)], piece)
		if len(w.block) < len(piece) {
			return append(appendCount(dst, len(w.block)), w.block...)
		}
	}
	return append(append(dst, 0), piece...)
}

// dictionary finds the distinct texts of a column.
type dictionary struct {
	entries []column.Span
	// slots is an open-addressed hash table of positions in entries, counted from 1.
	slots []uint16
}

// encode sets each row's code to its position in entries. It gives up once more than a quarter are distinct.
func (d *dictionary) encode(codes []int64, data []byte, spans []column.Span) bool {
	limit := min(len(spans)/4, mostEntries)
	size := 4 << bits.Len(uint(limit))
	d.entries, d.slots = d.entries[:0], append(d.slots[:0], make([]uint16, size)...)
	for row, span := range spans {
		text := data[span.Start:span.End]
		slot := d.find(text, data)
		if *slot == 0 {
			if len(d.entries) == limit {
				return false
			}
			d.entries = append(d.entries, span)
			*slot = uint16(len(d.entries))
		}
		codes[row] = int64(*slot - 1)
	}
	return true
}

// find returns the slot that has this text, or the empty one where it belongs.
func (d *dictionary) find(text, data []byte) *uint16 {
	for hash := xxh3.Hash(text); ; hash++ {
		slot := &d.slots[hash&uint64(len(d.slots)-1)]
		if *slot == 0 {
			return slot
		}
		if entry := d.entries[*slot-1]; bytes.Equal(text, data[entry.Start:entry.End]) {
			return slot
		}
	}
}

func (r *chunkReader) texts(n int) ([]byte, []column.Span) {
	size := r.count(mostEntries)
	if size == 0 {
		return r.list(n)
	}
	codes := r.ints(n)
	data, entries := r.list(size)
	spans := make([]column.Span, len(codes))
	for row, code := range codes {
		if !r.require(uint64(code) < uint64(len(entries))) {
			break
		}
		spans[row] = entries[code]
	}
	return data, spans
}

// spans reads n lengths, and lays them end to end.
func (r *chunkReader) spans(n int) (spans []column.Span, total int) {
	lengths := r.ints(n)
	spans = make([]column.Span, len(lengths))
	for i, length := range lengths {
		if !r.require(0 <= length && length <= math.MaxUint32-int64(total)) {
			return nil, 0
		}
		spans[i] = column.Span{Start: uint32(total), End: uint32(total + int(length))}
		total += int(length)
	}
	return spans, total
}

func (r *chunkReader) list(n int) (data []byte, spans []column.Span) {
	spans, total := r.spans(n)
	for len(data) < total && !r.failed {
		data = r.piece(data, min(total-len(data), pieceLen))
	}
	return data, spans
}

func (r *chunkReader) piece(data []byte, length int) []byte {
	block := r.bytes(r.count(length))
	if len(block) == 0 {
		return append(data, r.bytes(length)...)
	}
	if decoded, err := s2.DecodedLen(block); !r.require(err == nil && decoded == length) {
		return nil
	}
	start := len(data)
	data = slices.Grow(data, length)[:start+length]
	_, err := s2.Decode(data[start:], block)
	r.require(err == nil)
	return data
}
