package expr

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
)

// These functions walk JSON in the form that PostgreSQL prints a jsonb. That form is valid, has exactly one
// space after each comma and colon, and spells each string in one way, so they check nothing and copy nothing.

func jsonKind(value []byte) string {
	switch value[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	default:
		return "number"
	}
}

// valueLength returns the length of the value that text starts with.
func valueLength(text []byte) int {
	if text[0] == '"' {
		return stringLength(text)
	}
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at += stringLength(text[at:]) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

func stringLength(text []byte) int {
	at := 1
	for ; text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at + 1
}

func contents(container []byte) []byte { return container[1 : len(container)-1] }

// cutValue splits an array's or an object's contents after their first key or value, and drops the separator.
func cutValue(text []byte) (value, rest []byte) {
	length := valueLength(text)
	return text[:length], text[min(length+len(", "), len(text)):]
}

func jsonElements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := contents(array); len(rest) > 0; {
			var element []byte
			element, rest = cutValue(rest)
			if !yield(element) {
				return
			}
		}
	}
}

func jsonLength(array []byte) (length int64) {
	for range jsonElements(array) {
		length++
	}
	return length
}

// jsonElement returns the element at a position from 0, or from -1 at the end, or nil.
func jsonElement(array []byte, position int64) []byte {
	if position < 0 {
		position += jsonLength(array)
	}
	for element := range jsonElements(array) {
		if position == 0 {
			return element
		}
		position--
	}
	return nil
}

// cutMember splits an object's contents after their first member, whose key is a JSON string.
func cutMember(text []byte) (key, value, rest []byte) {
	key, rest = cutValue(text)
	value, rest = cutValue(rest)
	return key, value, rest
}

func jsonMembers(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for rest := contents(object); len(rest) > 0; {
			var key, value []byte
			key, value, rest = cutMember(rest)
			if !yield(key, value) {
				return
			}
		}
	}
}

// jsonMember returns the value of a key, given as a JSON string, or nil.
func jsonMember(object, key []byte) []byte {
	for rest := contents(object); len(rest) > 0; {
		var name, value []byte
		name, value, rest = cutMember(rest)
		if bytes.Equal(name, key) {
			return value
		}
	}
	return nil
}

// appendUnquoted appends the text of a JSON string.
func appendUnquoted(dst, quoted []byte) []byte {
	for rest := contents(quoted); ; {
		before, escape, found := bytes.Cut(rest, []byte(`\`))
		dst = append(dst, before...)
		if !found {
			return dst
		}
		switch letter := strings.IndexByte(escapeLetters, escape[0]); {
		case letter >= 0:
			dst, rest = append(dst, escapedControls[letter]), escape[1:]
		case escape[0] == 'u': // Only control characters are spelled so.
			code, _ := strconv.ParseUint(string(escape[1:5]), 16, 8)
			dst, rest = append(dst, byte(code)), escape[5:]
		default:
			dst, rest = append(dst, escape[0]), escape[1:]
		}
	}
}
