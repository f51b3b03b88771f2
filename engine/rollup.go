package engine

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// Rollup merges a state's rows down to some of its key's fields, or to values computed from them. It merges accumulators, so that averages, distinct
// counts and percentiles come out right. A value that depends on order, or that is no aggregate, is null.
type Rollup struct {
	state   *plan.State
	kept    []int
	fields  column.Schema
	context expr.Context
	grouper *exec.Grouper
	groups  *agg.Groups
	// aggregation is nil if the state's values cannot be merged. arguments is set if it aggregates those of a view, in
	// place of merging accumulators.
	aggregation *agg.Aggregation
	arguments   *agg.Arguments

	// If the state has Sets: the keys of the rows added, each one's group, and for each set when its set began.
	rowKeys exec.KeyEncoder
	rows    column.KeySet
	groupOf []int32
	since   [][]int64
}

// NewRollup merges down to the fields at these positions, as of a batch. They are those of the key, or computed ones, which
// follow the state's columns.
func NewRollup(state *plan.State, kept []int, batchID BatchID, now int64, computed ...column.Field) *Rollup {
	fields := column.Pick(slices.Concat(state.Columns, computed), kept)
	r := &Rollup{
		state: state, kept: kept, fields: fields, context: expr.Context{BatchID: batchID, Now: now, PartitionCount: 1},
		grouper: exec.NewGrouper(fields, kept),
		rowKeys: exec.NewKeyEncoder(exec.Positions(state.KeyCount)), since: make([][]int64, len(state.Sets)),
	}
	r.aggregation = state.Aggregation
	if state.IsView() && state.View.Rollup != nil {
		r.aggregation, r.arguments = state.View.Rollup, state.View.Rollup.NewArguments(&r.context)
	}
	if r.aggregation != nil {
		r.groups = r.aggregation.NewGroups(&r.context)
	}
	return r
}

// Groups returns how many groups there are so far.
func (r *Rollup) Groups() int { return r.grouper.GroupKeys.Len }

// Size returns about how many bytes the roll-up holds.
func (r *Rollup) Size() int {
	size := r.grouper.Seen.Size() + r.grouper.GroupKeys.Size() + r.rows.Size() + len(r.groupOf)*(4+8*len(r.since))
	if r.groups != nil {
		size += r.groups.Size()
	}
	return size
}

// Add merges rows that have all of the state's columns, and then the computed fields. No row may come twice.
func (r *Rollup) Add(rows column.Rows) {
	if len(rows.Sel) == 0 {
		return
	}
	r.grouper.Assign(rows)
	if r.groups == nil {
		return
	}
	r.groups.Begin(len(r.grouper.Opened))
	rows.Cols = slices.Clip(rows.Cols[:len(r.state.Columns)])
	if r.arguments != nil {
		r.arguments.Evaluate(rows)
		r.groups.Fold(r.grouper.GroupOf, r.arguments)
		return
	}
	r.groups.RollUp(r.grouper.GroupOf, rows)
	if len(r.since) == 0 {
		return
	}
	r.rows.AddAll(nil, r.rowKeys.Encode(rows))
	for _, row := range rows.Sel {
		r.groupOf = append(r.groupOf, r.grouper.GroupOf[row])
		for set := range r.since {
			r.since[set] = append(r.since[set], rows.Cols[r.state.Aggregation.SinceColumn(set)].Ints[row])
		}
	}
}

// AddMembers takes rows of one of the state's Sets, after the last Add. It passes over those of rows not added.
func (r *Rollup) AddMembers(set int, members column.Rows) {
	keys, own := r.rowKeys.Encode(members), members.Cols[r.state.KeyCount:]
	names, since, pages := own[0], own[1], own[2]
	for i, row := range members.Sel {
		id, found := r.rows.Find(keys.Text(i))
		switch {
		case !found || r.since[set][id] != since.Ints[row]:
		case pages.IsNull(int(row)): // The set is still in the first format.
			r.groups.AddMember(set, r.groupOf[id], agg.TrimMember(names.Text(int(row))))
		case agg.MemberPage(pages.Text(int(row))).Height() == 0:
			for member := range agg.MemberPage(pages.Text(int(row))).Keys() {
				r.groups.AddMember(set, r.groupOf[id], member)
			}
		}
	}
}

// Result returns the kept fields and the values, in the order of each group's first row.
// With no field kept there is always one row. A value that fails is null; an aggregator that fails is an error.
func (r *Rollup) Result() (column.Schema, *column.Table, error) {
	keys, valueFields := r.grouper.GroupKeys, r.state.Fields()[r.state.KeyCount:]
	if len(r.kept) == 0 && keys.Len == 0 {
		keys.Len = 1
		if r.groups != nil {
			r.groups.Begin(1)
		}
	}
	values := column.NewTable(valueFields)
	if err := r.appendValues(values.Cols); err != nil {
		return nil, nil, err
	}
	for _, col := range values.Cols {
		col.AppendNulls(keys.Len - col.Len())
	}
	schema := slices.Concat(r.fields, valueFields)
	return schema, &column.Table{Cols: slices.Concat(keys.Cols, values.Cols), Len: keys.Len}, nil
}

// appendValues fills in the values that can be rolled up.
func (r *Rollup) appendValues(out []*column.Vector) error {
	if r.groups == nil {
		return nil
	}
	a, keys := r.aggregation, column.NewTable(r.state.Columns[:r.state.KeyCount])
	results, rollsUp := a.NewResults(&r.context), a.RollsUp(r.kept)
	for groups := range slices.Chunk(column.All(r.groups.Len()), exec.DefaultVectorSize) {
		if at := slices.IndexFunc(groups, func(group int32) bool { return r.groups.Failure(group) != nil }); at >= 0 {
			return fmt.Errorf("the rows cannot be merged: %w", r.groups.Failure(groups[at]))
		}
		keys.Reset()
		for field, col := range keys.Cols {
			if at := slices.Index(r.kept, field); at >= 0 {
				col.View(r.grouper.GroupKeys.Cols[at], groups)
			} else {
				col.AppendNulls(len(groups))
			}
		}
		values, _ := results.Compute(r.groups, groups, keys.Cols)
		for i, col := range values {
			if rollsUp[i] {
				out[i].AppendRows(col, column.All(len(groups)))
			}
		}
	}
	return nil
}
