package codec

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// The tuples that one program writes differ in their values and in little else. So the fast path does not parse
// keys: it remembers the text between the values of tuples that the general path has read, and checks that the same
// text comes again. Spacing, key order, loose matches, nesting and missing fields all cost nothing that way, and
// their rules stay in the general path alone.

const (
	// maxShapeBytes and maxBranches bound what is remembered of tuples whose keys keep changing.
	maxShapeBytes   = 256 << 10
	maxBranches     = 16
	segmentOverhead = 128
)

// shapes is a tree of the tuples seen so far, in which those that start alike share segments.
type shapes struct {
	first []segment
	bytes int
	// full says that a limit is reached. No more is learned until the next body, which starts with no shapes.
	full bool
	// maxDepth is the limit that the shapes are known to be within.
	maxDepth int
	// body numbers the current body.
	body uint64
}

// segment is the literal text before a value, or after a tuple's last.
type segment struct {
	// words has the literal's first 16 bytes, and masks has ones where there are any.
	words, masks [2]uint64
	literal      string
	// field takes the value, unless it is noField.
	field            int
	isText, isNumber bool
	// isTimestamp is true of a field with no format of its own.
	isTimestamp bool
	next        []segment
	// end is nil unless the literal closes the tuple.
	end *shapeEnd
}

// shapeEnd is what holds for a whole tuple of one shape.
type shapeEnd struct {
	missing []int
	ignored [][]byte
	// notedIn is the number of the last body whose result has these ignored keys, so that each body adds them once.
	notedIn uint64
}

func (s *shapes) startBody(maxDepth int) {
	if s.full || s.maxDepth != maxDepth {
		*s = shapes{maxDepth: maxDepth}
	}
	s.body++
}

// learn remembers the shape of the tuple that readTuple has just accepted.
func (r *reader) learn(tuple []byte) {
	s, l := &r.shapes, &r.positions
	if s.full || l.irregular {
		return
	}
	// Each value is a slice of the tuple, so what it lacks in capacity is its offset.
	offset := func(s slot) int { return cap(tuple) - cap(s.value) }
	slices.SortFunc(l.slots, func(a, b slot) int { return cmp.Compare(offset(a), offset(b)) })
	segments, at := &s.first, 0
	for _, slot := range l.slots {
		seg := s.branch(segments, tuple[at:offset(slot)])
		seg.field, segments, at = slot.field, &seg.next, offset(slot)+len(slot.value)
		if slot.field != noField {
			field := &r.fields[slot.field]
			seg.isText, seg.isNumber = field.Type.Is(column.Text), field.takesNumber()
			seg.isTimestamp = field.Type.Is(column.Timestamp) && field.Format == TimeFormat{}
		}
	}
	end := &shapeEnd{notedIn: s.body}
	for field, value := range r.values {
		if value == nil {
			end.missing = append(end.missing, field)
		}
	}
	for _, key := range l.ignored {
		end.ignored = append(end.ignored, bytes.Clone(key))
	}
	s.branch(segments, tuple[at:]).end = end
	s.bytes += 8 * len(end.missing)
	s.full = s.full || s.bytes > maxShapeBytes
}

// branch returns the segment with this literal, which it adds if it is new. A literal comes before any that is
// a prefix of it, as `"a": ` does before `"a":`.
func (s *shapes) branch(segments *[]segment, literal []byte) *segment {
	at := slices.IndexFunc(*segments, func(other segment) bool { return bytes.HasPrefix(literal, []byte(other.literal)) })
	if at < 0 {
		at = len(*segments)
	} else if len((*segments)[at].literal) == len(literal) {
		return &(*segments)[at]
	}
	added := segment{literal: string(literal)}
	for i, c := range literal[:min(len(literal), 16)] {
		added.words[i/8] |= uint64(c) << (i % 8 * 8)
		added.masks[i/8] |= 0xFF << (i % 8 * 8)
	}
	*segments = slices.Insert(*segments, at, added)
	s.bytes += segmentOverhead + len(literal)
	s.full = s.full || len(*segments) > maxBranches
	return &(*segments)[at]
}

// matchSegment returns the segment whose literal is at this position, or nil.
func matchSegment(segments []segment, data []byte, at int) *segment {
	for i := range segments {
		if s := &segments[i]; len(data)-at >= len(s.literal) && string(data[at:at+len(s.literal)]) == s.literal {
			return s
		}
	}
	return nil
}
