package codec

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/tine-stream/tine/engine/column"
)

// ParseValue appends one value given as plain text. An array or a json value is given as JSON text.
func ParseValue(field Field, text []byte, dst *column.Vector) error {
	return field.appendText(dst, text, DefaultMaxDepth)
}

// ParseJSONValue appends one value given as JSON, where null is a missing value.
// A timestamp or a date that does not fit the field's format may have an ordinary spelling.
func ParseJSONValue(field Field, json []byte, dst *column.Vector) error {
	field.Format.trustsUnit = field.Format.isCount() // A stored topology's default must go on being read.
	err := field.appendJSONText(dst, json, DefaultMaxDepth)
	if err != nil && field.Format != (TimeFormat{}) {
		field.Format = TimeFormat{}
		if field.appendJSONText(dst, json, DefaultMaxDepth) == nil {
			return nil
		}
	}
	return err
}

func (f *Field) appendText(dst *column.Vector, text []byte, maxDepth int) error {
	if f.takesJSON() {
		return f.appendJSONText(dst, text, maxDepth)
	}
	return f.appendScalar(dst, text)
}

// appendScalar appends a value of the field's kind, which is not JSON, from its text.
func (f *Field) appendScalar(dst *column.Vector, text []byte) error {
	if f.Type.Kind == column.Text {
		return appendParsed(dst.AppendText, checkText, text)
	}
	text = bytes.TrimSpace(text)
	switch f.Type.Kind {
	case column.Int:
		return appendParsed(dst.AppendInt, parseInt, text)
	case column.Float:
		return appendParsed(dst.AppendFloat, parseFloat, text)
	case column.Decimal:
		return appendParsed(dst.AppendDecimal, parseDecimal, text)
	case column.Bool:
		return appendParsed(dst.AppendBool, parseBool, text)
	case column.Timestamp:
		return appendParsed(dst.AppendInt, func(text []byte) (int64, error) { return f.Format.parse(text, f.Zone) }, text)
	case column.Date:
		return appendParsed(dst.AppendInt, f.Format.parseDate, text)
	default:
		return fmt.Errorf("a value of type %s cannot be read", f.Type)
	}
}

func appendParsed[T any](add func(T), parse func([]byte) (T, error), text []byte) error {
	value, err := parse(text)
	if err == nil {
		add(value)
	}
	return err
}

var (
	errNotUTF8 = errors.New("the text is not valid UTF-8")
	errNUL     = errors.New("the text contains U+0000 (NUL), which Postgres cannot store")
)

// checkText returns its argument, and why it cannot be a text value.
func checkText(text []byte) ([]byte, error) {
	switch {
	case !utf8.Valid(text):
		return text, errNotUTF8
	case bytes.IndexByte(text, 0) >= 0:
		return text, errNUL
	}
	return text, nil
}

func parseBool(text []byte) (bool, error) {
	var lower [len("false")]byte
	if len(text) <= len(lower) {
		for i, c := range text {
			lower[i] = c
			if c >= 'A' {
				lower[i] |= 0x20
			}
		}
		switch string(lower[:len(text)]) {
		case "true", "t", "yes", "1":
			return true, nil
		case "false", "f", "no", "0":
			return false, nil
		}
	}
	return false, fmt.Errorf("%s is not a bool: use true, t, yes, 1, or false, f, no, 0", quote(text))
}

// appendJSONText is appendJSON for text that may be malformed.
func (f *Field) appendJSONText(dst *column.Vector, text []byte, maxDepth int) error {
	value, err := wholeValue(text, maxDepth)
	if err != nil {
		return err
	}
	return f.appendJSON(dst, value)
}

// appendJSON appends a well-formed JSON value that has no space around it. An empty one is missing.
func (f *Field) appendJSON(dst *column.Vector, value []byte) error {
	switch {
	case len(value) == 0 || value[0] == 'n':
		return f.appendMissing(dst)
	case f.Type.IsArray:
		return f.appendJSONArray(dst, value)
	default:
		return f.appendJSONScalar(dst, value)
	}
}

func (f *Field) appendJSONArray(dst *column.Vector, value []byte) error {
	if value[0] != '[' {
		return wrongJSONType(f.Type.String(), value)
	}
	start := dst.Elems.Len()
	for index, element := range elements(value) {
		if element[0] == 'n' {
			dst.Elems.AppendNull()
		} else if err := f.appendJSONScalar(dst.Elems, element); err != nil {
			dst.Elems.Truncate(start)
			return fmt.Errorf("element [%d]: %w", index, err)
		}
	}
	dst.AppendSpan(start, dst.Elems.Len())
	return nil
}

func (f *Field) appendJSONScalar(dst *column.Vector, value []byte) error {
	switch {
	case f.Type.Kind == column.JSON:
		data, err := appendCanonical(dst.Data, value)
		if err == nil {
			dst.AppendSpan(len(dst.Data), len(data))
			dst.Data = data
		}
		return err
	case isOpener(value[0]):
		return wrongJSONType(f.Type.Kind.String(), value)
	case value[0] != '"':
		return f.appendScalar(dst, value)
	case bytes.IndexByte(value, '\\') < 0:
		return f.appendScalar(dst, value[1:len(value)-1])
	}
	if err := checkEscapes(value); err != nil {
		return err
	}
	return f.appendScalar(dst, unquote(value))
}

func wrongJSONType(want string, value []byte) error {
	return fmt.Errorf("expected %s, found the JSON %s %s", want, jx.Raw(value).Type(), quote(value))
}
