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
	} else if mentions := s.mentionsIn(state); len(mentions) > 0 {
		s.clearMentions(history, rows, mentions)
	} else if s.isInAccumulators(state) {
		eraser := s.EraserOf(state)
		if rows.Sel = eraser.Select(rows); len(rows.Sel) > 0 {
			history.Changed, history.Rewritten = rows.Sel, eraser.Rewrite(rows)
		}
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

// clearMentions makes null of the value in some versions of a view's rows. A row whose key has it cannot stay.
func (s *slicer) clearMentions(history *store.HistorySlice, versions column.Rows, mentions []int) {
	t := history.Table
	versions.Sel = s.Value.Select(versions, mentions)
	if hasHiddenKey := slices.Contains(t.Key().Names(), ""); hasHiddenKey || mentions[0] < t.KeyCount {
		history.Gone = append(history.Gone, versions.Sel...)
		return
	}
	history.Changed, history.Rewritten = versions.Sel, column.NewTable(t.Columns)
	history.Rewritten.Append(versions)
	for _, col := range column.Pick(history.Rewritten.Cols, mentions) {
		for row := range history.Rewritten.Len {
			if s.Value.IsAt(col, row) {
				col.SetNull(row)
			}
		}
	}
}
