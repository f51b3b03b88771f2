package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"unicode"
	"unicode/utf16"

	"github.com/go-faster/jx"
)

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func isOpener(c byte) bool { return c == '{' || c == '[' }

var errCutShort = errors.New("malformed JSON: it ends in the middle of a value")

// skipSpace returns the first position from at on that is not JSON's white space.
func skipSpace(data []byte, at int) int {
	for at < len(data) && isSpace(data[at]) {
		at++
	}
	return at
}

// valueAt returns the JSON value that starts at this position, or nil if it is malformed.
func valueAt(data []byte, at int) []byte {
	if at == len(data) || isSpace(data[at]) {
		return nil
	}
	var d jx.Decoder
	d.ResetBytes(data[at:])
	value, err := d.Raw()
	if err != nil {
		return nil
	}
	return value
}

// wholeValue returns the one JSON value in text.
func wholeValue(text []byte, maxDepth int) ([]byte, error) {
	start := skipSpace(text, 0)
	value := valueAt(text, start)
	if value == nil {
		_, err := syntaxError(text, start, maxDepth)
		return nil, err
	}
	if end := skipSpace(text, start+len(value)); end < len(text) {
		return nil, fmt.Errorf("malformed JSON: %s follows the value", quote(text[end:]))
	}
	return value, checkDepth(value, maxDepth)
}

const longestExcerpt = 24

// syntaxError says where and why valueAt failed. It asks encoding/json, as jx keeps the position to itself.
func syntaxError(data []byte, start, maxDepth int) (at int, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data[start:]))
	err = decoder.Decode(new(json.RawMessage))
	switch syntax, isSyntax := errors.AsType[*json.SyntaxError](err); {
	case isSyntax:
		at = start + int(syntax.Offset) - 1
		found := data[at:min(len(data), at+longestExcerpt)]
		err = fmt.Errorf("malformed JSON: %w, at %s", err, quote(found[:lineEnd(found, 1)]))
	case err == nil: // encoding/json ends a number at any other character
		at, err = start+int(decoder.InputOffset()), errors.New("malformed JSON: invalid character after a number")
	default:
		at, err = len(data), errCutShort
	}
	return at, cmp.Or(checkDepth(data[start:at], maxDepth), err)
}

// checkDepth refuses JSON that has more than maxDepth arrays and objects inside one another.
func checkDepth(text []byte, maxDepth int) error {
	if len(text) <= maxDepth || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= maxDepth {
		return nil
	}
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '}' || c == ']':
			depth--
		case isOpener(c):
			depth++
			if depth > maxDepth {
				return fmt.Errorf("JSON nesting is deeper than the limit of %d levels", maxDepth)
			}
		}
	}
	return nil
}

// checkEscapes refuses, in well-formed JSON, U+0000 and the lone surrogates that jx would turn into U+FFFD.
func checkEscapes(value []byte) error {
	const escapeLen = len(`\u0000`)
	for {
		at := bytes.IndexByte(value, '\\')
		if at < 0 {
			return nil
		}
		value = value[at:]
		switch unit := escapedUnit(value); {
		case unit == 0:
			return errNUL
		case !utf16.IsSurrogate(unit):
			value = value[2:]
		case utf16.DecodeRune(unit, escapedUnit(value[escapeLen:])) == unicode.ReplacementChar:
			return fmt.Errorf("the text contains the lone surrogate %s, which is not a Unicode character", value[:escapeLen])
		default:
			value = value[2*escapeLen:]
		}
	}
}

// escapedUnit returns the code of the \u escape that starts the rest of a well-formed string, or -1.
func escapedUnit(text []byte) rune {
	if !bytes.HasPrefix(text, []byte(`\u`)) {
		return -1
	}
	unit, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit)
}

// elements yields each index and value of a well-formed array.
func elements(array []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for index, at := 0, skipSpace(array, 1); array[at] != ']'; index++ {
			value := valueAt(array, at)
			if !yield(index, value) {
				return
			}
			at = nextItem(array, at+len(value))
		}
	}
}

// members yields each key, as a JSON string, and value of a well-formed object.
func members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for at := skipSpace(object, 1); object[at] != '}'; {
			key := valueAt(object, at)
			at = nextItem(object, at+len(key))
			value := valueAt(object, at)
			if !yield(key, value) {
				return
			}
			at = nextItem(object, at+len(value))
		}
	}
}

// nextItem steps over the space, and any comma or colon, that follow a value inside well-formed JSON.
func nextItem(data []byte, at int) int {
	at = skipSpace(data, at)
	if data[at] == ',' || data[at] == ':' {
		return skipSpace(data, at+1)
	}
	return at
}

// unquote returns the content of a well-formed JSON string.
func unquote(value []byte) []byte {
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jx.DecodeBytes(value).StrBytes()
	return text
}
