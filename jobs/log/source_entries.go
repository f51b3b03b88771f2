package log

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/store"
)

// SourceEntry is what an entry has for one source, with no tuple decoded. It points into its record.
type SourceEntry struct {
	store.BatchRange
	batchSize int
	// Chunk is nil if the entry does not name the source.
	Chunk []byte
	// AreChanges says that the chunks have changes, with exec.ChangeFields.
	AreChanges bool
	// Stage has so many StagedChunks of changes, which come before Chunk. IsCopy is as in exec.TableChanges.
	Stage        store.StageID
	StagedChunks int
	IsCopy       bool
	// DeletesRows is set for a request to delete rows of a keyed source.
	DeletesRows bool
	// Retries is set if the entry runs dead letters again that were tuples of the source and never entered it.
	Retries bool
}

// SourceEntries yields each entry of a record, for one source. With an error it yields the batches that cannot be read.
func SourceEntries(record store.Record, source string) iter.Seq2[SourceEntry, error] {
	return func(yield func(SourceEntry, error) bool) {
		rest := store.BatchRange{FirstID: record.FirstID, LastID: record.LastID}
		d, err := newRecordDecoder(record)
		for err == nil && !rest.IsEmpty() {
			var content []byte
			content, d.rest, err = cutSection(d.rest)
			e := SourceEntry{BatchRange: store.BatchRange{FirstID: rest.FirstID, LastID: rest.FirstID}}
			if err == nil {
				err = e.read(content, source)
			}
			if err == nil && (e.LastID > rest.LastID || (e.LastID == rest.LastID) != (len(d.rest) == 0)) {
				err = fmt.Errorf("its entries do not end with batch %d, as they should", record.LastID)
			}
			if err != nil {
				break
			}
			if !yield(e, nil) {
				return
			}
			rest.FirstID = e.LastID + 1
		}
		if err != nil {
			yield(SourceEntry{BatchRange: rest}, err)
		}
	}
}

// read takes an entry of any other kind than these for one batch with no tuples.
func (e *SourceEntry) read(content []byte, source string) error {
	switch {
	case len(content) == 0, Kind(content[0]) == KindPush && len(content) < 9:
		return errTruncated
	case Kind(content[0]) == KindPush:
		e.batchSize = int(binary.BigEndian.Uint64(content[1:]))
		return e.readPairs(content[9:], source)
	case Kind(content[0]) == KindDelete:
		var deletion Deletion
		err := json.Unmarshal(content[1:], &deletion)
		e.DeletesRows = deletion.State == source
		return err
	case Kind(content[0]) == KindRetry:
		letters, _, err := decodeLetters(content[1:])
		e.Retries = slices.ContainsFunc(letters, func(letter engine.DeadLetter) bool {
			return letter.Step == "sources."+source && (letter.Code == engine.CodeInvalid || letter.Code == engine.CodeSkipped)
		})
		return err
	default:
		return nil
	}
}

func (e *SourceEntry) readPairs(data []byte, source string) error {
	for len(data) > 0 {
		name, rest, err := cutSection(data)
		if err != nil {
			return err
		}
		var content []byte
		content, data, err = cutSection(rest)
		if err == nil {
			err = e.readPair(string(name), content, source)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *SourceEntry) readPair(name string, content []byte, source string) error {
	if name == tablesName {
		return e.readTableMark(content, source)
	}
	name, areChanges := strings.CutPrefix(name, changesPrefix)
	if name == rejectedName || strings.HasPrefix(name, "?") {
		return nil
	}
	if name == source {
		e.Chunk, e.AreChanges = content, areChanges
	}
	// The source with the most tuples decides how many batches the entry is.
	rows, err := codec.ChunkLen(content)
	if rows > 0 {
		e.LastID = max(e.LastID, e.BatchOf(rows-1))
	}
	return err
}

func (e *SourceEntry) readTableMark(text []byte, source string) error {
	mark, err := parseTableMark(text)
	if err != nil {
		return err
	}
	for _, part := range mark.Sources {
		if part.Name == source {
			e.Stage, e.StagedChunks, e.IsCopy = mark.Stage, part.Chunks, part.IsCopy
		}
	}
	return nil
}

// BatchOf returns the batch that a row of the entry's chunk is in.
func (e *SourceEntry) BatchOf(row int) store.BatchID {
	if e.batchSize <= 0 {
		return e.FirstID
	}
	return e.FirstID + store.BatchID(row/e.batchSize)
}

// RowsOf returns the rows [start, end) that some of the entry's batches have of its chunk, which has so many.
func (e *SourceEntry) RowsOf(batches store.BatchRange, rows int) (start, end int) {
	if e.batchSize <= 0 {
		return 0, rows
	}
	return min(int(batches.FirstID-e.FirstID)*e.batchSize, rows), min(int(batches.LastID-e.FirstID+1)*e.batchSize, rows)
}
