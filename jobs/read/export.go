package read

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// An Exporter takes a state's rows, some at a time.
type Exporter interface {
	// Start is called once, before any rows.
	Start(Head) error
	// Write may keep nothing of the rows.
	Write(rows column.Rows) error
}

// ExportState gives each exporter in turn the same chosen rows, from one snapshot: all of them if the request's Limit is 0.
// It lasts as long as the exporters take. The time limit applies to each fetch's where, and to each page of a roll-up.
func (r *Reader) ExportState(ctx context.Context, request StateRequest, exporters ...Exporter) error {
	opened, _, err := r.openCursor(ctx, request)
	if err != nil {
		return err
	}
	_, err = registry.WithJob(ctx, r.jobs, request.Topology, func(j *registry.Job) (struct{}, error) {
		e := &export{reader: r, job: j, request: request, limit: cmp.Or(request.Limit, math.MaxInt), reserved: r.config.Memory.Open(j.Name)}
		defer e.reserved.Release()
		err := e.run(ctx, opened, exporters)
		if e.started && errors.Is(err, store.ErrNoJob) {
			// ErrNoJob would start the export again, on whichever job has the name now.
			err = joberr.Errorf(joberr.ErrConflict, "the topology was deleted during the export")
		}
		return struct{}{}, err
	})
	return err
}

// export is one that is under way.
type export struct {
	reader   *Reader
	job      *registry.Job
	request  StateRequest
	limit    int
	reserved memory.Reservation
	// rollup is nil unless the chosen rows are merged.
	chosen *filter.Matcher
	rollup *rollup

	snapshot *store.Snapshot
	at       store.Position
	// started is set once any exporter has been started.
	started bool
}

func (e *export) run(ctx context.Context, request StateRequest, exporters []Exporter) (err error) {
	write := e.writeRows
	if request.Rollup == nil {
		e.chosen, err = e.reader.chooseRows(ctx, e.job, request)
	} else {
		write = e.writeRollup
		e.rollup, err = e.reader.newRollup(ctx, e.job, request)
	}
	if err != nil {
		return err
	}
	if e.rollup != nil {
		e.chosen = e.rollup.chosen
	}
	return e.reader.store.LongSnapshot(ctx, e.job.ID, e.job.Generation, func(snapshot *store.Snapshot) (err error) {
		e.snapshot = snapshot
		e.at, err = e.chosen.Resolve(ctx, snapshot, request.AsOf)
		for i := 0; i < len(exporters) && err == nil; i++ {
			err = write(ctx, exporters[i])
		}
		return err
	})
}

// startOnce returns a function that starts an exporter the first time that it is called. That is done only when the
// first rows are ready, so that most failures come before any answer.
func (e *export) startOnce(to Exporter, t *store.Table) func() error {
	return sync.OnceValue(func() error {
		e.started = true
		head := Head{e.at.BatchID, t.ShownFields(), e.chosen.Selection.Failing.Total(), positionTag(e.job, e.request, e.at)}
		head.hideGapsFrom(e.request.Tenant)
		return to.Start(head)
	})
}

// writeRows holds one fetch at a time. It charges that without waiting, since --max-exports bounds them all.
func (e *export) writeRows(ctx context.Context, to Exporter) error {
	table := e.chosen.Selection.Table
	start, left := e.startOnce(to, table), e.limit
	return e.snapshot.Stream(ctx, e.chosen.Selection, func(rows *column.StateRows) (bool, error) {
		e.reserved.Set(int64(sizeOf(rows)))
		var matching column.Selection
		err := e.reader.withTimeLimit(ctx, "where", func(ctx context.Context) (err error) {
			matching, err = e.chosen.MatchAll(ctx, rows, e.at)
			return err
		})
		if err == nil {
			err = start()
		}
		if err != nil {
			return false, err
		}
		matching = matching[:min(len(matching), left)]
		left -= len(matching)
		return left > 0, to.Write(column.Rows{Cols: column.Pick(rows.Cols, table.ShownPositions()), Len: rows.Len, Sel: matching})
	})
}

// writeRollup writes page after page. It may wait for memory while it has its connection, which only exports share.
func (e *export) writeRollup(ctx context.Context, to Exporter) error {
	u, start := *e.rollup, e.startOnce(to, e.rollup.groups.Table)
	for left := e.limit; left > 0; {
		var p page
		err := e.reader.withMemory(ctx, &e.reserved, func() (int, error) {
			p = page{limit: left, reserved: &e.reserved, at: e.at}
			err := e.reader.withTimeLimit(ctx, "a roll-up", func(ctx context.Context) error { return u.fillPage(ctx, e.snapshot, &p) })
			return p.outcome(err)
		})
		if err == nil {
			err = start()
		}
		if err == nil {
			shown := p.rows.Rows()
			shown.Cols = column.Pick(shown.Cols, u.groups.Table.ShownPositions())
			err = to.Write(shown)
		}
		if err != nil || !p.hasMore {
			return err
		}
		left -= p.rows.Len
		u.groups.After = store.BookmarkOfLast(p.rows, u.groups.Order)
	}
	return nil
}
