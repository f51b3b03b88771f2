package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/retry"
	"github.com/tine-stream/tine/store"
)

// dropCounted takes out of the known failures those whose tuples some of the totals have all the same, as after a rebuild of
// only some states. If such a tuple fails again, this rebuild would take it out of a total, so the failure is new.
func (o *owner) dropCounted(ctx context.Context, known map[store.BatchID][]engine.DeadLetter) error {
	serving := o.job.Replaces
	if isUsable := serving.Unusable == nil; len(known) == 0 || !isUsable {
		return nil
	}
	replays, err := o.store.Replays(ctx, serving.ID, serving.Version)
	if err != nil || len(replays) == 0 || replays[len(replays)-1].Computed == nil {
		return err
	}
	resolver, err := retry.NewResolver(ctx, o.store, serving)
	if err != nil {
		return err
	}
	untouched := o.untouchedResults()
	for batchID, letters := range known {
		items, err := resolver.Resolve(ctx, letters)
		if err != nil {
			return err
		}
		known[batchID] = nil
		for i, letter := range letters {
			fed, _ := serving.Plan.StatesFedBy(letter.Step)
			isAtStake := func(name string) bool { return slices.Contains(fed, name) && !slices.Contains(untouched, name) }
			if strings.HasPrefix(letter.Step, "views.") || !slices.ContainsFunc(items[i].Letter.CountedIn, isAtStake) {
				known[batchID] = append(known[batchID], letter)
			}
		}
	}
	return nil
}

// withoutKnownRows leaves out the dead letters of the views that a backfill computes again as they are written. The serving
// version has made one for each failing row, but in another batch than a copy would, so they could not be told from new ones.
func (o *owner) withoutKnownRows(letters []engine.DeadLetter) []engine.DeadLetter {
	for _, view := range o.job.Plan.Views {
		if o.job.Backfill != nil && view.IsWrittenAsIn(o.job.Replaces.Plan) {
			letters = slices.DeleteFunc(letters, func(letter engine.DeadLetter) bool { return letter.Step == view.Path() })
		}
	}
	return letters
}
