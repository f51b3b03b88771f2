package erase

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/store"
)

func (s *slicer) cutHistories(ctx context.Context, at *place) (bool, error) {
	states := s.job.Plan.States
	for _, state := range states[max(slices.IndexFunc(states, func(state *plan.State) bool { return state.Name == at.Name }), 0):] {
		if state.History == 0 || !s.HasRowsIn(state) && !s.isInAccumulators(state) && s.memberIn(state) == nil && len(s.mentionsIn(state)) == 0 {
			continue
		}
		after := store.VersionPlace{BatchID: -1}
		if state.Name == at.Name {
			after = store.VersionPlace{Key: at.Key, BatchID: store.BatchID(at.First)}
		}
		versions, err := s.store.VersionsAfter(ctx, s.job.Tables[state.Index], after)
		if err != nil {
			return false, err
		}
		if last := versions.Len - 1; last >= 0 {
			at.Name, at.Key, at.First = state.Name, versions.Keys.Text(last), versions.BatchIDs[last]
			s.cutVersions(state, versions)
			return true, nil
		}
	}
	return false, nil
}

func (s *slicer) cutVersions(state *plan.State, versions *column.StateRows) {
	rows := versions.Rows()
	rows.Sel = slices.DeleteFunc(slices.Clone(rows.Sel), func(row int32) bool { return store.BatchID(versions.BatchIDs[row]) > s.through })
	history := &store.HistorySlice{Table: s.job.Tables[state.Index], Versions: versions, Gone: s.RowsIn(state, rows)}
	rows.Sel = column.Without(nil, rows.Sel, history.Gone)
	if member := s.memberIn(state); member != nil {
		rewritePages(history, rows, member)
	} else {
		s.rewriteValues(history, state, rows)
	}
	s.slice.History = history
	for _, row := range slices.Concat(history.Gone, history.Changed) {
		if isOwnWork := store.BatchID(versions.BatchIDs[row]) == s.through; !isOwnWork && !state.Internal {
			s.removed.Add(History, state.Name, 1)
		}
	}
}

// rewritePages takes a member out of some versions of the pages of sets.
func rewritePages(history *store.HistorySlice, versions column.Rows, member []byte) {
	keyCount := history.Table.KeyCount
	history.Rewritten = column.NewTable(history.Table.Columns)
	for _, row := range versions.Sel {
		switch rest, had := steps.PageWithout(versions.Cols, keyCount, int(row), member); {
		case rest != nil:
			history.Changed = append(history.Changed, row)
			history.Rewritten.Append(column.Rows{Cols: versions.Cols, Len: versions.Len, Sel: column.Selection{row}})
			history.Rewritten.Cols[keyCount+1].SetText(history.Rewritten.Len-1, rest)
		case had:
			history.Gone = append(history.Gone, row)
		}
	}
}

// rewriteValues takes the value out of the aggregates in some versions. A row whose key has one that is the value cannot stay.
func (s *slicer) rewriteValues(history *store.HistorySlice, state *plan.State, versions column.Rows) {
	mentions := s.mentionsIn(state)
	mentioning := slices.DeleteFunc(slices.Clone(versions.Sel), func(row int32) bool {
		return !slices.ContainsFunc(mentions, func(field int) bool { return s.Value.IsListedAt(versions.Cols[field], int(row)) })
	})
	hasHiddenKey := slices.Contains(history.Table.Key().Names(), "")
	if len(mentioning) > 0 && (hasHiddenKey || mentions[0] < state.KeyCount) && state.Aggregation == nil {
		history.Gone = append(history.Gone, mentioning...)
		return
	}
	if s.isInAccumulators(state) {
		eraser := s.EraserOf(state)
		versions.Sel = slices.Compact(slices.Sorted(slices.Values(append(mentioning, eraser.Select(versions)...))))
		history.Rewritten = eraser.Rewrite(versions)
	} else {
		versions.Sel, history.Rewritten = mentioning, column.NewTable(state.Columns)
		history.Rewritten.Append(versions)
	}
	// What is left has no accumulator behind it, as in a view of keyed rows, or in a version from before a rebuild.
	for _, field := range mentions {
		history.Rewritten.Cols[field] = s.Value.Without(history.Rewritten.Cols[field])
	}
	history.Changed = versions.Sel
}
