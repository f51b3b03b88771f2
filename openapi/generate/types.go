package main

import "github.com/getkin/kin-openapi/openapi3"

// widenTypes says what generators of clients do not assume: that an integer has 64 bits, and that an object with no
// listed members may have any.
func widenTypes(reference *openapi3.T) {
	for _, schema := range reference.Components.Schemas {
		widen(schema)
	}
	for _, path := range reference.Paths.Map() {
		for _, operation := range path.Operations() {
			for _, parameter := range operation.Parameters {
				widen(parameter.Value.Schema)
			}
			for _, response := range operation.Responses.Map() {
				widenContent(response.Value.Content)
			}
			if operation.RequestBody != nil {
				widenContent(operation.RequestBody.Value.Content)
			}
		}
	}
}

func widenContent(content openapi3.Content) {
	for _, mediaType := range content {
		widen(mediaType.Schema)
	}
}

func widen(ref *openapi3.SchemaRef) {
	if ref == nil || ref.Ref != "" {
		return
	}
	switch schema := ref.Value; {
	case schema.Type.Is(openapi3.TypeInteger):
		schema.Format = "int64"
	case schema.Type.Is(openapi3.TypeObject) && len(schema.Properties) == 0 && schema.AdditionalProperties.Schema == nil:
		schema.WithAnyAdditionalProperties()
	default:
		widen(schema.Items)
		widen(schema.AdditionalProperties.Schema)
		for _, member := range schema.Properties {
			widen(member)
		}
		for _, choice := range schema.OneOf {
			widen(choice)
		}
	}
}
