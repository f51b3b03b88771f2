package erase

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
)

// remains lists what is made from the value's tuples, and cannot be parted from them.
type remains struct {
	*Target
	items []Item
}

func (t *Target) remaining() []Item {
	r := &remains{Target: t}
	for _, source := range t.job.Plan.Sources {
		r.addSource(source)
	}
	for _, state := range t.job.Plan.States {
		r.addState(state)
	}
	for _, output := range t.job.Plan.Outputs {
		if !t.hasField(output.Writer) && t.reaches(output.Writer) {
			r.add(Output, output.Name, "outputs."+output.Name,
				"the output %s has no field %s, so what the erased tuples added to it stays until retain ends", output.Name, t.Field)
		}
	}
	return r.items
}

func (r *remains) add(kind Kind, name, path, format string, args ...any) {
	if item := (Item{Kind: kind, Name: name, Path: path, Message: fmt.Sprintf(format, args...)}); !slices.Contains(r.items, item) {
		r.items = append(r.items, item)
	}
}

func (r *remains) addSource(source *plan.Source) {
	// Its tuples may get the field from a lookup or a join, or from a function of the user's.
	givesRows := func(state *plan.State) bool {
		return !state.Internal && r.HasRowsIn(state) && state.Writer.IsFedBy(source.Node)
	}
	if !r.hasField(source.Node) && slices.ContainsFunc(r.job.Plan.States, givesRows) {
		r.add(Tuples, source.Name, "sources."+source.Name,
			"the source %s has no field %s, so its tuples stay in the log, and a rebuild runs them again; erase by a field of its own too", source.Name, r.Field)
	}
	for _, node := range r.respellers(source) {
		r.add(Values, node.Path, node.Path, "%s makes another value of this one, which stays in all that follows; erase that spelling too", node.Path)
	}
}

func (r *remains) addState(state *plan.State) {
	kind, name, path, what := Rows, state.Name, "states."+state.Name, "the state "+state.Name
	switch step := state.Writer.Path; {
	case state.Role == layout.Dedupe && len(r.InState(state)) == 0 && r.reaches(state.Writer):
		r.add(Dedupe, step, step, "the key of %s has no field %s, so it remembers the erased tuples' keys until within ends", step, r.Field)
		return
	case state.Internal && state.Role == layout.Windows:
		kind, name, path, what = Windows, step, step, "the window "+step
	case state.Internal:
		return
	}
	switch {
	case !r.stillIncludes(state):
	case r.HasRowsIn(state):
		r.add(kind, name, path, "%s still includes the erased tuples, in a total over all values or in rows keyed by something made from the value, "+
			"such as another spelling; rebuild it to be rid of them", what)
	default:
		r.add(kind, name, path, "%s has no field %s to tell its rows by, so it still includes the erased tuples", what, r.Field)
	}
	for _, value := range r.unsearchable(state) {
		r.add(Values, name, path+".values."+value, "%s of %s may still have the value, where an erasure cannot take it out; rebuild the state to be rid of it", value, what)
	}
	if state.IsView() && engine.RemainsInView(state.View, r.Erasure).KeepsValue {
		r.add(Values, name, path+".values", "the view %s computes something from the field that may still have the value; rebuild it to be rid of that", name)
	}
}

// unsearchable names the user's own aggregates of the field, and the stored copies of an aggregate such as max(customer).
func (r *remains) unsearchable(state *plan.State) (names []string) {
	if state.Aggregation != nil {
		return r.EraserOf(state).Opaque
	}
	owners := r.InState(state)
	for _, name := range r.NamesIn(state.Writer) {
		if state.View == nil && !slices.Contains(owners, state.Fields().Find(name)) {
			names = append(names, name)
		}
	}
	return names
}

// reaches reports whether the tuples that leave a node are made from any that are erased.
func (t *Target) reaches(node *plan.Node) bool {
	return slices.ContainsFunc(node.Upstream(), func(earlier *plan.Node) bool {
		return len(t.In(earlier)) > 0 || len(earlier.Inputs) == 0 && t.hasField(earlier)
	})
}

// stillIncludes reports whether a state's rows still count the erased tuples afterwards.
func (t *Target) stillIncludes(state *plan.State) bool {
	if state.View == nil {
		return !t.HasRowsIn(state) && t.reaches(state.Writer)
	}
	return engine.RemainsInView(state.View, t.Erasure).IncludesTuples || slices.ContainsFunc(state.View.Inputs, func(input *plan.ViewInput) bool {
		if input.Kind == plan.Events { // Views know nothing of events that are found by computing the field.
			return !t.HasRowsIn(state) && t.reaches(input.Node)
		}
		return t.stillIncludes(input.State)
	})
}
