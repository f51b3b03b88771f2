package cases

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/topology"
)

const (
	// aliasAllowance is about how many bytes aliases may add to a file.
	aliasAllowance = 1 << 20
	// maxNesting also ends an alias that contains itself.
	deepestNesting = 256
)

// loadDocuments returns the root of each document that is not empty. They are safe to walk through their aliases.
func loadDocuments(text []byte) ([]*yaml.Node, error) {
	documents, err := topology.ReadDocuments(text)
	if err != nil {
		return nil, err
	}
	roots := make([]*yaml.Node, len(documents))
	budget := 2*len(text) + aliasAllowance
	for i, document := range documents {
		roots[i] = document.Content[0]
		if !fits(roots[i], 0, &budget) {
			message := fmt.Sprintf("the case is past a limit: its aliases may add %d bytes, and it may be %d levels deep", aliasAllowance, deepestNesting)
			return nil, &topology.Error{Diagnostics: []topology.Diagnostic{{Message: message, Line: roots[i].Line, Column: roots[i].Column}}, TooLarge: true}
		}
	}
	return roots, nil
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
