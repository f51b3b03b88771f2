package agg

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

const (
	// A bucket holds the floats that share their sign, exponent and first 6 bits of fraction. Its middle is within
	// 1/128, or 0.78%, of each of them.
	bucketShift = 52 - 6
	// mostBuckets spans a factor of 2^128 with no gap. Past that the buckets nearest zero are joined.
	mostBuckets = 8192
)

// percentileSketch counts values in buckets whose width grows with their magnitude, as DDSketch does.
type percentileSketch struct {
	buckets []bucket // in order
	// least and greatest bound an answer, which makes the two ends exact.
	least, greatest float64
}

// bucket's index has the sign of its values, and is 0 for zero.
type bucket struct{ index, count int64 }

func approxPercentile(value column.Type, fraction float64) (*function, error) {
	if !value.IsNumber() {
		return nil, needs("a number", value)
	}
	if fraction < 0 || fraction > 1 {
		return nil, errors.New("needs a fraction from 0 to 1, such as 0.99")
	}
	empty := percentileSketch{least: math.MaxFloat64, greatest: -math.MaxFloat64}
	return sketching(column.Float.Type(), []column.Type{column.Bytes.Type()}, empty, func(s *percentileSketch, out *column.Vector) {
		if len(s.buckets) == 0 {
			out.AppendNull()
		} else {
			out.AppendFloat(s.percentile(fraction))
		}
	}), nil
}

func (s *percentileSketch) size() int { return 16 * cap(s.buckets) }

func (s *percentileSketch) add(values *column.Vector, row int) {
	var x float64
	if values.Type.Is(column.Float) {
		x = values.Floats[row]
	} else {
		x = decimalAt(values, int32(row)).Float64()
	}
	index := int64(math.Float64bits(math.Abs(x))>>bucketShift+1) * int64(cmp.Compare(x, 0))
	s.least, s.greatest = min(s.least, x), max(s.greatest, x)
	s.count(bucket{index, 1})
}

func (s *percentileSketch) search(index int64) (int, bool) {
	return slices.BinarySearchFunc(s.buckets, index, func(b bucket, index int64) int { return cmp.Compare(b.index, index) })
}

func (s *percentileSketch) count(more bucket) {
	at, found := s.search(more.index)
	if found {
		s.buckets[at].count += more.count
		return
	}
	s.buckets = slices.Insert(s.buckets, at, more)
	if len(s.buckets) > mostBuckets {
		at, _ = s.search(0)
		at = min(at, len(s.buckets)-2)
		s.buckets[at+1].count += s.buckets[at].count
		s.buckets = slices.Delete(s.buckets, at, at+1)
	}
}

// save writes the two bounds, then each bucket's distance from the last and its count, as varints.
func (s *percentileSketch) save(stored []*column.Vector) {
	out, start := stored[0], len(stored[0].Data)
	out.Data = binary.BigEndian.AppendUint64(append(out.Data, sketchFormat), math.Float64bits(s.least))
	out.Data = binary.BigEndian.AppendUint64(out.Data, math.Float64bits(s.greatest))
	var previous int64
	for _, b := range s.buckets {
		out.Data, previous = binary.AppendVarint(binary.AppendVarint(out.Data, b.index-previous), b.count), b.index
	}
	out.AppendSpan(start, len(out.Data))
}

func (s *percentileSketch) merge(stored []*column.Vector, row int) {
	data := stored[0].Text(row)[1:]
	s.least = min(s.least, math.Float64frombits(binary.BigEndian.Uint64(data)))
	s.greatest = max(s.greatest, math.Float64frombits(binary.BigEndian.Uint64(data[8:])))
	var index int64
	for data = data[16:]; len(data) > 0; {
		distance, n := binary.Varint(data)
		count, m := binary.Varint(data[n:])
		index, data = index+distance, data[n+m:]
		s.count(bucket{index, count})
	}
}

// percentile stands for the value that percentile_disc picks: the first whose rank reaches the fraction.
func (s *percentileSketch) percentile(fraction float64) float64 {
	var total int64
	for _, b := range s.buckets {
		total += b.count
	}
	rank := int64(math.Ceil(fraction * float64(total)))
	switch {
	case rank <= 1:
		return s.least
	case rank >= total:
		return s.greatest
	}
	at := 0
	for ; rank > s.buckets[at].count; at++ {
		rank -= s.buckets[at].count
	}
	index := s.buckets[at].index
	if index == 0 {
		return 0
	}
	middle := math.Float64frombits(uint64(max(index, -index)-1)<<bucketShift | 1<<(bucketShift-1))
	return min(max(math.Copysign(middle, float64(index)), s.least), s.greatest)
}
