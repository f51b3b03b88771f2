package plan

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
	nodes := b.plan.Streams.Nodes
	leaving := make([]rowVersions, len(nodes))
	for _, node := range nodes {
		var in rowVersions
		for _, edge := range node.Inputs {
			if from := leaving[edge.From.ID]; from.of != nil && !in.reduced {
				in = from
			}
		}
		switch kind := node.Traits.Kind; {
		case node.Traits.VersionsOf != nil:
			leaving[node.ID] = rowVersions{of: node.Traits.VersionsOf}
		case in.of == nil || node.AsEvents:
		case kind == UpdatesTotals || kind == SpansBatches || kind == ReplacesRows && in.reduced:
			b.Report(node.at, "this step would take each version of a row of %[1]q for an event, so a corrected row would count twice, and a deleted one "+
				"would still count; for a total of the rows, use a query that starts with state_query: {state: %[1]s, scan: true, ...}; "+
				"to count the versions, put the step as_events: true before this one", in.of.Name)
		default:
			leaving[node.ID] = rowVersions{in.of, in.reduced || kind == ReducesBatch}
		}
	}
}
