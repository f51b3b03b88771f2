package expr

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

var splitFunctions = []*overload{
	define("string_to_array", tText, tText).gives(tTexts, splitAll).onNulls().total(),
	define("string_to_array", tText, tText, tText).gives(tTexts, splitting(stringToArrayWithNulls)).onNulls().total(),
}

var splitEach = splitting(stringToArray)

// splitAll is splitEach, with a loop of its own for the usual case of a constant separator of one byte.
func splitAll(c *call) {
	texts, elems := c.args[0], c.out.Elems
	if !c.isConstant(1) || c.isNull(1, 0) || len(c.text(1, 0)) != 1 {
		splitEach(c)
		return
	}
	elems.Borrow(texts)
	separator := c.text(1, 0)[0]
	for _, row := range c.sel {
		start := len(elems.Spans)
		if texts.IsNull(int(row)) {
			c.out.SetNull(int(row))
		} else if span := texts.Spans[row]; span.Len() > 0 {
			elems.Spans = splitAtByte(elems.Spans, texts.Data, span, separator)
		}
		c.out.Spans[row] = column.Span{Start: uint32(start), End: uint32(len(elems.Spans))}
		if c.overfills(8 * len(elems.Spans)) {
			return
		}
	}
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

// splitAtByte finds the separators of 64 bytes at once. Words are too short to repay a call of bytes.IndexByte for each.
func splitAtByte(parts []column.Span, data []byte, whole column.Span, separator byte) []column.Span {
	start := whole.Start
	for at := int(start); at < int(whole.End); at += 64 {
		for marks := markBytes(data[at:], min(int(whole.End)-at, 64), separator); marks != 0; marks &= marks - 1 {
			end := uint32(at + bits.TrailingZeros64(marks))
			parts, start = append(parts, column.Span{Start: start, End: end}), end+1
		}
	}
	return append(parts, column.Span{Start: start, End: whole.End})
}

// markBytes returns a bit for each of the first n bytes, at most 64, which is set if it is the wanted one.
func markBytes(data []byte, n int, wanted byte) (marks uint64) {
	// Multiplying by gatherHighBits moves the high bit of each byte into the top byte.
	const gatherHighBits = 0x0002040810204081
	at := 0
	for ; at < n && at+8 <= len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at:]) ^ lowBits*uint64(wanted)
		zeros := ^(word&^highBits + ^uint64(highBits) | word) & highBits
		marks |= zeros * gatherHighBits >> 56 << (at & 63)
	}
	for ; at < n; at++ {
		marks |= uint64(boolInt(data[at] == wanted)) << at
	}
	return marks & (1<<n - 1)
}

func stringToArrayWithNulls(text []byte, c *call, row int) error {
	elems := c.out.Elems
	start := elems.Len()
	err := stringToArray(text, c, row)
	for at := start; at < elems.Len() && c.hasThird(row); at++ {
		if bytes.Equal(elems.Text(at), c.text(2, row)) {
			elems.SetNull(at)
		}
	}
	return err
}
