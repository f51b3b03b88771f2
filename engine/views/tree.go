package views

import (
	"bytes"
	"context"
	"encoding/binary"
	"sort"

	"github.com/tine-stream/tine/engine/column"
)

// entry is some copies of one key in a tree, or in an edit a change to their number.
type entry struct {
	key, value []byte
	count      int64
}

// trees keeps sorted multisets in an operator's blobs, each as a B+ tree with one page in a blob. A tree has a name, which
// is no prefix of another's, and a page's key is that name and the page's number. The root is page 0, so a small tree is
// one blob, and an empty one is none.
//
//	page  = height, the root's next free page number or else 0, entry...
//	entry = sized key, count, sized value
//
// Above the leaves, an entry stands for a child: its key is at most the child's least (but is ignored in the first entry),
// its count is the sum of the child's, and its value is the child's number. Pages are removed when they are empty, and are
// never merged.
type trees struct {
	*blobs
	key, encodedPage []byte
	// levels has the memory of update for each depth.
	levels []*level
	// spare has the memory of scans that have ended.
	spare [][]entry
}

type level struct {
	old, updated []entry
	leaf         []byte
}

const (
	// pageBytes keeps a page's row below the size at which Postgres would try to compress it.
	pageBytes = 1800
	// leastEntries bounds a tree's height even if each entry is larger than a page.
	leastEntries = 4
)

type page struct {
	height, nextNumber int
	entries            []entry
}

func (t *trees) keyOf(name []byte, number int) []byte {
	t.key = appendNumber(append(t.key[:0], name...), number)
	return t.key
}

// wantRoot notes a tree for the next prefetch.
func (t *trees) wantRoot(name []byte) { t.want(t.keyOf(name, 0)) }

// read decodes a page into the memory of entries. A page that does not exist is an empty leaf.
func (t *trees) read(ctx context.Context, name []byte, number int, entries []entry) (page, error) {
	data, err := t.get(ctx, t.keyOf(name, number))
	return decodePage(data, entries), err
}

// cutHeader returns a page without its entries, and their bytes.
func cutHeader(data []byte) (page, reader) {
	if data == nil {
		return page{nextNumber: 1}, nil
	}
	r := reader(data)
	p := page{height: r.number(), nextNumber: r.number()}
	return p, r
}

func decodePage(data []byte, entries []entry) page {
	p, r := cutHeader(data)
	for p.entries = entries[:0]; len(r) > 0; {
		p.entries = append(p.entries, r.entry())
	}
	return p
}

func (r *reader) entry() entry {
	key, count := r.sized(), r.number()
	return entry{key, r.sized(), int64(count)}
}

func appendHeader(dst []byte, p page) []byte {
	return appendNumber(appendNumber(dst, p.height), p.nextNumber)
}

func appendEntry(dst []byte, e entry) []byte {
	return appendSized(binary.AppendUvarint(appendSized(dst, e.key), uint64(e.count)), e.value)
}

func (t *trees) encodePage(p page) []byte {
	if len(p.entries) == 0 {
		return nil
	}
	t.encodedPage = appendHeader(t.encodedPage[:0], p)
	for _, e := range p.entries {
		t.encodedPage = appendEntry(t.encodedPage, e)
	}
	return t.encodedPage
}

func childNumber(e entry) int {
	r := reader(e.value)
	return r.number()
}

// childFor returns the position of the child in which a key belongs.
func childFor(children []entry, key []byte) int {
	return sort.Search(len(children)-1, func(i int) bool { return bytes.Compare(children[i+1].key, key) > 0 })
}

// combiner returns what a tree is to have for a key, given an edit and what it has. A count of 0 stands for nothing.
type combiner func(old, edit entry) entry

// addCounts is the combiner of a multiset. A key keeps the value that it first came with.
func addCounts(old, edit entry) entry {
	if old.count == 0 {
		return edit
	}
	old.count += edit.count
	return old
}

// treeUpdate is one call of update.
type treeUpdate struct {
	*trees
	name       []byte
	combine    combiner
	nextNumber int
}

// update applies edits, which are sorted and have each key once. It writes each page that they reach once.
// The combiner must not use the trees.
func (t *trees) update(name []byte, edits []entry, combine combiner) error {
	if len(edits) == 0 {
		return nil
	}
	u := treeUpdate{trees: t, name: name, combine: combine}
	root, err := u.updatePage(0, 0, edits)
	if root.isWritten {
		return err
	}
	for err == nil && isOverfull(root.entries) {
		root.entries, err = u.split(nil, root.page, entry{}, false)
		root.height++
	}
	for err == nil && root.height > 0 && len(root.entries) == 1 {
		only := childNumber(root.entries[0])
		if root.page, err = t.read(t.c.Ctx(), name, only, nil); err == nil {
			err = t.put(t.keyOf(name, only), nil)
		}
	}
	if err != nil {
		return err
	}
	root.nextNumber = u.nextNumber
	return t.put(t.keyOf(name, 0), t.encodePage(root.page))
}

// updatedPage is a page with the edits applied to it and below it. Most are leaves that still fit and have entries. Those
// are written at once, and say only how many copies they have gained. Writing any other is left to the caller.
type updatedPage struct {
	page
	isWritten bool
	gained    int64
}

func (u *treeUpdate) updatePage(depth, number int, edits []entry) (p updatedPage, err error) {
	if depth == len(u.levels) {
		u.levels = append(u.levels, &level{})
	}
	memory := u.levels[depth]
	data, err := u.get(u.c.Ctx(), u.keyOf(u.name, number))
	if err != nil {
		return p, err
	}
	header, body := cutHeader(data)
	if depth == 0 {
		u.nextNumber = header.nextNumber
	}
	if p.height = header.height; p.height > 0 {
		memory.old = decodePage(data, memory.old).entries
		memory.updated, err = u.updateChildren(depth, memory.updated[:0], memory.old, edits)
		p.entries = memory.updated
		return p, err
	}
	memory.leaf = appendHeader(memory.leaf[:0], header)
	headerBytes := len(memory.leaf)
	if memory.leaf, p.gained, err = u.merge(memory.leaf, body, edits); err != nil {
		return p, err
	}
	if p.isWritten = headerBytes < len(memory.leaf) && len(memory.leaf) <= pageBytes; p.isWritten {
		return p, u.put(u.keyOf(u.name, number), memory.leaf)
	}
	memory.updated = decodePage(memory.leaf, memory.updated).entries
	p.entries = memory.updated
	return p, nil
}

// merge appends a leaf's entries with the edits applied. It copies those in between as they are encoded.
func (u *treeUpdate) merge(merged []byte, old reader, edits []entry) (_ []byte, gained int64, err error) {
	for _, edit := range edits {
		found, rest, skipped := entry{key: edit.key}, old, 0
		for next := old; len(next) > 0; rest, skipped = next, len(old)-len(next) {
			e := next.entry()
			order := bytes.Compare(e.key, edit.key)
			if order == 0 {
				found, rest = e, next
			}
			if order >= 0 {
				break
			}
		}
		merged, old = append(merged, old[:skipped]...), rest
		combined := u.combine(found, edit)
		if combined.count < 0 {
			return nil, 0, broken(u.c)
		}
		if gained += combined.count - found.count; combined.count > 0 {
			merged = appendEntry(merged, combined)
		}
	}
	return append(merged, old...), gained, nil
}

// editsOf returns how many of the leading edits belong in the first of these children.
func editsOf(children, edits []entry) int {
	if len(children) == 1 {
		return len(edits)
	}
	return sort.Search(len(edits), func(i int) bool { return bytes.Compare(edits[i].key, children[1].key) >= 0 })
}

func (u *treeUpdate) updateChildren(depth int, updated, children, edits []entry) ([]entry, error) {
	for i, rest := 0, edits; len(rest) > 0; i++ {
		if n := editsOf(children[i:], rest); n > 0 {
			u.want(u.keyOf(u.name, childNumber(children[i])))
			rest = rest[n:]
		}
	}
	if err := u.prefetch(u.c.Ctx()); err != nil {
		return nil, err
	}
	for ; len(edits) > 0; children = children[1:] {
		n := editsOf(children, edits)
		if n == 0 {
			updated = append(updated, children[0])
			continue
		}
		child, err := u.updatePage(depth+1, childNumber(children[0]), edits[:n])
		if child.isWritten {
			updated = append(updated, entry{children[0].key, children[0].value, children[0].count + child.gained})
		} else if err == nil {
			updated, err = u.split(updated, child.page, children[0], true)
		}
		if err != nil {
			return nil, err
		}
		edits = edits[n:]
	}
	return append(updated, children...), u.makeRoom(u.c.Ctx())
}

func sizeOf(entries []entry) (size int) {
	const overhead = 3
	for _, e := range entries {
		size += len(e.key) + len(e.value) + overhead
	}
	return size
}

func isOverfull(entries []entry) bool {
	return len(entries) >= 2*leastEntries && sizeOf(entries) > pageBytes
}

// split writes a page as any number of pages, and appends the entries that stand for those. If hasNumber, the page had
// the entry own, and the first of them takes its place.
func (u *treeUpdate) split(parents []entry, p page, own entry, hasNumber bool) ([]entry, error) {
	if len(p.entries) == 0 {
		return parents, u.put(u.keyOf(u.name, childNumber(own)), nil)
	}
	parts := 1
	if isOverfull(p.entries) {
		parts = min(sizeOf(p.entries)/pageBytes+1, len(p.entries)/leastEntries)
	}
	for part := range parts {
		start, end := part*len(p.entries)/parts, (part+1)*len(p.entries)/parts
		data := u.encodePage(page{height: p.height, entries: p.entries[start:end]})
		parent := entry{key: own.key, value: own.value}
		for _, e := range p.entries[start:end] {
			parent.count += e.count
		}
		if part > 0 {
			parent.key = separator(p, start)
		}
		if part > 0 || !hasNumber {
			parent.value = appendNumber(nil, u.nextNumber)
			u.putNew(u.keyOf(u.name, u.nextNumber), data)
			u.nextNumber++
		} else if err := u.put(u.keyOf(u.name, childNumber(own)), data); err != nil {
			return nil, err
		}
		parents = append(parents, parent)
	}
	return parents, nil
}

// separator returns a short key that is greater than all before an entry of a page, and at most all from there on.
func separator(p page, at int) []byte {
	before, key := p.entries[at-1].key, p.entries[at].key
	if p.height > 0 {
		return key
	}
	return bytes.Clone(key[:column.SharedLength(before, key)+1]) // The leaf's memory will serve the next one.
}
