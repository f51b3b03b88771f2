package views

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// isRoot is for the key of a page. No other page's number ends in this byte.
func isRoot(key []byte) bool { return key[len(key)-1] == 0 }

// nameOfRoot returns the name of the tree whose root has this key.
func nameOfRoot(key []byte) []byte { return key[:len(key)-1] }

// erase has remove take the entries that match out of a tree, and then clears the upper pages of what they have of any entry
// that is gone. Remove gets edits, in order and in bounded pieces. If matches is nil, no entry does.
//
// The last entries go first, so that a Window need not repair the results of rows that are about to go too.
func (t *trees) erase(name []byte, matches func(entry) bool, remove func(edits []entry) error) error {
	var before []byte
	for isCutShort := matches != nil; isCutShort; {
		var edits []entry
		size := 0
		isCutShort = false
		err := t.backward(t.c.Ctx(), name, before, func(e entry) (bool, error) {
			if matches(e) {
				// A copy lets go of the page, and of the cache's memory that it is part of.
				edits, size = append(edits, entry{bytes.Clone(e.key), bytes.Clone(e.value), -e.count}), size+len(e.key)+len(e.value)
			}
			isCutShort = len(edits) >= mostGathered || size >= mostGatheredBytes
			return !isCutShort, nil
		})
		if err == nil && len(edits) > 0 {
			slices.Reverse(edits)
			before, err = edits[0].key, remove(edits)
		}
		if err != nil {
			return err
		}
	}
	_, err := t.renewSeparators(name, 0)
	return err
}

// renewSeparators makes each key in a page and those below it the start of its child's least key. A separator is made of
// an entry's key, and otherwise outlives that entry. It returns the least key below the page.
func (t *trees) renewSeparators(name []byte, number int) (least []byte, err error) {
	ctx := t.c.Ctx()
	p, err := t.read(ctx, name, number, t.borrow())
	defer t.giveBack(p.entries)
	if err != nil || len(p.entries) == 0 {
		return nil, err
	}
	if p.height == 0 {
		return bytes.Clone(p.entries[0].key), nil
	}
	for _, child := range p.entries {
		t.want(t.keyOf(name, childNumber(child)))
	}
	if err := t.prefetch(ctx); err != nil {
		return nil, err
	}
	for i, child := range p.entries {
		first, err := t.renewSeparators(name, childNumber(child))
		switch {
		case err != nil:
			return nil, err
		case i == 0:
			least, p.entries[i].key = first, nil
		case !bytes.HasPrefix(first, child.key):
			p.entries[i].key = first[:column.SharedLength(child.key, first)+1]
		}
	}
	if err := t.put(t.keyOf(name, number), t.encodePage(p)); err != nil {
		return nil, err
	}
	return least, t.makeRoom(ctx)
}
