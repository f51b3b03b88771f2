package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// A dead letter has the input of the step at which it failed. Most steps only append fields, so that input also holds the
// input of some steps before. A retry goes back over those to the first that has changed since, so that a mend before the
// failing step takes effect, while an unchanged step does not compute another now(). It also goes back to a lookup, whose
// table may be what was mended. On its way the tuple is kept from all that has had it: other branches, outputs and dedupes.

// Reentry is where the tuples of one step's dead letters go on, in a version that may be a later one than theirs.
type Reentry struct {
	// Node takes the tuples, and no other reader of what feeds it does. It may be a source's.
	Node *Node
	// Fields read a letter's tuple as the input of Node.
	Fields []codec.Field
	// Letter has the fields that a letter's tuple should have. It is nil for a source, which takes fields by their names.
	Letter column.Schema
	// CountedIn names the effects that have had the tuples.
	CountedIn []string
	// Unreached, unless empty, is the path of a step before Node that has changed, and that the tuples cannot be taken back to.
	Unreached string
}

// ReenterAtSource is for tuples that reached no stream. Its error says why they cannot be retried.
func (p *Plan) ReenterAtSource(name string) (*Reentry, error) {
	source := p.Source(name)
	switch {
	case source == nil:
		return nil, errors.New("the source has been removed")
	case source.Postgres != nil:
		return nil, errors.New("the source follows a table, so mend the row there")
	}
	r := &Reentry{Node: source.Node}
	for _, field := range source.Fields {
		r.Fields = append(r.Fields, codec.Field{Field: field.Field, Nullable: field.Nullable, Default: field.Default})
	}
	return r, nil
}

// Reenter is for tuples that failed at the step with this path in the old version, which may be p. Its error says why they
// cannot be retried.
func (p *Plan) Reenter(old *Plan, path string) (*Reentry, error) {
	at := slices.IndexFunc(old.Streams.Nodes, func(node *Node) bool { return node.Path == path })
	switch {
	case at < 0:
		return nil, errors.New("it is not known which version of the topology made the letter")
	case old.stepAt(path).Kind == "":
		return nil, errors.New("the tuple failed where streams meet, and its partners were in the same batch")
	}
	failed := old.Streams.Nodes[at]
	end := p.counterpartOfStream(old, failed)
	if end == nil {
		return nil, errors.New("its stream has been removed")
	}
	before, now := old.chainTo(old.endOfStream(streamOf(failed))), p.chainTo(end)
	position := slices.Index(before.nodes, failed)
	anchor, counterpart := findAnchor(before, now, position)
	if counterpart < 0 {
		return nil, errors.New("the steps around it have changed too much to tell where the tuple goes on; a rebuild runs it from its source")
	}
	from, to := anchor+1, counterpart+1
	for from < position && to < len(now.nodes)-1 && before.steps[from] == now.steps[to] && !before.looksUpAgain(from, position) &&
		hasFields(now.nodes[to-1].Schema, before.nodes[from-1].Schema) {
		from, to = from+1, to+1
	}
	r := &Reentry{Node: now.nodes[to], Letter: failed.Inputs[0].From.Schema, CountedIn: old.effectsBeside(failed)}
	for i := counterpart; i > 0; i-- {
		if !slices.Contains(before.steps[:anchor+1], now.steps[i]) {
			r.Unreached = now.nodes[i].Path
		}
	}
	if r.Node.Loop != nil && r.Node.Inputs[0].From.Loop == r.Node.Loop {
		return nil, errors.New("the tuple failed between a lookup and the write of the same state, and has a value of that state which may be out of date")
	}
	return r, p.findFields(r, before.nodes[from:position+1])
}

// findAnchor returns the position of the earliest node whose output can be told from the input of the failed one, and that
// the other chain has too, with more steps after it. The second result is its position there, or -1.
func findAnchor(before, now chain, failed int) (anchor, counterpart int) {
	anchor = failed - 1
	for anchor > 0 && before.canRunAgain(anchor, failed) {
		anchor--
	}
	for ; anchor < failed; anchor++ {
		if counterpart = now.counterpartOf(before, anchor); counterpart >= 0 && counterpart < len(now.nodes)-1 {
			return anchor, counterpart
		}
	}
	return 0, -1
}

// canRunAgain reports whether a node's input can be told from its output, and running it again brings the tuple to what it
// lacks only by way of the failed node.
func (c chain) canRunAgain(position, failed int) bool {
	node := c.nodes[position]
	if grouping := node.Inputs[0].Grouping; node.Traits.Kind != PassesTuples || grouping == Broadcast || grouping == Custom {
		return false
	}
	for field := range node.Inputs[0].From.Schema {
		if copyOf(node, field) < 0 {
			return false
		}
	}
	lacked := c.plan.ResultsFrom(c.nodes[failed])
	return !slices.ContainsFunc(c.branchesAt(position), func(branch *Node) bool { return shareAName(c.plan.ResultsFrom(branch), lacked) })
}

// branchesAt returns the readers of a node that are not in the chain.
func (c chain) branchesAt(position int) (branches []*Node) {
	for _, node := range c.plan.Streams.Nodes {
		if node != c.nodes[position+1] && slices.ContainsFunc(node.Inputs, func(edge Edge) bool { return edge.From == c.nodes[position] }) {
			branches = append(branches, node)
		}
	}
	return branches
}

// looksUpAgain reports whether a node is a lookup that a retry repeats. What it found must stand if anything else has seen
// that, unless the tuple goes on to write the state.
func (c chain) looksUpAgain(position, failed int) bool {
	if lookup := c.nodes[position]; lookup.Traits.Lookup == nil || lookup.Loop != nil {
		return lookup.Traits.Lookup != nil
	}
	for ; position < failed; position++ {
		if c.plan.effectOf(c.nodes[position]) != "" || len(c.branchesAt(position)) > 0 {
			return false
		}
	}
	return true
}

func hasFields(schema, fields column.Schema) bool {
	return !slices.ContainsFunc(fields, func(field column.Field) bool { return !slices.Contains(schema, field) })
}

// copyOf returns the position in a node's output of a copy of one of its input's fields, or -1.
func copyOf(node *Node, field int) int {
	for position := range node.Schema {
		if source, copied := inputField(node, position); copied && source == field {
			return position
		}
	}
	return -1
}

// findFields fills in r.Fields. passed has the old version's nodes, from that at which the tuple starts again to that at which it failed.
func (p *Plan) findFields(r *Reentry, passed []*Node) error {
	had, input := passed[0].Inputs[0].From.Schema, r.Node.Inputs[0].From
	for i, needed := range input.Schema {
		field := codec.Field{Field: needed, Nullable: true}
		declared := p.declarationOf(input, i)
		if declared != nil {
			field.Default = declared.Default
		}
		switch position := slices.Index(had.Names(), needed.Name); {
		case position >= 0:
			for _, node := range passed[:len(passed)-1] {
				position = copyOf(node, position)
			}
			field.Path = []codec.PathStep{{Key: r.Letter[position].Name}}
		case declared != nil && (declared.Nullable || declared.Default != nil):
			field.Unread = true
		default:
			return fmt.Errorf("%s now needs the field %q, which the letter does not have; a rebuild runs the tuple from its source", r.Node.Path, needed.Name)
		}
		r.Fields = append(r.Fields, field)
	}
	return nil
}

// declarationOf returns the source's field of which a field that leaves a node is a copy, or nil.
func (p *Plan) declarationOf(node *Node, field int) *codec.Field {
	for copied := true; copied; node = node.Inputs[0].From {
		if name, isSource := strings.CutPrefix(node.Path, "sources."); isSource {
			fields := p.Source(name).Fields
			return &fields[slices.IndexFunc(fields, func(f codec.Field) bool { return f.Name == node.Schema[field].Name })]
		}
		field, copied = inputField(node, field)
		copied = copied && len(node.Inputs) == 1
	}
	return nil
}

// RejectsWhatItEmits reports whether the step or the source with this path makes its dead letters for fan-out of tuples that
// it has already processed, and is not a source without a key, which does nothing to them.
func (p *Plan) RejectsWhatItEmits(path string) bool {
	return slices.ContainsFunc(p.Streams.Expansions, func(e Expansion) bool { return e.Origin.Path == path && len(e.Origin.Inputs) > 0 })
}
