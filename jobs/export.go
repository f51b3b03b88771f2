package jobs

import (
	"context"
	"errors"
	"math"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store"
)

// An Exporter takes a state's rows in pieces.
type Exporter interface {
	// Start is called once, before any rows, with the batch that they are all as of.
	Start(batchID int64, fields column.Schema) error
	// Write may keep nothing of the rows.
	Write(rows column.Rows) error
}

// ExportState gives an exporter the chosen rows from one snapshot: all of them if the request's Limit is 0.
// It lasts as long as the exporter takes. The time limit applies to the filtering of each piece.
func (m *Manager) ExportState(ctx context.Context, request StateRequest, to Exporter) error {
	_, err := withJob(ctx, m, request.Topology, func(j *job) (*export, error) {
		if request.Rollup != nil {
			return nil, j.exportRollup(ctx, request, to)
		}
		chosen, err := j.choose(ctx, request)
		if err != nil {
			return nil, err
		}
		e := &export{job: j, chosen: chosen, to: to, left: request.Limit}
		if e.left == 0 {
			e.left = math.MaxInt
		}
		err = j.store.LongSnapshot(ctx, j.id, j.generation, func(snapshot *store.Snapshot) error {
			at, err := chosen.resolve(ctx, snapshot, request.AsOf)
			if err != nil {
				return err
			}
			return snapshot.Stream(ctx, chosen.selection, func(rows *column.StateRows) (bool, error) {
				err := e.add(ctx, rows, at)
				return e.left > 0, err
			})
		})
		if e.started && errors.Is(err, store.ErrNoJob) {
			// ErrNoJob would start the export again, on whichever job has the name now.
			return nil, errorf(ErrConflict, "the topology was deleted during the export")
		}
		return e, err
	})
	return err
}

func (j *job) exportRollup(ctx context.Context, request StateRequest, to Exporter) error {
	rows, err := j.rolledUp(ctx, request)
	if err == nil {
		err = to.Start(rows.BatchID, rows.Schema)
	}
	if err != nil {
		return err
	}
	return to.Write(rows.Table.Rows())
}

// export is one that is under way.
type export struct {
	job     *job
	chosen  *matcher
	to      Exporter
	left    int
	started bool
}

// add starts the exporter only when the first piece has been filtered, so that most failures come before any answer.
func (e *export) add(ctx context.Context, rows *column.StateRows, at store.Position) error {
	var matching column.Selection
	err := e.job.bounded(ctx, "where", func(ctx context.Context) (err error) {
		matching, err = e.chosen.matchAll(ctx, rows, at)
		return err
	})
	if err == nil && !e.started {
		e.started = true
		err = e.to.Start(at.BatchID, e.chosen.state.Fields())
	}
	if err != nil {
		return err
	}
	matching = matching[:min(len(matching), e.left)]
	e.left -= len(matching)
	return e.to.Write(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: matching})
}
