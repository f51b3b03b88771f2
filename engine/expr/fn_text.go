package expr

import (
	"bytes"
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"unicode"
	"unicode/utf8"
)

var textFunctions = []*overload{
	define("lower", tText).gives(tText, rewriting(appendLower)).total(),
	define("upper", tText).gives(tText, rewriting(appendUpper)).total(),
	define("reverse", tText).gives(tText, rewriting(appendReversed)).total(),
	define("md5", tText).gives(tText, rewriting(appendMD5)).total(),
	define("length", tText).gives(tInt, ofText(infallible(countChars))).total(),
	define("octet_length", tText).gives(tInt, ofText(infallible(func(text []byte) int64 { return int64(len(text)) }))).total(),
	define("strpos", tText, tText).gives(tInt, perRow(strpos)).total(),
	define("starts_with", tText, tText).gives(tBool, perRow(startsWith)).total(),
	define("replace", tText, tText, tText).gives(tText, writing(replace)).growing(),
	define("translate", tText, tText, tText).gives(tText, writing(translate)),
	define("repeat", tText, tInt).gives(tText, writing(repeat)).growing(),
	define("lpad", tText, tInt).gives(tText, writing(pad(true))).growing(),
	define("lpad", tText, tInt, tText).gives(tText, writing(pad(true))).growing(),
	define("rpad", tText, tInt).gives(tText, writing(pad(false))).growing(),
	define("rpad", tText, tInt, tText).gives(tText, writing(pad(false))).growing(),
}

var space = []byte(" ")

// rewriting makes a kernel of a function from one text to another.
func rewriting(rewrite func(dst, text []byte) []byte) kernel {
	return writing(func(dst []byte, c *call, row int) ([]byte, error) { return rewrite(dst, c.text(0, row)), nil })
}

func appendLower(dst, text []byte) []byte { return appendCased(dst, text, 'A', unicode.LowerCase) }
func appendUpper(dst, text []byte) []byte { return appendCased(dst, text, 'a', unicode.UpperCase) }

// Words with a 1 in the lowest or the highest bit of each byte, for working on eight ASCII characters at once.
const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// appendCased maps text to a case. The ASCII letters that change are the 26 that start at first.
func appendCased(dst, text []byte, first byte, toCase int) []byte {
	dst = slices.Grow(dst, len(text))
	if longer := dst[:len(dst)+len(text)]; len(text) >= 8 && flipLetters(longer[len(dst):], text, first) {
		return longer
	}
	for at := 0; at < len(text); {
		if c := text[at]; c < utf8.RuneSelf {
			dst, at = append(dst, c^byte(boolInt(c-first < 26))<<5), at+1
		} else {
			r, size := utf8.DecodeRune(text[at:])
			dst, at = utf8.AppendRune(dst, unicode.To(toCase, r)), at+size
		}
	}
	return dst
}

// flipLetters copies a text of at least eight bytes and changes the case of the 26 letters that start at first.
// It reports whether the text was ASCII; if not, what it wrote is garbage.
func flipLetters(dst, text []byte, first byte) bool {
	// Added to a word, each of these carries into the high bit of the bytes that have reached its bound.
	toFirst, pastLast := lowBits*uint64(0x80-first), lowBits*uint64(0x80-26-first)
	var seen uint64
	for at := 0; at < len(text); at += 8 {
		at = min(at, len(text)-8) // The last word overlaps the one before.
		word := binary.LittleEndian.Uint64(text[at:])
		binary.LittleEndian.PutUint64(dst[at:], word^((word+toFirst)&^(word+pastLast)&highBits)>>2)
		seen |= word
	}
	return seen&highBits == 0
}

func appendReversed(dst, text []byte) []byte {
	for len(text) > 0 {
		_, size := utf8.DecodeLastRune(text)
		dst, text = append(dst, text[len(text)-size:]...), text[:len(text)-size]
	}
	return dst
}

func appendMD5(dst, text []byte) []byte {
	sum := md5.Sum(text)
	return hex.AppendEncode(dst, sum[:])
}

// countChars counts the bytes that start a character.
func countChars(text []byte) int64 {
	var count int64
	for ; len(text) >= 8 && binary.LittleEndian.Uint64(text)&highBits == 0; text = text[8:] {
		count += 8
	}
	for _, c := range text {
		count += boolInt(utf8.RuneStart(c))
	}
	return count
}

// skipChars returns the offset after the first n characters, or the text's length if it has fewer.
func skipChars(text []byte, n int64) int {
	if n >= int64(len(text)) {
		return len(text)
	}
	at := 0
	for ; n >= 8 && binary.LittleEndian.Uint64(text[at:])&highBits == 0; n -= 8 {
		at += 8
	}
	for ; at < len(text); at++ {
		n -= boolInt(utf8.RuneStart(text[at]))
		if n < 0 {
			break
		}
	}
	return at
}

func strpos(c *call, row int) error {
	text := c.text(0, row)
	c.out.Ints[row] = 0
	if at := bytes.Index(text, c.text(1, row)); at >= 0 {
		c.out.Ints[row] = countChars(text[:at]) + 1
	}
	return nil
}

func startsWith(c *call, row int) error {
	c.out.SetBool(row, bytes.HasPrefix(c.text(0, row), c.text(1, row)))
	return nil
}

func replace(dst []byte, c *call, row int) ([]byte, error) {
	text, from, to := c.text(0, row), c.text(1, row), c.text(2, row)
	if len(from) == 0 {
		return append(dst, text...), nil
	}
	if growth := len(to) - len(from); growth > 0 && len(text)+growth*bytes.Count(text, from) > MaxValueBytes {
		return nil, errTooLong
	}
	for {
		before, after, found := bytes.Cut(text, from)
		dst = append(dst, before...)
		if !found {
			return dst, nil
		}
		dst, text = append(dst, to...), after
	}
}

// translate replaces each character that is in from by the one at the same position in to, or drops it if to is shorter.
func translate(dst []byte, c *call, row int) ([]byte, error) {
	from, to := c.text(1, row), c.text(2, row)
	for text := c.text(0, row); len(text) > 0; {
		_, size := utf8.DecodeRune(text)
		char := text[:size]
		if at := bytes.Index(from, char); at >= 0 {
			rest := to[skipChars(to, countChars(from[:at])):]
			char = rest[:skipChars(rest, 1)]
		}
		dst, text = append(dst, char...), text[size:]
	}
	return dst, nil
}

func repeat(dst []byte, c *call, row int) ([]byte, error) {
	return appendRepeated(dst, c.text(0, row), c.int(1, row))
}

func appendRepeated(dst, text []byte, times int64) ([]byte, error) {
	if times <= 0 || len(text) == 0 {
		return dst, nil
	}
	if times > int64(MaxValueBytes/len(text)) {
		return nil, errTooLong
	}
	start, length := len(dst), int(times)*len(text)
	dst = append(slices.Grow(dst, length), text...)
	for written := len(text); written < length; written = len(dst) - start {
		dst = append(dst, dst[start:start+min(written, length-written)]...)
	}
	return dst, nil
}

func pad(onTheLeft bool) func(dst []byte, c *call, row int) ([]byte, error) {
	return func(dst []byte, c *call, row int) ([]byte, error) {
		text, length, fill := c.text(0, row), max(c.int(1, row), 0), space
		if c.hasThird(row) {
			fill = c.text(2, row)
		}
		missing, fillChars := length-countChars(text), countChars(fill)
		if missing <= 0 || fillChars == 0 {
			return append(dst, text[:skipChars(text, length)]...), nil
		}
		if !onTheLeft {
			dst, text = append(dst, text...), nil
		}
		dst, err := appendRepeated(dst, fill, missing/fillChars)
		return append(append(dst, fill[:skipChars(fill, missing%fillChars)]...), text...), err
	}
}
