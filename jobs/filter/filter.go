// Package filter chooses rows of a state, for reads and for deletions alike.
package filter

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Filter chooses rows of a state.
type Filter struct {
	// Tenant applies before the rest, which never sees a row that it rules out.
	Tenant Tenant
	// Equal has, by field name, values as plain text, of which the field must have one.
	Equal map[string][]string
	// Where is an expression that must be true, or empty.
	Where string
}

// Matcher is a checked Filter. Postgres finds the selection's rows, and where is evaluated here: a user's
// expression never reaches the database, but only the bounds that it sets on fields with an index.
type Matcher struct {
	State     *plan.State
	Selection store.Selection
	Where     *expr.Evaluator // or nil
}

// Compile checks a filter against one of a job's states. Its where may nest up to maxDepth.
func Compile(j *registry.Job, stateName string, f Filter, maxDepth int) (*Matcher, error) {
	state, err := j.State(stateName)
	if err != nil {
		return nil, err
	}
	m := &Matcher{State: state, Selection: store.Selection{Table: j.Tables[state.Index]}}
	m.Selection.Failing = j.FailingIn(state)
	if err := m.addTenant(f.Tenant); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(f.Equal)) {
		if err := m.addEqual(name, f.Equal[name]); err != nil {
			return nil, err
		}
	}
	if f.Where == "" {
		return m, nil
	}
	condition, err := compileWhere(f.Where, state.Fields(), maxDepth)
	if err != nil {
		return nil, err
	}
	m.Where, m.Selection = condition.NewEvaluator(), narrow(m.Selection, condition)
	return m, nil
}

// addTenant leaves the tenant's condition to Postgres, so that no other row is ever fetched.
func (m *Matcher) addTenant(tenant Tenant) error {
	condition, err := tenant.BindState(m.State)
	if condition == nil {
		return err
	}
	for i, position := range condition.Fields {
		m.Selection = m.Selection.Narrowed(position, store.OneOf(condition.Values[i]))
	}
	return nil
}

func (m *Matcher) addEqual(name string, values []string) error {
	position, parsed, err := parseEqual(fmt.Sprintf("state %q", m.State.Name), m.State.Fields(), name, values)
	if err == nil && len(values) > 0 {
		m.Selection = m.Selection.Narrowed(position, store.OneOf(parsed))
	}
	return err
}

// Match returns the rows for which where is true, and those on which it fails, as of a batch.
func (m *Matcher) Match(rows *column.StateRows, at store.Position) (column.Selection, []expr.Failure) {
	if m.Where == nil || rows.Len == 0 {
		return column.All(rows.Len), nil
	}
	return m.Where.Select(&expr.Context{BatchID: at.BatchID, Now: at.AcceptedAt.UnixMicro(), PartitionCount: 1}, rows.Rows())
}

// matchRows is how many rows a where is evaluated on between two looks at the time limit.
const matchRows = 64

// MatchAll is Match for a read. It returns an error if where fails on any row, or once the context ends.
func (m *Matcher) MatchAll(ctx context.Context, rows *column.StateRows, at store.Position) (column.Selection, error) {
	if m.Where == nil {
		return column.All(rows.Len), nil
	}
	var matching column.Selection
	for part := range slices.Chunk(column.All(rows.Len), matchRows) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		first := part[0]
		found, failures := m.Match(&column.StateRows{Table: *rows.Slice(int(first), int(first)+len(part))}, at)
		if len(failures) > 0 {
			return nil, joberr.Errorf(joberr.ErrInvalid, "where fails on a row: %s", failures[0].Err.Error())
		}
		for _, row := range found {
			matching = append(matching, first+row)
		}
	}
	return matching, nil
}

// Resolve returns the batch that a snapshot's rows are to be read as of, and makes the selection read those.
// It also counts the selection's failing rows.
func (m *Matcher) Resolve(ctx context.Context, snapshot *store.Snapshot, asOf *store.BatchID) (store.Position, error) {
	if asOf == nil {
		return snapshot.Position, snapshot.CountFailing(ctx, m.Selection.Failing, nil)
	}
	at, kept, err := snapshot.PositionAt(ctx, m.Selection.Table, *asOf)
	m.Selection.AsOf = &at
	if err != nil {
		return at, err
	}
	if !kept {
		return at, joberr.Errorf(joberr.ErrGone, "as_of: the history of state %q no longer reaches back to batch %d", m.State.Name, *asOf)
	}
	return at, snapshot.CountFailing(ctx, m.Selection.Failing, &at)
}
