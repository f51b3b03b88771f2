// Package topology parses the document in which a user describes a job. It checks how the document is written, and
// package plan checks what it means.
//
// Each part of the document has a Form, from which both its parser and its JSON Schema follow. The forms of the steps
// are not here: each step builds its own from this package's, and the caller lists the steps.
package topology

import (
	"cmp"
	"math"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Limits bounds a topology. A zero field stands for its default.
type Limits struct {
	// Bytes bounds the document, both as written and as JSON with its aliases expanded.
	Bytes int
	// Steps counts the steps of all streams and queries, and one for each view.
	Steps           int
	ExpressionDepth int
}

// The limits that hold unless others are given.
const (
	DefaultBytes           = 1 << 20
	DefaultSteps           = 1000
	DefaultExpressionDepth = 200
)

// NoLimits are for a topology that is already stored. It was accepted once, and lowering a limit later must not stop
// its job.
var NoLimits = Limits{Bytes: math.MaxInt, Steps: math.MaxInt, ExpressionDepth: math.MaxInt32}

func (l Limits) withDefaults() Limits {
	return Limits{
		Bytes:           cmp.Or(l.Bytes, DefaultBytes),
		Steps:           cmp.Or(l.Steps, DefaultSteps),
		ExpressionDepth: cmp.Or(l.ExpressionDepth, DefaultExpressionDepth),
	}
}

func (l Limits) tooLarge() *Error {
	err := fatalError(Position{}, "the topology's size, with aliases expanded, is past the limit of %d bytes", l.Bytes)
	err.TooLarge = true
	return err
}

// Context is what a document is read with.
type Context struct {
	// Kinds are those that its steps can be of.
	Kinds []StepKind
	// DefaultName stands in for a missing name.
	DefaultName string
	Limits      Limits
	// Tables has, by source, the columns to record for the sources that follow tables.
	Tables map[string]Table
}

// Parse reads a topology in YAML or JSON.
// The error, an *Error, is for a document that cannot be read at all. Other mistakes are in Topology.Diagnostics.
func Parse(document []byte, c Context) (*Topology, error) {
	limits := c.Limits.withDefaults()
	if len(document) > limits.Bytes {
		return nil, limits.tooLarge()
	}
	root, err := readOneDocument(document)
	if err != nil {
		return nil, err
	}
	return ParseNode(root, document, c)
}

// ParseNode is Parse for a topology that is part of a larger document. That document's text may be nil, and then a mistake
// in a view is only placed at the view's start.
func ParseNode(node *yaml.Node, document []byte, c Context) (*Topology, error) {
	limits := c.Limits.withDefaults()
	root, err := (&aliasExpander{limits: limits}).expand(node, 0)
	if err != nil {
		return nil, err
	}
	if root.kind != mapKind {
		return nil, fatalError(root.at(""), "a topology is a map with a name, sources, and views or streams, not %s", root)
	}
	if c.DefaultName != "" && root.Get("name") == nil {
		root.entries = slices.Insert(root.entries, 0, entry{textValue("name"), textValue(c.DefaultName)})
	}
	recordTables(root, c.Tables)

	t, r := &Topology{Retain: defaultRetain}, &Reader{document: document, kinds: c.Kinds, limits: limits, key: "a topology"}
	t.form().read(r, root)
	if r.steps > limits.Steps {
		return nil, fatalError(Position{}, "the topology has %d steps, past the limit of %d", r.steps, limits.Steps)
	}
	t.Diagnostics, t.Definition = r.diagnostics, root.appendJSON(nil)
	// The stored form must pass the limit too, so that a topology which was fetched can be put back.
	if len(t.Definition) > limits.Bytes {
		return nil, limits.tooLarge()
	}
	return t, nil
}
