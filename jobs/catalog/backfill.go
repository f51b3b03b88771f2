package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// startBackfill has the new and changed views, and the states that the request names, computed beside the job. All else changes as
// in an update, once they are ready. c is the comparison for such an update.
func (u *updater) startBackfill(ctx context.Context, stored store.Job, c *layout.Comparison) error {
	rebuilt, unfilled := u.chooseRebuilt(c)
	c = layout.Compare(u.old.Layout, u.plan.Layout(), rebuilt...)
	backfill, finals, err := u.planBackfill(ctx, c, rebuilt)
	if err != nil {
		return err
	}
	marked := u.plan.Layout()
	registry.MarkBackfill(marked, backfill)
	if u.isUnderWay(stored, marked.Marked(layout.Computed)) {
		u.result.Action = ActionNone
		return nil
	}
	if err := u.checkReplayed(backfill, c); err != nil {
		return err
	}
	u.result, u.backfill = Update{Action: ActionRebuild, Kept: c.Kept, Added: c.Added, Rebuilt: c.ComputedItems()}, backfill
	losses, replaced := c.Dropped, c.Replaced
	for _, loss := range layout.CompareRebuilt(u.old.Layout, c.Next).Replaced {
		switch {
		case loss.Table.Role != layout.ViewRows:
		case slices.Contains(rebuilt, loss.Table.Name):
			replaced = append(replaced, loss)
		default:
			losses = append(losses, loss)
		}
	}
	dropped, err := u.measure(ctx, slices.Concat(losses, u.emptiedViews(backfill)))
	if err != nil {
		return err
	}
	err = u.storeBackfill(ctx, stored.Status, c, marked, slices.Concat(finals, unfilled, dropped))
	u.addReplaced(replaced)
	return err
}

// storeBackfill starts the backfill, unless it may not lose these items, or what it would lack of the log.
func (u *updater) storeBackfill(ctx context.Context, status store.Status, c *layout.Comparison, marked *layout.Layout, dropped []layout.Item) error {
	advice := "repeat it with ?discard=true to compute the views without that, or with ?rebuild=true to compute all from the retained log"
	if len(u.RebuildStates) > 0 {
		advice = "add ?discard=true to rebuild without that, or name in ?rebuild= each state that is to be computed from the retained log"
	}
	replayed := slices.DeleteFunc(slices.Clone(u.backfill.Sources), func(s *plan.Source) bool { return u.old.Plan.Source(s.Name) == nil })
	update := u.old.UpdateTo(u.plan, marked, status, u.old.MappingsTo(u.plan, c))
	update.DryRun, update.SkipsLog = u.DryRun, len(replayed) == 0
	logged, waiting := &logCheck{next: u.plan, rebuilds: true}, &logCheck{next: u.plan}
	update.Check = func(backlog store.Backlog) error {
		lost, err := u.lostInBackfill(ctx, logged, backlog, replayed)
		if err != nil {
			return err
		}
		// A job that runs will have run its waiting pushes by the switch.
		if !status.Runnable() {
			backlog.After = max(backlog.After, status.Committed)
			unread, err := waiting.lost(ctx, backlog)
			if err != nil {
				return err
			}
			lost = append(lost, unread...)
		}
		return u.recordLoss(ctx, backlog, slices.Concat(lost, dropped), advice)
	}
	if err := u.awaitDroppedSinks(ctx); err != nil {
		return err
	}
	return u.catalog.store.StartRebuild(ctx, update, u.Discard)
}

// emptiedViews lists the views that have read the tuples of a source to which the update gives a key. Its table starts empty.
func (u *updater) emptiedViews(backfill *plan.Backfill) (losses []layout.Loss) {
	for _, view := range u.old.Plan.Views {
		for _, input := range view.Inputs {
			source, rows := u.plan.Source(input.Name), u.old.Layout.Table(view.Name)
			if input.Kind != plan.Events || source == nil || source.State == nil || rows == nil || backfill.Computes(source.State) {
				continue
			}
			if slices.ContainsFunc(backfill.Views, func(next *plan.View) bool { return next.Name == view.Name }) {
				message := fmt.Sprintf("%s: its rows, because the source %q gets a key and starts with no rows", rows.Path, source.Name)
				losses = append(losses, layout.Loss{Item: layout.Item{Path: rows.Path, Message: message}, Table: rows})
			}
		}
	}
	return losses
}

// checkReplayed refuses a backfill whose views cannot be given the rows of a state that stays.
func (u *updater) checkReplayed(backfill *plan.Backfill, c *layout.Comparison) error {
	if state := backfill.Entangled; state != nil {
		return joberr.Errorf(joberr.ErrConflict, "the views to compute read %q, and also a stream that looks up a view of it, so they cannot be "+
			"computed on their own; add ?rebuild=true to compute all from the retained log", state.Name)
	}
	if i := slices.IndexFunc(backfill.Replayed, widensKeyIn(c)); i >= 0 {
		return joberr.Errorf(joberr.ErrConflict, "the views to compute need the rows of %q from the log, and its key is widened, "+
			"so those cannot be compared with its table; add ?rebuild=%[1]s to compute that too", backfill.Replayed[i].Name)
	}
	return nil
}

func widensKeyIn(c *layout.Comparison) func(*plan.State) bool {
	return func(state *plan.State) bool { return c.Mappings[state.Index].WidensKey() }
}

func hasFinalRows(state *plan.State) bool { return state.IsOfSource() && state.TTL > 0 }

// backfillOf plans the computing of these tables. A rebuild of states runs the log anyway, so it also replays what is entangled.
func (u *updater) backfillOf(names []string, replaysFinal bool) *plan.Backfill {
	var entangled []*plan.State
	for {
		b := u.plan.Backfill(names, func(state *plan.State) bool {
			return replaysFinal && hasFinalRows(state) || slices.Contains(entangled, state)
		})
		if b.Entangled == nil || len(u.RebuildStates) == 0 {
			return b
		}
		entangled = append(entangled, b.Entangled)
	}
}

// planBackfill decides where the views get the rows of a keyed source with final_after. Its table will do until a row
// has left it, which may happen at any time, so the log is preferred if that is whole and would give the same rows.
// It also returns what the views would lack.
func (u *updater) planBackfill(ctx context.Context, c *layout.Comparison, rebuilt []string) (_ *plan.Backfill, lost []layout.Item, err error) {
	names := slices.Clone(rebuilt)
	for _, t := range c.Computed {
		names = append(names, t.Name)
	}
	copying, replaying := u.backfillOf(names, false), u.backfillOf(names, true)
	if err := u.checkCopied(copying, c); err != nil {
		return nil, nil, err
	}
	lacking, err := u.old.FindLostRows(ctx, copying)
	if err != nil {
		return nil, nil, err
	}
	changed, err := u.findChangedFinalAfter(ctx, replaying.Replayed)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case lacking == nil:
	case !slices.Contains(replaying.Replayed, lacking):
		lost = finalRows(lacking, "only a source with final_after gives a view those")
	case changed != nil:
		lost = finalRows(lacking, fmt.Sprintf("the log cannot tell which tuples were corrections, since the final_after of %q has changed", changed.Name))
	}
	isSwept, err := u.catalog.store.IsLogSwept(ctx, u.old.ID)
	if lacking == nil && (isSwept || changed != nil || slices.ContainsFunc(replaying.Replayed, widensKeyIn(c))) {
		return copying, nil, err
	}
	return replaying, lost, err
}

func finalRows(source *plan.State, why string) []layout.Item {
	path := "sources." + source.Name
	return []layout.Item{{Path: path, Message: path + ": the rows that have become final, because " + why}}
}

// findChangedFinalAfter returns one of these keyed sources that has taken tuples under another final_after, or nil. A replay
// would take some of its corrections for new rows, or the other way round.
func (u *updater) findChangedFinalAfter(ctx context.Context, sources []*plan.State) (*plan.State, error) {
	for _, state := range sources {
		serving := u.old.Layout.Table(state.Name)
		if !hasFinalRows(state) || u.old.Plan.Source(state.Name) == nil {
			continue
		}
		if serving == nil || serving.TTL != state.TTL {
			return state, nil
		}
		definitions, err := u.catalog.store.DefinitionsAfter(ctx, u.old.ID, serving.RebuiltAt)
		if err != nil {
			return nil, err
		}
		for _, definition := range definitions {
			doc, err := parseEarlier(definition)
			if err != nil {
				return nil, err
			}
			for _, source := range doc.Sources {
				if source.Name.Text == state.Name && source.Value.TTL != state.TTL {
					return state, nil
				}
			}
		}
	}
	return nil, nil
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

// lostInBackfill is lostInRebuild for the sources whose tuples the backfill needs.
func (u *updater) lostInBackfill(ctx context.Context, logged *logCheck, backlog store.Backlog, replayed []*plan.Source) ([]layout.Item, error) {
	if len(replayed) == 0 {
		return nil, nil
	}
	swept, err := backlog.EarlierSources(ctx)
	if err != nil {
		return nil, err
	}
	// If tuples are gone and no source is known to have had them, they may be any source's.
	isCutShort := len(swept) == 0 || slices.ContainsFunc(replayed, func(s *plan.Source) bool { return slices.Contains(swept, s.Name) })
	lost, err := u.lostInRebuild(ctx, logged, backlog)
	return slices.DeleteFunc(lost, func(item layout.Item) bool {
		if item.Path == retainPath {
			return !isCutShort
		}
		return !slices.ContainsFunc(replayed, func(s *plan.Source) bool { return item.Path == "sources."+s.Name })
	}), err
}
