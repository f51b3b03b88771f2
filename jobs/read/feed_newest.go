package read

import (
	"context"
	"math"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// readNewest returns a page of a feed from its end backwards. The feed ends where retention has removed the rest.
func (r *Reader) readNewest(ctx context.Context, j *registry.Job, request FeedRequest, choice feedChoice, seal *seal) (*FeedPage, error) {
	scope := "newest of feed " + request.Output
	start := cursor{BatchID: math.MaxInt64}
	if request.Cursor != "" {
		var err error
		if start, err = r.feedStart(ctx, j, request, scope, seal); err != nil {
			return nil, err
		}
	}
	var scan backwardScan
	err := r.answer(ctx, j, func(reserved *memory.Reservation) (int, error) {
		scan = backwardScan{
			feedScan: feedScan{feedChoice: choice, limit: request.Limit, minBytes: minPageBytes, maxBytes: maxPageBytes},
			before:   store.FeedPosition{BatchID: start.BatchID, Offset: start.Offset},
		}
		err := scan.run(ctx, r.store, j.ID, request.Output, reserved)
		return scan.bytes, err
	})
	if err == nil && request.Output == engine.DeadLetterFeed {
		err = r.markRetried(ctx, j.ID, scan.items)
	}
	if err != nil {
		return nil, err
	}
	next := cursor{Scope: scope, BatchID: scan.before.BatchID, Offset: scan.before.Offset}
	return &FeedPage{Items: scan.items, Cursor: seal.closeUnlinkable(encodeCursor(j, next))}, nil
}

// backwardScan gathers a feed's items as a feedScan does, but newest first.
type backwardScan struct {
	feedScan
	// before is the end of the part that has not been looked at.
	before store.FeedPosition
}

// run goes on until the scan is full or has passed the oldest item.
func (s *backwardScan) run(ctx context.Context, db *store.Store, job store.JobID, feed string, reserved *memory.Reservation) error {
	for !s.full() {
		chunks, err := db.ReadFeedBackwards(ctx, job, feed, s.before, s.wanted())
		if err != nil {
			return err
		}
		if len(chunks) == 0 {
			s.before = store.FeedPosition{}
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

func (s *backwardScan) add(chunk store.Chunk, reserved *memory.Reservation) error {
	take, err := s.open(chunk, reserved)
	if err != nil {
		return err
	}
	if chunk.BatchID < s.before.BatchID || chunk.Stop < s.before.Offset {
		s.before = store.FeedPosition{BatchID: chunk.BatchID, Offset: chunk.Stop}
	}
	for s.before.Offset > chunk.Start && !s.full() {
		s.before.Offset--
		if err := take(s.before.Offset); err != nil {
			return err
		}
	}
	return nil
}
