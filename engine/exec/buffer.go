package exec

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// bufferPieceBytes keeps a long buffer from being copied as it grows, and lets it be freed piece by piece.
const bufferPieceBytes = 1 << 20

// Buffer holds copies of tuples, in order, until a step is ready for them.
type Buffer struct {
	Schema column.Schema
	Live   []bool
	pieces []*column.Table
	Bytes  int
	// ordered says that the tuples have positions, which the pieces keep in one more column.
	ordered bool
}

// IsEmpty reports whether the buffer, which may be nil, has no tuples.
func (b *Buffer) IsEmpty() bool { return b == nil || len(b.pieces) == 0 || b.pieces[0].Len == 0 }

// Add returns by how many bytes the buffer grew.
func (b *Buffer) Add(rows column.Rows) int {
	if b.ordered = rows.Order != nil; b.ordered {
		rows.Cols = append(slices.Clip(rows.Cols), rows.Order)
	}
	if len(b.pieces) == 0 || b.pieces[len(b.pieces)-1].Size() > bufferPieceBytes {
		piece := NewLiveTable(b.Schema, b.Live)
		if b.ordered {
			piece.Cols = append(piece.Cols, column.NewVector(rows.Order.Type))
		}
		b.pieces = append(b.pieces, piece)
	}
	piece := b.pieces[len(b.pieces)-1]
	before := piece.Size()
	piece.Append(rows)
	grown := piece.Size() - before
	b.Bytes += grown
	return grown
}

// Drain passes the tuples on, and empties the buffer.
func (b *Buffer) Drain(vectorSize int, to Receiver) error {
	if b.IsEmpty() {
		return nil
	}
	if b.ordered {
		to = withOrderFromLastColumn(to)
	}
	first := b.pieces[0]
	for i, piece := range b.pieces {
		if err := EmitTable(piece, 0, piece.Len, vectorSize, to); err != nil {
			return err
		}
		b.pieces[i] = nil
	}
	first.Reset()
	b.pieces, b.Bytes = append(b.pieces[:0], first), 0
	return nil
}

func withOrderFromLastColumn(to Receiver) Receiver {
	return func(rows column.Rows) error {
		last := len(rows.Cols) - 1
		rows.Cols, rows.Order = rows.Cols[:last], rows.Cols[last]
		return to(rows)
	}
}
