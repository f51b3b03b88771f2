package plan

import "fmt"

// mostKeyTraces bounds the work of tracing a loop's keys, which merges can multiply. A larger loop is not vectorised.
const mostKeyTraces = 10_000

// traceKeys follows each key that the loop uses back to the entries, and reports whether all of them are known there.
func (l *Loop) traceKeys() bool {
	t := keyTracer{loop: l, visited: map[string]bool{}, entries: map[[2]int]*Entry{}, complete: true}
	for _, entry := range l.Entries {
		t.entries[[2]int{entry.Node.ID, entry.Input}] = entry
	}
	for _, node := range l.Nodes {
		switch op := node.Op.(type) {
		case *StateQuery:
			if l.Reads(node) != nil && !op.Scan {
				t.trace(node, KeyUse{op.State, op.Key})
			}
		case *Persist:
			t.trace(node, KeyUse{op.State, op.Key})
		case *Dedupe:
			t.trace(node, KeyUse{op.Seen, op.Key})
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
	if len(t.visited) == mostKeyTraces {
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

// inputFields returns the fields of a node's input that these fields of its output are copies of, if they all are.
func inputFields(node *Node, fields []int) ([]int, bool) {
	sources := make([]int, len(fields))
	for i, field := range fields {
		var copied bool
		if sources[i], copied = inputField(node, field); !copied {
			return nil, false
		}
	}
	return sources, true
}

func inputField(node *Node, field int) (source int, copied bool) {
	switch op := node.Op.(type) {
	case *Map:
		if field < len(op.Keep) {
			return op.Keep[field], true
		}
		return op.Computed[field-len(op.Keep)].AsColumn()
	case *Persist:
		if field < len(op.Key) {
			return op.Key[field], true
		}
		return op.Values[field-len(op.Key)], true
	case *Aggregate, *Window, *Join, *Spout:
		return 0, false
	default:
		return field, field < len(node.Inputs[0].From.Schema)
	}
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
			_, persists := node.Op.(*Persist)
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

func (l *Loop) needsSingleTuples(node *Node, multiplied bool) bool {
	switch op := node.Op.(type) {
	case *Aggregate, *Top:
		return true
	case *Dedupe:
		return multiplied
	case *StateQuery:
		return l.Reads(node) != nil && (multiplied || op.Scan || !l.FeedsItself(node))
	default:
		return false
	}
}

// Multiplies reports whether the node passes each tuple on at once, as any number of tuples with more fields.
func (n *Node) Multiplies() bool {
	switch op := n.Op.(type) {
	case *Explode:
		return true
	case *Call:
		return op.Operator.NewFunction != nil
	case *StateQuery:
		return op.Scan
	default:
		return false
	}
}

// Scans reports whether the node is a state_query that scans.
func (n *Node) Scans() bool {
	query, ok := n.Op.(*StateQuery)
	return ok && query.Scan
}

// ScansInParts reports whether the node scans a state in several partitions, each of which has a share of the rows.
func (n *Node) ScansInParts() bool { return n.Scans() && n.Stage.Parallelism > 1 }
