package agg

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/tine-stream/tine/engine/column"
)

// MemberPage is one page of the B+ tree in which a state keeps the members of a count(distinct). It is searched, and mostly
// changed, in its stored form, since a batch often brings just one member to each of thousands of sets.
//
//	page   = header, prefix, entry..., room for more entries
//	header = format, height, the prefix's length, the width of an entry's key, the number of entries,
//	         and above the leaves the number of the first child, and the last page number in use (only in the root)
//	entry  = the rest of a key, padded with zeros to the width, and above the leaves the number of a child
//
// The entries are sorted. A leaf's keys are members, so ids that lie close together take a byte or two each. Any other
// entry stands for the child that has the members from its key on. Keys have no zeros at their ends: see TrimMember.
type MemberPage []byte

// PageNumber tells the pages of one set apart.
type PageNumber uint32

// RootPage is the only page of a small set.
const RootPage PageNumber = 0

const (
	memberPageFormat = 1
	leafHeaderBytes  = 8
	childBytes       = 4
	// memberPageBytes is the size above which a page is split. A commit writes all of a page for one new member.
	memberPageBytes = 1024
	// leastPageEntries bounds a tree's height even if members are long.
	leastPageEntries = 3
)

// PageEntry is a member or, above the leaves, a child with the least member that it may have.
type PageEntry struct {
	Key   []byte
	Child PageNumber
}

// TrimMember drops the zeros at the end of a member's key, so that padding it loses nothing. Different members stay
// different, since no member's key is a prefix of another's.
func TrimMember(key []byte) []byte {
	for len(key) > 0 && key[len(key)-1] == 0 {
		key = key[:len(key)-1]
	}
	return key
}

// AppendMemberPage encodes a page of sorted entries. Above the leaves, the first entry's key is left out.
func AppendMemberPage(dst []byte, height int, entries []PageEntry) MemberPage {
	first := entries[0]
	if height > 0 {
		entries = entries[1:]
	}
	prefix, longest := entries[0].Key, 0
	prefix = prefix[:column.SharedLength(prefix, entries[len(entries)-1].Key)]
	for _, e := range entries {
		longest = max(longest, len(e.Key))
	}
	dst = append(dst, memberPageFormat, byte(height))
	for _, n := range [...]int{len(prefix), longest - len(prefix), len(entries)} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(n))
	}
	if height > 0 {
		dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(first.Child)), 0)
	}
	dst = append(dst, prefix...)
	for _, e := range entries {
		dst = append(append(dst, e.Key[len(prefix):]...), make([]byte, longest-len(e.Key))...)
		if height > 0 {
			dst = binary.BigEndian.AppendUint32(dst, uint32(e.Child))
		}
	}
	return dst
}

// Height is 0 for a leaf.
func (p MemberPage) Height() int { return int(p[1]) }

func (p MemberPage) width() int { return int(binary.BigEndian.Uint16(p[4:])) }

func (p MemberPage) count() int { return int(binary.BigEndian.Uint16(p[6:])) }

// parts returns the prefix, the position of the first entry, and the size of each.
func (p MemberPage) parts() (prefix []byte, start, stride int) {
	start, stride = leafHeaderBytes, p.width()
	if p.Height() > 0 {
		start, stride = start+2*childBytes, stride+childBytes
	}
	prefix = p[start:][:binary.BigEndian.Uint16(p[2:])]
	return prefix, start + len(prefix), stride
}

// LastNumber returns the greatest page number in a root's tree.
func (p MemberPage) LastNumber() PageNumber {
	if p.Height() == 0 {
		return RootPage
	}
	return p.numberAt(leafHeaderBytes + childBytes)
}

// SetLastNumber is for a root that is no leaf.
func (p MemberPage) SetLastNumber(number PageNumber) {
	binary.BigEndian.PutUint32(p[leafHeaderBytes+childBytes:], uint32(number))
}

func (p MemberPage) numberAt(at int) PageNumber { return PageNumber(binary.BigEndian.Uint32(p[at:])) }

// Search returns how many entries have a key that is at most this one, and whether the last of those has the very key.
func (p MemberPage) Search(key []byte) (upTo int, found bool) {
	prefix, start, stride := p.parts()
	low, high, width := 0, p.count(), p.width()
	switch bytes.Compare(key[:min(len(key), len(prefix))], prefix) {
	case -1:
		return low, false
	case 1:
		return high, false
	}
	// The last entry is tried first, since members mostly rise.
	for middle := high - 1; low < high; middle = (low + high) / 2 {
		switch bytes.Compare(TrimMember(p[start+middle*stride:][:width]), key[len(prefix):]) {
		case 0:
			return middle + 1, true
		case -1:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// ChildFor returns the child in which a member belongs.
func (p MemberPage) ChildFor(member []byte) PageNumber {
	upTo, _ := p.Search(member)
	if upTo == 0 {
		return p.numberAt(leafHeaderBytes)
	}
	_, start, stride := p.parts()
	return p.numberAt(start + upTo*stride - childBytes)
}

// Insert puts a member at the position that Search gave, in place, and reports whether the leaf had room for it.
func (p MemberPage) Insert(at int, member []byte) bool {
	prefix, start, width := p.parts()
	rest, hasPrefix := bytes.CutPrefix(member, prefix)
	end := start + p.count()*width
	if !hasPrefix || len(rest) > width || end+width > len(p) {
		return false
	}
	moved := p[start+at*width : end+width]
	copy(moved[width:], moved)
	clear(moved[copy(moved, rest):width])
	binary.BigEndian.PutUint16(p[6:], uint16(p.count()+1))
	return true
}

// AppendWith appends a copy of a leaf that has a member more, at the position that Search gave, and room for further ones.
func (p MemberPage) AppendWith(dst []byte, at int, member []byte) MemberPage {
	prefix, start, width := p.parts()
	shared := column.SharedLength(prefix, member)
	moved, newWidth := prefix[shared:], max(len(prefix)+width, len(member))-shared
	dst = binary.BigEndian.AppendUint16(append(dst, p[:2]...), uint16(shared))
	dst = append(append(binary.BigEndian.AppendUint16(dst, uint16(newWidth)), p[6:8]...), prefix[:shared]...)
	if len(moved) == 0 && newWidth == width {
		dst = append(dst, p[start:][:p.count()*width]...)
	} else {
		for i := range p.count() {
			dst = append(append(append(dst, moved...), p[start+i*width:][:width]...), make([]byte, newWidth-len(moved)-width)...)
		}
	}
	const leastRoom = 16
	grown := MemberPage(append(dst, make([]byte, newWidth+max(p.count()*newWidth/4, leastRoom))...))
	grown[len(dst)-leafHeaderBytes-shared-p.count()*newWidth:].Insert(at, member)
	return grown
}

// IsOverfull reports whether the page should be split.
func (p MemberPage) IsOverfull() bool {
	_, start, stride := p.parts()
	return p.count() >= 2*leastPageEntries && start+p.count()*stride > memberPageBytes
}

// Keys yields the keys of the entries, each valid until the next.
func (p MemberPage) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		prefix, start, stride := p.parts()
		key := append(make([]byte, 0, len(prefix)+p.width()), prefix...)
		for i := range p.count() {
			if !yield(TrimMember(append(key, p[start+i*stride:][:p.width()]...))) {
				return
			}
		}
	}
}

// Entries returns a copy of the page's entries, as AppendMemberPage takes them.
func (p MemberPage) Entries() []PageEntry {
	prefix, end, stride := p.parts()
	entries, keys := make([]PageEntry, 0, p.count()+1), make([]byte, 0, p.count()*(len(prefix)+p.width()))
	if p.Height() > 0 {
		entries = append(entries, PageEntry{Child: p.numberAt(leafHeaderBytes)})
	}
	for key := range p.Keys() {
		keys, end = append(keys, key...), end+stride
		e := PageEntry{Key: keys[len(keys)-len(key):]}
		if p.Height() > 0 {
			e.Child = p.numberAt(end - childBytes)
		}
		entries = append(entries, e)
	}
	return entries
}

// CutEntries divides the entries of a page into runs that are not overfull as pages. There is one run if all fit.
func CutEntries(height int, entries []PageEntry) [][]PageEntry {
	if !AppendMemberPage(nil, height, entries).IsOverfull() {
		return [][]PageEntry{entries}
	}
	middle := len(entries) / 2
	return append(CutEntries(height, entries[:middle]), CutEntries(height, entries[middle:])...)
}

// Separator returns a short key that is greater than those of one run, and at most the first of the next.
func Separator(height int, run, next []PageEntry) []byte {
	before, key := run[len(run)-1].Key, next[0].Key
	if height > 0 {
		return key
	}
	length := column.SharedLength(before, key) + 1
	for key[length-1] == 0 {
		length++
	}
	return key[:length]
}
