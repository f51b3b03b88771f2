package topology_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("topology.json", decode(t, steps.JSONSchema())); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("topology.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func decode(t *testing.T, text []byte) any {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func read(t *testing.T, file string) []byte {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestSchemaAcceptsTheConformanceTopologies(t *testing.T) {
	schema, validated := compileSchema(t), 0
	files, _ := filepath.Glob("../cases/testdata/*.yaml")
	for _, file := range files {
		var cases []struct {
			Name     string
			Topology yaml.Node
			Refused  []string
		}
		if err := yaml.Load(read(t, file), &cases, yaml.WithAllDocuments()); err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			if c.Refused != nil || c.Topology.Kind != yaml.MappingNode {
				continue
			}
			doc, err := topology.ParseNode(&c.Topology, nil, topology.Context{Kinds: steps.Registry().Steps, DefaultName: "t"})
			if err != nil || len(doc.Diagnostics) > 0 {
				t.Fatalf("%s: %v %v", c.Name, err, doc)
			}
			if err := schema.Validate(decode(t, doc.Definition)); err != nil {
				t.Errorf("%s: %v", c.Name, err)
			}
			validated++
		}
	}
	if validated == 0 {
		t.Fatal("found no cases")
	}
}

func TestSchemaAndParserRefuseTheSameForms(t *testing.T) {
	schema := compileSchema(t)
	for _, stream := range []string{
		`{}`,
		`{"from": "s", "merge": ["s"]}`,
		`{"from": "s", "fields": ["a"]}`,
		`{"from": "s", "steps": [{"fliter": "true"}]}`,
		`{"from": "s", "steps": [{"filter": "true", "peek": "p"}]}`,
		`{"from": "s", "steps": [{"parallelism_hint": 257}]}`,
		`{"from": "s", "steps": [{"repartition": "random"}]}`,
		`{"from": "s", "steps": [{"output": "Out"}]}`,
		`{"from": "s", "steps": [{"each": {"_key": 1}}]}`,
		`{"from": "s", "steps": [{"top": {"n": 1}}]}`,
		`{"from": "s", "steps": [{"group_by": []}]}`,
	} {
		document := []byte(`{"sources": {"s": {"fields": {"n": "int"}}}, "streams": {"x": ` + stream + `}}`)
		if doc, err := steps.Parse(document, "t", topology.Limits{}); err != nil || len(doc.Diagnostics) != 1 {
			t.Errorf("the parser on %s: %v %v", stream, err, doc)
		}
		if schema.Validate(decode(t, document)) == nil {
			t.Errorf("the schema accepts %s", stream)
		}
	}
}

func TestTheReferenceHasEveryStep(t *testing.T) {
	var schema struct {
		Definitions struct {
			Step struct{ Properties map[string]any }
		}
	}
	if err := json.Unmarshal(steps.JSONSchema(), &schema); err != nil || len(schema.Definitions.Step.Properties) == 0 {
		t.Fatal("the schema has no steps: ", err)
	}
	reference := string(read(t, "../../docs/topology.md"))
	for step := range schema.Definitions.Step.Properties {
		if !strings.Contains(reference, "`"+step+": ") {
			t.Errorf("docs/topology.md lacks %s", step)
		}
	}
}

func TestSchemaAndParserTakeTheSameViews(t *testing.T) {
	schema := compileSchema(t)
	for view, isValid := range map[string]bool{
		`"select n from s"`: true,
		`{"sql": "select n from s", "history": "1d", "index": ["n"], "output": "changes"}`: true,
		`{"history": "1d"}`:                       false,
		`{"sql": "select n from s", "ttl": "1d"}`: false,
		`["select n from s"]`:                     false,
	} {
		document := []byte(`{"sources": {"s": {"key": ["n"], "fields": {"n": "int"}}}, "views": {"v": ` + view + `}}`)
		if doc, err := steps.Parse(document, "t", topology.Limits{}); err != nil || (len(doc.Diagnostics) == 0) != isValid {
			t.Errorf("the parser on %s: %v %v", view, err, doc)
		}
		if err := schema.Validate(decode(t, document)); (err == nil) != isValid {
			t.Errorf("the schema on %s: %v", view, err)
		}
	}
}
