package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
		node := root
		for _, step := range field.fullPath() {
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
	if err := r.checkTupleSize(len(tuple)); err != nil {
		return tupleError{cause: r.withPathAdvice(err, tuple)}
	}
	if err := checkDepth(tuple, r.options.MaxDepth); err != nil {
		return tupleError{cause: err}
	}
	if tuple[0] != '{' {
		return tupleError{cause: fmt.Errorf("a tuple must be a JSON object, but this is a JSON %s", jx.Raw(tuple).Type())}
	}
	clear(r.values)
	r.positions.reset()
	isStranger := !r.visitObject(r.root, tuple) && len(r.positions.ignored) > 0
	for _, key := range r.positions.ignored {
		r.ignore(key)
	}
	for i := range r.fields {
		if err := r.fields[i].appendJSON(r.table.Cols[i], r.values[i]); err != nil {
			if err = r.explain(err, i); isStranger {
				err = r.withPathAdvice(err, tuple)
			}
			return tupleError{r.fields[i].Name, err}
		}
	}
	if isStranger && r.needsAKey() {
		err := fmt.Errorf("the object has none of the source's fields: its keys are %s", quoteSome(r.positions.ignored))
		return tupleError{cause: r.withPathAdvice(err, tuple)}
	}
	return tupleError{}
}

// needsAKey reports whether an object that gives no field a value is a mistake. It is not if the request's headers make
// the tuple, or if it has the key of a field whose value comes from elsewhere.
func (r *reader) needsAKey() bool {
	return !r.settings.TakesAnyObject && len(r.root.byKey) > 0 && !slices.ContainsFunc(r.fields, func(f Field) bool {
		isOwn := func(key []byte) bool { return SameName(string(key), f.fullPath()[0].Key) }
		return f.Header != "" || f.Unread && slices.ContainsFunc(r.positions.ignored, isOwn)
	})
}

// withPathAdvice names the setting that would read a value as an envelope, if it looks like one.
func (r *reader) withPathAdvice(err error, value []byte) error {
	if keys := keysToObjects(value, 3); keys != nil && !r.HasEnvelope() {
		return fmt.Errorf("%w; if the tuples are the elements of %s, give the source that as its path", err, quote(strings.Join(keys, ".")))
	}
	return err
}

// keysToObjects returns the first path of at most so many keys that leads to an array of objects, or nil.
func keysToObjects(value []byte, most int) []string {
	if value[0] != '{' || most == 0 {
		return nil
	}
	for key, member := range members(value) {
		if keys := keysToObjects(member, most-1); keys != nil || member[0] == '[' && member[skipSpace(member, 1)] == '{' {
			return append([]string{string(unquote(key))}, keys...)
		}
	}
	return nil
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

// visitObject picks a member for each of the node's keys: the best match, and of equals the last. It reports
// whether it found any.
func (r *reader) visitObject(node *pathNode, object []byte) (found bool) {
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
		if other.match != noMatch && other.match < best.match {
			r.ignoreMember(node, other.key, other.value)
		}
	}
	for position, child := range node.byKey {
		if value := l.candidates[base+position].value; value != nil {
			r.visit(child, value)
			found = true
		}
	}
	clear(l.candidates[base:])
	l.candidates = l.candidates[:base]
	return found
}

func (r *reader) ignoreMember(parent *pathNode, key, value []byte) {
	r.visit(nil, value)
	if parent == r.root {
		r.positions.ignored = append(r.positions.ignored, key)
	}
}
