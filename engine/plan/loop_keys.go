package plan

import "fmt"

// maxKeyTraces bounds the work of tracing a loop's keys, which merges can multiply. A larger loop is not vectorised.
const maxKeyTraces = 10_000

// traceKeys follows each key that the loop uses back to the entries, and reports whether all of them are known there.
func (l *Loop) traceKeys() bool {
	t := keyTracer{loop: l, visited: map[string]bool{}, entries: map[[2]int]*Entry{}, complete: true}
	for _, entry := range l.Entries {
		t.entries[[2]int{entry.Node.ID, entry.Input}] = entry
	}
	for _, node := range l.Nodes {
		if l.Reads(node) != nil && !node.Traits.Scans {
			t.trace(node, *node.Traits.Lookup)
		}
		if node.Traits.OwnRow != nil {
			t.trace(node, *node.Traits.OwnRow)
		}
	}
	return t.complete
}

type keyTracer struct {
	loop    *Loop
	visited map[string]bool
	// entries is by the node's id and the input's position.
	entries  map[[2]int]*Entry
	complete bool
}

// trace follows a key that is in these fields of a node's input.
func (t *keyTracer) trace(node *Node, use KeyUse) {
	visit := fmt.Sprint(node.ID, use.State.Index, use.Fields)
	if t.visited[visit] {
		return
	}
	if len(t.visited) == maxKeyTraces {
		t.complete = false
		return
	}
	t.visited[visit] = true
	for input, edge := range node.Inputs {
		switch {
		case edge.From.Loop == t.loop:
			if fields, copied := inputFields(edge.From, use.Fields); copied {
				t.trace(edge.From, KeyUse{use.State, fields})
			} else {
				t.complete = false
			}
		case use.hasKeyTypes(edge.From):
			entry := t.entries[[2]int{node.ID, input}]
			entry.Keys = append(entry.Keys, use)
		default:
			t.complete = false
		}
	}
}

// hasKeyTypes reports whether the fields encode as the state's key does. A lookup may use a number of another type.
func (u KeyUse) hasKeyTypes(from *Node) bool {
	for i, field := range u.Fields {
		if from.Schema[field].Type.Stored() != u.State.Columns[i].Type.Stored() {
			return false
		}
	}
	return true
}

// allowsVectors reports whether tuples with different keys give the same results together as one after another.
func (l *Loop) allowsVectors() bool {
	readers := map[*Node]int{}
	for _, node := range l.Nodes {
		for _, edge := range node.Inputs {
			readers[edge.From]++
		}
	}
	// multiplied has the nodes at which one tuple that came into the loop may have become several.
	multiplied := map[*Node]bool{}
	for _, node := range l.Nodes {
		for _, edge := range node.Inputs {
			if edge.From.Loop != l {
				continue
			}
			several, branches := multiplied[edge.From] || edge.From.Multiplies(), readers[edge.From] > 1
			multiplied[node] = multiplied[node] || several || branches
			// The tuples made from one must reach the writer in their order, which they would lose by going down
			// different branches, or by moving on anything but their key.
			persists := node.Traits.Kind == ReplacesRows
			copies := edge.Grouping == Broadcast || edge.Grouping == Custom
			scatters := node.Stage.Parallelism > 1 && edge.Grouping != Fused && !persists
			if several && branches || scatters && (several || branches || copies) {
				return false
			}
		}
		if l.needsSingleTuples(node, multiplied[node]) {
			return false
		}
	}
	return true
}

// needsSingleTuples reports whether a node would give other results if several tuples took their turns together.
// multiplied says that several of the tuples that reach it may have been made from one.
func (l *Loop) needsSingleTuples(node *Node, multiplied bool) bool {
	switch traits := &node.Traits; {
	case traits.Kind == ReplacesRows:
		return false
	case node.MakesNewTuples():
		return true
	case node.hasState && (traits.OwnRow == nil || multiplied):
		return true
	default:
		return l.Reads(node) != nil && (multiplied || traits.Scans || !l.FeedsItself(node))
	}
}

// Multiplies reports whether the node passes each tuple on at once, as any number of tuples with more fields.
func (n *Node) Multiplies() bool { return n.Traits.Kind == ExpandsTuples }

// ScansInParts reports whether the node scans a state in several partitions, each of which has a share of the rows.
func (n *Node) ScansInParts() bool { return n.Traits.Scans && n.Stage.Parallelism > 1 }
