package plan

import (
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// GroupNextStep makes the next step work on each group of these fields. It adds no node.
func (c *Checker) GroupNextStep(fields []topology.Name) Tuples {
	if c.next != nil && mayTakeGroups(c.next.Body) {
		c.nextGroups = &groupBy{c.Step, fields}
	} else {
		c.Pick(fields)
		c.Report(c.At, "%s applies to the very next step, which must be %s", c.Kind, c.registry.groupingSteps())
	}
	return c.In
}

func mayTakeGroups(body topology.Body) bool {
	_, unknown := body.(*topology.UnknownStep)
	return unknown || declarationOf(body).TakesGroups
}

// GroupKey finds the fields of the group_by before the step, if there is one.
func (c *Checker) GroupKey() ([]int, column.Schema) {
	if c.groups == nil {
		return nil, nil
	}
	return c.Pick(c.groups.fields)
}

// CompileAggregation checks a step's aggregate expressions, grouped by its GroupKey, and returns the fields that leave
// it. The bounds are more fields of the key, such as a window's start, which the operator appends to its input.
// Expressions cannot name them.
func (c *Checker) CompileAggregation(docs []topology.Named[topology.Expression], use agg.Use, bounds ...column.Field) (*agg.Aggregation, column.Schema) {
	c.values = docs
	key, keyFields := c.GroupKey()
	input := slices.Clip(c.Input())
	for i, position := range key {
		if position < 0 {
			key[i], input = len(input), append(input, keyFields[i])
		}
	}
	for _, bound := range bounds {
		key, input = append(key, len(input)), append(input, column.Field{Type: bound.Type})
		if slices.Contains(keyFields.Names(), bound.Name) {
			c.Report(c.At, "the window adds the field %q, and its group has one already; rename that first", bound.Name)
		}
		keyFields = append(keyFields, bound)
	}
	var values []agg.Value
	byName := make(map[string]topology.Named[topology.Expression], len(docs))
	for _, doc := range docs {
		byName[doc.Name.Text] = doc
		c.effort += len(input)
		if doc.Value.Syntax != nil && !c.In.Unknown && !c.IsExhausted() {
			values = append(values, agg.Value{Name: doc.Name.Text, Syntax: doc.Value.Syntax})
		}
	}
	aggregation, diagnostics := c.library.Compile(input, key, values, use)
	copy(aggregation.Schema, keyFields)
	for _, diagnostic := range diagnostics {
		e := byName[diagnostic.Key].Value
		c.Report(e.At, "%q: %s", diagnostic.Key, e.Explain(diagnostic.Err))
	}
	c.warnOfConstants(c.At, aggregation.Expressions()...)

	var fields []NamedField
	if len(values) < len(docs) {
		for _, doc := range docs {
			fields = append(fields, NamedField{Name: doc.Name})
		}
		return aggregation, c.AppendFields(keyFields, fields)
	}
	for _, field := range aggregation.Schema[len(key):] {
		doc, written := byName[field.Name]
		if !written { // one of the several fields of a general aggregator
			doc.Name = topology.Name{Text: field.Name, At: c.At}
			topology.CheckFieldName(doc.Name, &c.diagnostics)
		}
		fields = append(fields, NamedField{Name: doc.Name, Value: field.Type})
	}
	return aggregation, c.AppendFields(keyFields, fields)
}
