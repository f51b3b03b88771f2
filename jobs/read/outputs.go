package read

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Outputs returns the tuples that some committed batches added to the named outputs: only a tenant's, unless that is empty. No slice in added is nil.
//
// An output is incomplete if its tuples pass Config.MaxReturnBytes, are no longer retained, or got no memory in time.
// None of these is an error, since the push that asks has been stored, and its client can page through the feed.
func (r *Reader) Outputs(ctx context.Context, j *registry.Job, firstID, lastID store.BatchID, names []string, tenant filter.Tenant) (added map[string][]json.RawMessage, incomplete []string, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	most := int(r.config.MaxReturnBytes)
	err = r.answer(ctx, j, func(reserved *memory.Reservation) (bytes int, err error) {
		added, incomplete = map[string][]json.RawMessage{}, nil
		for _, name := range names {
			scan := feedScan{feedChoice: feedChoice{tenant: tenant}, limit: math.MaxInt, minBytes: most, maxBytes: most, bytes: bytes}
			scan.rest = store.FeedRange{Job: j.ID, Feed: name, FromBatch: firstID, ToBatch: lastID}
			err := scan.run(ctx, r.store, reserved)
			if err != nil && !errors.Is(err, joberr.ErrGone) {
				added = nil
				return 0, err
			}
			if err != nil || scan.full() {
				incomplete = append(incomplete, name)
			}
			added[name], bytes = make([]json.RawMessage, len(scan.items)), scan.bytes
			for i, item := range scan.items {
				added[name][i] = item.Tuple
			}
		}
		return bytes, nil
	})
	if _, isBusy := errors.AsType[*busyError](err); !isBusy {
		return added, incomplete, err
	}
	added = map[string][]json.RawMessage{}
	for _, name := range names {
		added[name] = []json.RawMessage{}
	}
	return added, names, nil
}

// CountDeadLetters counts those that some committed batches added: only those that a tenant can see, unless that is empty.
func (r *Reader) CountDeadLetters(ctx context.Context, j *registry.Job, firstID, lastID store.BatchID, tenant filter.Tenant) (count int, err error) {
	if len(tenant) == 0 {
		return r.store.CountFeed(ctx, j.ID, engine.DeadLetterFeed, firstID, lastID)
	}
	choice, err := chooseItems(j, FeedRequest{Output: engine.DeadLetterFeed, Tenant: tenant})
	if err != nil {
		return 0, err
	}
	rest := store.FeedRange{Job: j.ID, Feed: engine.DeadLetterFeed, FromBatch: firstID, ToBatch: lastID}
	reserved := r.config.Memory.Open(j.Name)
	defer reserved.Release()
	for {
		var scan feedScan
		err := r.withMemory(ctx, &reserved, func() (int, error) {
			scan = feedScan{rest: rest, feedChoice: choice, limit: math.MaxInt, minBytes: minPageBytes, maxBytes: minPageBytes, fromOldest: true}
			return 0, scan.run(ctx, r.store, &reserved)
		})
		count, rest = count+len(scan.items), scan.rest
		if err != nil || !scan.full() {
			return count, err
		}
	}
}
