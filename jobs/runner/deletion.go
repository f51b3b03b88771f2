package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// deleteRows runs a deletion as a commit of its own. All before it is committed, so the table is the whole truth.
func (o *owner) deleteRows(ctx context.Context, e *log.Entry) error {
	next := e.PositionAfter(o.processed, 0)
	chosen, err := o.loggedMatcher(e.Deletion)
	if err != nil {
		return errorInBatch(next.BatchID, fmt.Errorf("batch %d, a deletion: %w", next.BatchID, err))
	}
	chosen.Selection.Expired = true // What the clock has hidden from readers is not gone for the log yet.
	choose := func(rows *column.StateRows) column.Selection {
		matching, _ := chosen.Match(rows, next)
		return matching
	}
	if chosen.State.Progress != nil && chosen.State.TTL > 0 {
		chosen.Selection.Whole, choose = true, withoutFinalRows(choose, next)
	}
	tx := &transaction{owner: o, to: next}
	defer tx.close()
	if err := o.removeRows(ctx, e, tx, chosen, choose); err != nil {
		return err
	}
	if err := o.commitInPieces(ctx, tx, nil); err != nil {
		return err
	}
	o.engine.Forget(chosen.State)
	return nil
}

// rowChooser returns the rows to delete.
type rowChooser func(*column.StateRows) column.Selection

// withoutFinalRows leaves out the rows of a keyed source that can no longer be corrected, and that only wait for a sweep.
func withoutFinalRows(choose rowChooser, at store.Position) rowChooser {
	return func(rows *column.StateRows) column.Selection {
		expiries := rows.Cols[len(rows.Cols)-1].Ints
		return slices.DeleteFunc(slices.Clone(choose(rows)), func(row int32) bool { return expiries[row] <= at.AcceptedAt.UnixMicro() })
	}
}

// unlimitedFanOut is for a batch whose work depends on what is stored, and that no user could split.
const unlimitedFanOut = math.MaxInt64 / 2

// removeRows removes the rows in the transaction, and makes the deletion the last processed batch. Each slice has a timeout of
// its own, so a deletion may be of any size. If the job has views, a batch withdraws each slice from them.
func (o *owner) removeRows(ctx context.Context, e *log.Entry, tx *transaction, chosen *filter.Matcher, choose rowChooser) error {
	hasViews := len(o.job.Plan.Views) > 0
	deletion := &store.RowDeletion{From: chosen.Selection, Choose: choose}
	deletion.From.Whole = deletion.From.Whole || hasViews
	removals := func(yield func(engine.Amendment, error) bool) {
		for more := true; more; {
			removal := engine.Amendment{State: chosen.State, IsRemoval: true}
			err := tx.use(ctx, 0, func(ctx context.Context) (err error) {
				removal.Rows, more, err = tx.commit.DeleteSlice(ctx, deletion)
				return err
			})
			isNews := len(removal.Rows.Sel) > 0 && !o.job.Backfill.Copies(chosen.State)
			if (err != nil || isNews) && !yield(removal, err) {
				return
			}
		}
	}
	if hasViews {
		batch, next := o.cut(e, e.FirstID)
		batch.Transaction, batch.FanOutLimit, batch.Amendments = tx, unlimitedFanOut, removals
		return o.runAndAdvance(ctx, e, batch, next)
	}
	for _, err := range removals {
		if err != nil {
			return err
		}
	}
	o.processed = tx.to
	return nil
}

// loggedMatcher compiles a deletion from the log. It applies no limit, since the deletion passed those of its time.
func (o *owner) loggedMatcher(d log.Deletion) (*filter.Matcher, error) {
	return filter.Compile(o.job, d.State, filter.Filter{Equal: d.Equal, Where: d.Where}, topology.NoLimits.ExpressionDepth)
}

// isObsolete reports whether a deletion that an earlier version took is to be passed over, since it has no meaning now.
func (o *owner) isObsolete(d log.Deletion) bool {
	chosen, err := o.loggedMatcher(d)
	if err != nil {
		return errors.Is(err, joberr.ErrNotFound) || o.job.Discards || !o.job.Backfill.Writes(o.job.Plan.State(d.State))
	}
	return chosen.State.IsView() || !o.job.Backfill.Writes(chosen.State)
}
