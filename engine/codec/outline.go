package codec

import (
	"bytes"
	"iter"
)

// The functions of this file take text apart as a Decoder does, for a caller that has no fields yet.

// SplitRows yields the cells and the end of each row of a CSV that is neither empty nor malformed.
func SplitRows(text []byte, separator byte) iter.Seq2[[]string, int] {
	return func(yield func([]string, int) bool) {
		splitter := rowSplitter{separator: separator, most: mostColumns}
		for row := range splitter.rows(text, 0) {
			if row.err != nil || splitter.isEmpty() {
				continue
			}
			cells := make([]string, len(splitter.cells))
			for i, cell := range splitter.cells {
				cells[i] = string(cell)
			}
			if !yield(cells, row.end) {
				return
			}
		}
	}
}

// SplitValues yields each JSON value from this position on, and its end. If an array opens there, they are its elements, up
// to the first that is malformed. Otherwise they follow one another, and malformed ones are passed over.
func SplitValues(text []byte, at int) iter.Seq2[[]byte, int] {
	return func(yield func([]byte, int) bool) {
		at := skipSpace(text, at)
		inArray := isArray(text[at:])
		if inArray {
			at = skipSpace(text, at+1)
		}
		for ; at < len(text); at = skipSpace(text, at) {
			value := valueAt(text, at)
			if value == nil && !inArray {
				at = recordEnd(text, at, at)
				continue
			}
			at += len(value)
			if value == nil || !yield(value, at) {
				return
			}
			if inArray {
				at = skipSpace(text, at)
				if byteAt(text, at) != ',' {
					return
				}
				at++
			}
		}
	}
}

// Member is a key of a JSON object, and its value.
type Member struct {
	Key string
	// Value starts at the position At. One that is malformed or cut short has all the rest of the text.
	Value []byte
	At    int
}

// SplitMembers yields the members of the JSON object at this position, as far as they can be read.
func SplitMembers(text []byte, at int) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for at, before := skipSpace(text, at), byte('{'); byteAt(text, at) == before; before = ',' {
			at = skipSpace(text, at+1)
			key := valueAt(text, at)
			at = skipSpace(text, at+len(key))
			if !bytes.HasPrefix(key, []byte(`"`)) || byteAt(text, at) != ':' {
				return
			}
			at = skipSpace(text, at+1)
			value := valueAt(text, at)
			if value == nil {
				value = text[at:]
			}
			if !yield(Member{string(unquote(key)), value, at}) {
				return
			}
			at = skipSpace(text, at+len(value))
		}
	}
}
