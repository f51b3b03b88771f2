package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// bufferPieceBytes keeps a long buffer from being copied as it grows, and lets it be freed piece by piece.
const bufferPieceBytes = 1 << 20

// buffer holds copies of tuples, in order, until a step is ready for them.
type buffer struct {
	schema column.Schema
	live   []bool
	pieces []*column.Table
	bytes  int
	// ordered says that the tuples have positions, which the pieces keep in one more column.
	ordered bool
}

func (b *buffer) isEmpty() bool { return b == nil || len(b.pieces) == 0 || b.pieces[0].Len == 0 }

// add returns by how many bytes the buffer grew.
func (b *buffer) add(rows column.Rows) int {
	if b.ordered = rows.Order != nil; b.ordered {
		rows.Cols = append(slices.Clip(rows.Cols), rows.Order)
	}
	if len(b.pieces) == 0 || b.pieces[len(b.pieces)-1].Size() > bufferPieceBytes {
		piece := newLiveTable(b.schema, b.live)
		if b.ordered {
			piece.Cols = append(piece.Cols, column.NewVector(rows.Order.Type))
		}
		b.pieces = append(b.pieces, piece)
	}
	piece := b.pieces[len(b.pieces)-1]
	before := piece.Size()
	piece.Append(rows)
	grown := piece.Size() - before
	b.bytes += grown
	return grown
}

// drain passes the tuples on, and empties the buffer.
func (b *buffer) drain(vectorSize int, to inlet) error {
	if b.isEmpty() {
		return nil
	}
	if b.ordered {
		to = withOrderFromLastColumn(to)
	}
	first := b.pieces[0]
	for i, piece := range b.pieces {
		if err := feedTable(piece, 0, piece.Len, vectorSize, to); err != nil {
			return err
		}
		b.pieces[i] = nil
	}
	first.Reset()
	b.pieces, b.bytes = append(b.pieces[:0], first), 0
	return nil
}

func withOrderFromLastColumn(to inlet) inlet {
	return func(rows column.Rows) error {
		last := len(rows.Cols) - 1
		rows.Cols, rows.Order = rows.Cols[:last], rows.Cols[last]
		return to(rows)
	}
}

// feedTable passes on the table's rows [start, end), in vectors.
func feedTable(table *column.Table, start, end, vectorSize int, to inlet) error {
	if start == 0 && end == table.Len && end <= vectorSize {
		return to(table.Rows())
	}
	for ; start < end; start += vectorSize {
		if err := to(table.Slice(start, min(start+vectorSize, end)).Rows()); err != nil {
			return err
		}
	}
	return nil
}
