package jobs

import (
	"context"
	"fmt"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store"
)

// DeleteRequest chooses rows to remove from a state, by at least one of Equal and Where.
type DeleteRequest struct {
	Topology, State string
	Filter
	WriteOptions
}

// DeleteRows appends a batch that removes the rows which match when its turn comes.
// A row on which Where fails is kept.
func (m *Manager) DeleteRows(ctx context.Context, request DeleteRequest) (*Receipt, error) {
	return withJob(ctx, m, request.Topology, func(j *job) (*Receipt, error) {
		chosen, err := j.newMatcher(request.State, request.Filter)
		if err != nil {
			return nil, err
		}
		if len(chosen.selection.Equal) == 0 && chosen.where == nil {
			return nil, errorf(ErrBadParameter, "say which rows to delete, by FIELD=VALUE or where; where=true deletes all")
		}
		e := &entry{kind: deleteEntry, deletion: deletion{request.State, request.Equal, request.Where}}
		receipt, err := j.append(e, idempotencyKey(request.IdempotencyKey, answer{}, e.deletion.json(), "delete"), answer{})
		if err == nil && request.Wait {
			j.awaitResults(ctx, receipt, request.Timeout, nil)
		}
		return receipt, err
	})
}

// deleteRows runs a deletion as a commit of its own. All before it is committed, so the table is the whole truth.
func (o *owner) deleteRows(ctx context.Context, d deletion, next store.Position) error {
	chosen, err := o.loggedMatcher(d)
	if err != nil {
		return faultIn(next.BatchID, fmt.Errorf("batch %d, a deletion: %w", next.BatchID, err))
	}
	chosen.selection.Expired = true // What the clock has hidden from readers is not gone for the log yet.
	step := store.Advance{Claim: o.claim, From: o.committed.BatchID, To: next}
	err = o.timeouts.write(ctx, 0, func(ctx context.Context) error {
		return o.store.DeleteRows(ctx, step, chosen.selection, func(rows *column.StateRows) column.Selection {
			matching, _ := chosen.match(rows, next)
			return matching
		})
	})
	if err != nil {
		return err
	}
	o.engine.Forget(chosen.state)
	o.committed, o.taken, o.processed = next, next, next
	o.progress.commit(next.BatchID, o.lastDeadLetter)
	return nil
}
