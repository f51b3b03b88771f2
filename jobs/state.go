package jobs

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/store"
)

// Freshness makes a read wait until batch After is committed, and fail with ErrTimeout once Timeout has passed.
type Freshness struct {
	After   int64
	Timeout time.Duration
}

// StateRequest asks for a page of a state.
type StateRequest struct {
	Topology, State string
	Filter
	// OrderBy is a list such as "-count,word", or empty.
	OrderBy string
	// Limit is at least 1, but in an export 0 is none.
	Limit  int
	Cursor string
	Freshness
}

// Rows are tuples as of one committed batch. Table may have more columns than Schema, after those.
type Rows struct {
	BatchID int64
	Schema  column.Schema
	Table   *column.Table
	// Cursor leads to a state's next page, and is empty on the last.
	Cursor string
}

// ReadState returns a page of a state's rows.
func (m *Manager) ReadState(ctx context.Context, request StateRequest) (*Rows, error) {
	return withJob(ctx, m, request.Topology, func(j *job) (*Rows, error) { return j.readState(ctx, request) })
}

// choose checks a request, and waits until the state is as fresh as it asks.
func (j *job) choose(ctx context.Context, request StateRequest) (*matcher, error) {
	chosen, err := j.newMatcher(request.State, request.Filter)
	if err != nil {
		return nil, err
	}
	if chosen.selection.Order, err = parseOrder(request.OrderBy, chosen.state.Fields()); err != nil {
		return nil, err
	}
	if request.Cursor != "" {
		if chosen.selection.After, err = j.parseStateCursor(request.Cursor, chosen.selection); err != nil {
			return nil, err
		}
	}
	return chosen, j.await(ctx, request.After, request.Timeout)
}

func (j *job) readState(ctx context.Context, request StateRequest) (*Rows, error) {
	chosen, err := j.choose(ctx, request)
	if err != nil {
		return nil, err
	}
	var found *column.StateRows
	var position store.Position
	err = j.bounded(ctx, "reading a page", func(ctx context.Context) (err error) {
		// One more row than the page holds tells whether it is the last.
		found, position, err = j.firstRows(ctx, chosen, request.Limit+1)
		return err
	})
	if err != nil {
		return nil, err
	}
	page := &Rows{BatchID: position.BatchID, Schema: chosen.state.Fields(), Table: found.Slice(0, min(found.Len, request.Limit))}
	if found.Len > request.Limit {
		page.Cursor = j.stateCursor(chosen.selection, found, request.Limit-1)
	}
	return page, nil
}

func (j *job) firstRows(ctx context.Context, chosen *matcher, limit int) (*column.StateRows, store.Position, error) {
	if chosen.where == nil {
		return j.store.Page(ctx, chosen.selection, limit)
	}
	var position store.Position
	found := column.NewStateRows(chosen.state.Fields())
	err := j.store.Snapshot(ctx, j.id, j.generation, func(snapshot *store.Snapshot) error {
		position = snapshot.Position
		return snapshot.Stream(ctx, chosen.selection, func(rows *column.StateRows) (bool, error) {
			matching, err := chosen.matchAll(ctx, rows, position)
			if err != nil {
				return false, err
			}
			matching = matching[:min(len(matching), limit-found.Len)]
			found.Append(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: matching})
			found.Keys.AppendRows(rows.Keys, matching)
			return found.Len < limit, nil
		})
	})
	return found, position, err
}

func parseOrder(orderBy string, fields column.Schema) ([]column.Order, error) {
	if orderBy == "" {
		return nil, nil
	}
	var order []column.Order
	for term := range strings.SplitSeq(orderBy, ",") {
		name, descending := term, false
		if fields.Find(name) < 0 {
			name, descending = strings.CutPrefix(strings.TrimSpace(term), "-")
		}
		position := fields.Find(name)
		switch {
		case position < 0:
			return nil, errorf(ErrBadParameter, "order_by: the state has no field %q%s", name, nearest.Hint(name, fields.Names()))
		case !fields[position].Type.HasOrder():
			return nil, errorf(ErrBadParameter, "order_by: field %q is %s, which has no order", name, fields[position].Type)
		case slices.ContainsFunc(order, func(o column.Order) bool { return o.Field == position }):
			return nil, errorf(ErrBadParameter, "order_by: field %q is named twice", name)
		}
		order = append(order, column.Order{Field: position, Descending: descending})
	}
	return order, nil
}
