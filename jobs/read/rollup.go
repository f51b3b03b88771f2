package read

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// rollup is a request to merge a state's chosen rows down to some of their key's fields, or to expressions over those. Each page merges them anew.
type rollup struct {
	job    *registry.Job
	chosen *filter.Matcher
	terms  *rollupTerms
	// groups orders and pages the merged rows, as if they were a table.
	groups store.Selection
	// maxBytes bounds the groups that are being merged at one time.
	maxBytes int
}

func (r *Reader) readRollup(ctx context.Context, j *registry.Job, request StateRequest) (*Rows, error) {
	u, err := r.newRollup(ctx, j, request)
	if err != nil {
		return nil, err
	}
	var p page
	err = r.answer(ctx, j, func(reserved *memory.Reservation) (int, error) {
		p = page{limit: request.Limit, reserved: reserved}
		err := r.withTimeLimit(ctx, "a roll-up", func(ctx context.Context) error {
			return r.store.Snapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) (err error) {
				p.at, err = u.chosen.Resolve(ctx, snapshot, request.AsOf)
				if err != nil {
					return err
				}
				return u.fillPage(ctx, snapshot, &p)
			})
		})
		return p.outcome(err)
	})
	if err != nil {
		return nil, err
	}
	return p.toRows(j, u.groups, u.chosen.Selection.Failing), nil
}

// newRollup checks a request, and waits until the state is as fresh as it asks.
func (r *Reader) newRollup(ctx context.Context, j *registry.Job, request StateRequest) (*rollup, error) {
	chosen, err := filter.Compile(j, request.State, request.Filter, r.config.MaxWhereDepth)
	if err != nil {
		return nil, err
	}
	state := chosen.State
	terms, err := parseRollup(*request.Rollup, state, r.config.MaxWhereDepth)
	if err != nil {
		return nil, err
	}
	if request.AsOf != nil && *request.AsOf < chosen.Selection.Table.RollupsFrom {
		return nil, joberr.Errorf(joberr.ErrGone, "as_of: a rebuild changed the values of state %q at batch %d, so earlier rows can be read but not rolled up",
			state.Name, chosen.Selection.Table.RollupsFrom)
	}
	chosen.Selection.Whole = true
	fields := slices.Concat(terms.fields, state.Fields()[state.KeyCount:])
	u := &rollup{job: j, chosen: chosen, terms: terms, maxBytes: int(r.config.Memory.Size())}
	u.groups.Table = &store.Table{Table: layout.Table{Name: state.Name + " by " + *request.Rollup, Columns: fields, ValueCount: len(fields), Shown: named(fields)}}
	if err := setOrder(j, &u.groups, request); err != nil {
		return nil, err
	}
	return u, r.awaitFreshness(ctx, j, state, request)
}

func (u *rollup) fields() column.Schema { return u.groups.Table.Columns }

// checkMembers returns an ErrGone if the roll-up is of a batch from before the members of its sets were recorded.
func (u *rollup) checkMembers(ctx context.Context, snapshot *store.Snapshot) error {
	asOf := u.chosen.Selection.AsOf
	if asOf == nil || len(u.chosen.State.Sets) == 0 {
		return nil
	}
	first, err := snapshot.MembersFrom(ctx, u.chosen.Selection.Table)
	if err == nil && asOf.BatchID < first {
		return joberr.Errorf(joberr.ErrGone, "as_of: state %q has the members of its count(distinct) only from batch %d on, so earlier rows can be read but not rolled up",
			u.chosen.State.Name, first)
	}
	return err
}

// named returns the positions of the fields that users see. A view's hidden ones have no name.
func named(fields column.Schema) []int {
	positions := []int{}
	for i, field := range fields {
		if field.Name != "" {
			positions = append(positions, i)
		}
	}
	return positions
}
