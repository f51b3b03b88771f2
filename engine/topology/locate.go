package topology

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/codec"
)

// Locate returns the place in the document of a byte of the statement, or that of its last character for its end.
//
// YAML gives only where a scalar starts, and has by then removed its indentation, folded its lines and read its escapes.
// All of that changes only spaces and escapes, so the other characters are matched one by one with the file's.
func (s Statement) Locate(offset int) Position {
	document, err := codec.ToUTF8(s.document, "")
	if err != nil || len(document) == 0 {
		return s.At
	}
	lines := newLocator(document)
	for lines.offset < len(document) && (lines.at.Line < s.At.Line || lines.at.Line == s.At.Line && lines.at.Column < s.At.Column) {
		_, size := utf8.DecodeRune(document[lines.offset:])
		lines.locate(lines.offset + size)
	}
	next := lines.offset + s.openingLength(document[lines.offset:])
	found := lines.offset
	for at, wanted := range s.text {
		if at > offset {
			break
		}
		for matched := unicode.IsSpace(wanted); !matched && next < len(document); {
			r, size := s.nextCharacter(document[next:])
			found, next, matched = next, next+size, r == wanted
		}
	}
	at := lines.locate(found)
	at.Path = s.At.Path
	return at
}

// openingLength returns how many bytes come before the scalar's own text: its quote, or the header line of a block.
func (s Statement) openingLength(rest []byte) int {
	switch {
	case s.style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return bytes.IndexByte(rest, '\n') + 1
	case s.style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return bytes.IndexAny(rest, `'"`) + 1
	default:
		return 0
	}
}

// nextCharacter reads a character of the scalar as the file spells it.
func (s Statement) nextCharacter(rest []byte) (r rune, size int) {
	const longestEscape = len(`\ud83d\ude00`)
	switch text := string(rest[:min(len(rest), longestEscape)]); {
	case s.style&yaml.SingleQuotedStyle != 0 && strings.HasPrefix(text, "''"):
		return '\'', 2
	case s.style&yaml.DoubleQuotedStyle == 0 || text[0] != '\\' || len(text) < 2:
		return utf8.DecodeRune(rest)
	default:
		if pair := ""; json.Unmarshal([]byte(`"`+text+`"`), &pair) == nil && utf8.RuneCountInString(pair) == 1 {
			r, _ = utf8.DecodeRuneInString(pair)
			return r, len(text)
		}
		r, _, tail, err := strconv.UnquoteChar(text, '"')
		if err != nil {
			return rune(text[1]), 2
		}
		return r, len(text) - len(tail)
	}
}
