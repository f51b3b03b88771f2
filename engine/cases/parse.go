package cases

import (
	"encoding/json"
	"errors"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/topology"
)

// Parse reads the cases of a file in YAML or JSON. Its error is a *topology.Error with every error found.
// open reads the file that a case names as its topology; if it is nil, a case must hold its topology itself.
func Parse(text []byte, open func(path string) ([]byte, error)) ([]*Case, error) {
	roots, err := loadDocuments(text)
	if err != nil {
		return nil, err
	}
	var diagnostics topology.Diagnostics
	all := make([]*Case, len(roots))
	for i, root := range roots {
		all[i] = readCase(caseNode{node: root, diagnostics: &diagnostics}, open)
		all[i].file = text
	}
	if len(diagnostics) > 0 {
		return nil, &topology.Error{Diagnostics: diagnostics.Sorted()}
	}
	return all, nil
}

func readCase(whole caseNode, open func(string) ([]byte, error)) *Case {
	c := &Case{At: whole.at(), Parallelism: map[string]int{}}
	if whole.has("sources") && !whole.has("topology") {
		whole.addError("this is a topology, not a case; a case names it with topology: FILE, and adds batches and what must come out")
		return c
	}
	whole.readKeys(keys{
		"name":     func(p caseNode) { c.Name = p.text() },
		"topology": func(p caseNode) { c.readTopology(p, open) },
		"batches":  func(p caseNode) { c.Batches = listOf(p, readBatch) },
		"states":   func(p caseNode) { c.States = readNamedRows(p) },
		"queries":  func(p caseNode) { c.Queries = listOf(p, readQuery) },
		"ordered":  func(p caseNode) { c.Ordered = p.flag() },
		"refused":  func(p caseNode) { c.Refused = texts(p) },
		"fused":    func(p caseNode) { c.Fused = listOf(p, texts) },
		"parallelism": func(p caseNode) {
			for path, partitions := range p.entries() {
				c.Parallelism[path] = partitions.count()
			}
		},
	}, "topology")
	if c.Refused != nil && c.expectsResults() {
		whole.addError("a refused topology has no plan and runs nothing, so the case cannot expect anything else")
	}
	return c
}

func (c *Case) readTopology(p caseNode, open func(string) ([]byte, error)) {
	if p.node.ShortTag() != "!!str" {
		c.Topology = p.node
		return
	}
	if open == nil {
		p.addError("the topology cannot be a path here: write it into the case")
		return
	}
	var err error
	c.TopologyPath = p.node.Value
	c.TopologyFile, err = open(c.TopologyPath)
	if err != nil {
		p.addError("%v", err)
	}
}

func readBatch(whole caseNode) Batch {
	batch, required := Batch{At: whole.at()}, "push"
	if whole.has("delete") {
		required = "delete"
	}
	whole.readKeys(keys{
		"push":         func(p caseNode) { batch.Push = readPush(p) },
		"delete":       func(p caseNode) { batch.Delete = readNamedRows(p) },
		"outputs":      func(p caseNode) { batch.Outputs = readNamedRows(p) },
		"dead_letters": func(p caseNode) { batch.DeadLetters = p.count() },
		"watermark":    func(p caseNode) { batch.Watermark = readTime(p) },
	}, required)
	return batch
}

func readTime(p caseNode) *int64 {
	t, err := codec.ParseTimestamp([]byte(p.text()), nil)
	if err != nil {
		p.addError("%v", err)
	}
	return &t
}

func readQuery(whole caseNode) Query {
	query := Query{At: whole.at(), Args: Row{json.RawMessage("{}"), whole.at()}}
	whole.readKeys(keys{
		"name": func(p caseNode) { query.Name = p.text() },
		"args": func(p caseNode) { query.Args = readRow(p) },
		"rows": func(p caseNode) { query.Rows = listOf(p, readRow) },
	}, "name")
	return query
}

func readNamedRows(p caseNode) (all []NamedRows) {
	for name, rows := range p.entries() {
		all = append(all, NamedRows{Name: name, At: rows.at(), Rows: listOf(rows, readRow)})
	}
	return all
}

func readPush(p caseNode) (all []NamedRows) {
	for name, given := range p.entries() {
		pushed := NamedRows{Name: name, At: given.at()}
		if given.node.Kind == yaml.MappingNode {
			pushed.Body = readBody(given)
		} else {
			pushed.Rows = listOf(given, readRow)
		}
		all = append(all, pushed)
	}
	return all
}

var bodyFormats = map[string]codec.Format{"json": codec.JSON, "csv": codec.CSV, "tsv": codec.TSV, "text": codec.Lines}

func readBody(p caseNode) *Body {
	for key, text := range p.entries() {
		if format, known := bodyFormats[key]; known && len(p.node.Content) == 2 {
			return &Body{format, text.text()}
		}
	}
	p.addError("this must be a list of rows, or a map from one of json, csv, tsv and text to the body of a push")
	return nil
}

func readRow(p caseNode) Row {
	if p.node.Kind == yaml.ScalarNode {
		p.addError("a row is a list of values or a map, not %q", p.node.Value)
	}
	text, err := topology.JSON(p.node)
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		p.addError("%s", refusal.Diagnostics[0].Message)
	}
	return Row{text, p.at()}
}

func texts(p caseNode) []string { return listOf(p, caseNode.text) }
