package log

import (
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// InvalidTuple returns the dead letter for a tuple that a source could not decode.
func InvalidTuple(source, message string, raw []byte) engine.DeadLetter {
	return engine.DeadLetter{Step: "sources." + source, Code: engine.CodeInvalid, Error: message, Tuple: codec.AppendString(nil, raw)}
}

// DeadLetterTable returns dead letters as they are stored.
func DeadLetterTable(letters []engine.DeadLetter) *column.Table {
	table := column.NewTable(engine.DeadLetterSchema)
	for _, letter := range letters {
		letter.AppendTo(table)
	}
	return table
}

// DeadLettersByBatch decodes stored chunks of dead letters.
func DeadLettersByBatch(chunks []store.Chunk) (map[store.BatchID][]engine.DeadLetter, error) {
	letters := map[store.BatchID][]engine.DeadLetter{}
	for _, chunk := range chunks {
		_, table, err := codec.DecodeChunk(chunk.Data)
		if err != nil {
			return nil, joberr.Errorf(joberr.ErrCorrupt, "the dead letters of batch %d cannot be read: %w", chunk.BatchID, err)
		}
		for row := range table.Len {
			letters[chunk.BatchID] = append(letters[chunk.BatchID], engine.DeadLetterAt(table, row))
		}
	}
	return letters, nil
}

// CountCodes adds dead letters to counts by their codes.
func CountCodes(counts map[string]int64, letters []engine.DeadLetter) {
	for _, letter := range letters {
		counts[letter.Code]++
	}
}
