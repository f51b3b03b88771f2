package runner

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/retry"
	"github.com/tine-stream/tine/store"
)

// addRetried gives a retry's batch the tuples of its dead letters. All before it must be committed, since a rebuild reads
// its own failures back.
func (o *owner) addRetried(ctx context.Context, e *log.Entry, batch *engine.Batch) error {
	return o.timeouts.call(ctx, o.runner.config.MaxBatchTime, func(ctx context.Context) error {
		if o.retries == nil {
			resolver, err := retry.NewResolver(ctx, o.store, o.job)
			if err != nil {
				return err
			}
			o.retries = resolver
		}
		items, err := o.retries.Resolve(ctx, e.Retried)
		if err != nil {
			return err
		}
		o.retries.Fill(batch, items)
		return nil
	})
}

// computedResults names the states and views that a backfill or a partial rebuild computes. It is nil for any other job.
func (o *owner) computedResults() (names []string) {
	for _, t := range o.job.Layout.Tables {
		if o.job.Backfill != nil && t.Backfill == layout.Computed && !t.Internal {
			names = append(names, t.Name)
		}
	}
	return names
}

// untouchedResults names the others, which do not lack a tuple just because it fails in the backfill.
func (o *owner) untouchedResults() []string {
	computed := o.computedResults()
	if computed == nil {
		return nil
	}
	return slices.DeleteFunc(o.job.Plan.Results(), func(name string) bool { return slices.Contains(computed, name) })
}

// keepRetried returns those of a batch's known failures whose letters have been retried.
func (o *owner) keepRetried(ctx context.Context, known []engine.DeadLetter) ([]engine.DeadLetter, error) {
	placeOf := func(letter engine.DeadLetter) store.LetterPlace {
		return store.LetterPlace{BatchID: letter.ID.Batch, Offset: letter.ID.Offset}
	}
	var places []store.LetterPlace
	for _, letter := range known {
		places = append(places, placeOf(letter))
	}
	retried, err := o.store.Retried(ctx, o.job.ID, places)
	return slices.DeleteFunc(known, func(letter engine.DeadLetter) bool { return letter.ID.Rebuild != 0 || !retried.Has(placeOf(letter)) }), err
}
