package cases

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/topology"
)

// caseNode is a YAML node of a case, with its path. Reading it as the wrong kind records an error, and gives a zero value.
type caseNode struct {
	node        *yaml.Node
	path        string
	diagnostics *topology.Diagnostics
}

func (p caseNode) child(node *yaml.Node, segment string) caseNode {
	return caseNode{resolved(node), strings.TrimPrefix(p.path+segment, "."), p.diagnostics}
}

func (p caseNode) at() topology.Position {
	return topology.Position{Path: p.path, Line: p.node.Line, Column: p.node.Column}
}

func (p caseNode) addError(format string, args ...any) { p.diagnostics.Add(p.at(), format, args...) }

func (p caseNode) expect(ok bool, what string) bool {
	if !ok {
		p.addError("this must be %s", what)
	}
	return ok
}

func (p caseNode) text() string {
	p.expect(p.node.Kind == yaml.ScalarNode, "text")
	return p.node.Value
}

func (p caseNode) flag() bool {
	p.expect(p.node.ShortTag() == "!!bool", "true or false")
	return strings.EqualFold(p.node.Value, "true")
}

func (p caseNode) count() int {
	n, err := strconv.Atoi(p.node.Value)
	p.expect(err == nil && n >= 0, "a whole number")
	return n
}

// listOf reads each item of a list. The result is not nil.
func listOf[T any](p caseNode, read func(caseNode) T) []T {
	items := []T{}
	if p.expect(p.node.Kind == yaml.SequenceNode, "a list") {
		for i, item := range p.node.Content {
			items = append(items, read(p.child(item, fmt.Sprintf("[%d]", i))))
		}
	}
	return items
}

// entries yields a map's values by key, in order.
func (p caseNode) entries() iter.Seq2[string, caseNode] {
	return func(yield func(string, caseNode) bool) {
		if !p.expect(p.node.Kind == yaml.MappingNode, "a map") {
			return
		}
		seen := map[string]bool{}
		for pair := range slices.Chunk(p.node.Content, 2) {
			key := resolved(pair[0]).Value
			value := p.child(pair[1], "."+key)
			if seen[key] {
				value.addError("the key %q is repeated", key)
			} else if !yield(key, value) {
				return
			}
			seen[key] = true
		}
	}
}

func (p caseNode) has(key string) bool {
	for pair := range slices.Chunk(p.node.Content, 2) {
		if p.node.Kind == yaml.MappingNode && pair[0].Value == key {
			return true
		}
	}
	return false
}

// keys has a reader for each key that a map may have.
type keys map[string]func(caseNode)

func (p caseNode) readKeys(readers keys, required string) {
	missing := p.node.Kind == yaml.MappingNode
	for key, value := range p.entries() {
		missing = missing && key != required
		if read := readers[key]; read != nil {
			read(value)
		} else {
			value.addError("unknown key %q%s", key, nearest.Hint(key, slices.Collect(maps.Keys(readers))))
		}
	}
	if missing {
		p.addError("the key %q is missing", required)
	}
}
