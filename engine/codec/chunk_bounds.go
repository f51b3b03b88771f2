package codec

import (
	"bytes"
	"math"

	"github.com/tine-stream/tine/engine/column"
)

// A chunk stores no bounds of its own, so a push pays nothing for them, and old chunks have them too. They follow from how
// values are stored: each block of integers starts with its least and a width, and texts that repeat have a dictionary.

// Bounds says what a column can have.
type Bounds struct {
	// Values has two rows, which no value is less or greater than. They need not be values themselves. It has no rows if
	// every row of the column is null.
	Values   *column.Vector
	HasNulls bool
}

// Bounds returns those of a column, if it can tell them without decoding its rows.
func (c *Chunk) Bounds(position int) (b Bounds, known bool) {
	r := c.readerOf(position)
	defer r.close()
	t, present := c.Schema[position].Type, r.skipNulls(c.Len)
	b = Bounds{Values: column.NewVector(t), HasNulls: present < c.Len}
	switch layout := t.Layout(); {
	case present == 0:
		known = true
	case layout == column.InInts:
		least, greatest := r.skipInts(present)
		b.Values.Ints, known = []int64{least, greatest}, true
	case layout == column.InFloats:
		known = r.floatBounds(b.Values, present)
	case layout == column.InDecimals:
		known = r.decimalBounds(b.Values, present)
	case layout == column.InData && t.HasOrder():
		known = r.dictionaryBounds(b.Values)
	}
	return b, known && !r.failed
}

// skipInts passes over n integers, and returns bounds of them. It reads only the head of each block.
func (r *chunkReader) skipInts(n int) (least, greatest int64) {
	least, greatest = math.MaxInt64, math.MinInt64
	for ; n > 0 && !r.failed; n -= blockLen {
		low, high := r.skipBlock(min(n, blockLen))
		least, greatest = min(least, low), max(greatest, high)
	}
	return least, greatest
}

func (r *chunkReader) skipBlock(n int) (least, greatest int64) {
	code := r.byte()
	if code&deltasFlag == 0 {
		return r.skipExcesses(n, int(code))
	}
	first := r.varint()
	leastDelta, greatestDelta := r.skipExcesses(n-1, int(code&^deltasFlag))
	// Within these limits, no sum of a block's deltas overflows.
	const mostFirst, mostDelta = 1 << 62, 1 << 62 / blockLen
	if first < -mostFirst || first > mostFirst || leastDelta < -mostDelta || greatestDelta > mostDelta {
		return math.MinInt64, math.MaxInt64
	}
	return first + int64(n-1)*min(leastDelta, 0), first + int64(n-1)*max(greatestDelta, 0)
}

func (r *chunkReader) skipExcesses(n, width int) (least, greatest int64) {
	least = r.varint()
	r.bytes(n * width)
	r.require(width <= 8)
	greatest = least + int64(uint64(1)<<(8*width)-1)
	if greatest < least {
		greatest = math.MaxInt64
	}
	return least, greatest
}

func (r *chunkReader) floatBounds(dst *column.Vector, n int) bool {
	scale := r.byte()
	if scale > maxFloatScale {
		return false
	}
	least, greatest := r.skipInts(n)
	dst.AppendFloat(float64(least) / float64(powersOfTen[scale]))
	dst.AppendFloat(float64(greatest) / float64(powersOfTen[scale]))
	return true
}

// decimalBounds knows those of decimals whose digits fit in 64 bits.
func (r *chunkReader) decimalBounds(dst *column.Vector, n int) bool {
	leastScale, greatestScale := r.skipInts(n)
	least, greatest := r.skipInts(n)
	leastHigh, greatestHigh := r.skipInts(n)
	if leastHigh != 0 || greatestHigh != 0 || leastScale < 0 || leastScale > column.MaxScale {
		return false
	}
	// The same digits are furthest from zero at the least scale, and nearest to it at the greatest.
	far, near := int(leastScale), int(min(max(greatestScale, leastScale), column.MaxScale))
	lowScale, highScale := near, far
	if least < 0 {
		lowScale = far
	}
	if greatest < 0 {
		highScale = near
	}
	dst.AppendDecimal(column.NewDec(least, lowScale))
	dst.AppendDecimal(column.NewDec(greatest, highScale))
	return true
}

func (r *chunkReader) dictionaryBounds(dst *column.Vector) bool {
	size := r.count(mostEntries)
	if size == 0 {
		return false
	}
	entries := column.Vector{Type: dst.Type}
	entries.Data, entries.Spans = r.list(size)
	if r.failed {
		return false
	}
	least, greatest := entries.Text(0), entries.Text(0)
	for entry := range size {
		if text := entries.Text(entry); bytes.Compare(text, least) < 0 {
			least = text
		} else if bytes.Compare(text, greatest) > 0 {
			greatest = text
		}
	}
	dst.AppendText(least)
	dst.AppendText(greatest)
	return true
}
