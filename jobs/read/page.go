package read

import (
	"context"
	"errors"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// page is the first rows of a selection: as many as its limit and its memory allow.
type page struct {
	limit    int
	reserved *memory.Reservation

	at   store.Position
	rows *column.StateRows
	// hasMore says that the selection has a row after these. There is then at least one of them.
	hasMore bool
}

func (p *page) size() int { return sizeOf(p.rows) }

// outcome returns what withMemory wants to know of a try at filling the page.
func (p *page) outcome(err error) (bytes int, _ error) {
	if err != nil {
		p.rows = nil
		return 0, err
	}
	return p.size(), nil
}

func sizeOf(rows *column.StateRows) int { return rows.Size() + rows.Keys.Size() }

func appendRows(dst, src *column.StateRows, chosen column.Selection) {
	dst.Append(column.Rows{Cols: src.Cols, Len: src.Len, Sel: chosen})
	dst.Keys.AppendRows(src.Keys, chosen)
}

func (p *page) toRows(j *registry.Job, s store.Selection, failing *store.Failing) *Rows {
	shown := s.Table.ShownPositions()
	rows := &Rows{
		Head:  Head{BatchID: p.at.BatchID, Schema: column.Pick(s.Table.Columns, shown), Gaps: failing.Total()},
		Table: &column.Table{Cols: column.Pick(p.rows.Cols, shown), Len: p.rows.Len},
		at:    p.at,
	}
	if p.hasMore {
		rows.Cursor = stateCursor(j, s, p.rows, p.rows.Len-1)
	}
	return rows
}

// fillPage reads a small page in one round trip, and streams any other until it is full.
func (r *Reader) fillPage(ctx context.Context, j *registry.Job, p *page, chosen *filter.Matcher, asOf *store.BatchID) (err error) {
	if chosen.Where == nil {
		chosen.Selection.Limit = p.limit + 1 // One more row than the page holds tells whether it is the last.
	}
	if chosen.Where == nil && asOf == nil && chosen.Selection.IsOneStatement() {
		p.rows, p.at, err = r.store.Page(ctx, chosen.Selection, chosen.Selection.Limit, store.FetchBytes)
		if err == nil {
			p.hasMore = p.rows.Len > p.limit
			p.rows.Table = *p.rows.Slice(0, min(p.rows.Len, p.limit))
			return require(p.reserved, p.size())
		}
		if !errors.Is(err, store.ErrTooLarge) {
			return err
		}
	}
	p.rows = column.NewStateRows(chosen.State.Fields())
	return r.store.Snapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) (err error) {
		p.at, err = chosen.Resolve(ctx, snapshot, asOf)
		if err != nil {
			return err
		}
		return snapshot.Stream(ctx, chosen.Selection, func(rows *column.StateRows) (bool, error) {
			matching, err := chosen.MatchAll(ctx, rows, p.at)
			if err == nil {
				err = p.add(rows, matching)
			}
			return !p.hasMore, err
		})
	})
}

// add appends the matching rows of one fetch, or sets hasMore if the page has no room for them.
func (p *page) add(rows *column.StateRows, matching column.Selection) error {
	if len(matching) == 0 {
		return nil
	}
	room := p.limit - p.rows.Len
	if atMost := p.size() + sizeOf(rows); p.size() >= minPageBytes && (atMost > maxPageBytes || !p.reserved.TryGrowWithinShare(int64(atMost))) {
		room = 0
	}
	p.hasMore = len(matching) > room
	appendRows(p.rows, rows, matching[:min(len(matching), room)])
	return require(p.reserved, p.size())
}
