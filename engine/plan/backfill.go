package plan

import "slices"

// Backfill is the part of a plan that computes some views and states beside a running job, whose others stay as they are.
//
// States are computed from the job's log. All that feeds them runs too, into scratch tables, so that a lookup finds a state
// as it was at each batch. Views get their events from the log, and the rows of the states that stay from the job's tables.
type Backfill struct {
	Views []*View
	// States are those of steps and keyed sources, internal ones too. There are none unless a rebuild has named some.
	States []*State
	// Runs says, by id, whether a node has work.
	Runs []bool
	// Copied are the states that the views see only as the running job has them.
	Copied []*State
	// Replayed are the states that stay, and whose rows the views get from the log: since some may have left a keyed source's
	// table, or since a stream looks the views up. At the end they are compared with the running job's.
	Replayed []*State
	// Entangled, unless nil, is one of Copied that also feeds a view which a replayed stream looks up. That stream would
	// not find the view as it was at each batch, so the backfill cannot be done in this way.
	Entangled *State
	// Sources are those whose logged tuples are needed.
	Sources []*Source
}

// Backfill plans the computing of the views and states that have these names. replays chooses Replayed among the other states
// that the views read.
func (p *Plan) Backfill(names []string, replays func(*State) bool) *Backfill {
	b := &Backfill{Runs: make([]bool, len(p.Streams.Nodes))}
	var replayed []*Node
	for _, state := range p.States {
		if state.View == nil && slices.Contains(names, state.Name) {
			b.States, replayed = append(b.States, state), append(replayed, state.Writer)
		}
	}
	for _, v := range p.Views {
		if !slices.Contains(names, v.Name) {
			continue
		}
		b.Views = append(b.Views, v)
		for _, input := range v.Inputs {
			switch state := input.State; {
			case input.Kind == Events:
				replayed = append(replayed, input.Node)
			case slices.Contains(names, input.Name), slices.Contains(b.Copied, state), slices.Contains(b.Replayed, state):
			case replays(state):
				b.Replayed, replayed = append(b.Replayed, state), append(replayed, state.Writer)
			default:
				b.Copied = append(b.Copied, state)
			}
		}
	}
	for _, node := range upstreamOf(replayed) {
		b.Runs[node.ID] = true
		if b.Copies(node.ChangesOf) {
			b.Entangled = node.ChangesOf
		}
	}
	for _, node := range p.Streams.Nodes {
		// The changes of a view run whenever the view does, since their node notes that it has been given its seeds.
		state := node.ChangesOf
		isNeeded := state != nil && (b.Copies(state) || slices.Contains(b.Replayed, state) || b.Computes(state) || state.IsView() && b.Writes(state))
		b.Runs[node.ID] = b.Runs[node.ID] || isNeeded || slices.Contains(b.Views, node.View)
	}
	for _, source := range p.Sources {
		if b.Runs[source.Node.ID] {
			b.Sources = append(b.Sources, source)
		}
	}
	return b
}

// Computes reports whether a state's table takes the place of the running job's.
func (b *Backfill) Computes(state *State) bool {
	return slices.Contains(b.States, state) || slices.Contains(b.Views, state.View)
}

// IsOnlyOfViews reports whether there is a backfill, and it computes no state of a step or a source.
func (b *Backfill) IsOnlyOfViews() bool { return b != nil && len(b.States) == 0 }

// Copies reports whether a state is among Copied. The backfill may be nil.
func (b *Backfill) Copies(state *State) bool { return b != nil && slices.Contains(b.Copied, state) }

// Skips reports whether a node has no work. The backfill may be nil.
func (b *Backfill) Skips(node *Node) bool { return b != nil && !b.Runs[node.ID] }

// Writes reports whether a state's writer has work. The backfill may be nil.
func (b *Backfill) Writes(state *State) bool { return !b.Skips(state.Writer) }

// IsOfSource reports whether the state has the rows of a keyed source.
func (s *State) IsOfSource() bool { return s.Writer.Traits.VersionsOf == s }

// IsWrittenAsIn reports whether another plan has the view, and all those that it is built on, with the same SQL.
func (v *View) IsWrittenAsIn(other *Plan) bool {
	return !slices.ContainsFunc(append(slices.Clip(v.Upstream), v), func(view *View) bool {
		namesake := other.State(view.Name)
		return namesake == nil || !namesake.IsView() || namesake.View.doc.SQL.Text() != view.doc.SQL.Text()
	})
}
