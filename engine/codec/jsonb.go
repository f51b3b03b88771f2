package codec

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

const (
	// maxJSONBDepth is well within what Postgres parses with its default stack.
	maxJSONBDepth = 1000
	// maxWholeDigits is PostgreSQL's limit on a numeric's digits before the point.
	maxWholeDigits = 131072
	// maxPadding bounds the zeros that exponents add to one value: nine bytes can ask for maxWholeDigits of them.
	maxPadding = 2 * maxWholeDigits
)

var errJSONNumberRange = errors.New("a JSON number is out of range: written without an exponent, it has too many digits")

// AppendJSONB checks that json is one value that PostgreSQL takes as a jsonb, and appends the text that it prints
// for it. After an error dst is as it was.
func AppendJSONB(dst, json []byte) ([]byte, error) {
	value, err := wholeValue(json, maxJSONBDepth)
	if err != nil {
		return dst, err
	}
	dst, err = appendCanonical(dst, value)
	if errors.Is(err, errNotUTF8) {
		// This can become a dead letter, whose text is the same as if the value had been pushed.
		err = errors.New(Invalid{Cause: err.Error(), Clues: []Clue{ValueNotUTF8}}.Message())
	}
	return dst, err
}

// appendCanonical is AppendJSONB for a well-formed value.
func appendCanonical(dst, value []byte) ([]byte, error) {
	if !utf8.Valid(value) {
		return dst, errNotUTF8
	}
	if err := cmp.Or(checkEscapes(value), checkDepth(value, maxJSONBDepth)); err != nil {
		return dst, err
	}
	var p jsonbPrinter
	out := p.value(dst, value)
	if p.outOfRange {
		return dst, errJSONNumberRange
	}
	return out, nil
}

type jsonbPrinter struct {
	padding    int
	outOfRange bool
}

func (p *jsonbPrinter) value(dst, value []byte) []byte {
	switch value[0] {
	case '{':
		return p.object(dst, value)
	case '[':
		dst = append(dst, '[')
		for index, element := range elements(value) {
			if index > 0 {
				dst = append(dst, ", "...)
			}
			dst = p.value(dst, element)
		}
		return append(dst, ']')
	case '"':
		return AppendString(dst, unquote(value))
	case 't', 'f', 'n':
		return append(dst, value...)
	default:
		return p.number(dst, value)
	}
}

// object prints shorter keys first, and of a repeated key only the last.
func (p *jsonbPrinter) object(dst, object []byte) []byte {
	type member struct{ key, value []byte }
	sorted := make([]member, 0, 8)
	for key, value := range members(object) {
		sorted = append(sorted, member{unquote(key), value})
	}
	slices.SortStableFunc(sorted, func(a, b member) int {
		return cmp.Or(cmp.Compare(len(a.key), len(b.key)), bytes.Compare(a.key, b.key))
	})
	dst = append(dst, '{')
	for i, m := range sorted {
		last := i == len(sorted)-1
		if !last && bytes.Equal(m.key, sorted[i+1].key) {
			continue
		}
		dst = p.value(append(AppendString(dst, m.key), ": "...), m.value)
		if !last {
			dst = append(dst, ", "...)
		}
	}
	return append(dst, '}')
}

// number prints a numeric: no exponent, the scale that it was written with, and no negative zero.
func (p *jsonbPrinter) number(dst, text []byte) []byte {
	n, _ := splitNumber(text)
	point := len(n.whole) + n.exponent
	first, nonZero := n.firstNonZero(0)
	whole, scale := 1, max(n.digits()-point, 0)
	if nonZero {
		whole = max(point-first, 1)
	}
	p.padding += max(whole+scale-len(text), 0)
	if whole > maxWholeDigits || scale > column.MaxScale || n.exponent >= hugeExponent-1 || p.padding > maxPadding {
		p.outOfRange = true
		return dst
	}
	if n.negative && nonZero {
		dst = append(dst, '-')
	}
	for i := point - whole; i < point+scale; i++ {
		if i == point {
			dst = append(dst, '.')
		}
		dst = append(dst, n.digit(i))
	}
	return dst
}
