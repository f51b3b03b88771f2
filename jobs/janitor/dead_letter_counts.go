package janitor

import (
	"context"
	"errors"
	"math"

	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// countOldDeadLetters adds to their jobs' counts the dead letters that were written before jobs kept counts.
func (n *janitor) countOldDeadLetters(ctx context.Context) error {
	ranges, err := n.Store.Uncounted(ctx)
	for _, r := range ranges {
		err = errors.Join(err, n.countDeadLetters(ctx, r))
	}
	return err
}

func (n *janitor) countDeadLetters(ctx context.Context, r store.FeedRange) error {
	for {
		read, err := n.Store.ReadFeed(ctx, r, math.MaxInt)
		if err != nil {
			return err
		}
		if len(read.Chunks) == 0 {
			return n.Store.AddUncounted(ctx, r, store.FeedPosition{}, nil)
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
		if err := n.Store.AddUncounted(ctx, r, store.FeedPosition{BatchID: last.BatchID, Offset: last.Stop}, counts); err != nil {
			return err
		}
		r.FromBatch, r.Offset = last.BatchID, last.Stop
	}
}
