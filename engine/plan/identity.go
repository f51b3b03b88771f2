package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

// storedValue is one of a state's values, with all that is stored for it.
type storedValue struct {
	name string
	agg.Part
	// identity is the same for two values if one can go on from what the other has stored.
	identity string
}

// storedValues returns the values of a state that a persistent_aggregate, a partition_persist or a window writes.
func (p *Plan) storedValues(state *State) (values []storedValue) {
	if state.Aggregation == nil {
		for i, field := range state.Fields()[state.KeyCount:] {
			values = append(values, storedValue{field.Name, agg.Part{Columns: []int{state.KeyCount + i}}, fmt.Sprint("field ", field)})
		}
		return values
	}
	var docs []topology.Named[topology.Expression]
	switch body := p.bodyOf(state.Writer).(type) {
	case *topology.PersistentAggregate:
		docs = body.Values
	case *topology.Window:
		docs = body.Values
	}
	for i, part := range state.Aggregation.Parts() {
		identity := []string{docs[i].Value.Syntax.String()}
		for _, name := range part.Aggregators {
			identity = append(identity, p.spellAggregator(name))
		}
		for _, field := range column.Pick(state.Columns, part.Columns) {
			identity = append(identity, field.Type.String())
		}
		values = append(values, storedValue{docs[i].Name.Text, part, fmt.Sprintf("%q", identity)})
	}
	return values
}

// streamOf returns the path of the stream that has a step.
func streamOf(node *Node) string {
	stream, _, _ := strings.Cut(node.Path, ".steps[")
	return stream
}

func (p *Plan) bodyOf(node *Node) topology.Body {
	for _, stream := range p.doc.Streams {
		for _, step := range stream.Value.Steps {
			if step.At.Path == node.Path {
				return step.Body
			}
		}
	}
	return nil
}

// spellAggregator returns the definition of an aggregator that the topology defines, and nothing for any other.
func (p *Plan) spellAggregator(name string) string {
	i := slices.IndexFunc(p.doc.Aggregators, func(a topology.Named[topology.Aggregator]) bool { return strings.EqualFold(a.Name.Text, name) })
	if i < 0 {
		return ""
	}
	a := p.doc.Aggregators[i].Value
	parts := []string{a.Type.String()}
	for _, arg := range a.Args {
		parts = append(parts, arg.Name.Text, arg.Value.String())
	}
	for _, syntax := range []*expr.Syntax{a.Zero.Syntax, a.Init.Syntax, a.Combine.Syntax, a.Reduce.Syntax, a.Complete.Syntax} {
		if parts = append(parts, ""); syntax != nil {
			parts[len(parts)-1] = syntax.String()
		}
	}
	return fmt.Sprintf("%q", parts)
}

// holding is what one step stores: its state, and those that only make sense along with it.
type holding struct {
	state *State
	// path and what name it for users.
	path, what string
	// identity is the same for two holdings if one can go on from the other's rows.
	identity string
	// whole lists the states of a holding that is kept as it is or not at all. It is nil if values are matched one by one.
	whole []*State
}

func (p *Plan) holdings() (all []holding) {
	for _, state := range p.States {
		node, key := state.Writer, state.Columns[:state.KeyCount]
		h := holding{state: state, path: "states." + state.Name, what: "rows", identity: fmt.Sprint(state.Name, key)}
		switch op := node.Op.(type) {
		case *Dedupe:
			h = holding{state, node.Path, "dedupe memory", fmt.Sprint(streamOf(node), key, state.TTL), []*State{state}}
		case *Window:
			if state != op.Pieces {
				continue
			}
			if h.what, h.whole = "open windows", []*State{state, op.Progress}; state.Internal {
				h.path = node.Path
			}
			h.identity = p.spellWindow(node, op)
		default:
			if state.Internal {
				continue // A set belongs to a value.
			}
		}
		all = append(all, h)
	}
	return all
}

func (p *Plan) spellWindow(node *Node, op *Window) string {
	body := p.bodyOf(node).(*topology.Window)
	parts := []any{
		streamOf(node), op.Kind, op.Size, op.Slide, op.Lateness, op.Ahead, op.Idle,
		body.Time.Text, body.State.Text, op.Pieces.Columns[:op.Pieces.KeyCount],
	}
	for _, value := range p.storedValues(op.Pieces) {
		parts = append(parts, value.identity, value.Arguments)
	}
	return fmt.Sprintln(parts...)
}
