package log

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// The log has tuples as the version that took them declared them. A later version reads their fields by name, and in a wider
// type if it has given them one.

// LoggedTuples are those of one source in an entry that was read from the log.
type LoggedTuples struct {
	Source string
	// schema has the source's fields. Table has exec.ChangeFields after those, if it has changes.
	schema column.Schema
	Table  *column.Table
}

func newLoggedTuples(source string, schema column.Schema, table *column.Table, areChanges bool) LoggedTuples {
	if areChanges {
		schema = schema[:max(len(schema)-len(exec.ChangeFields), 0)]
	}
	return LoggedTuples{source, schema, table}
}

// Incompatibility says why a plan cannot read tuples that were stored for a source with these fields, or nothing if it can.
func Incompatibility(name string, stored column.Schema, p *plan.Plan) string {
	source := p.Source(name)
	if source == nil {
		return "the source is removed"
	}
	for _, field := range source.Fields {
		switch i := stored.Find(field.Name); {
		case i >= 0 && !stored[i].Type.FitsIn(field.Type):
			return fmt.Sprintf("the field %q was %s and is now %s", field.Name, stored[i].Type, field.Type)
		case i < 0 && field.Default == nil && !field.Nullable:
			return fmt.Sprintf(`the new field %q has no default, and is not "or null"`, field.Name)
		}
	}
	return ""
}

// Incompatibility says why a plan cannot read the tuples, or nothing if it can.
func (l LoggedTuples) Incompatibility(p *plan.Plan) string {
	why := Incompatibility(l.Source, l.schema, p)
	if why != "" || !exec.AreChanges(l.Table, l.schema) {
		return why
	}
	switch source := p.Source(l.Source); {
	case source.State == nil:
		return "the source has no key any more, so its rows cannot be deleted"
	case source.Postgres == nil && !l.deletesBy(source.State.Columns[:source.State.KeyCount]):
		return "the source has another key now, so the rows that were deleted cannot be found"
	}
	return ""
}

// deletesBy reports whether the changes delete rows by this key, if they delete any. A deletion has values for its key only.
func (l LoggedTuples) deletesBy(key column.Schema) bool {
	row := slices.Index(l.Table.Cols[len(l.schema)].Ints, exec.ActionDelete)
	if row < 0 {
		return true
	}
	given := 0
	for i, field := range l.schema {
		if l.Table.Cols[i].IsNull(row) {
			continue
		}
		if given++; key.Find(field.Name) < 0 {
			return false
		}
	}
	return given == len(key)
}

// bind gives the logged tuples of a push to the plan's sources.
func (e *Entry) bind(p *plan.Plan) error {
	logged := e.Logged
	e.Logged, e.Sources = nil, make([]*column.Table, len(p.Sources))
	for _, tuples := range logged {
		switch source := p.Source(tuples.Source); {
		case e.Earlier:
			e.upgrade(p, tuples)
		case source != nil && slices.Equal(tuples.schema, source.Node.Schema):
			e.Sources[source.Index] = tuples.Table
		default:
			return fmt.Errorf("its tuples for source %q do not fit the topology", tuples.Source)
		}
	}
	return nil
}

// upgrade takes in an earlier version's tuples. Those that the plan cannot read become dead letters. Their table then
// goes after the plan's sources, where no step sees it and it still counts towards the entry's batches.
func (e *Entry) upgrade(p *plan.Plan, tuples LoggedTuples) {
	table := tuples.Table
	source, why := p.Source(tuples.Source), tuples.Incompatibility(p)
	if why != "" && e.Tables != nil && source != nil && source.Postgres != nil {
		// Nothing is lost, since a new copy of the table follows.
		e.Sources[source.Index] = column.NewTable(exec.WithChangeFields(source.Node.Schema))
		e.Sources = append(e.Sources, table)
		e.Tables.Sources = slices.DeleteFunc(e.Tables.Sources, func(mark SourceMark) bool { return mark.Name == source.Name })
		return
	}
	if why != "" {
		e.Sources, e.Discarded = append(e.Sources, table), e.Discarded+table.Len
		for row := range table.Len {
			e.Rejected = append(e.Rejected, engine.DeadLetter{
				Step: "sources." + tuples.Source, Code: engine.CodeInvalid, Error: "an update discarded the tuple: " + why,
				Tuple: codec.AppendTuple(nil, tuples.schema, table.Cols, row),
			})
		}
		return
	}
	e.Sources[source.Index] = tuples.upgraded(source)
}

// upgraded returns the tuples with the fields of a source that can read them.
func (l LoggedTuples) upgraded(source *plan.Source) *column.Table {
	table := l.Table
	upgraded := column.NewTable(source.Node.Schema)
	for i, field := range source.Fields {
		switch from := l.schema.Find(field.Name); {
		case from >= 0:
			upgraded.Cols[i] = withDefault(table.Cols[from].As(field.Type), field.Default)
		case field.Default != nil:
			upgraded.Cols[i].View(field.Default, make([]int32, table.Len))
		default:
			upgraded.Cols[i].AppendNulls(table.Len)
		}
	}
	upgraded.Cols, upgraded.Len = append(upgraded.Cols, table.Cols[len(l.schema):]...), table.Len
	return upgraded
}

// withDefault replaces the nulls among values, as a push would now. The default may be nil.
func withDefault(values, defaultValue *column.Vector) *column.Vector {
	if defaultValue == nil || !slices.Contains(values.Nulls, true) {
		return values
	}
	filled := column.NewVector(values.Type)
	for row := range values.Len() {
		if values.IsNull(row) {
			filled.Append(defaultValue, 0)
		} else {
			filled.Append(values, row)
		}
	}
	return filled
}

// WithoutBatches leaves out the tuples of the entry's first few batches.
func (l LoggedTuples) WithoutBatches(batches int64, batchSize int) LoggedTuples {
	if batches > 0 {
		l.Table = l.Table.Slice(min(int(batches)*batchSize, l.Table.Len), l.Table.Len)
	}
	return l
}
