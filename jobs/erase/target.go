package erase

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Target is an erasure as it applies to one version of a job. It is for one goroutine.
type Target struct {
	*engine.Erasure
	job         *registry.Job
	derivations map[*plan.Node]*derivation
	// earlier has what the field was in the job's earlier versions, once traceEarlierVersions has been called.
	earlier earlierFields
}

// NewTarget reads a value from its JSON.
func NewTarget(j *registry.Job, field string, value json.RawMessage) (*Target, error) {
	parsed, err := erasure.Parse(value)
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrInvalid, "the value to erase %w", err)
	}
	return &Target{&engine.Erasure{Trace: j.Plan.Trace(field), Value: parsed}, j, map[*plan.Node]*derivation{}, earlierFields{}}, nil
}

// namesIn returns the names under which the tuples that leave a node have the field. Those of an earlier version of the
// topology may have the field's own name, even if these do not.
func (t *Target) namesIn(node *plan.Node) []string { return append(t.NamesIn(node), t.Field) }

// isComputedIn reports whether a state stores tuples as they come, from which the field is computed later.
func (t *Target) isComputedIn(state *plan.State) bool {
	return !state.Internal && state.View == nil && state.Aggregation == nil && len(t.derivationFrom(state.Writer).carriers) > 0
}

// HasRowsIn reports whether any of a state's rows can belong to the value.
func (t *Target) HasRowsIn(state *plan.State) bool {
	return len(t.OwnersIn(state)) > 0 || t.isComputedIn(state)
}

// isInAccumulators reports whether the other rows of a state can have the value in theirs.
func (t *Target) isInAccumulators(state *plan.State) bool {
	return state.Aggregation != nil && t.EraserOf(state).ChangesRows()
}

// mentionsIn returns the columns of a state that can have the value in the rows of others, as max(customer) can.
func (t *Target) mentionsIn(state *plan.State) []int {
	if state.Internal {
		return nil
	}
	owners := t.OwnersIn(state)
	return slices.DeleteFunc(erasure.FieldsNamed(state.Fields(), t.NamesIn(state.Writer)), func(field int) bool {
		return state.Columns[field].Name == "" || slices.Contains(owners, field)
	})
}

// memberIn returns the value as a member, if a state has the pages of sets that can have it. Otherwise it returns nil.
func (t *Target) memberIn(pages *plan.State) []byte {
	for _, state := range t.job.Plan.States {
		if set := slices.Index(state.Sets, pages); set >= 0 {
			return t.EraserOf(state).Members[set]
		}
	}
	return nil
}

// Candidates returns whole rows of a state, among which are all that belong to the value.
func (t *Target) Candidates(state *plan.State) store.Selection {
	candidates := store.Selection{Table: t.job.Tables[state.Index], Whole: true, Expired: true}
	if owners := t.OwnersIn(state); len(owners) == 1 && !t.isComputedIn(state) {
		if field := state.Columns[owners[0]].Type; !field.IsArray && !field.Is(column.JSON) {
			return candidates.Narrowed(owners[0], store.OneOf(t.Value.As(field.Kind)))
		}
	}
	return candidates
}

// RowsIn returns, in rising order, those of a state's rows that belong to the value.
func (t *Target) RowsIn(state *plan.State, rows column.Rows) column.Selection {
	matching := t.Value.Select(rows, t.OwnersIn(state))
	if t.isComputedIn(state) {
		return t.withComputed(matching, state.Writer, rows)
	}
	return matching
}

// CountRows counts the committed rows of a state that belong to the value.
func (t *Target) CountRows(ctx context.Context, db *store.Store, state *plan.State) (int64, error) {
	if !t.HasRowsIn(state) {
		return 0, nil
	}
	return t.count(ctx, db, t.Candidates(state), func(rows column.Rows) column.Selection { return t.RowsIn(state, rows) })
}

// countChanged counts the other rows that have the value somewhere. It takes those that have it in a set for the same as
// those that have it in another set or an accumulator, which they are unless those calls have different filters.
func (t *Target) countChanged(ctx context.Context, db *store.Store, state *plan.State) (changed int64, err error) {
	count := func(of *plan.State, choose func(column.Rows) column.Selection) {
		found, countErr := t.count(ctx, db, store.Selection{Table: t.job.Tables[of.Index], Whole: true, Expired: true}, func(rows column.Rows) column.Selection {
			rows.Sel = column.Without(nil, rows.Sel, t.RowsIn(of, rows))
			return choose(rows)
		})
		changed, err = max(changed, found), errors.Join(err, countErr)
	}
	if tail := steps.NewErasedTail(t.Erasure, state); tail != nil {
		count(state, tail.Select)
	}
	if t.isInAccumulators(state) {
		count(state, t.EraserOf(state).Select)
	}
	for _, pages := range state.Sets {
		if member := t.memberIn(pages); member != nil {
			count(pages, func(rows column.Rows) column.Selection {
				return slices.DeleteFunc(rows.Sel, func(row int32) bool {
					rest, had := steps.PageWithout(rows.Cols, pages.KeyCount, int(row), member)
					return !had || rest != nil && rest.Height() > 0
				})
			})
		}
	}
	return changed, err
}

func (t *Target) count(ctx context.Context, db *store.Store, from store.Selection, choose func(column.Rows) column.Selection) (count int64, err error) {
	err = db.Snapshot(ctx, t.job.ID, t.job.Generation, func(snapshot *store.Snapshot) error {
		return snapshot.Stream(ctx, from, func(found *column.StateRows) (bool, error) {
			count += int64(len(choose(found.Rows())))
			return true, nil
		})
	})
	return count, err
}
