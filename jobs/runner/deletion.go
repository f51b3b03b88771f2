package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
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
	hasFinalRows := chosen.State.Progress != nil && chosen.State.TTL > 0
	chosen.Selection.Whole = hasFinalRows || len(o.job.Plan.Views) > 0
	deletion := &store.RowDeletion{From: chosen.Selection, Choose: func(found *column.StateRows) column.Selection {
		rows := found.Rows()
		if rows.Sel, _ = chosen.Match(found, next); hasFinalRows {
			return withoutFinalRows(rows, next)
		}
		return rows.Sel
	}}
	tx := &transaction{owner: o, to: next}
	defer tx.close()
	var batch *engine.Batch
	if len(o.job.Plan.Views) > 0 {
		batch, _ = o.cut(e, e.FirstID)
		batch.Transaction, batch.FanOutLimit = tx, unlimitedFanOut
	}
	if err := o.runRemovals(ctx, e, batch, tx, []removal{{state: chosen.State, RowDeletion: deletion}}); err != nil {
		return err
	}
	if err := o.commitInPieces(ctx, tx, nil); err != nil {
		return err
	}
	o.engine.Forget(chosen.State)
	return nil
}

// withoutFinalRows leaves out the rows of a keyed source that can no longer be corrected, and that only wait for a sweep.
func withoutFinalRows(rows column.Rows, at store.Position) column.Selection {
	expiries := rows.Cols[len(rows.Cols)-1].Ints
	return slices.DeleteFunc(slices.Clone(rows.Sel), func(row int32) bool { return expiries[row] <= at.AcceptedAt.UnixMicro() })
}

// unlimitedFanOut is for a batch whose work depends on what is stored, and that no user could split.
const unlimitedFanOut = math.MaxInt64 / 2

// removal takes rows out of a state's table.
type removal struct {
	state *plan.State
	*store.RowDeletion
	// withdrawn, unless nil, says which of the removed rows leave the views too.
	withdrawn func(column.Rows) column.Selection
}

// runRemovals removes rows in the transaction, and makes the entry the last processed batch. Each slice has a timeout of its
// own, so there may be any number of rows. The batch withdraws each slice from the views. It may be nil if there are none.
func (o *owner) runRemovals(ctx context.Context, e *log.Entry, batch *engine.Batch, tx *transaction, removals []removal) error {
	amendments := func(yield func(engine.Amendment, error) bool) {
		for _, r := range removals {
			for more := true; more; {
				removed := engine.Amendment{State: r.state, IsRemoval: true}
				err := tx.use(ctx, 0, func(ctx context.Context) (err error) {
					removed.Rows, more, err = tx.commit.DeleteSlice(ctx, r.RowDeletion)
					return err
				})
				if r.withdrawn != nil && len(removed.Rows.Sel) > 0 {
					removed.Rows.Sel = r.withdrawn(removed.Rows)
				}
				isNews := len(removed.Rows.Sel) > 0 && !o.job.Backfill.Copies(r.state)
				if (err != nil || isNews) && !yield(removed, err) {
					return
				}
			}
		}
	}
	if len(o.job.Plan.Views) > 0 {
		batch.Amendments = amendments
		return o.runAndAdvance(ctx, e, batch, tx.to)
	}
	for _, err := range amendments {
		if err != nil {
			return err
		}
	}
	if batch != nil {
		return o.runAndAdvance(ctx, e, batch, tx.to)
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
