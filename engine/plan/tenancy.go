package plan

import (
	"slices"
	"strings"
)

// This file has what a token for one tenant's rows needs to know of a plan.

// IsAggregated reports whether the field at this position is an aggregate's value, or is computed from one. Such a field
// does not say whose a row is: max(tenant) names one tenant in a row that has the totals of many.
func (s *State) IsAggregated(position int) bool { return Origin{s.Writer, position}.IsAggregated() }

// IsAggregated is as for a state. The field that a view's output adds to the view's own counts as aggregated.
func (o *Output) IsAggregated(position int) bool {
	if view := o.Writer.View; view != nil {
		return position >= len(view.State.Shown) || view.State.IsAggregated(view.State.Shown[position])
	}
	return Origin{o.Writer, position}.IsAggregated()
}

// IsAggregated is as for a state. Of a view's nodes it knows only the one that writes the view's state, by that state's positions.
func (o Origin) IsAggregated() bool {
	seen := map[Origin]bool{}
	for pending := []Origin{o}; len(pending) > 0; pending = pending[1:] {
		if seen[pending[0]] {
			continue
		}
		seen[pending[0]] = true
		from, isAggregated := pending[0].computedFrom()
		if isAggregated {
			return true
		}
		pending = append(pending, from...)
	}
	return false
}

// computedFrom returns the fields that one is computed from, unless its own node aggregates it. A value that is looked up
// by key counts as computed from the key, so a state of last(tenant) by API key can say whose a tuple is.
func (o Origin) computedFrom() (from []Origin, isAggregated bool) {
	node := o.Node
	if node.View != nil {
		return node.View.Origins(o.Field)
	}
	lineage := node.Traits.lineageOf(node, o.Field)
	switch {
	case lineage.Kind == Copied || lineage.Kind == Regrouped:
		from, _ = node.OriginsByLineage(o.Field)
		return from, false
	case node.Traits.Aggregation != nil || node.Traits.Kind == SpansBatches:
		return nil, true
	case node.Traits.Scans:
		// The traits do not say which of the state's fields it is, so only one that has kept its name is followed.
		state := node.Traits.Lookup.State
		position := state.Fields().Find(node.Schema[o.Field].Name)
		return []Origin{{state.Writer, position}}, position < 0
	}
	for _, field := range lineage.sources() {
		from = append(from, Origin{node.Inputs[0].From, field})
	}
	return from, false
}

// SharedKey returns a step at which a source's tuple could replace or delete a row that has another value in this field:
// a keyed source or a partition_persist that keeps the field but does not have it in its key. It returns nil if there is none.
//
// A dedupe does not count. It changes no row, and its key is the author's statement of what is unique among all tuples.
func (p *Plan) SharedKey(source *Source, field int) *Node {
	copies := map[Origin]bool{{source.Node, field}: true}
	isReached := p.downstreamOf(func(node *Node) bool { return node == source.Node })
	for _, node := range p.Streams.Nodes {
		if node.IsForViews() || !isReached[node.ID] {
			continue
		}
		var kept []int
		for position, each := range node.Schema {
			// A field of the same name counts however it was computed, since that is what tokens read rows by.
			from, isCopy := node.Origins(position)
			if strings.EqualFold(each.Name, source.Fields[field].Name) || isCopy && slices.ContainsFunc(from, func(o Origin) bool { return copies[o] }) {
				copies[Origin{node, position}], kept = true, append(kept, position)
			}
		}
		switch own, rows := node.Traits.OwnRow, node.Traits.VersionsOf; {
		case len(kept) == 0 || node.Traits.DropsDuplicates:
		case own != nil && !slices.ContainsFunc(own.Fields, func(key int) bool { return copies[Origin{node.Inputs[0].From, key}] }):
			return node
		case own == nil && rows != nil && kept[0] >= rows.KeyCount:
			return node
		}
	}
	return nil
}

// NodesAfter returns, by id, the nodes of the streams whose tuples may have values of these sources or states.
func (p *Plan) NodesAfter(isSource func(*Source) bool, isState func(*State) bool) []bool {
	return p.downstreamOf(func(node *Node) bool {
		spout, isSpout := node.Op.(*Spout)
		return isSpout && isSource(p.Sources[spout.Source]) || node.Traits.Lookup != nil && isState(node.Traits.Lookup.State)
	})
}
