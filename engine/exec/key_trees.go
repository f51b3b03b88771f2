package exec

import (
	"bytes"

	"github.com/tine-stream/tine/engine/column"
)

// keyTrees keeps the slots of each group in the order of their keys, as a treap: a search tree by key that is also a heap
// by a pseudo-random priority, and is therefore about balanced. Most groups have a row or two, and a few have millions.
// A treap suits both, since it needs nothing for a group but its root, and nothing for a slot that has a pointer.
type keyTrees struct {
	keys *column.KeySet
	// nodes is by slot. A node counts only while its slot is in a tree.
	nodes   []treeNode
	inserts uint64
	// preloaded keeps the compiler from dropping the reads of preload.
	preloaded uint32
}

type treeNode struct {
	// children has the lesser and then the greater subtree, each of which may be noSlot.
	children [2]int32
	group    int32
	priority uint32
}

// side returns 1 if a slot belongs in the greater subtree of a node, and otherwise 0.
func (t *keyTrees) side(node, slot int32) int {
	if bytes.Compare(t.keys.Key(slot), t.keys.Key(node)) > 0 {
		return 1
	}
	return 0
}

func (t *keyTrees) nextPriority() uint32 {
	t.inserts++
	x := t.inserts * 0x9e3779b97f4a7c15
	return uint32((x ^ x>>29) * 0xbf58476d1ce4e5b9 >> 32)
}

// insert adds a slot to the tree whose root is at link.
func (t *keyTrees) insert(link *int32, slot, group int32) {
	node := &t.nodes[slot]
	node.group, node.priority = group, t.nextPriority()
	for *link != noSlot && t.nodes[*link].priority > node.priority {
		link = &t.nodes[*link].children[t.side(*link, slot)]
	}
	// The subtree whose place the slot takes is split by its key, and the halves become its children.
	halves := [2]*int32{&node.children[0], &node.children[1]}
	for rest := *link; rest != noSlot; {
		side := t.side(rest, slot)
		*halves[1-side], halves[1-side] = rest, &t.nodes[rest].children[side]
		rest = t.nodes[rest].children[side]
	}
	*halves[0], *halves[1], *link = noSlot, noSlot, slot
}

// remove takes a slot out of the tree whose root is at link.
func (t *keyTrees) remove(link *int32, slot int32) {
	for *link != slot {
		link = &t.nodes[*link].children[t.side(*link, slot)]
	}
	*link = t.join(t.nodes[slot].children)
}

// join makes one tree of a lesser and a greater one.
func (t *keyTrees) join(trees [2]int32) int32 {
	lesser, greater := trees[0], trees[1]
	switch {
	case lesser == noSlot:
		return greater
	case greater == noSlot:
		return lesser
	case t.nodes[lesser].priority > t.nodes[greater].priority:
		t.nodes[lesser].children[1] = t.join([2]int32{t.nodes[lesser].children[1], greater})
		return lesser
	default:
		t.nodes[greater].children[0] = t.join([2]int32{lesser, t.nodes[greater].children[0]})
		return greater
	}
}

// renumber removes from a tree the slots whose new number is noSlot, and reports whether there were any. It makes the links
// of the others, and the root that it returns, go by the new numbers, but leaves the nodes where they are.
func (t *keyTrees) renumber(root int32, numbers []int32) (_ int32, lost bool) {
	root = t.prune(root, numbers, &lost)
	return t.relink(root, numbers), lost
}

func (t *keyTrees) prune(root int32, numbers []int32, lost *bool) int32 {
	if root == noSlot {
		return noSlot
	}
	children := &t.nodes[root].children
	children[0], children[1] = t.prune(children[0], numbers, lost), t.prune(children[1], numbers, lost)
	if numbers[root] != noSlot {
		return root
	}
	*lost = true
	return t.join(*children)
}

func (t *keyTrees) relink(root int32, numbers []int32) int32 {
	if root == noSlot {
		return noSlot
	}
	children := &t.nodes[root].children
	children[0], children[1] = t.relink(children[0], numbers), t.relink(children[1], numbers)
	return numbers[root]
}

// preload reads the roots of some trees and their keys, which is all that most trees have. In loops this short the
// processor overlaps the cache misses, where a walk would wait for each in turn.
func (t *keyTrees) preload(roots []int32) {
	var sum uint32
	for _, root := range roots {
		if root != noSlot {
			sum += t.nodes[root].priority + uint32(len(t.keys.Key(root)))
		}
	}
	for _, root := range roots {
		if root != noSlot {
			key := t.keys.Key(root)
			sum += uint32(key[0] + key[len(key)-1])
		}
	}
	t.preloaded = sum
}

// treeWalk gathers the slots of one tree whose keys, after their first skip bytes, are in a range.
type treeWalk struct {
	skip     int
	suffixes column.Range
	backward bool
	// slots is appended to, until it has the length stopAt, unless that is 0.
	slots  []int32
	stopAt int
}

func (w *treeWalk) isDone() bool { return w.stopAt > 0 && len(w.slots) == w.stopAt }

func (t *keyTrees) walk(root int32, w *treeWalk) {
	first := 0
	if w.backward {
		first = 1
	}
	for root != noSlot && !w.isDone() {
		switch suffix, children := t.keys.Key(root)[w.skip:], t.nodes[root].children; {
		case bytes.Compare(suffix, w.suffixes.From) < 0:
			root = children[1]
		case bytes.Compare(suffix, w.suffixes.To) >= 0:
			root = children[0]
		default:
			t.walk(children[first], w)
			if !w.isDone() {
				w.slots = append(w.slots, root)
			}
			root = children[1-first]
		}
	}
}
