package topology

import (
	"encoding/json"
	"maps"
)

// Schema is a part of a JSON Schema.
type Schema map[string]any

// anyScalar is the type of a name or an expression, which YAML may take for something other than text.
var anyScalar = []string{"string", "number", "boolean", "null"}

func (s Schema) with(keywords Schema) Schema {
	maps.Copy(s, keywords)
	return s
}

func objectSchema(properties []Property) Schema {
	described, needed := Schema{}, []string{}
	for _, p := range properties {
		described[p.key] = p.form.schema().with(Schema{"description": p.doc})
		if p.required {
			needed = append(needed, p.key)
		}
	}
	return Schema{"type": "object", "properties": described, "required": needed, "additionalProperties": false}
}

// JSONSchema returns the JSON Schema of a topology, for editors. It is of draft 7, the one that most of them know.
func JSONSchema(kinds []StepKind) []byte {
	root := new(Topology).form().schema().with(Schema{
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"title":       "tine topology",
		"required":    []string{"sources"}, // the name can come from the route
		"definitions": Schema{"step": objectSchema(stepProperties(kinds)).with(Schema{"minProperties": 1, "maxProperties": 1})},
	})
	text, _ := json.MarshalIndent(root, "", "  ") //nolint:errchkjson // maps of strings, numbers and lists always encode
	return append(text, '\n')
}
