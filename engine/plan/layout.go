package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/topology"
)

// Layout describes what the plan stores, in tables that are yet to be made.
func (p *Plan) Layout() *layout.Layout {
	tables := make([]layout.Table, len(p.States))
	for i, state := range p.States {
		tables[i] = p.tableOf(state)
	}
	return layout.New(tables...)
}

func (p *Plan) tableOf(state *State) layout.Table {
	t := layout.Table{
		Name: state.Name, Role: state.Role, Step: state.Settings, Path: "states." + state.Name, Internal: state.Internal,
		KeyCount: state.KeyCount, ValueCount: state.ValueCount, Values: p.valuesOf(state),
		TTL: state.TTL, History: state.History, Indexed: state.Indexed, Packed: state.Packed,
	}
	for _, field := range state.Columns {
		t.Columns = append(t.Columns, column.Field{Name: field.Name, Type: field.Type.Stored()})
	}
	if state.Internal {
		t.Path = state.Writer.Path
	}
	for set, members := range state.Sets {
		t.Sets = append(t.Sets, layout.Set{Members: members.Name, Since: state.Aggregation.SinceColumn(set)})
	}
	if state.Aggregation != nil && state.History == 0 { // A history has each version whole anyway.
		lists := state.Aggregation.Lists()
		t.Tailed = lists[:min(len(lists), max(column.MaxStateColumns-len(t.Columns), 0))]
	}
	if state.Progress != nil {
		t.Progress = state.Progress.Name
	}
	if state.Mirror != nil {
		t.Mirror = []string{state.Mirror.Progress.Name, state.Mirror.Unheld.Name}
	}
	if state.View != nil {
		describeView(&t, state)
		t.Simple = p.simpleViewOf(state)
	}
	return t
}

func (p *Plan) valuesOf(state *State) (values []layout.Value) {
	// A view's tables are kept whole or not at all, so their accumulators need no description of their own.
	if state.Aggregation == nil || state.View != nil {
		end := len(state.Columns)
		if state.TTL > 0 {
			end--
		}
		for position := state.KeyCount; position < end; position++ {
			values = append(values, layout.Value{Name: state.Columns[position].Name, Column: position, Appended: position >= end-state.Appended})
		}
		return values
	}
	docs := state.Writer.values
	accumulators := state.Aggregation.Accumulators()
	for i, part := range state.Aggregation.Parts() {
		v := layout.Value{Name: docs[i].Name.Text, Expression: docs[i].Value.Syntax.String(), Column: layout.NoColumn, Sets: part.Sets}
		if state.Aggregation.Use.Shown {
			v.Column, v.IntDivisions = part.Columns[0], part.IntDivisions
		}
		for _, a := range accumulators {
			if a.Value == v.Name {
				v.Expression += p.aggregatorText(a.Aggregator)
				v.Accumulators = append(v.Accumulators, accumulatorOf(a))
			}
		}
		values = append(values, v)
	}
	return values
}

func accumulatorOf(a agg.Accumulator) layout.Accumulator {
	described := layout.Accumulator{Name: a.Aggregator, Format: a.Format, Arguments: a.Arguments, Encodes: a.Encodes}
	for _, stored := range a.Columns {
		described.Columns, described.Since = append(described.Columns, stored.At), append(described.Since, stored.Since)
	}
	return described
}

// aggregatorText returns the definition of an aggregator that the topology defines, and nothing for any other.
func (p *Plan) aggregatorText(name string) string {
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
		text := ""
		if syntax != nil {
			text = syntax.String()
		}
		parts = append(parts, text)
	}
	return fmt.Sprintf(" %q", parts)
}

// Initial returns what a column that an update adds holds in n rows that have these keys.
func (s *State) Initial(position int, keys []*column.Vector, n int) *column.Vector {
	if s.Aggregation != nil {
		return s.Aggregation.OfNoTuples(keys, n)[position]
	}
	values := column.NewVector(s.Columns[position].Type)
	if fallback := s.Defaults[position]; fallback != nil {
		values.AppendRows(fallback, make([]int32, n))
	} else {
		values.AppendNulls(n)
	}
	return values
}

// DependsOnKey reports whether Initial may differ from row to row.
func (s *State) DependsOnKey(position int) bool {
	value := position - s.KeyCount
	return s.Aggregation != nil && value < s.ValueCount && s.Aggregation.Parts()[value].ReadsKey
}
