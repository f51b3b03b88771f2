package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
)

// originsIn returns the plan.View.Origins of a view that has this logical plan.
func originsIn(view *plan.View, logical *sql.Plan) func(int) ([]plan.Origin, bool) {
	return func(position int) (origins []plan.Origin, isAggregated bool) {
		fields, isAggregated := logical.Origins(logical.Outputs[slices.Index(view.State.Shown, position)].Column)
		for _, read := range fields {
			in := view.Inputs[slices.IndexFunc(view.Inputs, func(in *plan.ViewInput) bool { return in.Name == read.Table.Name })]
			if in.Kind == plan.Events {
				origins = append(origins, plan.Origin{Node: in.Node, Field: read.Field})
			} else {
				_, positions := in.State.Visible()
				origins = append(origins, plan.Origin{Node: in.State.Writer, Field: positions[read.Field]})
			}
		}
		return origins, isAggregated
	}
}
