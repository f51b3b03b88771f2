package filter

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// TupleMatcher is a Filter that has been checked against a source's fields. It is for one goroutine.
type TupleMatcher struct {
	// Fields has the positions of the fields that it reads, in order.
	Fields []int

	source *plan.Source
	tenant Tenant
	// bounds has those of the tenant, of FIELD=VALUE, and of where.
	bounds bounds
	// where has only its Where, and reads whereFields.
	where       Matcher
	whereFields []int
}

// LoggedChunk is tuples whose columns are decoded when they are asked for. It is a *log.SourceChunk.
type LoggedChunk interface {
	Bounds(position int) (codec.Bounds, bool)
	Column(position int) (*column.Vector, error)
	LoggedFields() column.Schema
	LoggedColumn(position int) (*column.Vector, error)
}

// CompileTuples checks a filter against a source. Its where may nest up to maxDepth.
func CompileTuples(source *plan.Source, f Filter, maxDepth int) (*TupleMatcher, error) {
	m, fields := &TupleMatcher{source: source, tenant: f.Tenant, bounds: bounds{}}, source.Node.Schema
	tenant, err := f.Tenant.Bind(fmt.Sprintf("the source %q", source.Name), fields)
	if err != nil {
		return nil, err
	}
	for i := 0; tenant != nil && i < len(tenant.Fields); i++ {
		m.narrow(tenant.Fields[i], store.OneOf(tenant.Values[i]))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Equal)) {
		position, values, err := parseEqual(fmt.Sprintf("source %q", source.Name), fields, name, f.Equal[name])
		if err != nil {
			return nil, err
		}
		if values.Len() > 0 {
			m.narrow(position, store.OneOf(values))
		}
	}
	if f.Where != "" {
		condition, err := compileWhere(f.Where, fields, maxDepth)
		if err != nil {
			return nil, err
		}
		m.where.Where, m.whereFields = condition.NewEvaluator(), condition.Columns()
		for position, ranges := range boundsOf(condition, nil) {
			m.narrow(position, ranges)
		}
	}
	m.Fields = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(m.whereFields), maps.Keys(m.bounds)))))
	return m, nil
}

func (m *TupleMatcher) narrow(position int, ranges store.Ranges) {
	if known, isBounded := m.bounds[position]; isBounded {
		ranges = known.Intersect(ranges)
	}
	m.bounds[position] = ranges
}

// RulesOut reports whether a chunk's least and greatest values show that none of its tuples can match.
func (m *TupleMatcher) RulesOut(chunk LoggedChunk) bool {
	for position, wanted := range m.bounds {
		if b, known := chunk.Bounds(position); known && len(wanted.Intersect(rangesOf(b))) == 0 {
			return true
		}
	}
	return false
}

func rangesOf(b codec.Bounds) (possible store.Ranges) {
	if b.Values.Len() > 0 {
		possible = store.Above(new(b.Values.Slice(0, 1)), true).Intersect(store.Below(new(b.Values.Slice(1, 2)), true))
	}
	if b.HasNulls {
		possible = append(possible, store.Null()...)
	}
	return possible
}

// Match returns those of a chunk's selected rows that match, as of a batch. It may change rows. It decodes the column of a
// condition only if some row has passed those before it. It returns an error if where fails on a row, or once the context ends.
//
// where never sees a row that is out of bounds. Whether it fails would otherwise depend on RulesOut, and so on the values of
// the other tenants in the chunk.
func (m *TupleMatcher) Match(ctx context.Context, chunk LoggedChunk, rows column.Selection, at store.Position) (column.Selection, error) {
	rows, err := m.ofTenant(chunk, rows)
	if err != nil {
		return nil, err
	}
	for _, position := range m.Fields {
		if wanted, isBounded := m.bounds[position]; isBounded && len(rows) > 0 {
			col, err := m.columnOf(chunk, position)
			if err != nil {
				return nil, err
			}
			rows = wanted.Select(col, rows)
		}
	}
	if m.where.Where == nil || len(rows) == 0 {
		return rows, nil
	}
	return m.matchWhere(ctx, chunk, rows, at)
}

// columnOf returns a field's column, or nulls if it was logged with a type that does not fit in its present one.
func (m *TupleMatcher) columnOf(chunk LoggedChunk, position int) (*column.Vector, error) {
	col, err := chunk.Column(position)
	t := m.source.Node.Schema[position].Type
	if err != nil || col.Type.FitsIn(t) {
		return col, err
	}
	nulls := column.NewVector(t)
	nulls.AppendNulls(col.Len())
	return nulls, nil
}

// ofTenant goes by the values that were logged, so a default that was declared later gives no tenant the tuples before it.
func (m *TupleMatcher) ofTenant(chunk LoggedChunk, rows column.Selection) (column.Selection, error) {
	if len(m.tenant) == 0 {
		return rows, nil
	}
	condition, unfit := m.tenant.Bind("", chunk.LoggedFields())
	if unfit != nil {
		return nil, nil //nolint:nilerr // Tuples that lack the field are no tenant's.
	}
	cols := make([]*column.Vector, len(chunk.LoggedFields()))
	for _, position := range condition.Fields {
		var err error
		if cols[position], err = chunk.LoggedColumn(position); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return !condition.Allows(cols, int(row)) }), nil
}

func (m *TupleMatcher) matchWhere(ctx context.Context, chunk LoggedChunk, rows column.Selection, at store.Position) (column.Selection, error) {
	table := column.Table{Cols: make([]*column.Vector, len(m.source.Fields)), Len: len(rows)}
	for _, position := range m.whereFields {
		col, err := m.columnOf(chunk, position)
		if err != nil {
			return nil, err
		}
		table.Cols[position] = column.NewVector(col.Type)
		table.Cols[position].View(col, rows)
	}
	matching, err := m.where.MatchAll(ctx, &column.StateRows{Table: table}, at)
	for i, row := range matching {
		rows[i] = rows[row]
	}
	return rows[:len(matching)], err
}

// parseEqual returns the position of a field of what is read, and some values of it.
func parseEqual(what string, fields column.Schema, name string, values []string) (int, *column.Vector, error) {
	position := fields.Find(name)
	if position < 0 {
		return 0, nil, joberr.Errorf(joberr.ErrBadParameter, "%q is neither a parameter nor a field of %s%s", name, what, nearest.Hint(name, fields.Names()))
	}
	parsed := column.NewVector(fields[position].Type)
	for _, value := range values {
		if err := codec.ParseValue(codec.Field{Field: fields[position]}, []byte(value), parsed); err != nil {
			return 0, nil, joberr.Errorf(joberr.ErrBadParameter, "field %q: %s", name, err.Error())
		}
	}
	return position, parsed, nil
}

func compileWhere(text string, fields column.Schema, maxDepth int) (*expr.Expr, error) {
	syntax, err := expr.Parse(text, maxDepth)
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrBadParameter, "where: %w", err)
	}
	condition, err := expr.CompileAs(syntax, fields, column.Bool.Type())
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrBadParameter, "where: %w", err)
	}
	return condition, nil
}
