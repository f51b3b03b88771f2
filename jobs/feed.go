package jobs

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	// maxFeedPageBytes ends a page of large tuples before its limit.
	maxFeedPageBytes = 64 << 20
	// itemOverhead is about what a FeedItem takes in memory besides its text.
	itemOverhead = 100
)

// FromNext is the FeedRequest.FromBatch that starts after what is committed now.
const FromNext = -1

// FeedRequest asks for a page of an output or of the dead letters.
type FeedRequest struct {
	Topology string
	// Output is empty for the dead letters, which Step and Code filter if they are not empty.
	Output     string
	Step, Code string
	// The page starts at Cursor if there is one, and otherwise at FromBatch, where 0 is the oldest retained.
	Cursor    string
	FromBatch int64
	// Limit is at least 1.
	Limit int
	// Timeout is how long to wait if there is no item yet.
	Timeout time.Duration
}

// FeedPage is a run of a feed's items, oldest first.
type FeedPage struct {
	Items []FeedItem
	// Cursor leads to what follows, even if nothing does yet.
	Cursor string

	cursorAt func(batchID, offset, writtenAt int64) string
}

// CursorAfter returns the cursor that leads to what follows one of the items.
func (p *FeedPage) CursorAfter(item int) string {
	return p.cursorAt(p.Items[item].BatchID, p.Items[item].offset+1, p.Items[item].writtenAt)
}

// FeedItem is one tuple of a feed. Only a dead letter has Step, Code and Error.
type FeedItem struct {
	BatchID           int64
	Step, Code, Error string
	Tuple             json.RawMessage
	// offset counts the batch's earlier tuples in the feed.
	offset    int64
	writtenAt int64
}

// ReadFeed returns a page of a feed.
func (m *Manager) ReadFeed(ctx context.Context, request FeedRequest) (*FeedPage, error) {
	return registry.WithJob(ctx, m.jobs, request.Topology, func(j *registry.Job) (*FeedPage, error) { return m.readFeed(ctx, j, request) })
}

func (m *Manager) readFeed(ctx context.Context, j *registry.Job, request FeedRequest) (*FeedPage, error) {
	scope := "feed " + request.Output
	start, err := m.feedStart(ctx, j, request, scope)
	if err != nil {
		return nil, err
	}
	scan := feedScan{step: request.Step, code: request.Code, limit: request.Limit, maxBytes: maxFeedPageBytes, writtenAt: start.WrittenAt}
	scan.fromOldest = request.Cursor == "" && request.FromBatch == 0
	scan.rest = store.FeedRange{Job: j.ID, Feed: request.Output, FromBatch: start.BatchID, Offset: start.Offset, ToBatch: math.MaxInt64}
	deadline := time.NewTimer(request.Timeout)
	defer deadline.Stop()
	for waiting := true; waiting; {
		known := j.Log.Progress.Committed() // taken first, so that no commit falls between the scan and the wait
		if err := scan.run(ctx, m.store); err != nil {
			return nil, err
		}
		if len(scan.items) > 0 {
			break
		}
		if waiting, err = j.AwaitChange(ctx, known, deadline.C); err != nil {
			return nil, err
		}
	}
	if err := m.anchor(ctx, j, &scan); err != nil {
		return nil, err
	}
	cursorAt := func(batchID, offset, writtenAt int64) string {
		return encodeCursor(j, cursor{Scope: scope, BatchID: batchID, Offset: offset, WrittenAt: writtenAt})
	}
	return &FeedPage{scan.items, cursorAt(scan.rest.FromBatch, scan.rest.Offset, scan.writtenAt), cursorAt}, nil
}

func (m *Manager) feedStart(ctx context.Context, j *registry.Job, request FeedRequest, scope string) (cursor, error) {
	if request.Output != engine.DeadLetterFeed {
		if err := j.CheckOutput(request.Output); err != nil {
			return cursor{}, err
		}
	}
	switch {
	case request.Cursor != "":
		return decodeCursor(j, request.Cursor, scope)
	case request.FromBatch == FromNext:
		stored, err := m.store.Job(ctx, j.Name)
		return cursor{BatchID: stored.Committed + 1}, err
	default:
		return cursor{BatchID: request.FromBatch}, nil
	}
}

// anchor moves a scan that stands at the start of a batch back to the end of the last earlier tuple. That is the same
// place, and one that a later read can check. A batch that is still far off stays as it was asked for.
func (m *Manager) anchor(ctx context.Context, j *registry.Job, s *feedScan) error {
	if s.rest.Offset > 0 || s.rest.FromBatch == 0 {
		return nil
	}
	stored, err := m.store.Job(ctx, j.Name)
	if err != nil || s.rest.FromBatch > stored.Committed+1 {
		return err
	}
	end, writtenAt, err := m.store.FeedEnd(ctx, j.ID, s.rest.Feed, s.rest.FromBatch)
	s.rest.FromBatch, s.rest.Offset = end.BatchID, end.Offset
	if writtenAt != nil {
		s.writtenAt = writtenAt.UnixMicro()
	}
	return err
}

// feedScan gathers items from a range of a feed. Batches commit whole and in order, so it needs no snapshot.
type feedScan struct {
	// rest is the part that has not been looked at.
	rest store.FeedRange
	// writtenAt is that of the tuple before it, or 0.
	writtenAt       int64
	step, code      string
	limit, maxBytes int
	// fromOldest lets the scan pass over what has been swept, until it has an item.
	fromOldest bool

	items []FeedItem
	bytes int
}

func (s *feedScan) full() bool { return len(s.items) >= s.limit || s.bytes >= s.maxBytes }

// run goes on until the scan is full or has reached the last committed item.
func (s *feedScan) run(ctx context.Context, db *store.Store) error {
	for !s.full() {
		want := s.limit - len(s.items)
		if s.step != "" || s.code != "" {
			want = math.MaxInt
		}
		read, err := db.ReadFeed(ctx, s.rest, want)
		chunks, swept := read.Chunks, read.Swept
		missed := s.rest.FromBatch < swept.BatchID || s.rest.FromBatch == swept.BatchID && s.rest.Offset < swept.Offset
		switch {
		case err != nil:
			return err
		case missed && s.fromOldest && len(s.items) == 0:
			s.rest.FromBatch, s.rest.Offset, s.writtenAt = swept.BatchID+1, 0, 0
			continue
		case missed:
			return joberr.Errorf(joberr.ErrGone, "the feed no longer has its tuples up to batch %d; go on with from_batch=%d", swept.BatchID, swept.BatchID+1)
		case s.isOfAnotherPast(read):
			return joberr.Errorf(joberr.ErrGone, "the database has gone back in time, as after a restore, and no longer has batch %d as this cursor saw it; "+
				"later batches have the ids of those that were lost, so go on with a from_batch that is before the time of the backup", s.rest.FromBatch)
		case len(chunks) == 0:
			return nil
		}
		for ; len(chunks) > 0 && !s.full(); chunks = chunks[1:] {
			if err := s.add(chunks[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

// isOfAnotherPast reports whether the last tuple that was looked at is not in the feed, and has not been swept from it.
func (s *feedScan) isOfAnotherPast(read store.FeedRead) bool {
	if s.rest.Offset == 0 {
		return false
	}
	return !read.Found || s.writtenAt != 0 && read.WrittenAt != nil && read.WrittenAt.UnixMicro() != s.writtenAt
}

func (s *feedScan) add(chunk store.Chunk) error {
	schema, table, err := codec.DecodeChunk(chunk.Data)
	if err != nil {
		return joberr.Errorf(joberr.ErrCorrupt, "the feed's tuples of batch %d cannot be read: %w", chunk.BatchID, err)
	}
	if chunk.BatchID > s.rest.FromBatch {
		s.rest.FromBatch, s.rest.Offset = chunk.BatchID, 0
	}
	s.writtenAt = chunk.WrittenAt.UnixMicro()
	for s.rest.Offset = max(s.rest.Offset, chunk.Start); s.rest.Offset < chunk.Stop && !s.full(); s.rest.Offset++ {
		item, row := FeedItem{BatchID: chunk.BatchID, offset: s.rest.Offset, writtenAt: s.writtenAt}, int(s.rest.Offset-chunk.Start)
		if chunk.Feed == engine.DeadLetterFeed {
			letter := engine.DeadLetterAt(table, row)
			if s.step != "" && s.step != letter.Step || s.code != "" && s.code != letter.Code {
				continue
			}
			item.Step, item.Code, item.Error, item.Tuple = letter.Step, letter.Code, letter.Error, letter.Tuple
		} else {
			item.Tuple = codec.AppendTuple(nil, schema, table.Cols, row)
		}
		s.items, s.bytes = append(s.items, item), s.bytes+len(item.Tuple)+len(item.Error)+itemOverhead
	}
	return nil
}
