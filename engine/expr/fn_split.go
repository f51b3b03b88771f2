package expr

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

var splitFunctions = []*overload{
	define("string_to_array", tText, tText).gives(tTexts, splitting(stringToArray)).onNulls().total(),
	define("string_to_array", tText, tText, tText).gives(tTexts, splitting(stringToArrayWithNulls)).onNulls().total(),
}

func stringToArray(text []byte, c *call, row int) error {
	switch {
	case len(text) == 0:
	case c.isNull(1, row):
		for len(text) > 0 {
			_, size := utf8.DecodeRune(text)
			c.addPart(text[:size], row)
			text = text[size:]
		}
	case len(c.text(1, row)) == 0:
		c.addPart(text, row)
	default:
		c.splitAt(c.text(1, row), row)
	}
	return nil
}

// splitAt adds the parts of the first argument that lie between the occurrences of a separator, which is not empty.
func (c *call) splitAt(separator []byte, row int) {
	if elems := c.out.Elems; len(separator) == 1 && len(elems.Nulls) == 0 {
		elems.Spans = splitAtByte(elems.Spans, elems.Data, c.args[0].Spans[row], separator[0])
		return
	}
	for text, more := c.text(0, row), true; more; {
		var part []byte
		part, text, more = bytes.Cut(text, separator)
		c.addPart(part, row)
	}
}

// splitAtByte looks at eight bytes at once. Words are too short to repay a call of bytes.IndexByte for each.
func splitAtByte(parts []column.Span, data []byte, whole column.Span, separator byte) []column.Span {
	start, at, pattern := whole.Start, whole.Start, lowBits*uint64(separator)
	for ; whole.End-at >= 8; at += 8 {
		word := binary.LittleEndian.Uint64(data[at:]) ^ pattern
		for zeros := ^(word&^highBits + ^uint64(highBits) | word) & highBits; zeros != 0; zeros &= zeros - 1 {
			end := at + uint32(bits.TrailingZeros64(zeros)/8)
			parts, start = append(parts, column.Span{Start: start, End: end}), end+1
		}
	}
	for ; at < whole.End; at++ {
		if data[at] == separator {
			parts, start = append(parts, column.Span{Start: start, End: at}), at+1
		}
	}
	return append(parts, column.Span{Start: start, End: whole.End})
}

func stringToArrayWithNulls(text []byte, c *call, row int) error {
	elems := c.out.Elems
	start := elems.Len()
	err := stringToArray(text, c, row)
	for at := start; at < elems.Len() && c.hasValue(2, row); at++ {
		if bytes.Equal(elems.Text(at), c.text(2, row)) {
			elems.SetNull(at)
		}
	}
	return err
}
