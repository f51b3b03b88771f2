package topology

import (
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxNesting is far more than a topology needs. It also ends an alias that contains itself.
const maxNesting = 128

// JSON converts a part of a document to JSON, by the rules that hold in a topology. It sets no limit on size, so the
// caller must have checked that aliases do not make the part huge.
func JSON(node *yaml.Node) ([]byte, error) {
	v, err := (&aliasExpander{limits: Limits{Bytes: math.MaxInt}}).expand(node, 0)
	if err != nil {
		return nil, err
	}
	return v.appendJSON(nil), nil
}

// aliasExpander turns YAML nodes into values, and stops as soon as aliases have made the document larger than the
// limit.
type aliasExpander struct {
	limits Limits
	bytes  int
}

func (x *aliasExpander) expand(node *yaml.Node, depth int) (*Value, error) {
	v := &Value{style: node.Style, line: node.Line, column: node.Column}
	x.bytes += len(node.Value) + 1
	if x.bytes > x.limits.Bytes {
		return nil, x.limits.tooLarge()
	}
	if depth > maxNesting {
		return nil, fatalError(v.at(""), "the document is nested more than %d levels deep, or an alias contains itself", maxNesting)
	}
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		return nil, fatalError(v.at(""), "YAML reads %q as a tag; put the value in double quotes, and write not for !", node.Tag)
	}
	switch node.Kind {
	case yaml.DocumentNode:
		return x.expand(node.Content[0], depth)
	case yaml.AliasNode:
		return x.expand(node.Alias, depth+1)
	case yaml.SequenceNode, yaml.MappingNode:
		return x.expandContent(node, v, depth)
	}
	v.kind, v.text, v.comment = textKind, node.Value, node.LineComment
	if node.Style == 0 || node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str" {
		v.kind, v.literal = resolveScalar(v.text)
	}
	return v, nil
}

func (x *aliasExpander) expandContent(node *yaml.Node, v *Value, depth int) (*Value, error) {
	children := make([]*Value, len(node.Content))
	for i, child := range node.Content {
		expanded, err := x.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		children[i] = expanded
	}
	if node.Kind == yaml.SequenceNode {
		v.kind, v.items = listKind, children
		return v, nil
	}
	v.kind = mapKind
	for pair := range slices.Chunk(children, 2) {
		if !pair[0].isScalar() {
			return nil, fatalError(pair[0].at(""), "a key must be text, not %s", pair[0])
		}
		v.entries = append(v.entries, entry{pair[0], pair[1]})
	}
	return v, v.applyMergeKeys()
}

func (e entry) isMergeKey() bool { return e.key.text == "<<" && e.key.style == 0 }

// applyMergeKeys replaces each `<<: *anchor` by the entries of that map whose keys this one lacks.
func (v *Value) applyMergeKeys() error {
	if !slices.ContainsFunc(v.entries, entry.isMergeKey) {
		return nil
	}
	taken := map[string]bool{}
	take := func(entries []entry) {
		for _, e := range entries {
			taken[e.key.text] = true
		}
	}
	take(v.entries)
	var merged []entry
	for _, e := range v.entries {
		if !e.isMergeKey() {
			merged = append(merged, e)
			continue
		}
		others := e.value.items
		if e.value.kind != listKind {
			others = []*Value{e.value}
		}
		for _, other := range others {
			if other.kind != mapKind {
				return fatalError(e.key.at(""), "<< merges a map, not %s", other)
			}
			inherited := slices.DeleteFunc(other.entries, func(e entry) bool { return taken[e.key.text] })
			take(inherited)
			merged = append(merged, inherited...)
		}
	}
	v.entries = merged
	return nil
}
