package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
)

// number is a decimal numeral taken apart, so that no digit is lost before its type is known.
type number struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

// hugeExponent is past the range of every type, and stands for any larger exponent.
const hugeExponent = 1 << 30

// splitNumber reads an optional sign, digits with an optional point, and an optional exponent.
func splitNumber(text []byte) (n number, ok bool) {
	n.negative, text = cutSign(text)
	n.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		negative, unsigned := cutSign(text[1:])
		var digits []byte
		digits, text = cutDigits(unsigned)
		if len(digits) == 0 {
			return n, false
		}
		for _, digit := range digits {
			n.exponent = min(n.exponent*10+int(digit-'0'), hugeExponent)
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	return n, len(text) == 0 && n.digits() > 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// digits counts the digits as written.
func (n *number) digits() int { return len(n.whole) + len(n.fraction) }

// digit returns the i-th digit as written, and zeros on both sides of those.
func (n *number) digit(i int) byte {
	switch {
	case i < 0 || i >= n.digits():
		return '0'
	case i < len(n.whole):
		return n.whole[i]
	default:
		return n.fraction[i-len(n.whole)]
	}
}

// firstNonZero returns the position of the first digit from this one on that is not 0.
func (n *number) firstNonZero(from int) (position int, found bool) {
	for i := max(from, 0); i < n.digits(); i++ {
		if n.digit(i) != '0' {
			return i, true
		}
	}
	return 0, false
}

// floor returns the greatest integer not above n * 10^shift, whether they are equal, and whether it fits 64 bits.
func (n *number) floor(shift int) (value int64, exact, fits bool) {
	const mostDigits = 19
	first, nonZero := n.firstNonZero(0)
	if !nonZero {
		return 0, true, true
	}
	point := len(n.whole) + n.exponent + shift
	if point-first > mostDigits {
		return 0, false, false
	}
	var magnitude uint64
	for i := first; i < point; i++ {
		magnitude = magnitude*10 + uint64(n.digit(i)-'0')
	}
	_, inexact := n.firstNonZero(point)
	if !n.negative {
		return int64(magnitude), !inexact, magnitude <= math.MaxInt64
	}
	if inexact {
		magnitude++
	}
	return -int64(magnitude), !inexact, magnitude <= -math.MinInt64
}

func parseInt(text []byte) (int64, error) {
	n, ok := splitNumber(text)
	if !ok {
		return 0, notNumber(text, "an int")
	}
	value, exact, fits := n.floor(0)
	switch {
	case !fits:
		return 0, fmt.Errorf("%s is not an int: it does not fit 64 bits", quote(text))
	case !exact:
		return 0, fmt.Errorf("%s is not an int: it has a fraction", quote(text))
	}
	return value, nil
}

func parseFloat(text []byte) (float64, error) {
	// ParseFloat alone would take NaN, Inf and hexadecimal.
	if _, ok := splitNumber(text); !ok {
		return 0, notNumber(text, "a float")
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return 0, fmt.Errorf("%s is out of range for a float", quote(text))
	}
	return value, nil
}

func parseDecimal(text []byte) (column.Dec, error) {
	value, err := column.ParseDec(text)
	switch {
	case errors.Is(err, column.ErrDecimalSyntax):
		return value, notNumber(text, "a decimal")
	case err != nil:
		return value, fmt.Errorf("%s: %w", quote(text), err)
	}
	return value, nil
}

func notNumber(text []byte, want string) error {
	if isNumeral(text) {
		return fmt.Errorf("%s is not %s: thousands separators, decimal commas and money are read only in the cells of a CSV or TSV", quote(text), want)
	}
	if bytes.HasSuffix(text, []byte("%")) {
		return fmt.Errorf("%s is not %s: a percentage could stand for two numbers, so format the column as a plain number", quote(text), want)
	}
	return fmt.Errorf("%s is not %s", quote(text), want)
}
