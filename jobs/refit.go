package jobs

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// The log has tuples as the version that took them declared them. A later version reads their fields by name.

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

// misfitsOf lists the sources of earlier definitions whose tuples the new version cannot read.
func (u *updater) misfitsOf(definitions []string, which string) (items []plan.Item, err error) {
	for _, definition := range definitions {
		doc, err := topology.Parse([]byte(definition), "", u.manager.config.Limits)
		if err != nil {
			return nil, errorf(ErrConflict, "this server cannot read an earlier version of the topology: %s", err.Error())
		}
		for _, source := range doc.Sources {
			path, why := "sources."+source.Name.Text, misfit(source.Name.Text, codec.Schema(source.Value.Fields), u.plan)
			if item := (plan.Item{Path: path, Message: fmt.Sprintf("%s: %s, because %s", path, which, why)}); why != "" && !slices.Contains(items, item) {
				items = append(items, item)
			}
		}
	}
	return items, nil
}

// refit takes in an earlier version's tuples. Those that the plan cannot read become dead letters. Their table then
// goes after the plan's sources, where no step sees it and it still counts towards the entry's batches.
func (e *entry) refit(p *plan.Plan, name string, stored column.Schema, table *column.Table) {
	if why := misfit(name, stored, p); why != "" {
		e.sources = append(e.sources, table)
		for row := range table.Len {
			e.rejected = append(e.rejected, engine.DeadLetter{
				Step: "sources." + name, Code: engine.CodeInvalid, Error: "an update discarded the tuple: " + why,
				Tuple: codec.AppendTuple(nil, stored, table.Cols, row),
			})
		}
		return
	}
	source := p.Source(name)
	fitted := column.NewTable(source.Node.Schema)
	for i, field := range source.Fields {
		switch from := stored.Find(field.Name); {
		case from >= 0:
			fitted.Cols[i] = table.Cols[from]
		case field.Default != nil:
			fitted.Cols[i].View(field.Default, make([]int32, table.Len))
		default:
			fitted.Cols[i].AppendNulls(table.Len)
		}
	}
	fitted.Len, e.sources[source.Index] = table.Len, fitted
}
