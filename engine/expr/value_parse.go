package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// blanks are the characters that PostgreSQL ignores around a value.
const blanks = " \t\n\r\v\f"

func isBlank(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func trimBlanks(text []byte) []byte {
	if len(text) > 0 && !isBlank(text[0]) && !isBlank(text[len(text)-1]) {
		return text
	}
	return bytes.Trim(text, blanks)
}

func errInvalid(text []byte, what string) error {
	return fmt.Errorf("%s is not a valid %s", quote(text), what)
}

func errOutOfRange(text []byte, what string) error {
	return fmt.Errorf("%s is out of range for %s", quote(text), what)
}

func parseInt(text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(trimBlanks(text)), 10, 64)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, errOutOfRange(text, "an int")
	default:
		return 0, errInvalid(text, "int")
	}
}

func parseFloat(text []byte) (float64, error) {
	number := trimBlanks(text)
	f, err := strconv.ParseFloat(string(number), 64)
	switch {
	case errors.Is(err, strconv.ErrRange), err == nil && f == 0 && hasNonzeroDigit(number):
		return 0, errOutOfRange(text, "a float")
	case err != nil, math.IsNaN(f), math.IsInf(f, 0), bytes.IndexByte(number, '_') >= 0:
		return 0, errInvalid(text, "float")
	default:
		return f, nil
	}
}

func hasNonzeroDigit(number []byte) bool {
	at := bytes.IndexAny(number, "123456789eEpP")
	return at >= 0 && isDigit(number[at])
}

func parseDecimal(text []byte) (column.Dec, error) {
	d, err := column.ParseDec(trimBlanks(text))
	if errors.Is(err, column.ErrDecimalSyntax) {
		return d, errInvalid(text, "decimal")
	}
	return d, err
}

var boolSpellings = map[string]int64{
	"t": 1, "tr": 1, "tru": 1, "true": 1, "y": 1, "ye": 1, "yes": 1, "on": 1, "1": 1,
	"f": 0, "fa": 0, "fal": 0, "fals": 0, "false": 0, "n": 0, "no": 0, "of": 0, "off": 0, "0": 0,
}

func parseBool(text []byte) (int64, error) {
	var buffer [8]byte
	if value, ok := boolSpellings[string(appendLower(buffer[:0], trimBlanks(text)))]; ok {
		return value, nil
	}
	return 0, errInvalid(text, "bool")
}

func parseTimestamp(text []byte) (int64, error) {
	return codec.ParseTimestamp(trimBlanks(text), nil)
}

// parseArray reads PostgreSQL's text form of an array, such as {a,"b c",NULL}.
func parseArray(elems *column.Vector, c *call, row int) error {
	text := c.text(0, row)
	rest, isOpened := bytes.CutPrefix(trimBlanks(text), []byte("{"))
	rest, isClosed := bytes.CutSuffix(rest, []byte("}"))
	ok := isOpened && isClosed
	for more := len(trimBlanks(rest)) > 0; more && ok; rest, more = bytes.CutPrefix(rest, []byte(",")) {
		rest, ok = parseElement(elems, bytes.TrimLeft(rest, blanks))
	}
	if !ok || len(trimBlanks(rest)) > 0 {
		return fmt.Errorf("%s is not a valid array, which is written like {1,2} or array[1, 2]", quote(text))
	}
	return nil
}

// parseElement appends the element that text starts with, and returns what follows it.
func parseElement(elems *column.Vector, text []byte) (rest []byte, ok bool) {
	text, isQuoted := bytes.CutPrefix(text, []byte(`"`))
	stops := `,"{}`
	if isQuoted {
		stops = `"`
	}
	// Blanks at the end count only inside quotes, or if they are escaped.
	start, end, isPlain := len(elems.Data), len(elems.Data), !isQuoted
	for ; len(text) > 0 && strings.IndexByte(stops, text[0]) < 0; text = text[1:] {
		isEscaped := text[0] == '\\'
		if isEscaped {
			text, isPlain = text[1:], false
			if len(text) == 0 {
				return nil, false
			}
		}
		elems.Data = append(elems.Data, text[0])
		if isQuoted || isEscaped || !isBlank(text[0]) {
			end = len(elems.Data)
		}
	}
	if isPlain && bytes.EqualFold(elems.Data[start:end], []byte("null")) {
		elems.AppendNull()
	} else {
		elems.AppendSpan(start, end)
	}
	if !isQuoted {
		return text, end > start
	}
	text, ok = bytes.CutPrefix(text, []byte(`"`))
	return bytes.TrimLeft(text, blanks), ok
}
