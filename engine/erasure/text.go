package erasure

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

// Placeholder stands for the value in a text that is kept.
const Placeholder = "(erased)"

// joiners make one token of the words on their two sides, as in acme-eu, ann.lee and ann+shop@example.com.
const joiners = "-.@+"

// Text returns the value as it was given, without the quotes of a string.
func (v *Value) Text() string { return string(v.text) }

// IsNumber reports whether the value can be read as one. A number in a message or a note seldom stands for a customer.
func (v *Value) IsNumber() bool { return v.byKind[column.Decimal] != nil }

// tokens yields each position at which a text has the value, and not as a part of a longer word or number.
func (v *Value) tokens(text []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; {
			found := bytes.Index(text[from:], v.text)
			if found < 0 {
				return
			}
			start, end := from+found, from+found+len(v.text)
			isNegated := v.IsNumber() && bytes.HasSuffix(text[:start], []byte("-"))
			if from = start + 1; isNegated || continuesBefore(text[:start]) || continuesAfter(text[end:]) {
				continue
			}
			if from = end; !yield(start) {
				return
			}
		}
	}
}

func continuesBefore(text []byte) bool {
	r, size := utf8.DecodeLastRune(text)
	if strings.ContainsRune(joiners, r) {
		r, _ = utf8.DecodeLastRune(text[:len(text)-size])
	}
	return isWordRune(r)
}

func continuesAfter(text []byte) bool {
	r, size := utf8.DecodeRune(text)
	if strings.ContainsRune(joiners, r) {
		r, _ = utf8.DecodeRune(text[size:])
	}
	return isWordRune(r)
}

func isWordRune(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
}

func (v *Value) hasToken(text []byte) bool {
	for range v.tokens(text) {
		return true
	}
	return false
}

// jsonEscapes matches a run of them, since one character may take two.
var jsonEscapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+`)

// IsInRawText reports whether the value is a whole token of a text, which may be JSON or CSV that cannot be parsed.
func (v *Value) IsInRawText(text []byte) bool {
	if v.hasToken(text) || v.hasToken(bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))) {
		return true
	}
	return bytes.ContainsRune(text, '\\') && v.hasToken(jsonEscapes.ReplaceAllFunc(text, func(escapes []byte) []byte {
		unescaped, _ := stringOf(slices.Concat([]byte(`"`), escapes, []byte(`"`)))
		return unescaped
	}))
}

// IsListedAt is IsAt for a column that may also be a text of several values, as string_agg makes.
func (v *Value) IsListedAt(col *column.Vector, row int) bool {
	return v.IsAt(col, row) || col.Type.Is(column.Text) && !col.IsNull(row) && v.hasToken(col.Text(row))
}

// Without returns a copy of a column in which no row IsListedAt. An array loses those elements, and any other row becomes null.
func (v *Value) Without(col *column.Vector) *column.Vector {
	rest := column.NewVector(col.Type)
	for row := range col.Len() {
		switch {
		case !v.IsListedAt(col, row):
			rest.Append(col, row)
		case col.Type.IsArray:
			start := rest.Elems.Len()
			for element := int(col.Spans[row].Start); element < int(col.Spans[row].End); element++ {
				if !v.IsAt(col.Elems, element) {
					rest.Elems.Append(col.Elems, element)
				}
			}
			rest.AppendSpan(start, rest.Elems.Len())
		default:
			rest.AppendNull()
		}
	}
	return rest
}

// Redact returns a message with Placeholder wherever the value, unless it is a number, is a whole token.
func (v *Value) Redact(message string) string {
	if v.IsNumber() {
		return message
	}
	var redacted strings.Builder
	copied := 0
	for start := range v.tokens([]byte(message)) {
		redacted.WriteString(message[copied:start] + Placeholder)
		copied = start + len(v.text)
	}
	return redacted.String() + message[copied:]
}

// IsInTuple reports whether a tuple that is written as JSON belongs to the value. An object that has one of the named fields
// is judged by those alone. Anything else is searched, and a string is taken for raw text.
func (v *Value) IsInTuple(tuple []byte, names []string) bool {
	if raw, isString := stringOf(tuple); isString {
		return v.IsInRawText(raw)
	}
	return v.isInJSON(tuple, names)
}

func (v *Value) isInJSON(written json.RawMessage, names []string) bool {
	if text, isString := stringOf(written); isString {
		return !v.IsNumber() && v.IsInRawText(text)
	}
	var parts []json.RawMessage
	var fields map[string]json.RawMessage
	if json.Unmarshal(written, &fields) != nil && json.Unmarshal(written, &parts) != nil {
		return false
	}
	for name, part := range fields {
		if parts = append(parts, part); HasName(names, name) {
			return v.IsInField(written, names)
		}
	}
	return slices.ContainsFunc(parts, func(part json.RawMessage) bool { return v.isInJSON(part, names) })
}

// IsInField reports whether one of the named fields of a JSON object is the value.
func (v *Value) IsInField(object []byte, names []string) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields) // Anything else has no fields.
	for name, written := range fields {
		if HasName(names, name) && v.IsJSON(written) {
			return true
		}
	}
	return false
}

// HasName reports whether a field's name is one of these, in any case.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(each string) bool { return strings.EqualFold(each, name) })
}

// FieldsNamed returns the positions of the fields that have one of these names.
func FieldsNamed(schema column.Schema, names []string) (positions []int) {
	for position, field := range schema {
		if HasName(names, field.Name) {
			positions = append(positions, position)
		}
	}
	return positions
}
