package codec

import (
	"slices"

	"github.com/klauspost/compress/huff0"
)

// Tokens, digests and ids have no repeats for s2 to find, but use few of the 256 values of a byte. A Huffman code saves
// a quarter to a half of them, in less time than Postgres would take to write those bytes.
//
//	coded = {part}                        codedPartLen bytes of text to a part
//	part  = 0 bytes | length huff0-block  a table, and four streams
const (
	codedPartLen = 128 << 10
	// shortestCoded repays the making of a table.
	shortestCoded = 4 << 10
)

func (w *chunkWriter) coded(dst, plain []byte) []byte {
	for part := range slices.Chunk(plain, codedPartLen) {
		// The coder gives up at once if the bytes' counts promise less than an eighth.
		w.coder.Reuse, w.coder.WantLogLess = huff0.ReusePolicyNone, 3
		if coded, _, err := huff0.Compress4X(part, &w.coder); err == nil {
			dst = append(appendCount(dst, len(coded)), coded...)
		} else {
			dst = append(append(dst, 0), part...)
		}
	}
	return dst
}

// coded fills plain.
func (r *chunkReader) coded(plain []byte) {
	for part := range slices.Chunk(plain, codedPartLen) {
		coded := r.bytes(r.count(len(part)))
		if len(coded) == 0 {
			copy(part, r.bytes(len(part)))
			continue
		}
		table, streams, err := huff0.ReadTable(coded, r.coder)
		if !r.require(err == nil) {
			return
		}
		r.coder = table
		decoded, err := table.Decoder().Decompress4X(part[:0], streams)
		r.require(err == nil && len(decoded) == len(part))
	}
}
