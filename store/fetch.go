package store

import (
	"cmp"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

// FetchBytes bounds the rows that a scan or a stream holds at a time, whatever their sizes are. The row
// that passes the bound is the last.
const FetchBytes = 2 << 20

// Postgres can only be asked for a number of rows. So a fetch asks for as many as would make half of FetchBytes at
// the size of the last rows seen, and the bound is enforced while they are decoded.
const (
	// firstFetchRows is small, since many reads want only a few rows, and nothing may be known of their size.
	firstFetchRows = 64
	maxFetchRows   = 4096
)

// rowSize is the average size in bytes of the rows that were last fetched from a table, or 0. It decides only how
// many rows are asked for, and never changes a result.
type rowSize struct{ bytes atomic.Int64 }

func (s *rowSize) observe(rows *column.StateRows) {
	if rows.Len > 0 {
		s.bytes.Store(int64((rows.Size()+rows.Keys.Size())/rows.Len + 1))
	}
}

// estimate returns the likely bytes of so many rows.
func (s *rowSize) estimate(rows int) int {
	const guess = 256
	return rows * cmp.Or(int(s.bytes.Load()), guess)
}

// rowsPerFetch returns how many rows to ask for, which is from 1 to most.
func (s *rowSize) rowsPerFetch(most int) int {
	return min(max(FetchBytes/2/max(int(s.bytes.Load()), 1), 1), most)
}

// readUpTo appends rows of a result to dst until they pass maxBytes, and reports whether that stopped it.
// If so, the result is still open, and may have more.
func readUpTo(dst *column.StateRows, rows pgx.Rows, maxBytes int) (stopped bool, err error) {
	const valueOverhead = 9 // A vector has a null flag, and a number or a span, for each row.
	for bytes := 0; rows.Next(); {
		values := rows.RawValues()
		if err := decodeRow(dst, values); err != nil {
			return false, err
		}
		for _, value := range values {
			bytes += len(value) + valueOverhead
		}
		if bytes > maxBytes {
			return true, nil
		}
	}
	return false, rows.Err()
}
