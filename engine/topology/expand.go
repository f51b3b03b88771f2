package topology

import (
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// deepestNesting is far more than a topology needs. It also ends an alias that contains itself.
const deepestNesting = 128

// JSON spells a part of a document as JSON, by the rules that hold in a topology. The caller has made sure that
// its aliases do not multiply.
func JSON(node *yaml.Node) ([]byte, error) {
	v, err := (&expander{limits: Limits{Bytes: math.MaxInt}}).expand(node, 0)
	if err != nil {
		return nil, err
	}
	return v.appendJSON(nil), nil
}

// expander turns YAML nodes into values, and stops as soon as aliases have made too much of them.
type expander struct {
	limits Limits
	bytes  int
}

func (x *expander) expand(node *yaml.Node, depth int) (*Value, error) {
	v := &Value{style: node.Style, line: node.Line, column: node.Column}
	if x.bytes += len(node.Value) + 1; x.bytes > x.limits.Bytes {
		return nil, x.limits.tooLarge()
	}
	if depth > deepestNesting {
		return nil, refusal(v.at(""), "the document is nested more than %d levels deep, or an alias contains itself", deepestNesting)
	}
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		return nil, refusal(v.at(""), "YAML reads %q as a tag; put the value in double quotes, and write not for !", node.Tag)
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
		v.kind, v.literal = resolve(v.text)
	}
	return v, nil
}

func (x *expander) expandContent(node *yaml.Node, v *Value, depth int) (*Value, error) {
	children := make([]*Value, len(node.Content))
	for i, child := range node.Content {
		var err error
		if children[i], err = x.expand(child, depth+1); err != nil {
			return nil, err
		}
	}
	if node.Kind == yaml.SequenceNode {
		v.kind, v.items = listKind, children
		return v, nil
	}
	v.kind = mapKind
	for pair := range slices.Chunk(children, 2) {
		if !pair[0].isScalar() {
			return nil, refusal(pair[0].at(""), "a key must be text, not %s", pair[0])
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
				return refusal(e.key.at(""), "<< merges a map, not %s", other)
			}
			inherited := slices.DeleteFunc(other.entries, func(e entry) bool { return taken[e.key.text] })
			take(inherited)
			merged = append(merged, inherited...)
		}
	}
	v.entries = merged
	return nil
}
