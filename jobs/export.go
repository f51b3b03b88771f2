package jobs

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// An Exporter takes a state's rows in pieces.
type Exporter interface {
	// Start is called once, before any rows, with the batch that they are all as of.
	Start(batchID int64, fields column.Schema) error
	// Write may keep nothing of the rows.
	Write(rows column.Rows) error
}

// ExportState gives each exporter in turn the same chosen rows, from one snapshot: all of them if the request's Limit is 0.
// It lasts as long as the exporters take. The time limit applies to the filtering of each piece.
func (m *Manager) ExportState(ctx context.Context, request StateRequest, exporters ...Exporter) error {
	_, err := registry.WithJob(ctx, m.jobs, request.Topology, func(j *registry.Job) (*export, error) {
		if request.Rollup != nil {
			return nil, m.exportRollup(ctx, j, request, exporters)
		}
		chosen, err := m.choose(ctx, j, request)
		if err != nil {
			return nil, err
		}
		started := false
		err = m.store.LongSnapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) error {
			at, err := chosen.Resolve(ctx, snapshot, request.AsOf)
			for i := 0; i < len(exporters) && err == nil; i++ {
				e := &export{manager: m, job: j, chosen: chosen, to: exporters[i], left: cmp.Or(request.Limit, math.MaxInt)}
				err = snapshot.Stream(ctx, chosen.Selection, func(rows *column.StateRows) (bool, error) {
					err := e.add(ctx, rows, at)
					started = started || e.started
					return e.left > 0, err
				})
			}
			return err
		})
		if started && errors.Is(err, store.ErrNoJob) {
			// ErrNoJob would start the export again, on whichever job has the name now.
			return nil, joberr.Errorf(joberr.ErrConflict, "the topology was deleted during the export")
		}
		return nil, err
	})
	return err
}

func (m *Manager) exportRollup(ctx context.Context, j *registry.Job, request StateRequest, exporters []Exporter) error {
	rows, err := m.rolledUp(ctx, j, request)
	if err != nil {
		return err
	}
	for _, to := range exporters {
		if err := to.Start(rows.BatchID, rows.Schema); err != nil {
			return err
		}
		if err := to.Write(rows.Table.Rows()); err != nil {
			return err
		}
	}
	return nil
}

// export is one that is under way.
type export struct {
	manager *Manager
	job     *registry.Job
	chosen  *filter.Matcher
	to      Exporter
	left    int
	started bool
}

// add starts the exporter only when the first piece has been filtered, so that most failures come before any answer.
func (e *export) add(ctx context.Context, rows *column.StateRows, at store.Position) error {
	var matching column.Selection
	err := e.manager.bounded(ctx, e.job, "where", func(ctx context.Context) (err error) {
		matching, err = e.chosen.MatchAll(ctx, rows, at)
		return err
	})
	if err == nil && !e.started {
		e.started = true
		err = e.to.Start(at.BatchID, e.chosen.State.Fields())
	}
	if err != nil {
		return err
	}
	matching = matching[:min(len(matching), e.left)]
	e.left -= len(matching)
	return e.to.Write(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: matching})
}
