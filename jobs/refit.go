package jobs

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// The log has tuples as the version that took them declared them. A later version reads their fields by name.

// loggedTuples are those of one source in an entry that was read from the log.
type loggedTuples struct {
	source string
	schema column.Schema
	table  *column.Table
}

// misfit says why a plan cannot read tuples that were stored for a source with these fields, or nothing if it can.
func misfit(name string, stored column.Schema, p *plan.Plan) string {
	source := p.Source(name)
	if source == nil {
		return "the source is removed"
	}
	for _, field := range source.Fields {
		switch i := stored.Find(field.Name); {
		case i >= 0 && stored[i].Type != field.Type:
			return fmt.Sprintf("the field %q was %s and is now %s", field.Name, stored[i].Type, field.Type)
		case i < 0 && field.Default == nil && !field.Nullable:
			return fmt.Sprintf(`the new field %q has no default, and is not "or null"`, field.Name)
		}
	}
	return ""
}

// fit gives the logged tuples of a push to the plan's sources.
func (e *entry) fit(p *plan.Plan) error {
	logged := e.logged
	e.logged, e.sources = nil, make([]*column.Table, len(p.Sources))
	for _, tuples := range logged {
		switch source := p.Source(tuples.source); {
		case e.earlier:
			e.refit(p, tuples)
		case source != nil && slices.Equal(tuples.schema, source.Node.Schema):
			e.sources[source.Index] = tuples.table
		default:
			return fmt.Errorf("its tuples for source %q do not fit the topology", tuples.source)
		}
	}
	return nil
}

// refit takes in an earlier version's tuples. Those that the plan cannot read become dead letters. Their table then
// goes after the plan's sources, where no step sees it and it still counts towards the entry's batches.
func (e *entry) refit(p *plan.Plan, tuples loggedTuples) {
	table := tuples.table
	if why := misfit(tuples.source, tuples.schema, p); why != "" {
		e.sources, e.discarded = append(e.sources, table), e.discarded+table.Len
		for row := range table.Len {
			e.rejected = append(e.rejected, engine.DeadLetter{
				Step: "sources." + tuples.source, Code: engine.CodeInvalid, Error: "an update discarded the tuple: " + why,
				Tuple: codec.AppendTuple(nil, tuples.schema, table.Cols, row),
			})
		}
		return
	}
	source := p.Source(tuples.source)
	fitted := column.NewTable(source.Node.Schema)
	for i, field := range source.Fields {
		switch from := tuples.schema.Find(field.Name); {
		case from >= 0:
			fitted.Cols[i] = withDefault(table.Cols[from], field.Default)
		case field.Default != nil:
			fitted.Cols[i].View(field.Default, make([]int32, table.Len))
		default:
			fitted.Cols[i].AppendNulls(table.Len)
		}
	}
	fitted.Len, e.sources[source.Index] = table.Len, fitted
}

// withDefault replaces the nulls among values, as a push would now. The default may be nil.
func withDefault(values, standIn *column.Vector) *column.Vector {
	if standIn == nil || !slices.Contains(values.Nulls, true) {
		return values
	}
	filled := column.NewVector(values.Type)
	for row := range values.Len() {
		if values.IsNull(row) {
			filled.Append(standIn, 0)
		} else {
			filled.Append(values, row)
		}
	}
	return filled
}
