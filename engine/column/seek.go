package column

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// TimeBytes is the length of one time in a position.
const TimeBytes = 8

// Seek asks for the first few rows of each of several ranges of a stored state.
//
// Rows are ordered by their stored keys, or first by some times and then by those keys. A row's position in the order
// is its times, each as AppendTime writes it, followed by its stored key, so positions compare as bytes. A range's
// bounds can be positions or their prefixes, but must not end in the middle of a time.
type Seek struct {
	// Times has the fields that come before the key in the order. They are timestamps, and never null.
	Times  []int
	Ranges []Range
	// Limit is the most rows to return for each range.
	Limit int
	// Backward asks for the last rows of each range instead of the first.
	Backward bool
}

// Range has the positions from From up to, but not including, To.
type Range struct{ From, To []byte }

// Contains reports whether a position is in the range.
func (r Range) Contains(position []byte) bool {
	return bytes.Compare(r.From, position) <= 0 && bytes.Compare(position, r.To) < 0
}

// Found is the answer to a Seek. Its rows are in no particular order, and one that is in two ranges comes twice.
type Found struct {
	*StateRows
	// Ranges has, for each row, the index of the range that it was found in.
	Ranges []int64
}

// AppendTime appends a time to a position.
func AppendTime(position []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(position, uint64(t)^1<<63)
}

// FirstTime returns the time that a position starts with.
func FirstTime(position []byte) int64 { return int64(binary.BigEndian.Uint64(position) ^ 1<<63) }

// AppendPosition appends the position of a row that has this key, in the order that starts with these fields.
func AppendPosition(dst []byte, times []int, cols []*Vector, row int, key []byte) []byte {
	for _, field := range times {
		dst = AppendTime(dst, cols[field].Ints[row])
	}
	return append(dst, key...)
}

// Among answers the seek from all of a state's rows, for a store that is in memory.
func (s Seek) Among(all *StateRows, columns Schema) Found {
	positions := make([][]byte, all.Len)
	for row := range positions {
		positions[row] = AppendPosition(nil, s.Times, all.Cols, row, all.Keys.Text(row))
	}
	sorted := slices.Clone(All(all.Len))
	slices.SortFunc(sorted, func(a, b int32) int { return bytes.Compare(positions[a], positions[b]) })
	search := func(bound []byte) int {
		at, _ := slices.BinarySearchFunc(sorted, bound, func(row int32, bound []byte) int { return bytes.Compare(positions[row], bound) })
		return at
	}
	found := Found{StateRows: NewStateRows(columns)}
	for index, r := range s.Ranges {
		from, to := search(r.From), search(r.To)
		if s.Backward {
			from = max(from, to-s.Limit)
		} else {
			to = min(to, from+s.Limit)
		}
		for _, row := range sorted[from:max(from, to)] {
			found.Append(Rows{Cols: all.Cols, Sel: Selection{row}})
			found.Keys.Append(all.Keys, int(row))
			found.BatchIDs, found.Ranges = append(found.BatchIDs, all.BatchIDs[row]), append(found.Ranges, int64(index))
		}
	}
	return found
}
