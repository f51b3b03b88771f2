package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// deleteRows runs a deletion as a commit of its own. All before it is committed, so the table is the whole truth.
func (o *owner) deleteRows(ctx context.Context, d log.Deletion, next store.Position) error {
	chosen, err := o.loggedMatcher(d)
	if err != nil {
		return errorInBatch(next.BatchID, fmt.Errorf("batch %d, a deletion: %w", next.BatchID, err))
	}
	chosen.Selection.Expired = true // What the clock has hidden from readers is not gone for the log yet.
	advance := store.Advance{Claim: o.claim, From: o.committed.BatchID, To: next}
	err = o.timeouts.write(ctx, 0, func(ctx context.Context) error {
		return o.store.DeleteRows(ctx, advance, chosen.Selection, func(rows *column.StateRows) column.Selection {
			matching, _ := chosen.Match(rows, next)
			return matching
		})
	})
	if err != nil {
		return err
	}
	o.engine.Forget(chosen.State)
	o.committed, o.committing, o.processed = next, next, next
	o.job.Log.Progress.Commit(next.BatchID, o.lastDeadLetter)
	return nil
}

// loggedMatcher compiles a deletion from the log. It applies no limit, since the deletion passed those of its time.
func (o *owner) loggedMatcher(d log.Deletion) (*filter.Matcher, error) {
	return filter.Compile(o.job, d.State, filter.Filter{Equal: d.Equal, Where: d.Where}, topology.NoLimits.ExpressionDepth)
}

// isObsolete reports whether a deletion that an earlier version took is to be passed over, since it has no meaning now.
func (o *owner) isObsolete(d log.Deletion) bool {
	_, err := o.loggedMatcher(d)
	return errors.Is(err, joberr.ErrNotFound) || err != nil && o.job.Discards
}
