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
	maxShapeBytes = 256 << 10
	maxBranches   = 16
	stepOverhead  = 128
)

// shapes is a tree of the tuples seen so far, in which those that start alike share steps.
type shapes struct {
	first []step
	bytes int
	// full stops the learning until the next body, which starts afresh.
	full bool
	// maxDepth is the limit that the shapes are known to be within.
	maxDepth int
	// body numbers the current body.
	body uint64
}

// step is the literal text before a value, or after a tuple's last.
type step struct {
	// words has the literal's first 16 bytes, and masks has ones where there are any.
	words, masks [2]uint64
	literal      string
	// field takes the value, unless it is noField.
	field            int
	isText, isNumber bool
	next             []step
	// end is nil unless the literal closes the tuple.
	end *shapeEnd
}

// shapeEnd is what holds for a whole tuple of one shape.
type shapeEnd struct {
	missing []int
	ignored [][]byte
	// notedIn is the last body that was told of the ignored keys.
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
	s, l := &r.shapes, &r.layout
	if s.full || l.irregular {
		return
	}
	// Each value is a slice of the tuple, so what it lacks in capacity is its offset.
	offset := func(s slot) int { return cap(tuple) - cap(s.value) }
	slices.SortFunc(l.slots, func(a, b slot) int { return cmp.Compare(offset(a), offset(b)) })
	steps, at := &s.first, 0
	for _, slot := range l.slots {
		step := s.branch(steps, tuple[at:offset(slot)])
		step.field, steps, at = slot.field, &step.next, offset(slot)+len(slot.value)
		if slot.field != noField {
			field := &r.fields[slot.field]
			step.isText, step.isNumber = field.Type.Is(column.Text), field.takesNumber()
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
	s.branch(steps, tuple[at:]).end = end
	s.bytes += 8 * len(end.missing)
	s.full = s.full || s.bytes > maxShapeBytes
}

// branch returns the step with this literal, which it adds if it is new. A literal comes before any that is
// a prefix of it, as `"a": ` does before `"a":`.
func (s *shapes) branch(steps *[]step, literal []byte) *step {
	at := slices.IndexFunc(*steps, func(other step) bool { return bytes.HasPrefix(literal, []byte(other.literal)) })
	if at < 0 {
		at = len(*steps)
	} else if len((*steps)[at].literal) == len(literal) {
		return &(*steps)[at]
	}
	added := step{literal: string(literal)}
	for i, c := range literal[:min(len(literal), 16)] {
		added.words[i/8] |= uint64(c) << (i % 8 * 8)
		added.masks[i/8] |= 0xFF << (i % 8 * 8)
	}
	*steps = slices.Insert(*steps, at, added)
	s.bytes += stepOverhead + len(literal)
	s.full = s.full || len(*steps) > maxBranches
	return &(*steps)[at]
}

// matchStep returns the step whose literal is at this position, or nil.
func matchStep(steps []step, data []byte, at int) *step {
	for i := range steps {
		if s := &steps[i]; len(data)-at >= len(s.literal) && string(data[at:at+len(s.literal)]) == s.literal {
			return s
		}
	}
	return nil
}
