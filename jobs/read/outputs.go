package read

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Outputs returns the tuples that some committed batches added to the named outputs. No slice in added is nil.
//
// An output is incomplete if its tuples pass Config.MaxReturnBytes, are no longer retained, or got no memory in time.
// None of these is an error, since the push that asks has been stored, and its client can page through the feed.
func (r *Reader) Outputs(ctx context.Context, j *registry.Job, firstID, lastID store.BatchID, names []string) (added map[string][]json.RawMessage, incomplete []string, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	most := int(r.config.MaxReturnBytes)
	err = r.answer(ctx, j, func(reserved *memory.Reservation) (bytes int, err error) {
		added, incomplete = map[string][]json.RawMessage{}, nil
		for _, name := range names {
			scan := feedScan{limit: math.MaxInt, minBytes: most, maxBytes: most, bytes: bytes}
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
