package cases

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/topology"
)

const (
	// aliasAllowance is about how many bytes aliases may add to a file.
	aliasAllowance = 1 << 20
	// deepestNesting also ends an alias that contains itself.
	deepestNesting = 256
)

// jsonOnly matches what a JSON string may hold and the YAML library refuses or changes: a surrogate pair, and some
// controls and line breaks. It matches an escaped backslash too, so as not to take that for the start of a pair.
var jsonOnly = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x{7f}-\x{9f}\x{2028}\x{2029}\x{fffe}\x{ffff}]`)

// loadDocuments returns the root of each document that is not empty. They are safe to walk through their aliases.
func loadDocuments(text []byte) ([]*yaml.Node, error) {
	if json.Valid(text) {
		text = jsonOnly.ReplaceAllFunc(text, yamlEscape)
	}
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		fault := topology.Fault{Message: "not valid YAML or JSON: " + err.Error()}
		if cause, ok := errors.AsType[*yaml.LoadError](err); ok {
			fault = topology.Fault{Message: "not valid YAML or JSON: " + cause.Message, Line: cause.Mark.Line, Column: cause.Mark.Column}
		}
		return nil, &topology.Error{Faults: []topology.Fault{fault}, Unparsable: true}
	}
	var roots []*yaml.Node
	budget := 2*len(text) + aliasAllowance
	for _, document := range documents {
		root := document.Content[0]
		if !fits(root, 0, &budget) {
			fault := topology.Fault{Message: "with its aliases expanded, the case is too large or too deeply nested", Line: root.Line, Column: root.Column}
			return nil, &topology.Error{Faults: []topology.Fault{fault}, TooLarge: true}
		}
		if root.ShortTag() != "!!null" {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

func yamlEscape(match []byte) []byte {
	var text string
	if err := json.Unmarshal(slices.Concat([]byte(`"`), match, []byte(`"`)), &text); err != nil {
		return match
	}
	return []byte(strings.Trim(strconv.QuoteToASCII(text), `"`))
}

// fits takes a node's expanded size out of the budget, and stops as soon as that is spent.
func fits(node *yaml.Node, depth int, budget *int) bool {
	node = resolved(node)
	*budget -= 1 + len(node.Value)
	return *budget >= 0 && depth <= deepestNesting &&
		!slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !fits(child, depth+1, budget) })
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// appendJSON keeps the order of keys and every digit of a number.
func appendJSON(dst []byte, node *yaml.Node) []byte {
	switch node = resolved(node); node.Kind {
	case yaml.SequenceNode:
		dst = append(dst, '[')
		for i, item := range node.Content {
			dst = appendJSON(appendComma(dst, i), item)
		}
		return append(dst, ']')
	case yaml.MappingNode:
		dst = append(dst, '{')
		for i := 0; i < len(node.Content); i += 2 {
			dst = codec.AppendString(appendComma(dst, i), []byte(resolved(node.Content[i]).Value))
			dst = appendJSON(append(dst, ':'), node.Content[i+1])
		}
		return append(dst, '}')
	default:
		return appendScalar(dst, node)
	}
}

func appendComma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

func appendScalar(dst []byte, node *yaml.Node) []byte {
	if node.Style == 0 && json.Valid([]byte(node.Value)) {
		return append(dst, node.Value...)
	}
	switch node.ShortTag() {
	case "!!null":
		return append(dst, "null"...)
	case "!!bool":
		return strconv.AppendBool(dst, strings.EqualFold(node.Value, "true"))
	case "!!int", "!!float":
		if number, _, err := apd.NewFromString(node.Value); err == nil && number.Form == apd.Finite {
			return number.Append(dst, 'g')
		}
		if based, err := strconv.ParseInt(node.Value, 0, 64); err == nil {
			return strconv.AppendInt(dst, based, 10)
		}
	}
	return codec.AppendString(dst, []byte(node.Value))
}
