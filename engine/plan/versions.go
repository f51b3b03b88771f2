package plan

import "fmt"

// rowVersions says that the tuples which leave a node are new versions of rows, and not events.
type rowVersions struct {
	// of is the state that has the rows, or nil if the tuples are events.
	of *State
	// reduced says that a step has aggregated a batch of them, or chosen among them.
	reduced bool
}

// refuseCountedVersions finds the steps that would keep a total of versions. Nothing takes an old version out of such a
// total, so it would be wrong from the first correction on.
func (b *builder) refuseCountedVersions() {
	leaving := b.followVersions()
	suggester := b.newViewSuggester(leaving)
	for _, node := range b.plan.Streams.Nodes {
		if in := versionsEntering(node, leaving); !node.IsForViews() && in.areCountedBy(node) {
			b.Report(node.at, "this step would take each version of a row of %q for an event, so a row that changes would count twice, and a "+
				"deleted one would still count; %s; or, to count the versions, put the step as_events: true before %s",
				in.of.Name, suggester.advise(node), firstStepOf(node))
		}
	}
	for _, v := range b.plan.Views {
		for _, input := range v.Inputs {
			if input.Kind == Events && leaving[input.Node.ID].of != nil {
				b.Report(v.at, "the stream %q has each version of a row of %q, so this view would see a row that changes twice, and would still see "+
					"a deleted one; let the view read %[2]s itself; or, to count the versions, end the stream with the step as_events: true",
					input.Name, leaving[input.Node.ID].of.Name)
			}
		}
	}
}

// followVersions returns what leaves each node of the streams, by its ID.
func (b *builder) followVersions() []rowVersions {
	nodes := b.plan.Streams.Nodes
	leaving := make([]rowVersions, len(nodes))
	for _, state := range b.plan.States {
		if emitsRowsOf(state) {
			leaving[state.Writer.ID].of = state
		}
	}
	for _, node := range nodes {
		in := versionsEntering(node, leaving)
		if leaving[node.ID].of == nil && in.of != nil && !node.AsEvents && !node.IsForViews() && !in.areCountedBy(node) {
			leaving[node.ID] = rowVersions{in.of, in.reduced || node.Traits.Kind == ReducesBatch}
		}
	}
	return leaving
}

// emitsRowsOf reports whether a state's writer passes a row on each time that it changes. A window does not: it emits
// each row once, when that is final.
func emitsRowsOf(state *State) bool {
	if state.Internal || state.Writer == nil || state.View != nil {
		return false
	}
	traits := &state.Writer.Traits
	return traits.VersionsOf == state || traits.Kind == UpdatesTotals || traits.Kind == ReplacesRows
}

// versionsEntering returns the versions that one of a node's inputs brings, and reduced ones if any does.
func versionsEntering(node *Node, leaving []rowVersions) rowVersions {
	var in rowVersions
	for _, edge := range node.Inputs {
		if from := leaving[edge.From.ID]; from.of != nil && !in.reduced {
			in = from
		}
	}
	return in
}

// areCountedBy reports whether a node that gets these tuples would keep something of a version after it is replaced.
func (v rowVersions) areCountedBy(node *Node) bool {
	kind := node.Traits.Kind
	return v.of != nil && (kind == UpdatesTotals || kind == SpansBatches || kind == ReplacesRows && v.reduced)
}

// firstStepOf names, for a message about a node, the step before which another can go. Nothing can follow a group_by but
// the step that it serves.
func firstStepOf(node *Node) string {
	if len(node.paths) > 1 {
		return fmt.Sprintf("the group_by at %s", node.paths[0])
	}
	return "this one"
}
