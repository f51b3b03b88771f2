package api

import (
	"net/http"
	"slices"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/tokens"
)

// getSchema serves GET /v1/topologies/{topology}/schema.
//
//	@ID			getSchema
//	@x-scope	"read"
//	@Tags		topologies
//	@Summary	See the fields of a topology's sources, states, outputs and queries, and its sinks
//	@Description	A token with where or lists sees only the sources, states and outputs that it can use.
//	@Param		topology	path		string	true	"The topology's name"
//	@Success	200			{object}	wire.Schema
//	@Failure	404			{object}	wire.Problem	"No such topology"
//	@Router		/v1/topologies/{topology}/schema [get]
func (s *server) getSchema(w http.ResponseWriter, r *http.Request) error {
	planned, err := s.manager.Catalog.Plan(r.Context(), r.PathValue("topology"))
	if err != nil {
		return err
	}
	token, err := s.authenticate(r)
	if err != nil {
		return err
	}
	if token.IsLimited() {
		return writeJSON(w, http.StatusOK, limitedSchema(planned, token))
	}
	readable := slices.DeleteFunc(slices.Clone(planned.States), func(state *plan.State) bool { return state.Internal })
	answer := wire.Schema{
		Sources: convert(planned.Sources, sourceShape),
		States:  convert(readable, stateShape),
		Outputs: convert(planned.Outputs, outputShape),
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

// limitedSchema has no queries, which such a token cannot run, and no connectors.
func limitedSchema(planned *plan.Plan, token *tokens.Token) wire.Schema {
	tenant := filter.Tenant(token.Tenant())
	answer := wire.Schema{Sources: []wire.Shape{}, States: []wire.StateShape{}, Outputs: []wire.Shape{}, Queries: []wire.Shape{}}
	for _, source := range planned.Sources {
		mayUse := token.MayRead(tokens.Sources, source.Name) || token.MayPushTo(source.Name) && slices.Contains(token.Scopes, string(scopePush))
		if _, err := tenant.Bind("", source.Node.Schema); err == nil && mayUse {
			answer.Sources = append(answer.Sources, sourceShape(source))
		}
	}
	for _, state := range planned.States {
		if state.Internal || !token.MayRead(tokens.States, state.Name) {
			continue
		}
		if _, err := tenant.BindState(state); err == nil {
			answer.States = append(answer.States, stateShape(state))
		}
	}
	for _, output := range planned.Outputs {
		if _, err := tenant.BindOutput(output); err == nil && token.MayRead(tokens.Outputs, output.Name) {
			answer.Outputs = append(answer.Outputs, outputShape(output))
		}
	}
	return answer
}

func sourceShape(source *plan.Source) wire.Shape { return inputShape(source.Name, source.Fields) }

func outputShape(output *plan.Output) wire.Shape {
	return wire.Shape{Name: output.Name, Fields: convert(output.Writer.Schema, wireField)}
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
