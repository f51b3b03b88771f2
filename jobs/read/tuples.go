package read

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// lookAhead is how long a full page of tuples looks for one more, so that it can say if it is the last.
const lookAhead = time.Second

// TuplesRequest asks for some of the tuples that a source has in the committed part of its job's log.
type TuplesRequest struct {
	Topology, Source string
	filter.Filter
	// FromBatch is the first batch to read, or 0 for the oldest retained. ToBatch, unless nil, is the last.
	FromBatch store.BatchID
	ToBatch   *store.BatchID
	// FromTime and ToTime, unless nil, choose the batches that were accepted at or after the one and before the other.
	// They are in microseconds since 1970.
	FromTime, ToTime *int64
	// Cursor overrides FromBatch.
	Cursor string
	// Limit is at least 1, but in an export 0 is none.
	Limit int
	// SearchTime is when a page ends with what it has found. The default is half of the time limit, so that no search is too
	// long to finish.
	SearchTime time.Duration
	// Flat asks for a column for each field, in place of one with the tuple as JSON.
	Flat bool
	Freshness
}

// TuplePage is tuples of a source, oldest first.
type TuplePage struct {
	// BatchID is the last batch that was committed.
	BatchID store.BatchID
	Gaps    []Gap
	// Schema and Items have a row for each tuple: see tupleItems.
	Schema column.Schema
	Items  *column.Table
	// Cursor leads to the next page, and is empty on the last. A page that took long to search has one even if it is empty.
	Cursor string
}

// ReadTuples returns a page of a source's tuples.
func (r *Reader) ReadTuples(ctx context.Context, request TuplesRequest) (*TuplePage, error) {
	return registry.WithJob(ctx, r.jobs, request.Topology, func(j *registry.Job) (*TuplePage, error) {
		search, err := r.newTupleSearch(ctx, j, request)
		if err != nil {
			return nil, err
		}
		var page *TuplePage
		err = r.answer(ctx, j, func(reserved *memory.Reservation) (int, error) {
			err := r.withTimeLimit(ctx, "reading a page", func(ctx context.Context) error {
				deadline := time.Now().Add(cmp.Or(request.SearchTime, r.config.Timeout/2))
				return r.store.Snapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) (err error) {
					page, err = search.readPage(ctx, snapshot, reserved, deadline)
					return err
				})
			})
			if err != nil {
				return 0, err
			}
			return page.Items.Size(), nil
		})
		return page, err
	})
}

func (q *tupleSearch) readPage(ctx context.Context, snapshot *store.Snapshot, reserved *memory.Reservation, deadline time.Time) (*TuplePage, error) {
	scan, err := q.open(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	p := &tuplePager{scan: scan, items: newTupleItems(q.source, scan.hasChanges, q.Flat), reserved: reserved}
	scan.deadline = deadline
	if err := scan.run(ctx, p); err != nil {
		return nil, err
	}
	page := &TuplePage{BatchID: snapshot.BatchID, Gaps: scan.gaps, Schema: p.items.schema, Items: p.items.table}
	if scan.stoppedAt != nil {
		page.Cursor = q.cursorAt(*scan.stoppedAt)
	}
	return page, nil
}

// tuplePager gathers a page.
type tuplePager struct {
	scan     *tupleScan
	items    *tupleItems
	reserved *memory.Reservation
	// decodedBytes is what the scan holds.
	decodedBytes int
}

func (p *tuplePager) hold(_ context.Context, bytes int) error {
	p.decodedBytes = bytes
	return require(p.reserved, p.items.table.Size()+bytes)
}

func (p *tuplePager) take(part *tuplePart, row int) (bool, error) {
	if p.items.table.Len == p.scan.Limit || !p.hasRoom() {
		return false, nil
	}
	if err := p.items.add(part, row); err != nil {
		return false, err
	}
	if p.items.table.Len == p.scan.Limit && time.Until(p.scan.deadline) > lookAhead {
		p.scan.deadline = time.Now().Add(lookAhead)
	}
	return true, require(p.reserved, p.items.table.Size()+p.decodedBytes)
}

func (p *tuplePager) hasRoom() bool {
	const step = 256 << 10 // The pool's lock is not taken for each tuple.
	size := p.items.table.Size()
	wanted := int64((size+p.decodedBytes)/step+2) * step
	return size < minPageBytes || size < maxPageBytes && p.reserved.TryGrowWithinShare(wanted)
}

func (*tuplePager) rest() error { return nil }

// ExportTuples gives each exporter in turn the same chosen tuples, from one snapshot. It tells of their gaps first.
// It lasts as long as the exporters take, and the time limit applies to a where on each few thousand tuples.
func (r *Reader) ExportTuples(ctx context.Context, request TuplesRequest, tell func([]Gap), exporters ...Exporter) error {
	_, err := registry.WithJob(ctx, r.jobs, request.Topology, func(j *registry.Job) (struct{}, error) {
		search, err := r.newTupleSearch(ctx, j, request)
		if err != nil {
			return struct{}{}, err
		}
		e := &tupleExport{reader: r, reserved: r.config.Memory.Open(j.Name)}
		defer e.reserved.Release()
		err = r.store.LongSnapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) error {
			return e.run(ctx, search, snapshot, tell, exporters)
		})
		if e.head != nil && errors.Is(err, store.ErrNoJob) {
			// ErrNoJob would start the export again, on whichever job has the name now.
			err = joberr.Errorf(joberr.ErrConflict, "the topology was deleted during the export")
		}
		return struct{}{}, err
	})
	return err
}

// tupleExport is one that is under way.
type tupleExport struct {
	reader   *Reader
	reserved memory.Reservation
	// head is nil until the export has been found possible.
	head *Head

	// These are for one exporter, which is started only at the first rest, so that most failures come before any answer.
	to        Exporter
	isStarted bool
	items     *tupleItems
	left      int
}

func (e *tupleExport) run(ctx context.Context, search *tupleSearch, snapshot *store.Snapshot, tell func([]Gap), exporters []Exporter) error {
	opened, err := search.open(ctx, snapshot)
	if err == nil {
		err = opened.findAllGaps(ctx)
	}
	if err != nil {
		return err
	}
	tell(opened.gaps)
	e.items = newTupleItems(search.source, opened.hasChanges, search.Flat)
	e.head = &Head{BatchID: snapshot.BatchID, Schema: e.items.schema}
	for _, e.to = range exporters {
		e.isStarted, e.left = false, cmp.Or(search.Limit, math.MaxInt)
		scan := *opened
		if err := scan.run(ctx, e); err != nil && !errors.Is(err, errLimitReached) {
			return err
		}
		if err := e.rest(); err != nil {
			return err
		}
	}
	return nil
}

var errLimitReached = errors.New("the export has all the tuples that were asked for")

// hold may wait for memory while the export has its connection, which only exports share.
func (e *tupleExport) hold(ctx context.Context, bytes int) error {
	return e.reader.withMemory(ctx, &e.reserved, func() (int, error) { return bytes, require(&e.reserved, bytes) })
}

func (e *tupleExport) take(part *tuplePart, row int) (bool, error) {
	const writeBytes = 256 << 10
	if e.items.table.Size() >= writeBytes || e.items.table.Len > 0 && !e.items.fits(part) {
		if err := e.rest(); err != nil {
			return false, err
		}
	}
	err := e.items.add(part, row)
	if e.left--; e.left == 0 && err == nil {
		err = errLimitReached
	}
	return true, err
}

func (e *tupleExport) rest() error {
	if !e.isStarted {
		e.isStarted = true
		if err := e.to.Start(*e.head); err != nil {
			return err
		}
	} else if e.items.table.Len == 0 {
		return nil
	}
	defer e.items.table.Reset()
	return e.to.Write(e.items.table.Rows())
}
