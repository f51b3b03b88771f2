package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// DeleteRequest chooses rows to remove from a state, by at least one of Equal and Where.
type DeleteRequest struct {
	Topology, State string
	filter.Filter
	WriteOptions
}

// DeleteRows appends a batch that removes the rows which match when its turn comes.
// A row on which Where fails is kept.
func (m *Manager) DeleteRows(ctx context.Context, request DeleteRequest) (*Receipt, error) {
	return registry.WithJob(ctx, m.jobs, request.Topology, func(j *registry.Job) (*Receipt, error) {
		chosen, err := m.newMatcher(j, request.State, request.Filter)
		if err != nil {
			return nil, err
		}
		if len(chosen.Selection.Equal) == 0 && chosen.Where == nil {
			return nil, joberr.Errorf(joberr.ErrBadParameter, "say which rows to delete, by FIELD=VALUE or where; where=true deletes all")
		}
		e := &log.Entry{Kind: log.KindDelete, Deletion: log.Deletion{State: request.State, Equal: request.Equal, Where: request.Where}}
		receipt, err := m.append(j, e, idempotencyKey(request.IdempotencyKey, answer{}, e.Deletion.JSON(), "delete"), answer{})
		if err == nil && request.Wait {
			m.awaitResults(ctx, j, receipt, request.Timeout, nil)
		}
		return receipt, err
	})
}

// deleteRows runs a deletion as a commit of its own. All before it is committed, so the table is the whole truth.
func (o *owner) deleteRows(ctx context.Context, d log.Deletion, next store.Position) error {
	chosen, err := o.loggedMatcher(d)
	if err != nil {
		return faultIn(next.BatchID, fmt.Errorf("batch %d, a deletion: %w", next.BatchID, err))
	}
	chosen.Selection.Expired = true // What the clock has hidden from readers is not gone for the log yet.
	step := store.Advance{Claim: o.claim, From: o.committed.BatchID, To: next}
	err = o.timeouts.write(ctx, 0, func(ctx context.Context) error {
		return o.store.DeleteRows(ctx, step, chosen.Selection, func(rows *column.StateRows) column.Selection {
			matching, _ := chosen.Match(rows, next)
			return matching
		})
	})
	if err != nil {
		return err
	}
	o.engine.Forget(chosen.State)
	o.committed, o.taken, o.processed = next, next, next
	o.Log.Progress.Commit(next.BatchID, o.lastDeadLetter)
	return nil
}

// loggedMatcher is newMatcher for a deletion in the log, which was admitted under the limits of its time.
func (o *owner) loggedMatcher(d log.Deletion) (*filter.Matcher, error) {
	return filter.Compile(o.Job, d.State, filter.Filter{Equal: d.Equal, Where: d.Where}, topology.NoLimits.ExpressionDepth)
}

// outdates reports whether a deletion that an earlier version took is to be passed over, since it has no meaning now.
func (o *owner) outdates(d log.Deletion) bool {
	_, err := o.loggedMatcher(d)
	return errors.Is(err, joberr.ErrNotFound) || err != nil && o.Discards
}
