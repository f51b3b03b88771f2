package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// Integers go in blocks. A block has the least of its numbers, then what each exceeds that by, in as many bytes
// as the greatest needs. The numbers are the values or, where that is narrower, as it is for ids and times, the
// deltas from one value to the next.
//
//	ints   = {block}
//	block  = width least {excess} | width+deltasFlag first least {excess}
//	floats = scale ints        each is the integer over 10^scale or, if scale is rawFloats, has the integer's bits
const (
	blockLen   = 128
	deltasFlag = 0x10
	rawFloats  = 0xFF
	// maxFloatScale covers prices, measurements and coordinates, which were short decimals before they were floats.
	maxFloatScale = 9
)

func appendInts(dst []byte, values []int64) []byte {
	if len(values) == 1 { // the same bytes, without the set-up that a push of one tuple would pay for each field
		return binary.AppendVarint(append(dst, 0), values[0])
	}
	var buffer [blockLen]int64
	for ; len(values) > 0; values = values[min(len(values), blockLen):] {
		dst = appendBlock(dst, values[:min(len(values), blockLen)], buffer[:])
	}
	return dst
}

func appendBlock(dst []byte, block, deltas []int64) []byte {
	least, width := frame(block)
	// Only a steady count gains from deltas when the values take one byte.
	if width > 1 || width == 1 && block[1] == least+1 {
		deltas = deltas[:len(block)-1]
		for i := range deltas {
			deltas[i] = block[i+1] - block[i]
		}
		if leastDelta, deltaWidth := frame(deltas); deltaWidth < width {
			dst = binary.AppendVarint(append(dst, byte(deltaWidth)|deltasFlag), block[0])
			return appendExcesses(dst, deltas, leastDelta, deltaWidth)
		}
	}
	return appendExcesses(append(dst, byte(width)), block, least, width)
}

// frame returns the least of the numbers, and the bytes that their range needs.
func frame(numbers []int64) (least int64, width int) {
	least, greatest := numbers[0], numbers[0]
	for _, n := range numbers {
		least, greatest = min(least, n), max(greatest, n)
	}
	return least, (bits.Len64(uint64(greatest-least)) + 7) / 8
}

func appendExcesses(dst []byte, numbers []int64, least int64, width int) []byte {
	dst = binary.AppendVarint(dst, least)
	if width == 0 {
		return dst
	}
	// Each store is a whole word, whose unused bytes the next overwrites.
	at := len(dst)
	dst = slices.Grow(dst, len(numbers)*width+8)
	for _, n := range numbers {
		binary.LittleEndian.PutUint64(dst[at:at+8], uint64(n-least))
		at += width
	}
	return dst[:at]
}

// ints reads n integers into memory that the caller keeps.
func (r *chunkReader) ints(n int) []int64 {
	if !r.require(n/blockLen <= len(r.rest)) {
		return nil
	}
	return r.fill(r.intSlab.take(n, r.fields))
}

// borrowInts reads n integers that are valid until it is called again.
func (r *chunkReader) borrowInts(n int) []int64 {
	if !r.require(n/blockLen <= len(r.rest)) {
		return nil
	}
	r.scratch = slices.Grow(r.scratch[:0], n)[:n]
	return r.fill(r.scratch)
}

func (r *chunkReader) fill(values []int64) []int64 {
	for block := range slices.Chunk(values, blockLen) {
		code := r.byte()
		if code&deltasFlag == 0 {
			r.excesses(block, int(code))
			continue
		}
		block[0] = r.varint()
		r.excesses(block[1:], int(code&^deltasFlag))
		for i := 1; i < len(block); i++ {
			block[i] += block[i-1]
		}
	}
	return values
}

func (r *chunkReader) varint() int64 {
	value, n := binary.Varint(r.rest)
	if r.require(n > 0) {
		r.rest = r.rest[n:]
	}
	return value
}

func (r *chunkReader) excesses(numbers []int64, width int) {
	least, data := r.varint(), r.rest
	r.bytes(len(numbers) * width)
	if !r.require(width <= 8) {
		return
	}
	mask := uint64(1)<<(8*width) - 1
	for i := range numbers {
		numbers[i] = least + int64(wordAt(data, i*width)&mask)
	}
}

// intsOf returns the writer's buffer, with room for n integers.
func (w *chunkWriter) intsOf(n int) []int64 {
	w.ints = slices.Grow(w.ints[:0], n)[:n]
	return w.ints
}

func (w *chunkWriter) floats(dst []byte, values []float64) []byte {
	ints := w.intsOf(len(values))
	for scale := range maxFloatScale + 1 {
		if scaleFloats(ints, values, float64(powersOfTen[scale])) {
			return appendInts(append(dst, byte(scale)), ints)
		}
	}
	for i, value := range values {
		ints[i] = int64(math.Float64bits(value))
	}
	return appendInts(append(dst, rawFloats), ints)
}

// scaleFloats sets ints to the values times factor, and reports whether dividing gives every bit back.
func scaleFloats(ints []int64, values []float64, factor float64) bool {
	for i, value := range values {
		ints[i] = int64(math.RoundToEven(value * factor))
		if math.Float64bits(float64(ints[i])/factor) != math.Float64bits(value) {
			return false
		}
	}
	return true
}

func (r *chunkReader) floats(n int) []float64 {
	scale := r.byte()
	r.require(scale <= maxFloatScale || scale == rawFloats)
	ints := r.borrowInts(n)
	if r.failed {
		return nil
	}
	values := make([]float64, n)
	for i, number := range ints {
		if scale == rawFloats {
			values[i] = math.Float64frombits(uint64(number))
		} else {
			values[i] = float64(number) / float64(powersOfTen[scale])
		}
	}
	return values
}

func (w *chunkWriter) decimals(dst []byte, values []column.Dec) []byte {
	n := len(values)
	ints := w.intsOf(3 * n)
	scales, lows, highs := ints[:n], ints[n:2*n], ints[2*n:]
	for i, value := range values {
		hi, lo, scale := value.Parts()
		scales[i], lows[i], highs[i] = int64(scale), int64(lo), hi-int64(lo)>>63
	}
	return appendInts(appendInts(appendInts(dst, scales), lows), highs)
}

func (r *chunkReader) decimals(n int) []column.Dec {
	scales, lows, highs := r.ints(n), r.ints(n), r.borrowInts(n)
	if r.failed {
		return nil
	}
	values := make([]column.Dec, n)
	for i, scale := range scales {
		r.require(0 <= scale && scale <= column.MaxScale)
		values[i] = column.DecFromParts(highs[i]+lows[i]>>63, uint64(lows[i]), int(scale))
	}
	return values
}
