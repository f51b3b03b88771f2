package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/layout"
)

// simpleViewOf describes a state for layout.Table.Simple. It returns nil for any but the rows of such a view.
func (p *Plan) simpleViewOf(state *State) *layout.SimpleView {
	v := state.View
	if !state.IsView() || slices.ContainsFunc(p.States, func(other *State) bool {
		return other.View == v && other != state && other != v.Progress && !slices.Contains(state.Sets, other)
	}) {
		return nil
	}
	simple := &layout.SimpleView{Definition: v.doc.SQL.Text(), MayDivide: strings.Contains(v.doc.SQL.Text(), "/")}
	for _, input := range v.Inputs {
		if input.Kind != Events {
			return nil
		}
		for _, name := range input.Fields {
			field := input.Node.Schema[input.Node.Schema.Find(name)]
			field.Name = fmt.Sprint(input.Name, " ", name, " ", field.Type.Local)
			simple.Reads = append(simple.Reads, field)
		}
	}
	if state.Aggregation == nil {
		simple.Values = p.valuesOf(state)
		return simple
	}
	accumulators := state.Aggregation.Accumulators()
	for _, part := range state.Aggregation.Parts() {
		value := layout.Value{Column: part.Columns[0], Sets: part.Sets}
		for _, a := range accumulators {
			if slices.Contains(part.Columns, a.Columns[0].At) {
				value.Accumulators = append(value.Accumulators, accumulatorOf(a))
				simple.Definition += p.aggregatorText(a.Aggregator)
			}
		}
		simple.Values = append(simple.Values, value)
	}
	return simple
}
