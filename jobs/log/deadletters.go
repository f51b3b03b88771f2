package log

import (
	"errors"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// InvalidLetter returns the dead letter for a tuple that a source could not decode, with a message that says why.
func InvalidLetter(source, message string, invalid *codec.Invalid) engine.DeadLetter {
	return engine.DeadLetter{Step: "sources." + source, Code: engine.CodeInvalid, Error: message, Tuple: codec.AppendString(nil, invalid.Raw), Syntax: invalid.Syntax}
}

// LetterSize is about how much memory a dead letter takes.
func LetterSize(letter engine.DeadLetter) int {
	const overhead = 200
	return overhead + len(letter.Step) + len(letter.Error) + len(letter.Tuple) + len(letter.Syntax)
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
		some, _, err := DeadLettersOf(chunk)
		if err != nil {
			return nil, err
		}
		letters[chunk.BatchID] = append(letters[chunk.BatchID], some...)
	}
	return letters, nil
}

// DeadLettersOf decodes a stored chunk, without the letters that have been erased, and returns the offset of each in its batch.
// In one of the job's own dead letters, every letter then has an ID.
func DeadLettersOf(chunk store.Chunk) (letters []engine.DeadLetter, offsets []int64, err error) {
	letters, offsets, err = decodeLetters(chunk.Data)
	if err != nil {
		return nil, nil, joberr.Errorf(joberr.ErrCorrupt, "the dead letters of batch %d cannot be read: %w", chunk.BatchID, err)
	}
	for i := range letters {
		offsets[i] += chunk.Start
		if id := &letters[i].ID; chunk.Feed == engine.DeadLetterFeed && *id == (engine.LetterID{}) {
			id.Batch, id.Offset = chunk.BatchID, offsets[i]
		}
	}
	return letters, offsets, nil
}

func decodeLetters(chunk []byte) (letters []engine.DeadLetter, rows []int64, err error) {
	tuples, err := DecodeFeedChunk(chunk)
	if err != nil {
		return nil, nil, err
	}
	if !exec.IsDeadLetterSchema(tuples.Schema) {
		return nil, nil, errors.New("its dead letters have fields that this version of tine does not know")
	}
	for row := range tuples.Len {
		if !tuples.IsErased(row) {
			letters, rows = append(letters, engine.DeadLetterAt(tuples.Table, row)), append(rows, int64(row))
		}
	}
	return letters, rows, nil
}

// CountCodes adds dead letters to counts by their codes.
func CountCodes(counts map[string]int64, letters []engine.DeadLetter) {
	for _, letter := range letters {
		counts[letter.Code]++
	}
}
