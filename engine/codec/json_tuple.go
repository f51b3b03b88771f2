package codec

import (
	"cmp"
	"fmt"

	"github.com/go-faster/jx"
)

// pathNode is a place in a JSON tuple: the fields that take the value there, and the places below it.
type pathNode struct {
	fields []int
	// names finds a key's position in byKey.
	names   names
	byKey   []*pathNode
	byIndex map[int]*pathNode
}

// newPathTree returns the place of the tuple itself.
func newPathTree(fields []Field) *pathNode {
	root := new(pathNode)
	for i, field := range fields {
		if field.Unread {
			continue
		}
		node, path := root, field.Path
		if len(path) == 0 {
			path = []PathStep{{Key: field.Name}}
		}
		for _, step := range path {
			node = node.child(step)
		}
		node.fields = append(node.fields, i)
	}
	return root
}

func (n *pathNode) child(step PathStep) *pathNode {
	if step.Key == "" {
		if n.byIndex == nil {
			n.byIndex = map[int]*pathNode{}
		}
		n.byIndex[step.Index] = cmp.Or(n.byIndex[step.Index], new(pathNode))
		return n.byIndex[step.Index]
	}
	position, known := n.names.exact[step.Key]
	if !known {
		position, n.byKey = n.names.add(step.Key), append(n.byKey, new(pathNode))
	}
	return n.byKey[position]
}

// valuePositions is where the general path found a tuple's values, from which the fast path learns its shape.
type valuePositions struct {
	// slots are the values that were taken or skipped whole, in no order.
	slots []slot
	// ignored has the tuple's own keys that no field took.
	ignored [][]byte
	// irregular means that a value's meaning does not follow from the text before it, or that it has several.
	irregular bool
	// candidates is a stack, with the best member so far for each key of the objects being read.
	candidates []candidate
}

type slot struct {
	value []byte
	// field is the position of the field that took the value, or noField.
	field int
}

const noField = -1

type candidate struct {
	key, value []byte
	match      match
}

func (l *valuePositions) reset() {
	clear(l.slots)
	clear(l.ignored)
	l.slots, l.ignored, l.irregular = l.slots[:0], l.ignored[:0], false
}

// readTuple is the general path: it appends the fields of any well-formed JSON value, or says why it cannot.
func (r *reader) readTuple(tuple []byte) tupleError {
	if err := cmp.Or(r.checkTupleSize(len(tuple)), checkDepth(tuple, r.options.MaxDepth)); err != nil {
		return tupleError{cause: err}
	}
	if tuple[0] != '{' {
		return tupleError{cause: fmt.Errorf("a tuple must be a JSON object, but this is a JSON %s", jx.Raw(tuple).Type())}
	}
	clear(r.values)
	r.positions.reset()
	r.visitObject(r.root, tuple)
	for _, key := range r.positions.ignored {
		r.ignore(key)
	}
	for i := range r.fields {
		if err := r.fields[i].appendJSON(r.table.Cols[i], r.values[i]); err != nil {
			return tupleError{r.fields[i].Name, r.explain(err, i)}
		}
	}
	return tupleError{}
}

// explain adds, where a field is absent, the keys that may have been meant for it.
func (r *reader) explain(err error, field int) error {
	if r.values[field] != nil || r.fields[field].Unread || len(r.positions.ignored) == 0 {
		return err
	}
	return fmt.Errorf("%w; no field took %s", err, quoteSome(r.positions.ignored))
}

// visit gives a value to the fields at its place and below. node is nil if there are none.
func (r *reader) visit(node *pathNode, value []byte) {
	l := &r.positions
	if node == nil {
		l.slots = append(l.slots, slot{value, noField})
		return
	}
	for _, field := range node.fields {
		r.values[field] = value
		l.slots = append(l.slots, slot{value, field})
		l.irregular = l.irregular || len(node.fields)+len(node.byKey)+len(node.byIndex) > 1
	}
	switch {
	case value[0] == '{' && len(node.byKey) > 0:
		r.visitObject(node, value)
	case value[0] == '[' && len(node.byIndex) > 0:
		for index, element := range elements(value) {
			r.visit(node.byIndex[index], element)
		}
	}
}

// visitObject picks a member for each of the node's keys: an exact match before a loose one, and then the last.
func (r *reader) visitObject(node *pathNode, object []byte) {
	l := &r.positions
	base := len(l.candidates)
	l.candidates = append(l.candidates, make([]candidate, len(node.byKey))...)
	for quoted, value := range members(object) {
		key := unquote(quoted)
		position, match := node.names.find(key)
		if match == noMatch {
			r.ignoreMember(node, key, value)
			continue
		}
		best, other := &l.candidates[base+position], candidate{key, value, match}
		l.irregular = l.irregular || best.match != noMatch
		if other.match >= best.match {
			*best, other = other, *best
		}
		if other.match == looseMatch && best.match == exactMatch {
			r.ignoreMember(node, other.key, other.value)
		}
	}
	for position, child := range node.byKey {
		if value := l.candidates[base+position].value; value != nil {
			r.visit(child, value)
		}
	}
	clear(l.candidates[base:])
	l.candidates = l.candidates[:base]
}

func (r *reader) ignoreMember(parent *pathNode, key, value []byte) {
	r.visit(nil, value)
	if parent == r.root {
		r.positions.ignored = append(r.positions.ignored, key)
	}
}
