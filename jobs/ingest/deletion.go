package ingest

import (
	"context"

	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
)

// DeleteRequest chooses rows to remove from a state, by at least one of Equal and Where.
type DeleteRequest struct {
	Topology, State string
	// OfSource says that the client has named State as a source, which must then have a key.
	OfSource bool
	// Return is as for a push. Only the outputs of views get tuples from a deletion.
	Return []string
	filter.Filter
	WriteOptions
}

// DeleteRows appends a batch that removes the rows which match when its turn comes.
// A row on which Where fails is kept.
func (w *Writer) DeleteRows(ctx context.Context, request DeleteRequest) (*Receipt, error) {
	return registry.WithJob(ctx, w.jobs, request.Topology, func(j *registry.Job) (*Receipt, error) {
		if err := checkReturn(j, request.Return, nil); err != nil {
			return nil, err
		}
		if request.OfSource {
			if err := checkKeyed(j, request.State); err != nil {
				return nil, err
			}
		}
		chosen, err := filter.Compile(j, request.State, request.Filter, w.config.MaxWhereDepth)
		if err != nil {
			return nil, err
		}
		if chosen.State.IsView() {
			return nil, joberr.Errorf(joberr.ErrConflict, "%q is a view, whose rows follow from what it reads; delete rows there", request.State)
		}
		if chosen.State.Mirror != nil {
			return nil, registry.CheckPushable(j.Plan.Source(request.State))
		}
		if len(chosen.Selection.Bounds) == 0 && chosen.Where == nil {
			return nil, joberr.Errorf(joberr.ErrBadParameter, "say which rows to delete, by FIELD=VALUE or where; where=true deletes all")
		}
		e := &log.Entry{Kind: log.KindDelete, Deletion: log.Deletion{State: request.State, Equal: request.Equal, Where: request.Where}}
		receipt, err := w.append(j, e, idempotencyKey(request.IdempotencyKey, answer{}, e.Deletion.JSON(), "delete"), answer{})
		if err == nil && (request.Wait || len(request.Return) > 0) {
			w.awaitResults(ctx, j, receipt, request.Timeout, request.Return)
		}
		return receipt, err
	})
}

func checkKeyed(j *registry.Job, name string) error {
	source, err := j.Source(name)
	if err == nil && source.State == nil {
		return joberr.Wrap(joberr.ErrConflict, &registry.NoKeyError{Source: name})
	}
	return err
}
