package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

func takesGroups(body topology.Body) bool {
	switch body.(type) {
	case *topology.PartitionAggregate, *topology.Aggregate, *topology.PersistentAggregate, *topology.Top, *topology.Window, *topology.Unread:
		return true
	default:
		return false
	}
}

// groupKey finds the fields of the group_by before the step, if there is one.
func (s *step) groupKey() ([]int, column.Schema) {
	if s.groupBy == nil {
		return nil, nil
	}
	return s.pick(s.groupBy.Body.(*topology.GroupBy).Fields)
}

func (s *step) partitionAggregate(body *topology.PartitionAggregate) tuples {
	aggregation, schema := s.aggregation(body.Values, agg.Use{})
	return s.emit(&Aggregate{Aggregation: aggregation}, schema, Edge{})
}

func (s *step) aggregate(body *topology.Aggregate) tuples {
	aggregation, schema := s.aggregation(body.Values, agg.Use{})
	return s.emit(&Aggregate{Aggregation: aggregation, Moves: true}, schema, gather(aggregation.Key, BatchGlobal))
}

func (s *step) persistentAggregate(body *topology.PersistentAggregate) tuples {
	aggregation, schema := s.aggregation(body.Values, agg.Use{Stored: true, Shown: true, SetsBeside: true})
	op := &Aggregate{Aggregation: aggregation, Moves: true}
	out := s.emit(op, schema, gather(aggregation.Key, Global))
	if op.State = s.write(body.State, out, len(aggregation.Key), aggregation.Hidden); op.State != nil {
		op.State.Aggregation = aggregation
		s.keep(op.State, body.Storage)
		s.addSets(op.State)
	}
	return out
}

// addSets gives each count(distinct) a table, with a row for each member.
func (s *step) addSets(state *State) {
	state.Sets = nil
	for set := range state.Aggregation.SetsBeside() {
		own := column.Schema{{Name: "member", Type: column.Bytes.Type()}, {Name: "since", Type: column.Int.Type()}}
		state.Sets = append(state.Sets, s.addInternal(state.Writer, fmt.Sprint("set ", set), &State{
			Columns: slices.Concat(state.Columns[:state.KeyCount], own), KeyCount: state.KeyCount + 1, ValueCount: 1, PartitionedBy: state.KeyCount,
		}))
	}
}

// aggregation checks a step's values, and returns the fields that leave it. Any bounds follow the input's fields,
// where no expression can name them, and end the key.
func (s *step) aggregation(docs []topology.Named[topology.Expression], use agg.Use, bounds ...column.Field) (*agg.Aggregation, column.Schema) {
	key, keyFields := s.groupKey()
	input := slices.Clip(s.input())
	for i, position := range key {
		if position < 0 {
			key[i], input = len(input), append(input, keyFields[i])
		}
	}
	for _, bound := range bounds {
		key, input = append(key, len(input)), append(input, column.Field{Type: bound.Type})
		if slices.Contains(keyFields.Names(), bound.Name) {
			s.faults.Add(s.At, "the window adds the field %q, and its group has one already; rename that first", bound.Name)
		}
		keyFields = append(keyFields, bound)
	}
	var values []agg.Value
	byName := make(map[string]topology.Named[topology.Expression], len(docs))
	for _, doc := range docs {
		byName[doc.Name.Text] = doc
		s.effort += len(input)
		if doc.Value.Syntax != nil && !s.in.lost && !s.isExhausted() {
			values = append(values, agg.Value{Name: doc.Name.Text, Syntax: doc.Value.Syntax})
		}
	}
	aggregation, faults := s.library.Compile(input, key, values, use)
	copy(aggregation.Schema, keyFields)
	for _, fault := range faults {
		e := byName[fault.Key].Value
		s.faults.Add(e.At, "%q: %s", fault.Key, e.Explain(fault.Err))
	}
	s.warnOfConstants(s.At, aggregation.Expressions()...)

	var fields []namedField
	if len(values) < len(docs) {
		for _, doc := range docs {
			fields = append(fields, namedField{Name: doc.Name})
		}
		return aggregation, s.appendFields(keyFields, fields)
	}
	for _, field := range aggregation.Schema[len(key):] {
		doc, written := byName[field.Name]
		if !written { // one of the several fields of a general aggregator
			doc.Name = topology.Name{Text: field.Name, At: s.At}
			topology.CheckFieldName(doc.Name, &s.faults)
		}
		fields = append(fields, namedField{Name: doc.Name, Value: field.Type})
	}
	return aggregation, s.appendFields(keyFields, fields)
}

func (s *step) top(body *topology.Top) tuples {
	key, _ := s.groupKey()
	names, by := slices.Clone(body.By), make([]column.Order, len(body.By))
	for i, name := range names {
		if rest, minus := strings.CutPrefix(name.Text, "-"); minus && rest != "" && s.input().Find(name.Text) < 0 {
			names[i].Text, by[i].Descending = rest, true
		}
	}
	positions, fields := s.pick(names)
	for i, field := range fields {
		by[i].Field = positions[i]
		if !field.Type.HasOrder() {
			s.faults.Add(names[i].At, "the field %q is %s, which has no order", field.Name, field.Type)
		}
	}
	return s.passOn(&Top{Key: key, N: body.N, By: by}, gather(key, Global))
}
