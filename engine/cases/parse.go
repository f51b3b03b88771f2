package cases

import (
	"encoding/json"
	"errors"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/topology"
)

// Parse reads the cases of a file in YAML or JSON. Its error is a *topology.Error with every fault found.
// open reads the file that a case names as its topology; if it is nil, a case must hold its topology itself.
func Parse(text []byte, open func(path string) ([]byte, error)) ([]*Case, error) {
	roots, err := loadDocuments(text)
	if err != nil {
		return nil, err
	}
	var faults topology.Faults
	all := make([]*Case, len(roots))
	for i, root := range roots {
		all[i] = readCase(part{node: root, faults: &faults}, open)
	}
	if len(faults) > 0 {
		return nil, &topology.Error{Faults: faults.Sorted()}
	}
	return all, nil
}

func readCase(whole part, open func(string) ([]byte, error)) *Case {
	c := &Case{At: whole.at(), Parallelism: map[string]int{}}
	if whole.has("sources") && !whole.has("topology") {
		whole.fault("this is a topology, not a case; a case names it with topology: FILE, and adds batches and what must come out")
		return c
	}
	whole.readKeys(keys{
		"name":     func(p part) { c.Name = p.text() },
		"topology": func(p part) { c.readTopology(p, open) },
		"batches":  func(p part) { c.Batches = listOf(p, readBatch) },
		"states":   func(p part) { c.States = readNamedRows(p) },
		"queries":  func(p part) { c.Queries = listOf(p, readQuery) },
		"ordered":  func(p part) { c.Ordered = p.flag() },
		"refused":  func(p part) { c.Refused = texts(p) },
		"fused":    func(p part) { c.Fused = listOf(p, texts) },
		"parallelism": func(p part) {
			for path, partitions := range p.entries() {
				c.Parallelism[path] = partitions.count()
			}
		},
	}, "topology")
	if c.Refused != nil && c.expectsResults() {
		whole.fault("a refused topology has no plan and runs nothing, so the case cannot expect anything else")
	}
	return c
}

func (c *Case) readTopology(p part, open func(string) ([]byte, error)) {
	if p.node.ShortTag() != "!!str" {
		c.Topology = p.node
		return
	}
	if open == nil {
		p.fault("the topology cannot be a path here: write it into the case")
		return
	}
	var err error
	c.TopologyPath = p.node.Value
	if c.TopologyFile, err = open(c.TopologyPath); err != nil {
		p.fault("%v", err)
	}
}

func readBatch(whole part) Batch {
	batch := Batch{At: whole.at()}
	whole.readKeys(keys{
		"push":         func(p part) { batch.Push = readNamedRows(p) },
		"outputs":      func(p part) { batch.Outputs = readNamedRows(p) },
		"dead_letters": func(p part) { batch.DeadLetters = p.count() },
		"watermark":    func(p part) { batch.Watermark = readTime(p) },
	}, "push")
	return batch
}

func readTime(p part) *int64 {
	t, err := codec.ParseTimestamp([]byte(p.text()), nil)
	if err != nil {
		p.fault("%v", err)
	}
	return &t
}

func readQuery(whole part) Query {
	query := Query{At: whole.at(), Args: Row{json.RawMessage("{}"), whole.at()}}
	whole.readKeys(keys{
		"name": func(p part) { query.Name = p.text() },
		"args": func(p part) { query.Args = readRow(p) },
		"rows": func(p part) { query.Rows = listOf(p, readRow) },
	}, "name")
	return query
}

func readNamedRows(p part) (all []NamedRows) {
	for name, rows := range p.entries() {
		all = append(all, NamedRows{name, rows.at(), listOf(rows, readRow)})
	}
	return all
}

func readRow(p part) Row {
	if p.node.Kind == yaml.ScalarNode {
		p.fault("a row is a list of values or a map, not %q", p.node.Value)
	}
	text, err := topology.JSON(p.node)
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		p.fault("%s", refusal.Faults[0].Message)
	}
	return Row{text, p.at()}
}

func texts(p part) []string { return listOf(p, part.text) }
