package topology

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/codec"
)

type kind int

const (
	nullKind kind = iota
	boolKind
	numberKind
	textKind
	listKind
	mapKind
)

// Value is a part of a document whose aliases are expanded. The form that reads it also normalizes it in place, for
// Topology.Definition, so each use of an alias has its own copy.
type Value struct {
	kind kind
	// text is a scalar as written, and literal is its JSON unless it is of textKind.
	text, literal string
	items         []*Value
	entries       []entry

	style        yaml.Style
	line, column int
	// comment is what follows a scalar on its line.
	comment string
	// reported says that YAML has mangled the value, and that this has been reported already.
	reported bool
}

type entry struct{ key, value *Value }

func textValue(text string) *Value { return &Value{kind: textKind, text: text} }

func (v *Value) at(path string) Position { return Position{path, v.line, v.column} }

func (v *Value) isScalar() bool { return v.kind < listKind }

// isBlank reports whether nothing is written where the value belongs.
func (v *Value) isBlank() bool { return v.kind == nullKind && v.text == "" }

// Get returns a map's value for a key, or nil.
func (v *Value) Get(key string) *Value {
	for _, e := range v.entries {
		if e.key.text == key {
			return e.value
		}
	}
	return nil
}

// String describes the value in a message.
func (v *Value) String() string {
	switch {
	case v.kind == mapKind:
		return "a map"
	case v.kind == listKind:
		return "a list"
	case v.kind == textKind:
		return strconv.Quote(v.text)
	case v.isBlank():
		return "nothing"
	default:
		return v.text
	}
}

func (v *Value) appendJSON(dst []byte) []byte {
	switch v.kind {
	case textKind:
		return codec.AppendString(dst, []byte(v.text))
	case listKind:
		dst = append(dst, '[')
		for i, item := range v.items {
			dst = item.appendJSON(appendComma(dst, i))
		}
		return append(dst, ']')
	case mapKind:
		dst = append(dst, '{')
		for i, e := range v.entries {
			dst = codec.AppendString(appendComma(dst, i), []byte(e.key.text))
			dst = e.value.appendJSON(append(dst, ':'))
		}
		return append(dst, '}')
	default:
		return append(dst, v.literal...)
	}
}

func appendComma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

var (
	decimalNumber = regexp.MustCompile(`^(?:\+|(-))?(\d*)(\.\d*)?([eE][-+]?\d+)?$`)
	basedNumber   = regexp.MustCompile(`^0(?:o[0-7]+|x[0-9a-fA-F]+)$`)
)

// resolveScalar gives the kind and the JSON of an unquoted scalar, by YAML 1.2's core schema. Numbers keep every digit.
func resolveScalar(text string) (kind, string) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nullKind, "null"
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return boolKind, strings.ToLower(text)
	}
	if parts := decimalNumber.FindStringSubmatch(text); parts != nil {
		sign, whole, fraction, exponent := parts[1], parts[2], strings.TrimSuffix(parts[3], "."), parts[4]
		if whole != "" || fraction != "" {
			whole = strings.TrimLeft(whole, "0")
			if whole == "" {
				whole = "0"
			}
			return numberKind, sign + whole + fraction + exponent
		}
	}
	if n, err := strconv.ParseUint(text, 0, 64); err == nil && basedNumber.MatchString(text) {
		return numberKind, fmt.Sprint(n)
	}
	return textKind, ""
}
