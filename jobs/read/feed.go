package read

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// FromNext is the FeedRequest.FromBatch that starts after what is committed now.
const FromNext = -1

// FeedRequest asks for a page of an output or of the dead letters.
type FeedRequest struct {
	Topology string
	// Output is empty for the dead letters, which Step and Code filter if they are not empty.
	Output     string
	Step, Code string
	// Tenant and Listed are the limits of the request's token. Listed is nil if that has no lists.
	Tenant filter.Tenant
	Listed *filter.Listed
	// The page starts at Cursor if there is one, and otherwise at FromBatch, where 0 is the oldest retained.
	Cursor    string
	FromBatch store.BatchID
	// Newest reads from the end backwards. It has no use for FromBatch and Timeout, and its page none for CursorAfter.
	Newest bool
	// Limit is at least 1.
	Limit int
	// Timeout is how long to wait if there is no item yet.
	Timeout time.Duration
}

// FeedPage is a run of a feed's items, by default oldest first. A page of large tuples ends before its limit.
type FeedPage struct {
	Items []FeedItem
	// Cursor leads to what follows, even if nothing does yet.
	Cursor string

	cursorAt func(batchID store.BatchID, offset, writtenAt int64) string
}

// CursorAfter returns the cursor that leads to what follows one of the items.
func (p *FeedPage) CursorAfter(item int) string {
	return p.cursorAt(p.Items[item].BatchID, p.Items[item].offset+1, p.Items[item].writtenAt)
}

// FeedItem is one tuple of a feed. Only a dead letter has Step, Code and Error.
type FeedItem struct {
	BatchID           store.BatchID
	Step, Code, Error string
	Tuple             json.RawMessage
	// Retried says that a retry of the dead letter is in the log.
	Retried bool
	// offset counts the batch's earlier tuples in the feed.
	offset    int64
	writtenAt int64
}

// ReadFeed returns a page of a feed.
func (r *Reader) ReadFeed(ctx context.Context, request FeedRequest) (*FeedPage, error) {
	return registry.WithJob(ctx, r.jobs, request.Topology, func(j *registry.Job) (*FeedPage, error) { return r.readFeed(ctx, j, request) })
}

func (r *Reader) readFeed(ctx context.Context, j *registry.Job, request FeedRequest) (*FeedPage, error) {
	scope := "feed " + request.Output
	choice, err := chooseItems(j, request)
	if err != nil {
		return nil, err
	}
	seal, err := r.sealFor(ctx, request.Tenant)
	if err != nil {
		return nil, err
	}
	if request.Newest {
		return r.readNewest(ctx, j, request, choice, seal)
	}
	start, err := r.feedStart(ctx, j, request, scope, seal)
	if err != nil {
		return nil, err
	}
	scan := feedScan{feedChoice: choice, limit: request.Limit, minBytes: minPageBytes, maxBytes: maxPageBytes, writtenAt: start.WrittenAt}
	scan.fromOldest = request.Cursor == "" && request.FromBatch == 0
	scan.rest = store.FeedRange{Job: j.ID, Feed: request.Output, FromBatch: start.BatchID, Offset: start.Offset, ToBatch: math.MaxInt64}
	deadline := time.NewTimer(request.Timeout)
	defer deadline.Stop()
	for waiting := true; waiting; {
		known := j.Log.Progress.Committed() // taken first, so that no commit falls between the scan and the wait
		err := r.answer(ctx, j, func(reserved *memory.Reservation) (int, error) {
			try := scan
			if err := try.run(ctx, r.store, reserved); err != nil {
				return 0, err
			}
			scan = try
			return scan.bytes, nil
		})
		if err != nil {
			return nil, err
		}
		if len(scan.items) > 0 {
			break
		}
		waiting, err = j.AwaitChange(ctx, known, deadline.C)
		if err != nil {
			return nil, err
		}
	}
	if request.Output == engine.DeadLetterFeed {
		if err := r.markRetried(ctx, j.ID, scan.items); err != nil {
			return nil, err
		}
	}
	if err := r.anchor(ctx, j, &scan); err != nil {
		return nil, err
	}
	cursorAt := func(batchID store.BatchID, offset, writtenAt int64) string {
		return seal.closeUnlinkable(encodeCursor(j, cursor{Scope: scope, BatchID: batchID, Offset: offset, WrittenAt: writtenAt}))
	}
	return &FeedPage{scan.items, cursorAt(scan.rest.FromBatch, scan.rest.Offset, scan.writtenAt), cursorAt}, nil
}

func (r *Reader) feedStart(ctx context.Context, j *registry.Job, request FeedRequest, scope string, seal *seal) (cursor, error) {
	switch {
	case request.Cursor != "":
		opened, err := seal.open(request.Cursor)
		if err != nil {
			return cursor{}, err
		}
		return decodeCursor(j, opened, scope)
	case request.FromBatch == FromNext:
		stored, err := r.store.Job(ctx, j.Name)
		return cursor{BatchID: stored.Committed + 1}, err
	default:
		return cursor{BatchID: request.FromBatch}, nil
	}
}

// anchor moves a scan that stands at the start of a batch back to the end of the last earlier tuple. That is the same
// place, and one that a later read can check. A batch that is still far off stays as it was asked for.
func (r *Reader) anchor(ctx context.Context, j *registry.Job, s *feedScan) error {
	if s.rest.Offset > 0 || s.rest.FromBatch == 0 {
		return nil
	}
	stored, err := r.store.Job(ctx, j.Name)
	if err != nil || s.rest.FromBatch > stored.Committed+1 {
		return err
	}
	end, writtenAt, err := r.store.FeedEnd(ctx, j.ID, s.rest.Feed, s.rest.FromBatch)
	s.rest.FromBatch, s.rest.Offset = end.BatchID, end.Offset
	if writtenAt != nil {
		s.writtenAt = writtenAt.UnixMicro()
	}
	return err
}
