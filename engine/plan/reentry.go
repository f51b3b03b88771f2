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
// input of some steps before. A retry goes back over those, as long as running them again can count the tuple nowhere a
// second time, and starts at the first that has changed since or that looks a state up. So a mend shortly before the
// failing step takes effect, and an unchanged step does not compute another now().

// Reentry is where the tuples of one step's dead letters go on, in a version that may be a later one than theirs.
type Reentry struct {
	// Node takes the tuples, and no other reader of what feeds it does. It may be a source's.
	Node *Node
	// Fields read a letter's tuple as the input of Node.
	Fields []codec.Field
	// Letter has the fields that a letter's tuple should have. It is nil for a source, which takes fields by their names.
	Letter column.Schema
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
	return r, p.checkAlone(r.Node)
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
	from, to, err := align(before, now, slices.Index(before.nodes, failed))
	if err != nil {
		return nil, err
	}
	r := &Reentry{Node: now.nodes[to], Letter: failed.Inputs[0].From.Schema}
	if err := p.checkReentry(old, failed, r.Node); err != nil {
		return nil, err
	}
	return r, p.findFields(r, before.nodes[from:slices.Index(before.nodes, failed)+1])
}

// align returns where a tuple that failed at a position of one chain starts again, in that chain and in the other.
func align(before, now chain, failed int) (from, to int, err error) {
	anchor := failed - 1
	for anchor > 0 && before.plan.canRunAgain(before.nodes[anchor]) {
		anchor--
	}
	counterpart := now.counterpartOf(before, anchor)
	if counterpart < 0 || counterpart == len(now.nodes)-1 {
		return 0, 0, errors.New("the steps around it have changed too much to tell where the tuple goes on; a rebuild runs it from its source")
	}
	from, to = anchor+1, counterpart+1
	for from < failed && to < len(now.nodes)-1 && before.nodes[from].Traits.Lookup == nil && before.steps[from] == now.steps[to] &&
		slices.Equal(before.nodes[from-1].Schema, now.nodes[to-1].Schema) {
		from, to = from+1, to+1
	}
	return from, to, nil
}

// canRunAgain reports whether a node's input can be told from its output, and nothing but its one reader has seen the tuple.
func (p *Plan) canRunAgain(node *Node) bool {
	if grouping := node.Inputs[0].Grouping; node.Traits.Kind != PassesTuples || node.hasState || node.isSink || grouping == Broadcast || grouping == Custom {
		return false
	}
	for field := range node.Inputs[0].From.Schema {
		if copyOf(node, field) < 0 {
			return false
		}
	}
	readers := 0
	for _, other := range p.Streams.Nodes[node.ID:] {
		for _, edge := range other.Inputs {
			if edge.From == node {
				readers++
			}
		}
	}
	return readers == 1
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

// checkReentry refuses a node at which a tuple that failed in the old version would not count exactly once.
func (p *Plan) checkReentry(old *Plan, failed, node *Node) error {
	if node.Loop != nil && node.Inputs[0].From.Loop == node.Loop {
		return errors.New("the tuple failed between a lookup and the write of the same state, and has a value of that state which may be out of date")
	}
	var passedOrBeside []*Node
	for _, ancestor := range old.Streams.Nodes {
		if len(ancestor.Inputs) == 0 && slices.Contains(old.streamNodesFrom(ancestor), failed) {
			passedOrBeside = append(passedOrBeside, old.streamNodesFrom(ancestor)...)
		}
	}
	had, lacked := old.effectsOf(passedOrBeside), old.effectsOf(old.streamNodesFrom(failed))
	for _, later := range p.streamNodesFrom(node) {
		if effect := p.effectOf(later); slices.Contains(had, effect) && !slices.Contains(lacked, effect) {
			return fmt.Errorf("%s has had the tuple, and now comes after the step that failed; a rebuild runs the tuple from its source", later.Path)
		}
		if later.Traits.Scans && later.Stage == node.Stage && node.Stage.Parallelism > 1 && node.Inputs[0].Grouping == Fused {
			return fmt.Errorf("%s scans one partition's share of a state, and the letter does not say which partition had the tuple", later.Path)
		}
	}
	return p.checkAlone(node)
}

// checkAlone refuses a node whose tuples need others of their batch.
func (p *Plan) checkAlone(node *Node) error {
	for _, later := range p.streamNodesFrom(node) {
		if later.Traits.Kind == JoinsBatch && !later.IsForViews() {
			return fmt.Errorf("the join at %s pairs the tuple only with others of its batch", later.Path)
		}
	}
	return nil
}

// RejectsWhatItEmits reports whether the step or the source with this path makes its dead letters for fan-out of tuples that
// it has already processed, and is not a source without a key, which does nothing to them.
func (p *Plan) RejectsWhatItEmits(path string) bool {
	return slices.ContainsFunc(p.Streams.Expansions, func(e Expansion) bool { return e.Origin.Path == path && len(e.Origin.Inputs) > 0 })
}
