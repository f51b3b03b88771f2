package catalog

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// startBackfill has the new and changed views computed beside the job. All else changes as in an update, once they are ready.
func (u *updater) startBackfill(ctx context.Context, status store.Status, c *layout.Comparison) error {
	u.result = Update{Action: ActionRebuild, Kept: c.Kept, Added: c.Added, Rebuilt: c.ComputedItems()}
	losses := c.Dropped
	for _, loss := range layout.CompareRebuilt(u.old.Layout, c.Next).Replaced {
		if loss.Table.Role == layout.ViewRows {
			losses = append(losses, loss)
		}
	}
	dropped, err := u.measure(ctx, losses)
	if err != nil {
		return err
	}
	backfill, err := u.planBackfill(ctx, c)
	if err != nil {
		return err
	}
	replayed := slices.DeleteFunc(slices.Clone(backfill.Sources), func(s *plan.Source) bool { return u.old.Plan.Source(s.Name) == nil })
	marked := u.plan.Layout()
	registry.MarkBackfill(marked, backfill)
	update := u.old.UpdateTo(u.plan, marked, status, u.old.MappingsTo(u.plan, c))
	update.DryRun, update.SkipsLog = u.DryRun, len(replayed) == 0
	logged := &logCheck{next: u.plan, rebuilds: true}
	update.Check = func(backlog store.Backlog) error {
		lost, err := u.lostInBackfill(ctx, logged, backlog, replayed)
		if err != nil {
			return err
		}
		return u.recordLoss(slices.Concat(lost, dropped), "repeat it with ?discard=true to compute the views without that")
	}
	return u.catalog.store.StartRebuild(ctx, update, u.Discard)
}

// planBackfill decides where the views get the rows of a keyed source with final_after. Its table will do until a row
// has left it, which may happen at any time, so the log is preferred for as long as that is whole.
func (u *updater) planBackfill(ctx context.Context, c *layout.Comparison) (*plan.Backfill, error) {
	var names []string
	for _, t := range c.Computed {
		names = append(names, t.Name)
	}
	copying, replaying := u.plan.Backfill(names, false), u.plan.Backfill(names, true)
	if err := u.checkCopied(copying, c); err != nil {
		return nil, err
	}
	lacking, err := u.old.FindLostRows(ctx, copying)
	if err != nil {
		return nil, err
	}
	if lacking != nil && !slices.Contains(replaying.Replayed, lacking) && !u.Discard {
		return nil, joberr.Errorf(joberr.ErrConflict, "rows of the source %q have become final, and only a source with final_after gives a view those; "+
			"keep that setting for now, or add ?discard=true to start the view from the rows that are left", lacking.Name)
	}
	isSwept, err := u.catalog.store.IsLogSwept(ctx, u.old.ID)
	if lacking == nil && isSwept {
		return copying, err
	}
	return replaying, err
}

// checkCopied refuses a view that reads a value which the same update adds, and which must be computed for each row.
func (u *updater) checkCopied(backfill *plan.Backfill, c *layout.Comparison) error {
	for _, view := range backfill.Views {
		for _, input := range view.Inputs {
			if !backfill.Copies(input.State) {
				continue
			}
			mapping := c.MappingOf(input.Name)
			for _, name := range input.Fields {
				if at := input.State.Fields().Find(name); mapping.From != nil && mapping.Columns[at] == layout.NoColumn && input.State.DependsOnKey(at) {
					return joberr.Errorf(joberr.ErrConflict, "the view %q reads the value %q, which this update adds to the state %q; "+
						"add the value first, and the view in a second update", view.Name, name, input.Name)
				}
			}
		}
	}
	return nil
}

// lostInBackfill is lostInRebuild for the sources whose tuples the views need. Of the others, only the pushes that the old
// version takes until the switch are at stake.
func (u *updater) lostInBackfill(ctx context.Context, logged *logCheck, backlog store.Backlog, replayed []*plan.Source) ([]layout.Item, error) {
	lost, err := u.lostInRebuild(ctx, logged, backlog)
	return slices.DeleteFunc(lost, func(item layout.Item) bool {
		if item.Path == retainPath {
			return len(replayed) == 0
		}
		for _, source := range u.old.Plan.Sources {
			if _, found := logged.incompatibility(source.Name, source.Fields); found && item.Path == "sources."+source.Name {
				return false
			}
		}
		return !slices.ContainsFunc(replayed, func(s *plan.Source) bool { return item.Path == "sources."+s.Name })
	}), err
}
