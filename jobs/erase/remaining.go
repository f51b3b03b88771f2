package erase

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
)

// remaining lists what is made from the value's tuples, and cannot be parted from them.
func (t *Target) remaining() (items []Item) {
	p := t.job.Plan
	for _, source := range p.Sources {
		if !t.Computes(p.Streams, source.Node) && slices.ContainsFunc(p.States, func(s *plan.State) bool { return t.getsFieldFrom(s, source) }) {
			items = append(items, Item{Kind: Tuples, Name: source.Name, Path: "sources." + source.Name, Message: fmt.Sprintf(
				"the source %s has no field %s, so its tuples stay in the log, and a rebuild counts them again", source.Name, t.Field)})
		}
	}
	for _, state := range p.States {
		kind, name, path, what := Rows, state.Name, "states."+state.Name, "the state "+state.Name
		if state.Internal {
			kind, name, path, what = Windows, state.Writer.Path, state.Writer.Path, "the window "+state.Writer.Path
		}
		if state.Internal && state.Role != layout.Windows {
			continue
		}
		if t.stillIncludes(state) {
			items = append(items, Item{Kind: kind, Name: name, Path: path, Message: t.describeIncluding(state, what)})
		}
		if state.IsView() && engine.RemainsInView(state.View, t.Erasure).KeepsValue {
			items = append(items, Item{Kind: Values, Name: name, Path: path + ".values", Message: fmt.Sprintf(
				"the view %s computes something from the field that may still have the value; rebuild the view to be rid of it", name)})
		}
		if state.Aggregation == nil {
			continue
		}
		for _, value := range t.EraserOf(state).Opaque {
			items = append(items, Item{Kind: Values, Name: name, Path: path + ".values." + value, Message: fmt.Sprintf(
				"%s of %s was given the field, and keeps it in a form that cannot be searched; rebuild the state to be rid of it", value, what)})
		}
	}
	for _, output := range p.Outputs {
		if len(t.In(output.Writer)) == 0 && t.Reaches(output.Writer) {
			items = append(items, Item{Kind: Output, Name: output.Name, Path: "outputs." + output.Name, Message: fmt.Sprintf(
				"the output %s has no field %s, so what the erased tuples added to it stays until retain ends", output.Name, t.Field)})
		}
	}
	return items
}

func (t *Target) describeIncluding(state *plan.State, what string) string {
	if t.HasRowsIn(state) {
		return what + " has a total over all values of the field, which still includes the erased tuples"
	}
	return fmt.Sprintf("%s has no field %s to tell its rows by, so it still includes the erased tuples", what, t.Field)
}

// getsFieldFrom reports whether a source's tuples go into rows that have the field, which a lookup or a join then gives them.
func (t *Target) getsFieldFrom(state *plan.State, source *plan.Source) bool {
	return !state.Internal && t.HasRowsIn(state) && state.Writer.IsFedBy(source.Node)
}

// stillIncludes reports whether a state's rows still count the erased tuples afterwards.
func (t *Target) stillIncludes(state *plan.State) bool {
	if state.View == nil {
		return !t.HasRowsIn(state) && t.Reaches(state.Writer)
	}
	readsRemains := func(input *plan.ViewInput) bool { return input.State != nil && t.stillIncludes(input.State) }
	return engine.RemainsInView(state.View, t.Erasure).IncludesTuples || slices.ContainsFunc(state.View.Inputs, readsRemains)
}
