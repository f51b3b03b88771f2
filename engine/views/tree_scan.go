package views

import (
	"bytes"
	"context"
	"slices"
	"sort"
)

// visitor is given entries in turn, for as long as it wants more. It may keep their bytes, and must not change the tree.
type visitor func(entry) (more bool, err error)

// forward visits the entries from a key on, in order. A nil key is before all.
func (t *trees) forward(ctx context.Context, name, from []byte, visit visitor) error {
	_, err := (&treeScan{t, name, from, false, visit}).page(ctx, 0)
	return err
}

// backward visits the entries before a key, from the greatest down. A nil key is after all.
func (t *trees) backward(ctx context.Context, name, before []byte, visit visitor) error {
	_, err := (&treeScan{t, name, before, true, visit}).page(ctx, 0)
	return err
}

// first returns the least entry from a key on, whose count is 0 if there is none.
func (t *trees) first(ctx context.Context, name, from []byte) (found entry, err error) {
	err = t.forward(ctx, name, from, keepOne(&found))
	return found, err
}

// last returns the greatest entry, whose count is 0 if there is none.
func (t *trees) last(ctx context.Context, name []byte) (found entry, err error) {
	err = t.backward(ctx, name, nil, keepOne(&found))
	return found, err
}

func keepOne(found *entry) visitor {
	return func(e entry) (bool, error) {
		*found = e
		return false, nil
	}
}

type treeScan struct {
	*trees
	name, bound []byte
	isBackward  bool
	visit       visitor
}

// borrow returns memory for the entries of a page, and giveBack takes it again.
func (t *trees) borrow() (entries []entry) {
	if last := len(t.spare) - 1; last >= 0 {
		entries, t.spare = t.spare[last], t.spare[:last]
	}
	return entries
}

func (t *trees) giveBack(entries []entry) { t.spare = append(t.spare, entries) }

func (s *treeScan) page(ctx context.Context, number int) (more bool, err error) {
	p, err := s.read(ctx, s.name, number, s.borrow())
	if err != nil {
		return false, err
	}
	defer s.giveBack(p.entries)
	entries := s.inRange(p)
	if s.isBackward {
		slices.Reverse(entries)
	}
	for i, e := range entries {
		if p.height == 0 {
			more, err = s.visit(e)
		} else if err = s.readAhead(ctx, i, entries); err == nil {
			more, err = s.page(ctx, childNumber(e))
		}
		if err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

// inRange returns the entries of a page that are within the bound, or may lead to some that are.
func (s *treeScan) inRange(p page) []entry {
	switch {
	case s.bound == nil:
		return p.entries
	case p.height > 0 && s.isBackward:
		return p.entries[:childFor(p.entries, s.bound)+1]
	case p.height > 0:
		return p.entries[childFor(p.entries, s.bound):]
	}
	before := sort.Search(len(p.entries), func(i int) bool { return bytes.Compare(p.entries[i].key, s.bound) >= 0 })
	if s.isBackward {
		return p.entries[:before]
	}
	return p.entries[before:]
}

// readAhead comes before a child. Most scans end within two, and one that goes on gets all the others at once.
func (s *treeScan) readAhead(ctx context.Context, at int, children []entry) error {
	const shortScan = 2
	if at != shortScan {
		return nil
	}
	if err := s.makeRoom(ctx); err != nil {
		return err
	}
	for _, child := range children[at:] {
		s.want(s.keyOf(s.name, childNumber(child)))
	}
	return s.prefetch(ctx)
}

// count returns the number of copies in a tree.
func (t *trees) count(ctx context.Context, name []byte) (copies int64, err error) {
	p, err := t.read(ctx, name, 0, t.borrow())
	defer t.giveBack(p.entries)
	for _, e := range p.entries {
		copies += e.count
	}
	return copies, err
}

// atRank returns the entry that has the copy with so many before it.
func (t *trees) atRank(ctx context.Context, name []byte, rank int64) (entry, error) {
	p := page{entries: t.borrow()}
	defer func() { t.giveBack(p.entries) }()
	for number := 0; ; {
		var err error
		if p, err = t.read(ctx, name, number, p.entries); err != nil {
			return entry{}, err
		}
		at := 0
		for ; at < len(p.entries) && rank >= p.entries[at].count; at++ {
			rank -= p.entries[at].count
		}
		switch {
		case at == len(p.entries):
			return entry{}, broken(t.c)
		case p.height == 0:
			return p.entries[at], nil
		}
		number = childNumber(p.entries[at])
	}
}
