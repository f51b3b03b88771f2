package jobs

import (
	"context"
	"errors"
	"math"

	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// countOldDeadLetters adds to their jobs' counts the dead letters that were written before jobs kept counts.
func (m *Manager) countOldDeadLetters(ctx context.Context) error {
	ranges, err := m.store.Uncounted(ctx)
	for _, r := range ranges {
		err = errors.Join(err, m.countDeadLetters(ctx, r))
	}
	return err
}

func (m *Manager) countDeadLetters(ctx context.Context, r store.FeedRange) error {
	for {
		read, err := m.store.ReadFeed(ctx, r, math.MaxInt)
		if err != nil {
			return err
		}
		if len(read.Chunks) == 0 {
			return m.store.AddUncounted(ctx, r, store.Place{}, nil)
		}
		letters, err := log.DeadLettersByBatch(read.Chunks)
		if err != nil {
			return err
		}
		counts := map[string]int64{}
		for _, ofBatch := range letters {
			log.CountCodes(counts, ofBatch)
		}
		last := read.Chunks[len(read.Chunks)-1]
		if err := m.store.AddUncounted(ctx, r, store.Place{BatchID: last.BatchID, Offset: last.Stop}, counts); err != nil {
			return err
		}
		r.FromBatch, r.Offset = last.BatchID, last.Stop
	}
}
