package plan

import (
	"slices"
	"strings"
)

// inferStates finds the types of the states that streams read. A state's types follow from its writer's input, which
// may itself come from a lookup of any state, even the same one. So no order of the streams would do, and the types are
// found by iteration: every state starts unknown, and a stream is planned on trial again whenever something that it
// reads has become better known, until nothing changes.
func (b *builder) inferStates() {
	if !b.findStateReaders() {
		return
	}
	diagnostics, warnings := len(b.diagnostics), len(b.warnings)
	markStale(b.streams)
	for again := true; again; {
		again = false
		for _, s := range b.streams {
			if !s.stale || b.IsExhausted() {
				continue
			}
			before := s.output
			s.stale, again = false, true
			(&FlowBuilder{builder: b, isTrial: true}).addStream(s)
			if before.Node == nil || before.Unknown != s.output.Unknown || !slices.Equal(before.Node.Schema, s.output.Node.Schema) {
				markStale(s.readers)
			}
			b.diagnostics, b.warnings = b.diagnostics[:diagnostics], b.warnings[:warnings]
		}
		if again && slices.ContainsFunc(b.views, func(v *View) bool { return b.states[v.Name].readers != nil }) {
			(&FlowBuilder{builder: b, isTrial: true}).addViews()
			b.diagnostics, b.warnings = b.diagnostics[:diagnostics], b.warnings[:warnings]
		}
	}
}

// findStateReaders notes which streams read each state, and reports whether any does.
func (b *builder) findStateReaders() bool {
	found := false
	for _, s := range b.streams {
		if s.doc == nil {
			continue
		}
		for _, step := range s.doc.Steps {
			if state := b.states[declarationOf(step.Body).ReadsState.Text]; state != nil {
				state.readers, found = append(state.readers, s), true
			}
		}
	}
	return found
}

func markStale(streams []*stream) {
	for _, s := range streams {
		s.stale = true
	}
}

// checkInferred refuses a state that still has a field of unknown type, unless another mistake may be the cause.
func (b *builder) checkInferred() {
	invalid := map[string]bool{}
	for _, diagnostic := range b.diagnostics {
		if strings.HasPrefix(diagnostic.Path, "aggregators") {
			return
		}
		path, _, _ := strings.Cut(diagnostic.Path, ".fields")
		invalid[path] = true
	}
	for _, state := range b.plan.States {
		var unsettled []string
		for _, field := range state.Fields() {
			if IsUnknown(field.Type) {
				unsettled = append(unsettled, field.Name)
			}
		}
		if len(unsettled) > 0 && !state.Internal && dependsOnItself(state, invalid) {
			b.Report(state.Writer.at, "the type of %s in the state %q depends on itself; cast what is read from the state, as in previous::int",
				strings.Join(unsettled, ", "), state.Name)
		}
	}
}

// dependsOnItself reports whether a state is read on the way to its writer, and all of that way is free of mistakes.
func dependsOnItself(state *State, invalid map[string]bool) bool {
	cyclic, seen := false, map[*Node]bool{}
	for pending := []*Node{state.Writer}; len(pending) > 0; {
		node := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[node] {
			continue
		}
		seen[node] = true
		_, isSpout := node.Op.(*Spout)
		if slices.ContainsFunc(node.paths, func(path string) bool { return invalid[path] }) || !isSpout && len(node.Inputs) == 0 {
			return false
		}
		for _, edge := range node.Inputs {
			pending = append(pending, edge.From)
		}
		if query := node.Traits.Lookup; query != nil {
			if query.State == nil {
				return false
			}
			cyclic, pending = cyclic || query.State == state, append(pending, query.State.Writer)
		}
	}
	return cyclic
}
