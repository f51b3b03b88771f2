package views

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// mostSievedPlaces keeps the sieve's lists short, since it inserts into them one row at a time.
const mostSievedPlaces = 64

// sieve serves a Top whose input only grows. It drops the rows of a vector that others of the same vector keep from any
// place, before their payloads are copied and sorted.
type sieve struct {
	op       *Top
	sortKeys column.Vector
	// best has, for each partition, the least of its sort keys in order: as many as there are places.
	best [][][]byte
}

// sift keeps some of the selected rows. ids has the partition of each, and is cut down along with them.
func (s *sieve) sift(rows column.Rows, ids []int32, partitions int, kept column.Selection) (column.Selection, []int32) {
	s.sortKeys.Reset()
	for _, row := range rows.Sel {
		start := len(s.sortKeys.Data)
		s.sortKeys.Data = appendSortKey(s.sortKeys.Data, rows.Cols, s.op.Order, row)
		s.sortKeys.AppendSpan(start, len(s.sortKeys.Data))
	}
	for len(s.best) < partitions {
		s.best = append(s.best, nil)
	}
	for _, id := range ids {
		s.best[id] = s.best[id][:0]
	}
	for i, id := range ids {
		s.best[id] = s.insert(s.best[id], s.sortKeys.Text(i))
	}
	for i, id := range ids {
		if best := s.best[id]; bytes.Compare(s.sortKeys.Text(i), best[len(best)-1]) <= 0 {
			ids[len(kept)], kept = id, append(kept, rows.Sel[i])
		}
	}
	return kept, ids[:len(kept)]
}

func (s *sieve) insert(best [][]byte, key []byte) [][]byte {
	places := int(s.op.Last)
	if len(best) == places && bytes.Compare(key, best[places-1]) >= 0 {
		return best
	}
	at, isPeer := slices.BinarySearchFunc(best, key, bytes.Compare)
	if isPeer && s.op.Ranking == "dense_rank" {
		return best
	}
	return slices.Insert(best[:min(len(best), places-1)], at, key)
}
