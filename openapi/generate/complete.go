package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
	"sigs.k8s.io/yaml"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
	tokenScheme = "token"
)

//go:embed operations.yaml
var operationsText []byte

// addition is what Swagger 2 annotations cannot say of an operation.
type addition struct {
	Parameters  openapi3.Parameters
	RequestBody *openapi3.RequestBodyRef
	// Examples has example answers by status and media type.
	Examples map[string]map[string]string
}

// complete adds operations.yaml to a reference, and gives its errors their media type.
func complete(reference *openapi3.T) error {
	var file struct {
		ParameterExamples map[string]any
		Operations        map[string]addition
	}
	if err := yaml.UnmarshalStrict(operationsText, &file); err != nil {
		return fmt.Errorf("operations.yaml: %w", err)
	}
	additions := file.Operations
	reference.Info.Contact = nil
	bearer := openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer").
		WithDescription("The server's --token, or one from POST /v1/tokens. A server without --token needs none.")
	reference.Components.SecuritySchemes = openapi3.SecuritySchemes{tokenScheme: {Value: bearer}}
	for _, path := range reference.Paths.Map() {
		for _, operation := range path.Operations() {
			describeAccess(operation)
			for _, parameter := range operation.Parameters {
				parameter.Value.Example = file.ParameterExamples[parameter.Value.Name]
				if digits, ok := parameter.Value.Example.(string); ok && parameter.Value.Schema.Value.Type.Is(openapi3.TypeInteger) {
					parameter.Value.Example = json.Number(digits)
				}
			}
			if err := additions[operation.OperationID].addTo(operation); err != nil {
				return fmt.Errorf("operations.yaml: %s: %w", operation.OperationID, err)
			}
			describeProblems(operation)
			delete(additions, operation.OperationID)
		}
	}
	if len(additions) > 0 {
		return fmt.Errorf("operations.yaml: no handler has the @ID %v", slices.Sorted(maps.Keys(additions)))
	}
	return nil
}

func (a addition) addTo(operation *openapi3.Operation) error {
	operation.Parameters = append(operation.Parameters, a.Parameters...)
	if operation.RequestBody = a.RequestBody; a.RequestBody != nil {
		for mediaType, content := range a.RequestBody.Value.Content {
			content.Example = example(mediaType, fmt.Sprint(content.Example))
		}
	}
	for status, examples := range a.Examples {
		response := operation.Responses.Value(status)
		if response == nil {
			return fmt.Errorf("the handler's comment has no status %s", status)
		}
		for mediaType, text := range examples {
			if response.Value.Content[mediaType] == nil {
				response.Value.Content[mediaType] = openapi3.NewMediaType().WithSchema(openapi3.NewStringSchema())
			}
			response.Value.Content[mediaType].Example = example(mediaType, text)
		}
	}
	return nil
}

// example keeps the order of a JSON example's keys, which is the order of a tuple's fields.
func example(mediaType, text string) any {
	if mediaType == jsonType || mediaType == problemType {
		return json.RawMessage(text)
	}
	return text
}
