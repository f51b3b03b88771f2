// Package erasure recognises the value that a job is asked to forget: in a column of any type, and in free text.
package erasure

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// Value is a string, a number or a bool. It has no type of its own: each column reads it as a push would, so "42" and 42
// are one value. Nothing changes it, so goroutines can share it.
type Value struct {
	text []byte
	// byKind has the value as the one row of a vector, for each kind that can hold it.
	byKind map[column.Kind]*column.Vector
}

// Parse reads a value from its JSON. No error quotes it.
func Parse(given json.RawMessage) (*Value, error) {
	given = bytes.TrimSpace(given)
	if !json.Valid(given) || bytes.ContainsAny(given[:1], "[{n") {
		return nil, errors.New("must be a string, a number, true or false")
	}
	v := &Value{text: given, byKind: map[column.Kind]*column.Vector{}}
	if text, isString := stringOf(given); isString {
		v.text = text
	}
	if len(v.text) == 0 {
		return nil, errors.New("cannot be empty")
	}
	for _, kind := range []column.Kind{column.Text, column.Int, column.Float, column.Decimal, column.Bool, column.Timestamp, column.Date} {
		if typed := column.NewVector(kind.Type()); codec.ParseValue(fieldOf(kind), v.text, typed) == nil {
			v.byKind[kind] = typed
		}
	}
	return v, nil
}

func fieldOf(kind column.Kind) codec.Field {
	return codec.Field{Field: column.Field{Type: kind.Type()}}
}

func stringOf(given []byte) (text []byte, isString bool) {
	var decoded string
	if !bytes.HasPrefix(given, []byte(`"`)) || json.Unmarshal(given, &decoded) != nil {
		return nil, false
	}
	return []byte(decoded), true
}

// Fits reports whether a column of this type can hold the value.
func (v *Value) Fits(t column.Type) bool { return t.Kind == column.JSON || v.byKind[t.Kind] != nil }

// As returns the value as the one row of a vector of this kind, or nil if it cannot be one. It is nil for JSON.
func (v *Value) As(kind column.Kind) *column.Vector { return v.byKind[kind] }

// IsAt reports whether a row of a column is the value, or an array that has it.
func (v *Value) IsAt(col *column.Vector, row int) bool {
	switch {
	case col.IsNull(row):
		return false
	case col.Type.IsArray:
		for element := col.Spans[row].Start; element < col.Spans[row].End; element++ {
			if v.IsAt(col.Elems, int(element)) {
				return true
			}
		}
		return false
	case col.Type.Kind == column.JSON:
		return v.IsJSON(col.Text(row))
	default:
		typed := v.byKind[col.Type.Kind]
		return typed != nil && column.Compare(col, row, typed, 0) == 0
	}
}

// IsInRow reports whether one of these fields of a row is the value.
func (v *Value) IsInRow(cols []*column.Vector, fields []int, row int) bool {
	return slices.ContainsFunc(fields, func(field int) bool { return v.IsAt(cols[field], row) })
}

// Select returns the selected rows in which one of these fields is the value.
func (v *Value) Select(rows column.Rows, fields []int) (matching column.Selection) {
	for _, row := range rows.Sel {
		if v.IsInRow(rows.Cols, fields, int(row)) {
			matching = append(matching, row)
		}
	}
	return matching
}

// IsJSON is IsAt for a value that is written as JSON, and whose type is not known.
func (v *Value) IsJSON(written []byte) bool {
	if text, isString := stringOf(written); isString {
		return bytes.Equal(text, v.text) || v.equalsAs(column.Timestamp, text)
	}
	var elements []json.RawMessage
	if bytes.HasPrefix(written, []byte("[")) && json.Unmarshal(written, &elements) == nil {
		return slices.ContainsFunc(elements, func(element json.RawMessage) bool { return v.IsJSON(element) })
	}
	return string(written) != "null" && (bytes.Equal(written, v.text) || v.equalsAs(column.Decimal, written))
}

func (v *Value) equalsAs(kind column.Kind, text []byte) bool {
	// A number can be read as a timestamp too, and two spellings of one number are not the same text.
	if v.byKind[kind] == nil || kind == column.Timestamp && v.byKind[column.Decimal] != nil {
		return false
	}
	other := column.NewVector(kind.Type())
	return codec.ParseValue(fieldOf(kind), text, other) == nil && v.IsAt(other, 0)
}
