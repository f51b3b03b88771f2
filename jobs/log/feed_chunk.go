package log

import (
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// An erased tuple keeps its row in a feed's chunk, with every field null, so that cursors and sinks keep their places. Such a
// chunk has one more column, which is not null in just those rows. No user's field can have its type.
var erasedField = column.Field{Name: "erased", Type: column.Bytes.Type()}

// FeedTuples are those of one chunk of an output or of the dead letters.
type FeedTuples struct {
	Schema column.Schema
	*column.Table
	// erased is nil if no tuple is.
	erased *column.Vector
}

// DecodeFeedChunk reads a chunk of a feed.
func DecodeFeedChunk(data []byte) (FeedTuples, error) {
	schema, table, err := codec.DecodeChunk(data)
	last := len(schema) - 1
	if err != nil || last < 0 || schema[last] != erasedField {
		return FeedTuples{Schema: schema, Table: table}, err
	}
	return FeedTuples{schema[:last], &column.Table{Cols: table.Cols[:last], Len: table.Len}, table.Cols[last]}, nil
}

// IsErased reports whether a row only keeps the place of a tuple.
func (f FeedTuples) IsErased(row int) bool { return f.erased != nil && !f.erased.IsNull(row) }

// EncodeWithout returns the chunk in which these rows are erased too.
func (f FeedTuples) EncodeWithout(rows column.Selection) []byte {
	schema := append(slices.Clip(f.Schema), erasedField)
	table := column.NewTable(schema)
	flags := table.Cols[len(f.Schema)]
	for row := range f.Len {
		_, isErased := slices.BinarySearch(rows, int32(row))
		if isErased = isErased || f.IsErased(row); isErased {
			flags.AppendText(nil)
		} else {
			flags.AppendNull()
		}
		for i, col := range f.Cols {
			if isErased {
				table.Cols[i].AppendNull()
			} else {
				table.Cols[i].Append(col, row)
			}
		}
	}
	table.Len = f.Len
	return codec.AppendChunk(nil, schema, table)
}
