package agg

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/engine/column"
)

const (
	// 2^14 registers give a standard error of 1.04/128, or 0.81%.
	registerBits  = 14
	registerCount = 1 << registerBits
	// mostHashes is fewer than would fill the registers' bytes, so a stored sketch's length tells its form.
	mostHashes = 1024
)

// distinctSketch is HyperLogLog. Until it has seen more than mostHashes values it keeps their hashes, and is exact.
type distinctSketch struct {
	hashes    []uint64 // in order
	registers []byte
}

func approxCountDistinct([]column.Type) (*function, error) {
	return sketching(column.Int.Type(), []column.Type{column.Bytes.Type()}, distinctSketch{}, func(s *distinctSketch, out *column.Vector) {
		out.AppendInt(s.estimate())
	}), nil
}

func (s *distinctSketch) size() int { return 8*cap(s.hashes) + len(s.registers) }

func (s *distinctSketch) add(values *column.Vector, row int) {
	var key [64]byte
	s.addHash(xxh3.Hash(column.AppendKey(key[:0], values, row)))
}

func (s *distinctSketch) addHash(hash uint64) {
	if s.registers != nil {
		register, rank := hash>>(64-registerBits), bits.LeadingZeros64(hash<<registerBits|1<<(registerBits-1))+1
		s.registers[register] = max(s.registers[register], byte(rank))
	} else if at, found := slices.BinarySearch(s.hashes, hash); !found {
		s.hashes = slices.Insert(s.hashes, at, hash)
		if len(s.hashes) > mostHashes {
			s.useRegisters()
		}
	}
}

func (s *distinctSketch) useRegisters() {
	hashes := s.hashes
	s.hashes, s.registers = nil, make([]byte, registerCount)
	for _, hash := range hashes {
		s.addHash(hash)
	}
}

func (s *distinctSketch) save(stored []*column.Vector) {
	out, start := stored[0], len(stored[0].Data)
	out.Data = append(append(out.Data, sketchFormat), s.registers...)
	for _, hash := range s.hashes {
		out.Data = binary.BigEndian.AppendUint64(out.Data, hash)
	}
	out.AppendSpan(start, len(out.Data))
}

func (s *distinctSketch) merge(stored []*column.Vector, row int) {
	data := stored[0].Text(row)[1:]
	if len(data) < registerCount {
		for hash := range slices.Chunk(data, 8) {
			s.addHash(binary.BigEndian.Uint64(hash))
		}
		return
	}
	if s.registers == nil {
		s.useRegisters()
	}
	for register, rank := range data {
		s.registers[register] = max(s.registers[register], rank)
	}
}

// estimate follows Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017), which needs no
// table of biases. Its term for full registers is left out: that matters only near 2^64 values.
func (s *distinctSketch) estimate() int64 {
	if s.registers == nil {
		return int64(len(s.hashes))
	}
	var withRank [64]int
	for _, rank := range s.registers {
		withRank[rank]++
	}
	total := 0.0
	for rank := len(withRank) - 1; rank > 0; rank-- {
		total = (total + float64(withRank[rank])) / 2
	}
	empty := float64(withRank[0]) / registerCount
	sigma := empty
	for weight := 1.0; empty > 0; weight *= 2 {
		empty *= empty
		sigma += float64(empty * weight)
	}
	return int64(math.Round(registerCount * registerCount / (2 * math.Ln2) / (total + float64(registerCount*sigma))))
}
