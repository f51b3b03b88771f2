package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
)

// A rebuild of some states is a backfill that computes those, and all that depends on them, besides any changed views.

// resolveRebuild sorts the request's RebuildStates into the names of states, without their prefixes, and a value for Rebuild.
func (r *UpdateRequest) resolveRebuild(p *plan.Plan) error {
	var names []string
	for _, word := range r.RebuildStates {
		name := stateNameIn(word)
		all, err := strconv.ParseBool(word)
		switch {
		case p.State(name) != nil && word != "true" && word != "false":
			names = append(names, name)
		case err != nil:
			return unknownRebuild(p, name)
		case len(r.RebuildStates) > 1:
			return joberr.Errorf(joberr.ErrBadParameter, "rebuild: %s cannot be in a list; write a state of that name as states.%[1]s", word)
		default:
			r.Rebuild = all
		}
	}
	r.RebuildStates = names
	return nil
}

// stateNameIn takes the name out of a path, as an update's answer has them.
func stateNameIn(word string) string {
	if section, name, _ := strings.Cut(word, "."); name != "" && slices.Contains([]string{"states", "views", "sources"}, section) {
		return name
	}
	return word
}

func unknownRebuild(p *plan.Plan, name string) error {
	if p.Source(name) != nil {
		return joberr.Errorf(joberr.ErrBadParameter, "rebuild: the source %q has no key, so it stores no rows; name the states that it feeds", name)
	}
	var known []string
	for _, state := range p.States {
		if !state.Internal {
			known = append(known, state.Name)
		}
	}
	return joberr.Errorf(joberr.ErrBadParameter, "rebuild must be true, false or the name of a state, and the topology has no state %q%s",
		name, nearest.Hint(name, known))
}

// chooseRebuilt returns the names of the tables to rebuild, given what an ordinary update would keep. They are the named
// states, their dependents, and some of the windows and dedupe steps before them. It also lists what they would lack.
//
// Such a step goes on feeding the rebuilt states after the switch, so what it remembers must match what they have counted. It is
// rebuilt unless it also feeds a state that stays, which needs the same of the served one.
func (u *updater) chooseRebuilt(c *layout.Comparison) (names []string, lost []layout.Item) {
	var named []*plan.State
	for _, name := range u.RebuildStates {
		named = append(named, u.plan.State(name))
	}
	rebuilt := u.plan.Dependents(named...)
	stays := func(state *plan.State) bool {
		return !state.Internal && !slices.Contains(rebuilt, state) && !slices.Contains(c.Computed, c.Next.Tables[state.Index])
	}
	ofSteps := slices.DeleteFunc(slices.Clone(rebuilt), func(state *plan.State) bool { return state.View != nil })
	for _, step := range u.plan.Feeders(ofSteps...) {
		if step.Role != layout.Dedupe && step.Role != layout.Windows || slices.Contains(rebuilt, step) {
			continue
		}
		fed, isKept := u.plan.Dependents(step), c.Mappings[step.Index].From != nil
		switch other := slices.IndexFunc(fed, stays); {
		case other < 0, !isKept && step.Role == layout.Dedupe:
			rebuilt = append(rebuilt, slices.DeleteFunc(fed, func(state *plan.State) bool { return state.Writer != step.Writer })...)
		case !isKept:
			path := c.Next.Tables[step.Index].Path
			lost = append(lost, layout.Item{Path: path, Message: fmt.Sprintf(
				"%s: the logged tuples of its open windows, because the window is new or changed, and starts empty unless %q is rebuilt too", path, fed[other].Name)})
		}
	}
	for _, state := range rebuilt {
		names = append(names, state.Name)
	}
	return names, lost
}
