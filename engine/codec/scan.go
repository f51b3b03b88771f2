package codec

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

// These scanners take eight bytes at a time, and only the plainest spelling of a value. They never explain:
// when one declines, the caller asks the general parser, which either reads the value or words the error.
//
// A mask has the high bit set in the first byte of a word that passes a test. Later bytes may be marked wrongly.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

func maskBelow(word uint64, c byte) uint64 { return (word - uint64(c)*eachByte) &^ word & highBits }
func maskEqual(word uint64, c byte) uint64 { return maskBelow(word^uint64(c)*eachByte, 1) }
func maskAboveNine(word uint64) uint64     { return (word + (0x80-10)*eachByte | word) & highBits }

// firstMarked returns the position of a mask's first byte, or 8.
func firstMarked(mask uint64) int { return bits.TrailingZeros64(mask) >> 3 }

// wordAt returns the eight bytes from at on, with zeros past the end.
func wordAt(data []byte, at int) uint64 {
	if at+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[at : at+8])
	}
	var word uint64
	for i, c := range data[at:] {
		word |= uint64(c) << (8 * i)
	}
	return word
}

func byteAt(data []byte, at int) byte {
	if uint(at) < uint(len(data)) {
		return data[at]
	}
	return 0
}

// maskSpecial marks the bytes that a JSON string does not hold as they are: quote, backslash and control characters.
func maskSpecial(word uint64) uint64 {
	// Flipping this bit turns the quote, and nothing else, into the character that follows the control characters.
	return (((word ^ 2*eachByte) - 0x21*eachByte) | ((word ^ '\\'*eachByte) - eachByte)) &^ word & highBits
}

// scanString appends the content of the JSON string whose opening quote is just before at, if it is valid and has
// no escapes, and returns the position after it. It copies whole words as it looks, and cuts off the excess.
func scanString(dst, data []byte, at int) (out []byte, end int, ok bool) {
	start := len(dst)
	var seen uint64
	for ; ; at += 8 {
		word := wordAt(data, at)
		dst = binary.LittleEndian.AppendUint64(dst, word)
		seen |= word
		if stop := maskSpecial(word); stop != 0 {
			n := firstMarked(stop)
			dst = dst[:len(dst)-8+n]
			return dst, at + n + 1, byte(word>>(8*n&63)) == '"' && (seen&highBits == 0 || utf8.Valid(dst[start:]))
		}
	}
}

// appendShortString appends the JSON string whose content starts text, if that is ASCII with no escapes and its
// closing quote is in there too. It returns the content's length, or -1.
func appendShortString(dst *column.Vector, text *[16]byte) int {
	word := binary.LittleEndian.Uint64(text[:])
	stop, n := maskSpecial(word)|word&highBits, 0
	if stop == 0 {
		word = binary.LittleEndian.Uint64(text[8:])
		stop, n = maskSpecial(word)|word&highBits, 8
	}
	if stop == 0 {
		return -1
	}
	n += firstMarked(stop)
	start := len(dst.Data)
	if text[n&15] != '"' || cap(dst.Data)-start < len(text) {
		return -1
	}
	*(*[16]byte)(dst.Data[start : start+len(text)]) = *text
	dst.Data = dst.Data[:start+n]
	dst.AppendSpan(start, start+n)
	return n
}

// mostPlainDigits always fit an int64.
const mostPlainDigits = 18

var powersOfTen = func() (powers [mostPlainDigits + 1]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// leadingDigits returns the value and the count of the digits that a word starts with.
func leadingDigits(word uint64) (value int64, n int) {
	word ^= '0' * eachByte
	n = firstMarked(maskAboveNine(word))
	// With the digits moved to the word's end, neighbours merge into pairs, fours and then all eight.
	word <<= uint(64 - 8*n)
	word = word * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
	word = word * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
	return int64(word * (10000<<32 + 1) >> 32), n
}

// scanDigits goes on from value through the digits at this position. Too many of them overflow.
func scanDigits(value int64, data []byte, at int) (_ int64, end int) {
	for {
		digits, n := leadingDigits(wordAt(data, at))
		value, at = value*powersOfTen[n]+digits, at+n
		if n < 8 {
			return value, at
		}
	}
}

// digitPairs checks that a word has the template's separators, and digits where that has zeros.
// In the result, each byte has the two-digit number that starts there.
func digitPairs(word, template, separators uint64) (pairs uint64, ok bool) {
	word ^= template
	return word*10 + word>>8, word&separators == 0 && maskAboveNine(word) == 0
}

// scanNumber reads a JSON number that is at most mostPlainDigits long and has no exponent, as coefficient / 10^scale.
// It declines a negative zero, which the coefficient cannot hold.
func scanNumber(data []byte, at int, point byte) (coefficient int64, scale, end int, ok bool) {
	first := at
	if byteAt(data, at) == '-' {
		first++
	}
	coefficient, end = scanDigits(0, data, first)
	if end == first || end > first+1 && data[first] == '0' {
		return 0, 0, 0, false
	}
	next := byteAt(data, end)
	if next == point {
		fraction := end + 1
		coefficient, end = scanDigits(coefficient, data, fraction)
		if end == fraction {
			return 0, 0, 0, false
		}
		scale, next = end-fraction, byteAt(data, end)
	}
	if end-first > mostPlainDigits || next|0x20 == 'e' {
		return 0, 0, 0, false
	}
	if first > at {
		return -coefficient, scale, end, coefficient != 0
	}
	return coefficient, scale, end, true
}

// appendScanned appends coefficient / 10^scale, if it is plain what that is in the field's type.
// The field takes a number.
func (f *Field) appendScanned(dst *column.Vector, coefficient int64, scale int) bool {
	const exactInFloat = 1 << 53
	switch kind := f.Type.Kind; {
	case kind == column.Int && scale == 0:
		dst.AppendInt(coefficient)
	case kind == column.Float && -exactInFloat <= coefficient && coefficient <= exactInFloat:
		// Both operands are exact, so the quotient is rounded once.
		dst.AppendFloat(float64(coefficient) / float64(powersOfTen[scale]))
	case kind == column.Decimal:
		dst.AppendDecimal(column.NewDec(coefficient, scale))
	case kind == column.Timestamp && scale <= f.Format.shift && coefficient >= 0:
		overflow, micros := bits.Mul64(uint64(coefficient), uint64(powersOfTen[f.Format.shift-scale]))
		if overflow != 0 || micros > uint64(column.MaxTimestamp) || micros < latestMisread && f.Format.largerUnit(int64(micros)) != "" {
			return false
		}
		dst.AppendInt(int64(micros))
	default:
		return false
	}
	return true
}
