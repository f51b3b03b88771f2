package exec

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// A reader decodes a whole chunk to get at one tuple, so chunks are kept small.
const (
	chunkRows  = 8192
	chunkBytes = 1 << 20
)

// Feed gathers one site's part of a batch's output or dead letters, as chunks.
type Feed struct {
	// name is that of an output, or DeadLetterFeed.
	name   string
	Schema column.Schema
	open   *column.Table
	sealed []FeedChunk
	// bytes is the size of those.
	bytes int
	// codes counts the open chunk's dead letters.
	codes map[string]int64
}

func (f *Feed) table() *column.Table {
	if f.open == nil {
		f.open = column.NewTable(f.Schema)
	}
	return f.open
}

func (f *Feed) add(rows column.Rows) {
	f.table().Append(rows)
	f.sealIfFull()
}

// AddDeadLetter appends to a feed of DeadLetterSchema.
func (f *Feed) AddDeadLetter(letter DeadLetter) {
	if f.codes == nil {
		f.codes = map[string]int64{}
	}
	f.codes[letter.Code]++
	letter.AppendTo(f.table())
	f.sealIfFull()
}

func (f *Feed) sealIfFull() {
	if f.open.Len >= chunkRows || f.open.Size() >= chunkBytes {
		f.seal()
	}
}

func (f *Feed) seal() {
	if f.open != nil && f.open.Len > 0 {
		f.sealed = append(f.sealed, FeedChunk{Count: f.open.Len, Codes: f.codes, Data: codec.AppendChunk(nil, f.Schema, f.open)})
		f.bytes += len(f.sealed[len(f.sealed)-1].Data)
		f.codes = nil
		f.open.Reset()
	}
}

// Drain appends the feed's chunks, placed from next on, and moves next past them.
func (f *Feed) Drain(chunks []FeedChunk, next *FeedChunk) []FeedChunk {
	f.seal()
	for _, chunk := range f.sealed {
		chunk.Feed, chunk.BatchID, chunk.First = f.name, next.BatchID, next.First
		chunks = append(chunks, chunk)
		next.First += chunk.Count
	}
	f.sealed, f.bytes = nil, 0
	return chunks
}

// Failures gathers the failures of several expressions on one vector.
type Failures []expr.Failure

// InRowOrder sorts the list, so that the order of dead letters does not depend on where vectors end.
func (l Failures) InRowOrder() []expr.Failure {
	if len(l) > 1 {
		slices.SortStableFunc(l, func(a, b expr.Failure) int { return cmp.Compare(a.Row, b.Row) })
	}
	return l
}
