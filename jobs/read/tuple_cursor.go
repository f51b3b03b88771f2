package read

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

const tupleCursorFormat = 1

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

// tupleCursors makes cursors of places. They are encrypted and all have one length, since a place counts every tenant's tuples.
// One opens only for the job, the source and the tenant that it was made for.
type tupleCursors struct {
	sealer cipher.AEAD
	scope  []byte
}

func newTupleCursors(key [16]byte, source string, tenant filter.Tenant) tupleCursors {
	block, _ := aes.NewCipher(key[:])                // The key has a valid length,
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // and the block is AES.
	return tupleCursors{sealer, fmt.Appendf(nil, "%q %q", source, map[string]string(tenant))}
}

func (c tupleCursors) seal(place tuplePlace) string {
	plain, _ := binary.Append(nil, binary.BigEndian, place) // Its fields have fixed sizes.
	return base64.RawURLEncoding.EncodeToString(c.sealer.Seal([]byte{tupleCursorFormat}, nil, plain, c.scope))
}

func (c tupleCursors) open(cursor string) (place tuplePlace, err error) {
	sealed, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(sealed) == 0 || sealed[0] != tupleCursorFormat {
		return place, errMalformedCursor
	}
	plain, err := c.sealer.Open(nil, nil, sealed[1:], c.scope)
	if err != nil {
		return place, joberr.Errorf(joberr.ErrBadParameter, "cursor: it has been changed, or belongs to another source, tenant or topology, or to a deleted one of this name")
	}
	_, err = binary.Decode(plain, binary.BigEndian, &place)
	return place, err
}
