package jobs

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// rollupShare is the part of the memory budget that one roll-up may hold.
const rollupShare = 4

// rolledUp returns a page of a state's chosen rows, merged down to some of their key's fields.
// Each page merges them all again.
func (m *Manager) rolledUp(ctx context.Context, j *registry.Job, request StateRequest) (*Rows, error) {
	chosen, err := m.newMatcher(j, request.State, request.Filter)
	if err != nil {
		return nil, err
	}
	state := chosen.State
	kept, err := parseRollup(*request.Rollup, state)
	if err != nil {
		return nil, err
	}
	if request.AsOf != nil && len(state.Sets) > 0 {
		return nil, joberr.Errorf(joberr.ErrBadParameter, "rollup cannot go with as_of in a state with count(distinct), whose members have no history; approx_count_distinct can")
	}
	if request.AsOf != nil && *request.AsOf < chosen.Selection.Table.RollupsFrom {
		return nil, joberr.Errorf(joberr.ErrGone, "as_of: a rebuild changed the values of state %q at batch %d, so earlier rows can be read but not rolled up",
			state.Name, chosen.Selection.Table.RollupsFrom)
	}
	// The merged rows are ordered and paged as if they were a table.
	fields := slices.Concat(column.Pick(state.Columns, kept), state.Fields()[state.KeyCount:])
	merged := store.Selection{Table: &store.Table{Table: layout.Table{Name: state.Name + " by " + *request.Rollup, Columns: fields, ValueCount: len(fields)}}}
	if err := m.position(ctx, j, &merged, state, request); err != nil {
		return nil, err
	}
	page := &Rows{Schema: fields}
	err = m.bounded(ctx, j, "a roll-up", func(ctx context.Context) error {
		return m.store.Snapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) error {
			at, err := chosen.Resolve(ctx, snapshot, request.AsOf)
			if err == nil {
				page.BatchID = at.BatchID
				page.Table, err = m.merge(ctx, j, snapshot, chosen, kept, at)
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	page.Table, page.Cursor = pageOf(j, page.Table, len(kept), merged, request.Limit)
	return page, nil
}

func parseRollup(text string, state *plan.State) (kept []int, err error) {
	if text == "" {
		return nil, nil
	}
	key := state.Columns[:state.KeyCount]
	for name := range strings.SplitSeq(text, ",") {
		if key.Find(name) < 0 {
			name = strings.TrimSpace(name)
		}
		switch position := key.Find(name); {
		case position < 0:
			return nil, joberr.Errorf(joberr.ErrBadParameter, "rollup: the state's key has no field %q%s", name, nearest.Hint(name, key.Names()))
		case slices.Contains(kept, position):
			return nil, joberr.Errorf(joberr.ErrBadParameter, "rollup: field %q is named twice", name)
		default:
			kept = append(kept, position)
		}
	}
	return kept, nil
}

func (m *Manager) merge(ctx context.Context, j *registry.Job, snapshot *store.Snapshot, chosen *filter.Matcher, kept []int, at store.Position) (*column.Table, error) {
	rollup, most := engine.NewRollup(chosen.State, kept, at.BatchID, at.AcceptedAt.UnixMicro()), m.config.Memory/rollupShare
	goOn := func() (bool, error) {
		if int64(rollup.Size()) > most {
			return false, joberr.Errorf(joberr.ErrInvalid, "the roll-up needs more than %d MiB, a quarter of --memory; choose fewer rows", most>>20)
		}
		return true, nil
	}
	chosen.Selection.Whole = true
	err := snapshot.Stream(ctx, chosen.Selection, func(rows *column.StateRows) (bool, error) {
		matching, err := chosen.MatchAll(ctx, rows, at)
		if err != nil {
			return false, err
		}
		rollup.Add(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: matching})
		return goOn()
	})
	byKey := maps.Clone(chosen.Selection.Equal)
	maps.DeleteFunc(byKey, func(position int, _ *column.Vector) bool { return position >= chosen.State.KeyCount })
	for set, members := range chosen.State.Sets {
		if err == nil {
			err = snapshot.Stream(ctx, store.Selection{Table: j.Tables[members.Index], Equal: byKey}, func(rows *column.StateRows) (bool, error) {
				rollup.AddMembers(set, rows.Rows())
				return goOn()
			})
		}
	}
	if err != nil {
		return nil, err
	}
	_, table, err := rollup.Result()
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrInvalid, "rollup: %s", err.Error())
	}
	return table, nil
}

// pageOf does in memory what a selection's order and bookmark do in Postgres. A limit of 0 is none.
func pageOf(j *registry.Job, table *column.Table, keyCount int, s store.Selection, limit int) (page *column.Table, cursor string) {
	rows, keys := &column.StateRows{Table: *table, Keys: column.NewVector(column.Bytes.Type())}, column.NewVector(column.Bytes.Type())
	column.EncodeKeys(keys, table.Cols[:keyCount], column.All(table.Len))
	for row := range table.Len {
		rows.Keys.AppendText(column.StoredKey(keys.Text(row)))
	}
	compare := func(row int32, cols []*column.Vector, other int, otherKey []byte) int {
		return cmp.Or(column.CompareRows(s.Order, table.Cols, int(row), cols, other), bytes.Compare(rows.Keys.Text(int(row)), otherKey))
	}
	order := slices.Clone(column.All(table.Len))
	if s.After != nil {
		last := make([]*column.Vector, len(table.Cols))
		for i, term := range s.Order {
			last[term.Field] = s.After.Values[i]
		}
		order = slices.DeleteFunc(order, func(row int32) bool { return compare(row, last, 0, s.After.Key) <= 0 })
	}
	slices.SortFunc(order, func(a, b int32) int { return compare(a, table.Cols, int(b), rows.Keys.Text(int(b))) })
	if limit > 0 && len(order) > limit {
		order, cursor = order[:limit], stateCursor(j, s, rows, int(order[limit-1]))
	}
	page = column.NewTable(s.Table.Columns)
	page.Append(column.Rows{Cols: table.Cols, Sel: order})
	return page, cursor
}
