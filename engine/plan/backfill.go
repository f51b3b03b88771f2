package plan

import "slices"

// Backfill is the part of a plan that computes some views beside a running job, whose other states stay as they are.
//
// The views get the rows of the states that they read from that job's tables, and their events from its log.
type Backfill struct {
	Views []*View
	// Runs says, by id, whether a node has work.
	Runs []bool
	// Copied are the states that the views see only as the running job has them.
	Copied []*State
	// Replayed are the keyed sources whose rows the views get from the log, since some may have left the table. At the
	// end, the views also get what differs from the running job's.
	Replayed []*State
	// Entangled, unless nil, is one of Copied that also feeds a view which a replayed stream looks up. That stream would
	// not find the view as it was at each batch, so the backfill cannot be done.
	Entangled *State
	// Sources are those whose logged tuples are needed.
	Sources []*Source
}

// Backfill plans the computing of the views that have these names. If replaysFinal is false, it takes every keyed source
// from its table, which is right only if none of its rows has become final.
func (p *Plan) Backfill(names []string, replaysFinal bool) *Backfill {
	b := &Backfill{Runs: make([]bool, len(p.Streams.Nodes))}
	var replayed []*Node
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
			case input.Kind == SourceRows && state.TTL > 0 && replaysFinal:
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
		state := node.ChangesOf
		isRead := state != nil && (slices.Contains(b.Copied, state) || slices.Contains(b.Replayed, state) || slices.Contains(names, state.Name))
		b.Runs[node.ID] = b.Runs[node.ID] || isRead || slices.Contains(b.Views, node.View)
	}
	for _, source := range p.Sources {
		if b.Runs[source.Node.ID] {
			b.Sources = append(b.Sources, source)
		}
	}
	return b
}

// Copies reports whether a state is among Copied. The backfill may be nil.
func (b *Backfill) Copies(state *State) bool { return b != nil && slices.Contains(b.Copied, state) }

// Skips reports whether a node has no work. The backfill may be nil.
func (b *Backfill) Skips(node *Node) bool { return b != nil && !b.Runs[node.ID] }

// Writes reports whether a state's writer has work. The backfill may be nil.
func (b *Backfill) Writes(state *State) bool { return !b.Skips(state.Writer) }
