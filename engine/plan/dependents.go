package plan

import "slices"

// Dependents returns some states and all whose rows depend on theirs: those that are written from what their writers emit,
// after a lookup of them, or by a view that reads them, and so on. Internal states are among them.
func (p *Plan) Dependents(states ...*State) []*State {
	reached := make([]bool, len(p.Streams.Nodes))
	isReached := func(state *State) bool {
		if state != nil && state.View != nil {
			state = state.View.State
		}
		return state != nil && reached[state.Writer.ID]
	}
	// A lookup may come before its state's writer in the order of nodes, so one pass is not enough.
	for count := -1; ; {
		reached = p.downstreamOf(func(node *Node) bool {
			return isReached(node.ChangesOf) || node.Traits.Lookup != nil && isReached(node.Traits.Lookup.State) ||
				slices.ContainsFunc(states, func(state *State) bool { return state.Writer == node })
		})
		found := slices.DeleteFunc(slices.Clone(p.States), func(state *State) bool { return !isReached(state) })
		if len(found) == count {
			return found
		}
		count = len(found)
	}
}

// Feeders returns the states on whose rows those of some others depend, and those others too.
func (p *Plan) Feeders(states ...*State) []*State {
	var writers []*Node
	for _, state := range states {
		writers = append(writers, state.Writer)
	}
	upstream := upstreamOf(writers)
	return slices.DeleteFunc(slices.Clone(p.States), func(state *State) bool { return !slices.Contains(upstream, state.Writer) })
}
