package read

import (
	"context"
	"encoding/binary"
	"hash/crc32"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/store"
)

// tuplePlace is where the next page of a source's tuples starts.
//
// A count of rows alone would skip tuples once an erasure has removed some before them. But an erasure only removes, so Rows
// tells whether it has been there, and how far back the place can have moved. The digests then find it again.
type tuplePlace struct {
	BatchID store.BatchID
	// AcceptedAt is in microseconds since 1970. A restored database gives batch ids out again, and this tells a batch from its namesake.
	AcceptedAt int64
	// Part is a tuplePart's number, and Rows how many the batch has in it. The rest is zero at its start.
	Part, Rows int32
	// Next is the first tuple to look at. Given is the last that the page gave, or has the row -1 if none was in this part and batch.
	Next, Given tupleMark
}

// tupleMark knows a tuple by its row, counted from its batch's first in its part, and by a digest of its values.
type tupleMark struct {
	Row    int32
	Digest uint32
}

// stopAt stops the scan before a row.
func (s *tupleScan) stopAt(ctx context.Context, part *tuplePart, row int) error {
	batchID := part.entry.BatchOf(row)
	place := tuplePlace{BatchID: batchID, AcceptedAt: part.acceptedAt.UnixMicro(), Part: int32(part.number)}
	start, end := part.rowsOf(batchID)
	if row == start {
		return s.stop(place)
	}
	if err := s.decode(ctx, part); err != nil {
		return err
	}
	place.Rows, place.Next, place.Given.Row = int32(end-start), tupleMark{int32(row - start), part.digest(row)}, -1
	if part.lastTaken >= start {
		place.Given = tupleMark{int32(part.lastTaken - start), part.digest(part.lastTaken)}
	}
	return s.stop(place)
}

// findResumed returns the row of a part at which the cursor's place is now. If it cannot be sure, it returns an earlier one.
func (s *tupleScan) findResumed(ctx context.Context, part *tuplePart) (int, error) {
	place := s.resume
	start, end := part.rowsOf(place.BatchID)
	removed := int(place.Rows) - (end - start)
	if removed <= 0 {
		return min(start+int(place.Next.Row), end), nil
	}
	if err := s.decode(ctx, part); err != nil {
		return 0, err
	}
	// Of several equal tuples this finds the first, and those are erased together or not at all.
	find := func(mark tupleMark) int {
		for row := start + max(int(mark.Row)-removed, 0); row <= start+int(mark.Row) && row < end; row++ {
			if part.digest(row) == mark.Digest {
				return row
			}
		}
		return -1
	}
	return max(start+max(int(place.Next.Row)-removed, 0), find(place.Next), find(place.Given)+1), nil
}

func (p *tuplePart) rowsOf(batchID store.BatchID) (start, end int) {
	return p.entry.RowsOf(store.BatchRange{FirstID: batchID, LastID: batchID}, p.Len)
}

func (p *tuplePart) digest(row int) uint32 {
	var values []byte
	for _, col := range p.cols {
		values = append(codec.AppendValue(values, col, row), ',')
	}
	return crc32.ChecksumIEEE(values)
}

func (q *tupleSearch) cursorScope() string { return "source " + q.Source }

// cursorAt puts a place where a state's cursor has its key. Its size is fixed, so not even the length of a tenant's sealed
// cursor tells how many tuples the others have.
func (q *tupleSearch) cursorAt(place tuplePlace) string {
	key, _ := binary.Append(nil, binary.BigEndian, place) // Its fields have fixed sizes.
	return q.seal.closeUnlinkable(encodeCursor(q.job, cursor{Scope: q.cursorScope(), Key: key}))
}

func (q *tupleSearch) parseCursor() (place tuplePlace, err error) {
	opened, err := q.seal.open(q.Cursor)
	if err != nil {
		return place, err
	}
	c, err := decodeCursor(q.job, opened, q.cursorScope())
	if err != nil {
		return place, err
	}
	if _, err := binary.Decode(c.Key, binary.BigEndian, &place); err != nil || place.BatchID < 1 || place.Part < 0 || place.Next.Row < 0 {
		return place, errMalformedCursor
	}
	return place, nil
}
