// Package codec turns the bodies of pushes into columns, columns into JSON, and tables into stored chunks and back.
package codec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// Field is a source's field, with how to find and read it in a push.
type Field struct {
	column.Field
	Nullable bool
	// Path leads to the value inside a JSON tuple. If it is empty, the key is the field's name.
	Path []PathStep
	// Header names the request's header that has the value, as ParseHeaderName returns it. Input that no request has brought,
	// such as a file, has the value under the field's name.
	Header string
	Format TimeFormat
	// Zone is that of times that carry none. Nil is UTC.
	Zone *time.Location
	// Default has one row, which stands in for a missing value, or is nil.
	Default *column.Vector
	// Unread means that the field is not looked for in the input, so every tuple gets Default. A load sets it for a value
	// that a partition folder's name gives.
	Unread bool
	// unavailable is why the header of the request being read gives no value. It makes each tuple invalid.
	unavailable error
}

// Schema returns the fields' names and types.
func Schema(fields []Field) column.Schema {
	schema := make(column.Schema, len(fields))
	for i, field := range fields {
		schema[i] = field.Field
	}
	return schema
}

func (f *Field) required() bool { return !f.Nullable && f.Default == nil }

// fullPath leads to the field's value, also if it has no Path.
func (f *Field) fullPath() []PathStep {
	if len(f.Path) == 0 {
		return []PathStep{{Key: f.Name}}
	}
	return f.Path
}

func (f *Field) takesNumber() bool {
	return f.Type.IsNumber() || f.Type.Is(column.Timestamp) && f.Format.isCount()
}

// takesJSON reports whether a value is JSON even where others are plain text.
func (f *Field) takesJSON() bool { return f.Type.IsArray || f.Type.Kind == column.JSON }

var errMissing = errors.New("is required, but is missing or null")

// appendMissing appends what stands in for a value that is absent or null.
func (f *Field) appendMissing(dst *column.Vector) error {
	switch {
	case f.unavailable != nil:
		return f.unavailable
	case f.Default != nil:
		dst.Append(f.Default, 0)
	case f.Nullable:
		dst.AppendNull()
	default:
		return errMissing
	}
	return nil
}

// PathStep is an object's key or, if Key is empty, an array's index from 0.
type PathStep struct {
	Key   string
	Index int
}

var pathStep = regexp.MustCompile(`^(?:\.([^.\[\]]+)|\[([0-9]{1,9})\]|\["([^"]+)"\])`)

// ParsePath reads a path such as meta.times[0]. A key that has a dot or a bracket is written ["a.b"].
func ParsePath(text string) ([]PathStep, error) {
	rest := strings.TrimPrefix(text, "$.")
	if !strings.HasPrefix(rest, `["`) {
		rest = "." + rest
	}
	var path []PathStep
	for rest != "" {
		match := pathStep.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf(`%s is not a path: write a key, then any of .key, [0] and ["key.with.dots"]`, quote(text))
		}
		index, _ := strconv.Atoi(match[2]) // 0 for a key
		path = append(path, PathStep{Key: match[1] + match[3], Index: index})
		rest = rest[len(match[0]):]
	}
	return path, nil
}
