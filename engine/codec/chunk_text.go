package codec

import (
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
//	texts = 0 list | entries list ints      with a dictionary: its size, its texts, and the entry of each row
//	list  = ints {block}                    lengths, then all the bytes, textBlockLen to a block
//	block = 0 bytes | length s2-block | size coded     an s2-block is shorter than the block's size; coded came with format 2
const (
	textBlockLen = 1 << 20
	// Below these sizes the attempt costs more than it can save.
	fewestForDictionary = 16
	shortestCompressed  = 256
	// Short texts that do not repeat are mostly ids, of which s2 saves only a tenth (BenchmarkAppendChunk, events).
	shortestMean = 10
	mostEntries  = 4096
)

func (w *chunkWriter) texts(dst, data []byte, spans []column.Span) []byte {
	if len(spans) >= fewestForDictionary {
		w.codes = slices.Grow(w.codes[:0], len(spans))[:len(spans)]
		if w.dictionary.encode(w.codes, data, spans) {
			entries := w.dictionary.entries
			return appendInts(w.list(appendCount(dst, len(entries)), data, entries), w.codes)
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
	text := w.joined(data, spans)
	compress := len(text) >= max(shortestCompressed, shortestMean*len(spans))
	for plain := range slices.Chunk(text, textBlockLen) {
		dst = w.textBlock(dst, plain, compress)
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
	w.text = append(w.text[:0], head...)
	for _, span := range spans[run:] {
		w.text = append(w.text, data[span.Start:span.End]...)
	}
	return w.text
}

func (w *chunkWriter) textBlock(dst, plain []byte, compress bool) []byte {
	if compress {
		// s2.Encode is deprecated. Snappy blocks are s2 blocks too.
		w.block = s2.EncodeSnappy(w.block[:cap(w.block)], plain)
		if len(plain) >= shortestCoded && len(w.block) > len(plain)/8*7 {
			return w.coded(appendCount(dst, len(plain)), plain)
		}
		if len(w.block) < len(plain) {
			return append(appendCount(dst, len(w.block)), w.block...)
		}
	}
	return append(append(dst, 0), plain...)
}

// dictionary finds the distinct texts of a column.
type dictionary struct {
	entries      []column.Span
	fingerprints []fingerprint
	// slots is an open-addressed hash table of positions in entries, counted from 1.
	slots []uint16
}

// fingerprint is the bytes and the length of a short text, and a hash of a longer one.
type fingerprint struct{ low, high uint64 }

const longestInline = 15

// keptBytes masks the first bytes of a fingerprint, for each length.
var keptBytes = func() (masks [longestInline + 1]fingerprint) {
	for n := range masks {
		masks[n] = fingerprint{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

func fingerprintOf(data []byte, span column.Span) fingerprint {
	start, n := int(span.Start), span.Len()
	if n > longestInline {
		return fingerprint{xxh3.Hash(data[start:span.End]), math.MaxUint64}
	}
	low, high := wordAt(data, start), wordAt(data, min(start+8, len(data)))
	return fingerprint{low & keptBytes[n].low, high&keptBytes[n].high | uint64(n)<<56}
}

// encode sets each row's code to its position in entries. It gives up once more than a quarter are distinct,
// or if texts collide as only chosen ones would.
func (d *dictionary) encode(codes []int64, data []byte, spans []column.Span) bool {
	const golden, mostProbes = 0x9E3779B97F4A7C15, 32
	limit := min(len(spans)/4, mostEntries)
	slotBits := bits.Len(uint(limit)) + 4
	d.entries, d.fingerprints, d.slots = d.entries[:0], d.fingerprints[:0], append(d.slots[:0], make([]uint16, 1<<slotBits)...)
	for row, span := range spans {
		key := fingerprintOf(data, span)
		hash := (bits.RotateLeft64(key.low*golden, 32) ^ key.high) * golden
		slot := int(hash >> ((64 - slotBits) & 63))
		for probes := 0; d.slots[slot] != 0 && !d.holds(d.slots[slot]-1, key, data, span); probes++ {
			if probes == mostProbes {
				return false
			}
			slot = (slot + 1) & (len(d.slots) - 1)
		}
		if d.slots[slot] == 0 {
			if len(d.entries) == limit {
				return false
			}
			d.entries, d.fingerprints = append(d.entries, span), append(d.fingerprints, key)
			d.slots[slot] = uint16(len(d.entries))
		}
		codes[row] = int64(d.slots[slot] - 1)
	}
	return true
}

func (d *dictionary) holds(entry uint16, key fingerprint, data []byte, span column.Span) bool {
	return d.fingerprints[entry] == key && (span.Len() <= longestInline ||
		string(data[span.Start:span.End]) == string(data[d.entries[entry].Start:d.entries[entry].End]))
}

func (r *chunkReader) texts(n int) ([]byte, []column.Span) {
	size := r.count(mostEntries)
	if size == 0 {
		return r.list(n)
	}
	data, entries := r.list(size)
	codes := r.borrowInts(n)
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
	lengths := r.borrowInts(n)
	spans = r.spanSlab.take(len(lengths), r.fields)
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
	data = r.byteSlab.take(min(total, textBlockLen), min(len(r.rest), shortestCompressed))[:0]
	for len(data) < total && !r.failed {
		data = r.textBlock(data, min(total-len(data), textBlockLen))
	}
	return data, spans
}

func (r *chunkReader) textBlock(data []byte, length int) []byte {
	stored, start := r.count(length), len(data)
	switch stored {
	case 0:
		return append(data, r.bytes(length)...)
	case length:
		// No code is shorter than a bit.
		if r.require(length/8 <= len(r.rest)) {
			data = slices.Grow(data, length)[:start+length]
			r.coded(data[start:])
		}
		return data
	}
	block := r.bytes(stored)
	if decoded, err := s2.DecodedLen(block); !r.require(err == nil && decoded == length) {
		return nil
	}
	data = slices.Grow(data, length)[:start+length]
	_, err := s2.Decode(data[start:], block)
	r.require(err == nil)
	return data
}
