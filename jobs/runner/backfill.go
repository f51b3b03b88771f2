package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// A backfill is a rebuild that computes only some views and states. It runs the log for what feeds them, and after each
// round gives the views what has changed in the serving version's states. Those changes belong to no batch of the log, so they
// run under the id of the batch that comes next, and their commit leaves the rebuild where it is.

// A commit of copied rows ends after so many, or after so long, which bounds what a restart has to do again.
const (
	rowsPerCopyCommit = 200_000
	timePerCopyCommit = 5 * time.Second
)

// stateCopy is a pass over one state.
type stateCopy struct {
	state *plan.State
	pass  *store.Copy
}

// copyStates brings a backfill's views up to date with the serving version's tables.
func (o *owner) copyStates(ctx context.Context) error {
	if o.job.Backfill == nil || len(o.job.Backfill.Copied) == 0 {
		return nil
	}
	return o.amendViews(ctx, o.job.Backfill.Copied, o.processed.AcceptedAt)
}

// switchTime returns the time of the batch that comes next, which is the switch's unless the job is halted before that.
func (o *owner) switchTime(ctx context.Context) (time.Time, error) {
	next, err := o.input.Seek(ctx, o.processed.BatchID+1, o.job.Log.Progress.Accepted())
	if err != nil || next == nil || next.AcceptedAt.Before(o.processed.AcceptedAt) {
		return o.processed.AcceptedAt, err
	}
	return next.AcceptedAt, nil
}

// finishViews is the last work of any rebuild that has views, and is done while the serving version stands still. It gives
// them the time of the switch, and their first rows if no batch has run.
func (o *owner) finishViews(ctx context.Context, now time.Time) error {
	if len(o.job.Plan.Views) == 0 {
		return nil
	}
	backfill := o.job.Backfill
	if backfill == nil {
		return o.amendViews(ctx, nil, now)
	}
	if err := o.amendViews(ctx, slices.Concat(backfill.Copied, backfill.Replayed), now); err != nil {
		return err
	}
	return o.refuseLostRows(ctx)
}

// amendViews makes a pass over each of these states, in at least one commit. All that has run must be committed.
func (o *owner) amendViews(ctx context.Context, states []*plan.State, now time.Time) error {
	copies, err := o.startCopies(ctx, states, now)
	for isFirst := true; err == nil && (isFirst || len(copies) > 0) && o.leaving.Err() == nil; isFirst = false {
		err = o.commitAmendments(ctx, &copies, now)
		if err == nil {
			store.Reach("backfill.committed")
		}
		o.trim()
	}
	for _, state := range states {
		o.engine.Forget(state)
	}
	return err
}

func (o *owner) startCopies(ctx context.Context, states []*plan.State, now time.Time) (copies []stateCopy, err error) {
	if len(states) == 0 {
		return nil, nil
	}
	compared := o.compareForBackfill()
	mappings := o.job.Replaces.MappingsTo(o.job.Plan, compared)
	for _, state := range states {
		mapping, columns := mappings[state.Index], compared.Mappings[state.Index].Columns
		pass := store.NewCopy(o.job.Tables[state.Index], mapping, columns, now)
		err := o.timeouts.call(ctx, 0, func(ctx context.Context) error { return o.store.SetInitialValues(ctx, pass, mapping, columns) })
		if err != nil {
			return nil, err
		}
		copies = append(copies, stateCopy{state, pass})
	}
	return copies, nil
}

// compareForBackfill finds what the switch keeps of the serving version's tables.
func (o *owner) compareForBackfill() *layout.Comparison {
	return layout.Compare(o.job.Replaces.Layout, o.job.Plan.Layout(), o.job.Layout.Marked(layout.Computed)...)
}

// commitAmendments goes on with the passes for a while, and removes those that are done.
func (o *owner) commitAmendments(ctx context.Context, copies *[]stateCopy, now time.Time) error {
	tx := &transaction{owner: o, to: o.processed}
	defer tx.close()
	batch := &engine.Batch{ID: o.processed.BatchID + 1, Now: now.UnixMicro(), FanOutLimit: unlimitedFanOut, Transaction: tx}
	batch.Amendments = func(yield func(engine.Amendment, error) bool) {
		for rows, start := 0, time.Now(); len(*copies) > 0 && rows < rowsPerCopyCommit && time.Since(start) < timePerCopyCommit; {
			current := (*copies)[0]
			var removed, added *column.StateRows
			err := tx.use(ctx, 0, func(ctx context.Context) (err error) {
				removed, added, err = tx.commit.CopySlice(ctx, current.pass)
				return err
			})
			if err == nil && removed.Len+added.Len > 0 {
				err = o.refuseDifference(current.state)
			}
			if err != nil {
				yield(engine.Amendment{}, err)
				return
			}
			if current.pass.Done() {
				*copies = (*copies)[1:]
			}
			rows += removed.Len + added.Len
			for _, changed := range []*column.StateRows{removed, added} {
				if changed.Len > 0 && !yield(engine.Amendment{State: current.state, Rows: changed.Rows(), IsRemoval: changed == removed}, nil) {
					return
				}
			}
		}
	}
	err := o.run(ctx, batch)
	if err == nil {
		store.Reach("backfill.copied")
		err = o.commitInPieces(ctx, tx, nil)
	}
	if _, inStep := errors.AsType[*engine.StepError](err); inStep || errors.Is(err, store.ErrRefused) || errors.Is(err, errReplayDiffers) {
		return o.stopRebuild(err)
	}
	return err
}

var errReplayDiffers = errors.New("the log gives it other rows than are served")

// refuseDifference is called when a pass has changed its copy. A replayed state is its own copy, and only a keyed source
// could go on from rows that it has not written.
func (o *owner) refuseDifference(state *plan.State) error {
	if o.job.Backfill.Copies(state) || state.IsOfSource() {
		return nil
	}
	return fmt.Errorf("a view that is rebuilt and looked up reads %q, and %w; rebuild that too", state.Name, errReplayDiffers)
}

// refuseLostRows stops a backfill if a keyed source that it copies has meanwhile lost a row that should stay in the views.
func (o *owner) refuseLostRows(ctx context.Context) error {
	if o.job.Discards {
		return nil
	}
	var lacking *plan.State
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		lacking, err = o.job.Replaces.FindLostRows(ctx, o.job.Backfill)
		return err
	})
	if err != nil || lacking == nil {
		return err
	}
	return o.stopRebuild(fmt.Errorf("rows of the source %q became final while its views were computed from its table; "+
		"repeat the update to take them from the log, or add ?discard=true to start the views from what is left", lacking.Name))
}

// errUnreadablePush stops a backfill whose switch would turn acknowledged tuples into dead letters.
var errUnreadablePush = errors.New("a push came during the switch that the new version cannot read")

// checkWaitingPushes returns the check of the pushes that the serving version takes behind the switch's batch, and leaves
// to the new one. It is nil if that can read them all, or may discard them.
func (o *owner) checkWaitingPushes(ctx context.Context) func(store.Backlog) error {
	isUnreadable := func(s *plan.Source) bool { return log.Incompatibility(s.Name, s.Node.Schema, o.job.Plan) != "" }
	if o.job.Discards || !slices.ContainsFunc(o.job.Replaces.Plan.Sources, isUnreadable) {
		return nil
	}
	return func(backlog store.Backlog) error {
		for after := backlog.After; ; {
			records, err := backlog.Read(ctx, after)
			if err != nil || len(records) == 0 {
				return err
			}
			for _, record := range records {
				if err := refuseUnreadable(record, backlog.After, o.job.Plan); err != nil {
					return err
				}
				after = record.LastID
			}
		}
	}
}

// refuseUnreadable returns errUnreadablePush if a plan cannot read the tuples that a record has after a batch.
func refuseUnreadable(record store.Record, after store.BatchID, p *plan.Plan) error {
	for e := range log.ParseRecord(record) {
		for _, tuples := range e.Logged {
			if why := tuples.Incompatibility(p); why != "" && e.LastID() > after && tuples.Table.Len > 0 {
				return fmt.Errorf("%w, because %s; change the source %q in an update of its own, or stop pushing to it and repeat this one",
					errUnreadablePush, why, tuples.Source)
			}
		}
	}
	return nil
}

// rejectedInBackfill keeps the dead letters of the sources that a backfill replays. The serving version has run the tuples
// of the others, so they are missing from no total.
func rejectedInBackfill(backfill *plan.Backfill, letters []engine.DeadLetter) []engine.DeadLetter {
	if backfill == nil {
		return letters
	}
	return slices.DeleteFunc(slices.Clone(letters), func(letter engine.DeadLetter) bool {
		return !slices.ContainsFunc(backfill.Sources, func(s *plan.Source) bool { return letter.Step == "sources."+s.Name })
	})
}

// forBackfill takes out of a batch the tuples that a backfill has no use for. Their sources stay named, since a push runs
// all that is connected to them, and may so close a window.
func forBackfill(j *registry.Job, batch *engine.Batch) {
	if j.Backfill == nil {
		return
	}
	batch.Sources = slices.Clone(batch.Sources)
	for i, source := range j.Plan.Sources {
		if i < len(batch.Sources) && batch.Sources[i] != nil && j.Backfill.Skips(source.Node) {
			batch.Sources[i] = batch.Sources[i].Slice(0, 0)
		}
	}
}
