package read

import (
	"bytes"
	"context"
	"fmt"
	"math"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// itemOverhead is about what a FeedItem takes in memory besides its text.
const itemOverhead = 100

// feedScan gathers items from a range of a feed. Batches commit whole and in order, so it needs no snapshot.
type feedScan struct {
	// rest is the part that has not been looked at.
	rest store.FeedRange
	// writtenAt is that of the tuple before it, or 0.
	writtenAt int64
	feedChoice
	limit int
	// The scan waits for memory until it has minBytes. After that it takes only what is free, up to maxBytes.
	minBytes, maxBytes int
	// fromOldest lets the scan pass over what has been swept, until it has an item.
	fromOldest bool

	items []FeedItem
	// bytes is their size, and that of any items which the scan was started with.
	bytes int
}

func (s *feedScan) full() bool { return len(s.items) >= s.limit || s.bytes >= s.maxBytes }

// wanted is how many more tuples may have to be looked at.
func (s *feedScan) wanted() int {
	if !s.givesAll() {
		return math.MaxInt
	}
	return s.limit - len(s.items)
}

// run goes on until the scan is full or has reached the last committed item.
func (s *feedScan) run(ctx context.Context, db *store.Store, reserved *memory.Reservation) error {
	for !s.full() {
		read, err := db.ReadFeed(ctx, s.rest, s.wanted())
		chunks, swept := read.Chunks, read.Swept
		missed := s.rest.FromBatch < swept.BatchID || s.rest.FromBatch == swept.BatchID && s.rest.Offset < swept.Offset
		switch {
		case err != nil:
			return err
		case missed && s.fromOldest && len(s.items) == 0:
			s.rest.FromBatch, s.rest.Offset, s.writtenAt = swept.BatchID+1, 0, 0
			continue
		case missed:
			return &joberr.ParameterError{
				Kind: joberr.ErrGone, Parameter: "from_batch",
				Cause:  fmt.Sprintf("the feed no longer has its tuples up to batch %d", swept.BatchID),
				Advice: fmt.Sprintf("go on with from_batch=%d", swept.BatchID+1),
			}
		case s.isLostInRestore(read):
			return joberr.Errorf(joberr.ErrGone, "the database has gone back in time, as after a restore, and no longer has batch %d as this cursor saw it; "+
				"later batches have the ids of those that were lost, so go on with a from_batch that is before the time of the backup", s.rest.FromBatch)
		case len(chunks) == 0:
			return nil
		}
		for ; len(chunks) > 0 && !s.full(); chunks = chunks[1:] {
			if err := s.add(chunks[0], reserved); err != nil {
				return err
			}
		}
	}
	return nil
}

// isLostInRestore reports whether the last tuple that was looked at is not in the feed, and has not been swept from it.
func (s *feedScan) isLostInRestore(read store.FeedRead) bool {
	if s.rest.Offset == 0 {
		return false
	}
	return !read.Found || s.writtenAt != 0 && read.WrittenAt != nil && read.WrittenAt.UnixMicro() != s.writtenAt
}

func (s *feedScan) add(chunk store.Chunk, reserved *memory.Reservation) error {
	take, err := s.open(chunk, reserved)
	if err != nil {
		return err
	}
	if chunk.BatchID > s.rest.FromBatch {
		s.rest.FromBatch, s.rest.Offset = chunk.BatchID, 0
	}
	s.writtenAt = chunk.WrittenAt.UnixMicro()
	for s.rest.Offset = max(s.rest.Offset, chunk.Start); s.rest.Offset < chunk.Stop && !s.full(); s.rest.Offset++ {
		if err := take(s.rest.Offset); err != nil {
			return err
		}
	}
	return nil
}

// open decodes a chunk. take adds the item at an offset in the chunk's batch, unless it is erased or not chosen.
func (s *feedScan) open(chunk store.Chunk, reserved *memory.Reservation) (take func(offset int64) error, err error) {
	tuples, err := log.DecodeFeedChunk(chunk.Data)
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrCorrupt, "the feed's tuples of batch %d cannot be read: %w", chunk.BatchID, err)
	}
	isGiven, writtenAt := s.tuplesOf(tuples.Schema, tuples.Table), chunk.WrittenAt.UnixMicro()
	return func(offset int64) error {
		item, row := FeedItem{BatchID: chunk.BatchID, offset: offset, writtenAt: writtenAt}, int(offset-chunk.Start)
		if tuples.IsErased(row) {
			return nil
		}
		if chunk.Feed == engine.DeadLetterFeed {
			letter := engine.DeadLetterAt(tuples.Table, row)
			if !s.showLetter(&letter) {
				return nil
			}
			item.Step, item.Code, item.Error, item.Tuple = letter.Step, letter.Code, letter.Error, bytes.Clone(letter.Tuple) // The item must not keep the whole chunk.
		} else {
			if !isGiven(row) {
				return nil
			}
			item.Tuple = codec.AppendTuple(nil, tuples.Schema, tuples.Cols, row)
		}
		s.items, s.bytes = append(s.items, item), s.bytes+len(item.Tuple)+len(item.Error)+itemOverhead
		return s.reserve(reserved)
	}, nil
}

// reserve covers the items so far. If they are enough for a page and no more memory is free, it ends the scan.
func (s *feedScan) reserve(reserved *memory.Reservation) error {
	const step = 256 << 10 // The pool's lock is not taken for each item.
	switch {
	case s.bytes < s.minBytes || len(s.items) == 1:
		return require(reserved, s.bytes)
	case int64(s.bytes) > reserved.Bytes() && !reserved.TryGrowWithinShare(int64(s.bytes+step)):
		s.maxBytes = s.bytes
	}
	return nil
}
