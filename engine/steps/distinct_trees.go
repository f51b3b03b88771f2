package steps

import (
	"encoding/binary"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// memberTrees reads and changes the pages of one count(distinct). A set is known by its owner: the slot of the row that
// counts its members. The slots of pages are valid until makeRoom.
type memberTrees struct {
	totals *totalsOperator
	cache  *exec.KeyedState
	tally  agg.Tally
	// keyCount is the number of fields in an owner's key. A page's row goes on with its name, its set's beginning, and the page.
	keyCount int
	// wanted has the keys of the pages to find next, and last says which page the last of them is.
	wanted *column.Vector
	last   pageOfSet
	// name has one row, and scratch the page that is being encoded.
	name    *column.Vector
	scratch []byte
}

type pageOfSet struct {
	owner  int32
	number agg.PageNumber
}

func newMemberTrees(totals *totalsOperator, members *plan.State) memberTrees {
	return memberTrees{
		totals: totals, cache: totals.KeyedState(members), keyCount: members.KeyCount - 1,
		wanted: column.NewVector(column.Bytes.Type()), name: column.NewVector(column.Bytes.Type()),
	}
}

// nameOf returns the last field of a page's key. It starts with a byte that no member's key does.
func (t *memberTrees) nameOf(number agg.PageNumber) *column.Vector {
	t.name.Reset()
	t.name.Data = binary.AppendUvarint(append(t.name.Data, 0), uint64(number))
	t.name.AppendSpan(0, len(t.name.Data))
	return t.name
}

// isPageName tells what nameOf returns from a member's key, which a row of the first format has in its place.
func isPageName(name []byte) bool { return name[0] == 0 }

// want notes a page for the next findWanted, and returns its position in the answer.
func (t *memberTrees) want(owner int32, number agg.PageNumber) int32 {
	if page := (pageOfSet{owner, number}); len(t.wanted.Spans) == 0 || page != t.last {
		start := len(t.wanted.Data)
		t.wanted.Data = column.AppendKey(append(t.wanted.Data, t.totals.cache.Keys.Key(owner)...), t.nameOf(number), 0)
		t.wanted.AppendSpan(start, len(t.wanted.Data))
		t.last = page
	}
	return int32(len(t.wanted.Spans) - 1)
}

func (t *memberTrees) findWanted() ([]int32, error) {
	defer t.wanted.Reset()
	return t.cache.Find(t.totals.Ctx(), t.wanted)
}

func (t *memberTrees) find(owner int32, number agg.PageNumber) (int32, error) {
	t.want(owner, number)
	slots, err := t.findWanted()
	if err != nil {
		return 0, err
	}
	return slots[0], nil
}

// page returns the cache's own bytes, or nil if the slot has no page of the owner's present set.
func (t *memberTrees) page(slot, owner int32) agg.MemberPage {
	cols := t.cache.Rows.Cols[t.keyCount+1:]
	if !t.cache.Slots[slot].Exists || cols[0].Ints[slot] != t.tally.Since[owner] {
		return nil
	}
	return cols[1].Text(int(slot))
}

// create gives a slot a page. It may replace one that an expired set has left.
func (t *memberTrees) create(slot, owner int32, number agg.PageNumber, height int, entries []agg.PageEntry) {
	t.cache.SetRow(slot, t.totals.cache.Rows.Cols[:t.keyCount], int(owner))
	t.cache.Rows.Cols[t.keyCount].Set(int(slot), t.nameOf(number), 0)
	t.cache.SetInt(slot, t.keyCount+1, t.tally.Since[owner])
	t.replace(slot, agg.AppendMemberPage(t.scratch[:0], height, entries))
}

// replace takes a page that has been encoded in scratch.
func (t *memberTrees) replace(slot int32, page agg.MemberPage) {
	t.scratch = page
	t.cache.SetBytes(slot, t.keyCount+2, page)
	t.cache.MarkChanged(slot, t.totals.Batch(), true)
}

// insert adds a member to its leaf, and counts it, unless it is there. It reports whether it has added to a leaf that is now overfull.
func (t *memberTrees) insert(leaf, owner int32, member []byte) (overfills bool) {
	page := t.page(leaf, owner)
	if page == nil {
		if t.tally.Since[owner] == 0 {
			t.tally.Since[owner] = int64(t.totals.Batch().ID)
		}
		t.create(leaf, owner, agg.RootPage, 0, []agg.PageEntry{{Key: member}})
		t.tally.Counts[owner]++
		return false
	}
	at, found := page.Search(member)
	if found {
		return false
	}
	t.tally.Counts[owner]++
	if page.Insert(at, member) {
		t.cache.MarkChanged(leaf, t.totals.Batch(), true)
	} else {
		page = page.AppendWith(t.scratch[:0], at, member)
		t.replace(leaf, page)
	}
	return page.IsOverfull()
}

// treeSplit is one call of split.
type treeSplit struct {
	*memberTrees
	owner      int32
	member     []byte
	lastNumber agg.PageNumber
}

// split divides the leaf that has a member, and then any page above it that has become overfull.
func (t *memberTrees) split(owner int32, member []byte) error {
	root, err := t.find(owner, agg.RootPage)
	if err != nil {
		return err
	}
	page := t.page(root, owner)
	s, height := treeSplit{t, owner, member, page.LastNumber()}, page.Height()
	entries, err := s.entriesAfterSplit(page)
	for ; err == nil && entries != nil; height++ {
		runs := agg.CutEntries(height, entries)
		if len(runs) == 1 {
			t.create(root, owner, agg.RootPage, height, entries)
			break
		}
		// The root keeps its number, so all of its entries move to new pages below it.
		s.lastNumber++
		first := s.lastNumber
		entries, err = s.store(first, height, runs)
		entries = slices.Insert(entries, 0, agg.PageEntry{Child: first})
	}
	if err == nil {
		t.page(root, owner).SetLastNumber(s.lastNumber)
		t.cache.MarkChanged(root, t.totals.Batch(), true)
	}
	return err
}

// entriesAfterSplit splits what is below a page, and returns the entries that the page is to have, or nil for no change.
func (s *treeSplit) entriesAfterSplit(page agg.MemberPage) ([]agg.PageEntry, error) {
	if page.Height() == 0 {
		return page.Entries(), nil
	}
	number := page.ChildFor(s.member)
	slot, err := s.find(s.owner, number)
	if err != nil {
		return nil, err
	}
	below, err := s.entriesAfterSplit(s.page(slot, s.owner))
	if below == nil {
		return nil, err
	}
	added, err := s.store(number, page.Height()-1, agg.CutEntries(page.Height()-1, below))
	if len(added) == 0 || err != nil {
		return nil, err
	}
	upTo, _ := page.Search(s.member)
	return slices.Insert(page.Entries(), upTo+1, added...), nil
}

// store writes the first run as the page with this number, and the others as new pages, whose entries it returns.
func (s *treeSplit) store(number agg.PageNumber, height int, runs [][]agg.PageEntry) (added []agg.PageEntry, err error) {
	for i, run := range runs {
		if i > 0 {
			s.lastNumber++
			number = s.lastNumber
			added = append(added, agg.PageEntry{Key: agg.Separator(height, runs[i-1], run), Child: number})
		}
		slot, err := s.find(s.owner, number)
		if err != nil {
			return nil, err
		}
		s.create(slot, s.owner, number, height, run)
	}
	return added, nil
}

func (t *memberTrees) makeRoom() error {
	t.cache.Rows.Cols[t.keyCount+2].Compact()
	return t.cache.MakeRoom(t.totals.Ctx())
}
