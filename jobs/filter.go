package jobs

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/store"
)

// Filter chooses rows of a state.
type Filter struct {
	// Equal has, by field name, values as plain text, of which the field must have one.
	Equal map[string][]string
	// Where is an expression that must be true, or empty.
	Where string
}

// matcher is a checked Filter. Postgres finds the selection's rows, and where is evaluated here: a user's
// expression never reaches the database.
type matcher struct {
	state     *plan.State
	selection store.Selection
	where     *expr.Evaluator // or nil
}

func (j *job) newMatcher(stateName string, filter Filter) (*matcher, error) {
	return j.compileFilter(stateName, filter, cmp.Or(j.manager.config.Limits.ExpressionDepth, topology.DefaultExpressionDepth))
}

// loggedMatcher is newMatcher for a deletion in the log, which was admitted under the limits of its time.
func (j *job) loggedMatcher(d deletion) (*matcher, error) {
	return j.compileFilter(d.State, Filter{d.Equal, d.Where}, topology.NoLimits.ExpressionDepth)
}

func (j *job) compileFilter(stateName string, filter Filter, maxDepth int) (*matcher, error) {
	state, err := j.state(stateName)
	if err != nil {
		return nil, err
	}
	m := &matcher{state: state, selection: store.Selection{Table: j.tables[state.Index], Equal: map[int]*column.Vector{}}}
	for _, name := range slices.Sorted(maps.Keys(filter.Equal)) {
		if err := m.addEqual(name, filter.Equal[name]); err != nil {
			return nil, err
		}
	}
	if filter.Where == "" {
		return m, nil
	}
	syntax, err := expr.ParseDepth(filter.Where, maxDepth)
	if err != nil {
		return nil, errorf(ErrBadParameter, "where: %w", err)
	}
	condition, err := expr.CompileAs(syntax, state.Fields(), column.Bool.Type())
	if err != nil {
		return nil, errorf(ErrBadParameter, "where: %w", err)
	}
	m.where = condition.NewEvaluator()
	return m, nil
}

func (m *matcher) addEqual(name string, values []string) error {
	fields := m.state.Fields()
	position := fields.Find(name)
	if position < 0 {
		return errorf(ErrBadParameter, "%q is neither a parameter nor a field of state %q%s", name, m.state.Name, nearest.Hint(name, fields.Names()))
	}
	for _, value := range values {
		if m.selection.Equal[position] == nil {
			m.selection.Equal[position] = column.NewVector(fields[position].Type)
		}
		if err := codec.ParseValue(codec.Field{Field: fields[position]}, []byte(value), m.selection.Equal[position]); err != nil {
			return errorf(ErrBadParameter, "field %q: %s", name, err.Error())
		}
	}
	return nil
}

// match returns the rows for which where is true, and those on which it fails, as of a batch.
func (m *matcher) match(rows *column.StateRows, at store.Position) (column.Selection, []expr.Failure) {
	if m.where == nil || rows.Len == 0 {
		return column.All(rows.Len), nil
	}
	return m.where.Select(&expr.Context{BatchID: at.BatchID, Now: at.AcceptedAt.UnixMicro(), PartitionCount: 1}, rows.Rows())
}
