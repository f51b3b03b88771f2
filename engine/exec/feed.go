package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/spill"
)

// A reader decodes a whole chunk to get at one tuple, so chunks are kept small.
const (
	chunkRows  = 8192
	chunkBytes = 1 << 20
)

// Feed gathers one operator's part of a batch's output or dead letters, as chunks.
type Feed struct {
	// name is that of an output, or DeadLetterFeed.
	name   string
	Schema column.Schema
	open   *column.Table
	sealed []FeedChunk
	// spilled has where the data is of as many of those as have been spilled, and bytes is the size of the others.
	spilled []int64
	bytes   int
	// holder is nil until the feed is first used by a batch that can spill.
	holder *spill.Holder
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

// makeRoom spills the sealed chunks if the job is over its budget. They cannot be written yet, since their places in the
// feed depend on how many tuples earlier steps and partitions have yet to add.
func (f *Feed) makeRoom(step *Context) error {
	m := step.runtime.Memory
	if !m.CanSpill() {
		return step.Hold(f.bytes)
	}
	if f.holder == nil {
		f.holder = new(m.NewHolder())
	}
	if !f.holder.TooLarge(f.bytes) {
		return nil
	}
	for i := len(f.spilled); i < len(f.sealed); i++ {
		id, err := m.SpillData(f.sealed[i].Data)
		if err != nil {
			return err
		}
		f.spilled, f.sealed[i].Data = append(f.spilled, id), nil
	}
	f.bytes = 0
	f.holder.Set(0)
	return nil
}

// Drain adds the feed's chunks to the pending ones, placed from next on, and moves next past them.
func (f *Feed) Drain(ctx context.Context, to *PendingChunks, next *FeedChunk) (err error) {
	f.seal()
	for i, chunk := range f.sealed {
		chunk.Feed, chunk.BatchID, chunk.First = f.name, next.BatchID, next.First
		next.First += chunk.Count
		if i >= len(f.spilled) {
			to.add(chunk)
			continue
		}
		chunk.Data, err = to.memory.ReadData(f.spilled[i])
		if err != nil {
			return err
		}
		to.add(chunk)
		if to.Bytes >= to.memory.pieceBytes() {
			if err := to.Write(ctx); err != nil {
				return err
			}
		}
	}
	if f.holder != nil {
		f.holder.Set(0)
	}
	f.sealed, f.spilled, f.bytes = nil, nil, 0
	return nil
}

// PendingChunks has the chunks of the batches that have run and are yet to be taken.
type PendingChunks struct {
	memory *Memory
	chunks []FeedChunk
	// Bytes is the size of their data.
	Bytes int
}

// NewPendingChunks returns no chunks.
func NewPendingChunks(m *Memory) PendingChunks { return PendingChunks{memory: m} }

func (p *PendingChunks) add(chunk FeedChunk) {
	p.chunks, p.Bytes = append(p.chunks, chunk), p.Bytes+len(chunk.Data)
}

// Take returns the chunks, and forgets them.
func (p *PendingChunks) Take() []FeedChunk {
	chunks := p.chunks
	p.chunks, p.Bytes = nil, 0
	return chunks
}

// Write writes the chunks into the running batch's transaction, a piece at a time, and forgets them.
func (p *PendingChunks) Write(ctx context.Context) error {
	for chunks := p.Take(); len(chunks) > 0; {
		count := 0
		for bytes := 0; count < len(chunks) && bytes <= p.memory.pieceBytes(); count++ {
			bytes += len(chunks[count].Data)
		}
		if err := p.memory.batch.Transaction.Write(ctx, nil, chunks[:count]); err != nil {
			return err
		}
		chunks = chunks[count:]
	}
	return nil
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
