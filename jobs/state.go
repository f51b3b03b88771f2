package jobs

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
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
	// AsOf, unless nil, asks for the state as that batch left it.
	AsOf *int64
	// Rollup, unless nil, lists the fields of the key to merge the rows down to.
	Rollup *string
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
	return chosen, j.position(ctx, &chosen.selection, chosen.state, request)
}

// position gives a selection the request's order and bookmark, and waits for the batches that it names.
func (j *job) position(ctx context.Context, s *store.Selection, state *plan.State, request StateRequest) (err error) {
	if s.Order, err = parseOrder(request.OrderBy, s.Table.Columns[:s.Table.KeyCount+s.Table.ValueCount]); err != nil {
		return err
	}
	if request.Cursor != "" {
		if s.After, err = j.parseStateCursor(request.Cursor, *s); err != nil {
			return err
		}
	}
	if request.AsOf != nil {
		if state.History == 0 {
			return errorf(ErrBadParameter, "as_of: the state %q keeps no history; give its step a history, such as history: 7d", state.Name)
		}
		request.After = max(request.After, *request.AsOf)
	}
	return j.await(ctx, request.After, request.Timeout)
}

// resolve returns the batch that a snapshot's rows are to be read as of, and makes the selection read those.
func (m *matcher) resolve(ctx context.Context, snapshot *store.Snapshot, asOf *int64) (store.Position, error) {
	if asOf == nil {
		return snapshot.Position, nil
	}
	at, kept, err := snapshot.Past(ctx, m.selection.Table, *asOf)
	if m.selection.AsOf = &at; err == nil && !kept {
		err = errorf(ErrGone, "as_of: the history of state %q no longer reaches back to batch %d", m.state.Name, *asOf)
	}
	return at, err
}

func (j *job) readState(ctx context.Context, request StateRequest) (*Rows, error) {
	if request.Rollup != nil {
		return j.rolledUp(ctx, request)
	}
	chosen, err := j.choose(ctx, request)
	if err != nil {
		return nil, err
	}
	var found *column.StateRows
	var position store.Position
	err = j.bounded(ctx, "reading a page", func(ctx context.Context) (err error) {
		// One more row than the page holds tells whether it is the last.
		found, position, err = j.firstRows(ctx, chosen, request.AsOf, request.Limit+1)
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

func (j *job) firstRows(ctx context.Context, chosen *matcher, asOf *int64, limit int) (*column.StateRows, store.Position, error) {
	if chosen.where == nil && asOf == nil {
		return j.store.Page(ctx, chosen.selection, limit, math.MaxInt)
	}
	var position store.Position
	found := column.NewStateRows(chosen.state.Fields())
	err := j.store.Snapshot(ctx, j.id, j.generation, func(snapshot *store.Snapshot) (err error) {
		if position, err = chosen.resolve(ctx, snapshot, asOf); err != nil {
			return err
		}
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
