package read

import (
	"context"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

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
	AsOf *store.BatchID
	// Rollup, unless nil, lists what to merge the rows down to: fields of the key, or EXPR as NAME over them.
	Rollup *string
	Freshness
}

// Head says what the tuples of an answer are, and as of which committed batch.
type Head struct {
	BatchID store.BatchID
	Schema  column.Schema
	store.Gaps
	// Tag is set for a page of a state, and for most exports. See tag.go.
	Tag string
}

// hideGapsFrom leaves out the count of failing rows for a tenant, since that has every tenant's.
func (h *Head) hideGapsFrom(tenant filter.Tenant) {
	if len(tenant) > 0 {
		h.Failing = 0
	}
}

// Rows are tuples as of one committed batch. Table may have more columns than Schema, after those.
type Rows struct {
	Head
	Table *column.Table
	// Cursor leads to a state's next page, and is empty on the last. A page of large rows ends before its limit.
	Cursor string

	at store.Position
}

// ReadState returns a page of a state's rows.
func (r *Reader) ReadState(ctx context.Context, request StateRequest) (*Rows, error) {
	opened, seal, err := r.openCursor(ctx, request)
	if err != nil {
		return nil, err
	}
	return registry.WithJob(ctx, r.jobs, request.Topology, func(j *registry.Job) (*Rows, error) {
		rows, err := r.readState(ctx, j, opened)
		if err != nil {
			return nil, err
		}
		rows.hideGapsFrom(request.Tenant)
		rows.Cursor = seal.close(rows.Cursor)
		rows.Tag = pageTag(j, request, rows)
		return rows, nil
	})
}

// openCursor returns the request with its cursor in the clear, and the seal of its tenant.
func (r *Reader) openCursor(ctx context.Context, request StateRequest) (StateRequest, *seal, error) {
	seal, err := r.sealFor(ctx, request.Tenant)
	if err == nil {
		request.Cursor, err = seal.open(request.Cursor)
	}
	return request, seal, err
}

func (r *Reader) readState(ctx context.Context, j *registry.Job, request StateRequest) (*Rows, error) {
	if request.Rollup != nil {
		return r.readRollup(ctx, j, request)
	}
	chosen, err := r.chooseRows(ctx, j, request)
	if err != nil {
		return nil, err
	}
	var p page
	err = r.answer(ctx, j, func(reserved *memory.Reservation) (int, error) {
		p = page{limit: request.Limit, reserved: reserved}
		err := r.withTimeLimit(ctx, "reading a page", func(ctx context.Context) error { return r.fillPage(ctx, j, &p, chosen, request.AsOf) })
		return p.outcome(err)
	})
	if err != nil {
		return nil, err
	}
	return p.toRows(j, chosen.Selection, chosen.Selection.Failing), nil
}

// chooseRows checks a request, and waits until the state is as fresh as it asks.
func (r *Reader) chooseRows(ctx context.Context, j *registry.Job, request StateRequest) (*filter.Matcher, error) {
	chosen, err := filter.Compile(j, request.State, request.Filter, r.config.MaxWhereDepth)
	if err != nil {
		return nil, err
	}
	if chosen.State.IsView() {
		chosen.Selection.Order = chosen.State.View.Order
	}
	if err := setOrder(j, &chosen.Selection, request); err != nil {
		return nil, err
	}
	return chosen, r.awaitFreshness(ctx, j, chosen.State, request)
}

// setOrder gives a selection the request's order if it has one, and the place in the order that the cursor names.
func setOrder(j *registry.Job, s *store.Selection, request StateRequest) (err error) {
	if request.OrderBy != "" {
		s.Order, err = parseOrder(request.OrderBy, s.Table.Fields())
	}
	if err == nil && request.Cursor != "" {
		s.After, err = parseStateCursor(j, request.Cursor, *s)
	}
	return err
}

// awaitFreshness waits for the batches that a request names.
func (r *Reader) awaitFreshness(ctx context.Context, j *registry.Job, state *plan.State, request StateRequest) error {
	if request.AsOf != nil {
		if state.History == 0 {
			return joberr.Errorf(joberr.ErrBadParameter, "as_of: the state %q keeps no history; give its step or view a history, such as history: 7d", state.Name)
		}
		request.After = max(request.After, *request.AsOf)
	}
	return r.await(ctx, j, request.Freshness)
}

func parseOrder(orderBy string, fields column.Schema) ([]column.Order, error) {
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
