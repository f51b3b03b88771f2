package expr

import (
	"math/bits"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

// charClass is a regular expression such as \s+ or [,;]: one character of a set, or a run of them.
type charClass struct {
	isRun bool
	// ranges has the first and the last character of each range, in order.
	ranges []rune
	// mayStart is 1 for the ASCII members, and for every byte that starts a longer character.
	mayStart [256]uint8
}

// charClassOf returns nil if the expression is anything else.
func charClassOf(tree *syntax.Regexp) *charClass {
	class := &charClass{isRun: tree.Op == syntax.OpPlus && tree.Flags&syntax.NonGreedy == 0}
	if class.isRun {
		tree = tree.Sub[0]
	}
	switch {
	case tree.Op == syntax.OpCharClass:
		class.ranges = tree.Rune
	case class.isRun && tree.Op == syntax.OpLiteral && len(tree.Rune) == 1 && tree.Flags&syntax.FoldCase == 0:
		class.ranges = []rune{tree.Rune[0], tree.Rune[0]}
	default:
		return nil
	}
	for c := range class.mayStart {
		class.mayStart[c] = uint8(boolInt(utf8.RuneStart(byte(c)) && (c >= utf8.RuneSelf || class.has(rune(c)))))
	}
	return class
}

func (class *charClass) has(r rune) bool {
	at, isBound := slices.BinarySearch(class.ranges, r)
	return isBound || at%2 == 1
}

// split appends the parts of data's span that lie between the matches.
func (class *charClass) split(parts []column.Span, data []byte, whole column.Span) []column.Span {
	start, end := int(whole.Start), int(whole.End)
	for block := start; block < end; block += 64 {
		for marks := class.mark(data[block:min(block+64, end)]); marks != 0; marks &= marks - 1 {
			at := block + bits.TrailingZeros64(marks)
			r, size := utf8.DecodeRune(data[at:end])
			if size > 1 && !class.has(r) {
				continue
			}
			if continuesRun := class.isRun && at == start && at > int(whole.Start); !continuesRun {
				parts = append(parts, column.Span{Start: uint32(start), End: uint32(at)})
			}
			start = at + size
		}
	}
	return append(parts, column.Span{Start: uint32(start), End: whole.End})
}

// mark returns a bit for each of at most 64 bytes, set where a member may start. It does not branch on the text.
func (class *charClass) mark(block []byte) (marks uint64) {
	for at, c := range block {
		marks |= uint64(class.mayStart[c]) << (at & 63)
	}
	return marks
}
