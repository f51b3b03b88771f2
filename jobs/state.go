package jobs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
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
	filter.Filter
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
	return registry.WithJob(ctx, m.jobs, request.Topology, func(j *registry.Job) (*Rows, error) { return m.readState(ctx, j, request) })
}

// choose checks a request, and waits until the state is as fresh as it asks.
func (m *Manager) choose(ctx context.Context, j *registry.Job, request StateRequest) (*filter.Matcher, error) {
	chosen, err := m.newMatcher(j, request.State, request.Filter)
	if err != nil {
		return nil, err
	}
	return chosen, m.position(ctx, j, &chosen.Selection, chosen.State, request)
}

// position gives a selection the request's order and bookmark, and waits for the batches that it names.
func (m *Manager) position(ctx context.Context, j *registry.Job, s *store.Selection, state *plan.State, request StateRequest) (err error) {
	if s.Order, err = parseOrder(request.OrderBy, s.Table.Columns[:s.Table.KeyCount+s.Table.ValueCount]); err != nil {
		return err
	}
	if request.Cursor != "" {
		if s.After, err = parseStateCursor(j, request.Cursor, *s); err != nil {
			return err
		}
	}
	if request.AsOf != nil {
		if state.History == 0 {
			return joberr.Errorf(joberr.ErrBadParameter, "as_of: the state %q keeps no history; give its step a history, such as history: 7d", state.Name)
		}
		request.After = max(request.After, *request.AsOf)
	}
	return j.Await(ctx, request.After, request.Timeout)
}

func (m *Manager) readState(ctx context.Context, j *registry.Job, request StateRequest) (*Rows, error) {
	if request.Rollup != nil {
		return m.rolledUp(ctx, j, request)
	}
	chosen, err := m.choose(ctx, j, request)
	if err != nil {
		return nil, err
	}
	var found *column.StateRows
	var position store.Position
	err = m.bounded(ctx, j, "reading a page", func(ctx context.Context) (err error) {
		// One more row than the page holds tells whether it is the last.
		found, position, err = m.firstRows(ctx, j, chosen, request.AsOf, request.Limit+1)
		return err
	})
	if err != nil {
		return nil, err
	}
	page := &Rows{BatchID: position.BatchID, Schema: chosen.State.Fields(), Table: found.Slice(0, min(found.Len, request.Limit))}
	if found.Len > request.Limit {
		page.Cursor = stateCursor(j, chosen.Selection, found, request.Limit-1)
	}
	return page, nil
}

func (m *Manager) firstRows(ctx context.Context, j *registry.Job, chosen *filter.Matcher, asOf *int64, limit int) (*column.StateRows, store.Position, error) {
	if chosen.Where == nil && asOf == nil {
		return m.store.Page(ctx, chosen.Selection, limit, math.MaxInt)
	}
	var position store.Position
	found := column.NewStateRows(chosen.State.Fields())
	err := m.store.Snapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) (err error) {
		if position, err = chosen.Resolve(ctx, snapshot, asOf); err != nil {
			return err
		}
		return snapshot.Stream(ctx, chosen.Selection, func(rows *column.StateRows) (bool, error) {
			matching, err := chosen.MatchAll(ctx, rows, position)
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
			return nil, joberr.Errorf(joberr.ErrBadParameter, "order_by: the state has no field %q%s", name, nearest.Hint(name, fields.Names()))
		case !fields[position].Type.HasOrder():
			return nil, joberr.Errorf(joberr.ErrBadParameter, "order_by: field %q is %s, which has no order", name, fields[position].Type)
		case slices.ContainsFunc(order, func(o column.Order) bool { return o.Field == position }):
			return nil, joberr.Errorf(joberr.ErrBadParameter, "order_by: field %q is named twice", name)
		}
		order = append(order, column.Order{Field: position, Descending: descending})
	}
	return order, nil
}

func (m *Manager) newMatcher(j *registry.Job, stateName string, f filter.Filter) (*filter.Matcher, error) {
	return filter.Compile(j, stateName, f, cmp.Or(m.config.Limits.ExpressionDepth, topology.DefaultExpressionDepth))
}
