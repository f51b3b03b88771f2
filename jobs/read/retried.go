package read

import (
	"context"

	"github.com/tine-stream/tine/store"
)

// markRetried sets Retried in a page of dead letters.
func (r *Reader) markRetried(ctx context.Context, job store.JobID, items []FeedItem) error {
	places := make([]store.LetterPlace, len(items))
	for i, item := range items {
		places[i] = store.LetterPlace{BatchID: item.BatchID, Offset: item.offset}
	}
	retried, err := r.store.Retried(ctx, job, places)
	for i := range items {
		items[i].Retried = retried.Has(places[i])
	}
	return err
}
