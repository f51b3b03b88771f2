package api

import (
	"net/http"
	"slices"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// getSchema serves GET /v1/topologies/{topology}/schema.
//
//	@ID			getSchema
//	@x-scope	"read"
//	@Tags		topologies
//	@Summary	See the fields of a topology's sources, states, outputs and queries, and its sinks
//	@Param		topology	path		string	true	"The topology's name"
//	@Success	200			{object}	wire.Schema
//	@Failure	404			{object}	wire.Problem	"No such topology"
//	@Router		/v1/topologies/{topology}/schema [get]
func (s *server) getSchema(w http.ResponseWriter, r *http.Request) error {
	planned, err := s.manager.Catalog.Plan(r.Context(), r.PathValue("topology"))
	if err != nil {
		return err
	}
	readable := slices.DeleteFunc(slices.Clone(planned.States), func(state *plan.State) bool { return state.Internal })
	answer := wire.Schema{
		Sources: convert(planned.Sources, func(source *plan.Source) wire.Shape { return inputShape(source.Name, source.Fields) }),
		States:  convert(readable, stateShape),
		Outputs: convert(planned.Outputs, func(output *plan.Output) wire.Shape {
			return wire.Shape{Name: output.Name, Fields: convert(output.Writer.Schema, wireField)}
		}),
		Queries: convert(planned.Queries, func(query *plan.Query) wire.Shape { return inputShape(query.Name, query.Fields) }),
	}
	for _, described := range planned.DescribeConnectors() {
		if connector := wire.ConnectorPlan(described); described.IsSink() {
			answer.Sinks = append(answer.Sinks, connector)
		} else {
			answer.Sources[planned.Source(described.Name).Index].Connector = &connector
		}
	}
	return writeJSON(w, http.StatusOK, answer)
}

func inputShape(name string, fields []codec.Field) wire.Shape {
	return wire.Shape{Name: name, Fields: convert(fields, func(field codec.Field) wire.Field {
		return wire.Field{Name: field.Name, Type: field.Type.String(), Required: !field.Nullable && field.Default == nil, Header: field.Header}
	})}
}

func stateShape(state *plan.State) wire.StateShape {
	fields := convert(state.Fields(), wireField)
	shape := wire.StateShape{Name: state.Name, Key: fields[:state.KeyCount], Values: fields[state.KeyCount:], RollsUp: state.Aggregation != nil}
	if state.IsView() {
		isHidden := func(field wire.Field) bool { return field.Name == "" }
		shape.Columns, shape.RollsUp = column.Pick(fields, state.Shown), shape.RollsUp || state.View.Rollup != nil
		shape.Key, shape.Values = slices.DeleteFunc(shape.Key, isHidden), slices.DeleteFunc(shape.Values, isHidden)
	}
	return shape
}

func wireField(field column.Field) wire.Field {
	return wire.Field{Name: field.Name, Type: field.Type.String()}
}
