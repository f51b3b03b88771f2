// Package cases tests topologies. A case is a topology, the batches pushed to it, and what must come out.
// Parse reads cases, Run runs one in memory, and Check compares a result with what its case expects.
package cases

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/topology"
)

// Case is one document of a case file.
type Case struct {
	Name string
	At   topology.Position
	// Topology is the topology where the case holds it. Otherwise TopologyFile has the text of the file at TopologyPath.
	Topology     *yaml.Node
	TopologyPath string
	TopologyFile []byte
	Batches      []Batch
	// States are whole states, after the last batch.
	States  []NamedRows
	Queries []Query
	// Ordered demands that the rows of outputs and queries come in the order given.
	Ordered bool
	// Parallelism has, by the path of a source or step, the number of partitions of its stage.
	Parallelism map[string]int
	// Fused has lists of paths: those in one list share a stage, and those in different lists do not.
	Fused [][]string
	// Refused, unless nil, says that the topology is invalid, and has words that its errors must contain.
	Refused []string

	// file is the text that the case was read from.
	file []byte
}

// expectsResults reports whether the case expects anything that only a valid topology can show.
func (c *Case) expectsResults() bool {
	return len(c.States)+len(c.Parallelism)+len(c.Fused) > 0 ||
		slices.ContainsFunc(c.Batches, func(b Batch) bool { return len(b.Outputs) > 0 || b.DeadLetters > 0 }) ||
		slices.ContainsFunc(c.Queries, func(q Query) bool { return q.Rows != nil })
}

// Batch is one push, or a deletion, or the one and then the other, and what it must add to the feeds.
type Batch struct {
	At   topology.Position
	Push []NamedRows
	// Delete has keys of keyed sources.
	Delete      []NamedRows
	Outputs     []NamedRows
	DeadLetters int
	// Watermark is nil if the push has none.
	Watermark *int64
}

// Pushes reports whether the batch has a push, which may be one that names no source.
func (b *Batch) Pushes() bool { return len(b.Push) > 0 || len(b.Delete) == 0 || b.Watermark != nil }

// Query is a call after the last batch.
type Query struct {
	Name string
	At   topology.Position
	Args Row
	// Rows is nil if the case expects nothing in particular.
	Rows []Row
}

// NamedRows are the rows of a source, an output or a state.
type NamedRows struct {
	Name string
	At   topology.Position
	Rows []Row
	// Body, unless nil, takes the place of a source's rows.
	Body *Body
}

// Body is the text of a push, as a client would send it.
type Body struct {
	Format codec.Format
	Text   string
}

// Row is a list of values in field order, or an object.
type Row struct {
	JSON json.RawMessage
	At   topology.Position
}

func (r Row) isList() bool { return r.JSON[0] == '[' }

// hasKey reports whether the row is an object with a key that could stand for this one.
func (r Row) hasKey(name string) bool {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(r.JSON, &members) // Anything else has no keys.
	for key := range members {
		if codec.SameName(key, name) {
			return true
		}
	}
	return false
}

// Object returns the row as a JSON object, taking the keys of a list's values from names.
func (r Row) Object(names []string) (json.RawMessage, error) {
	if !r.isList() {
		return r.JSON, nil
	}
	var values []json.RawMessage
	if err := json.Unmarshal(r.JSON, &values); err != nil {
		return nil, err
	}
	if len(values) != len(names) {
		return nil, fmt.Errorf("the row has %d values for the %d fields %q", len(values), len(names), names)
	}
	object := []byte{'{'}
	for i, value := range values {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(codec.AppendString(object, []byte(names[i])), ':'), value...)
	}
	return append(object, '}'), nil
}
