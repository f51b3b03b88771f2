package postgres

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store/upstream"
)

// oidPadded is that of character(n), whose trailing spaces mean nothing.
const oidPadded = 1042

// kindsByOID has the nearest type for each of Postgres's own that has one.
var kindsByOID = map[uint32]column.Kind{
	16: column.Bool,
	20: column.Int, 21: column.Int, 23: column.Int, 26: column.Int, // bigint, smallint, integer, oid
	700: column.Float, 701: column.Float,
	1700: column.Decimal,
	18:   column.Text, 19: column.Text, 25: column.Text, oidPadded: column.Text, 1043: column.Text, 2950: column.Text, // "char", name, text, varchar, uuid
	114: column.JSON, 3802: column.JSON,
	1082: column.Date,
	1114: column.Timestamp, 1184: column.Timestamp,
}

// typeOf returns the nearest type. If there is none, it returns text, as which any value can be read.
func typeOf(c *upstream.Column) (t column.Type, isMapped bool) {
	kind, isMapped := kindsByOID[c.Base]
	if c.Labels != nil {
		kind, isMapped = column.Text, true
	}
	if !isMapped || c.Depth > 1 {
		return column.Text.Type(), false
	}
	return column.Type{Kind: kind, IsArray: c.Depth == 1}, true
}

// maxValueBytes keeps a chunk well within what its vectors can address.
const maxValueBytes = 64 << 20

var (
	errNull       = errors.New(`it is null, and the field is not "or null"`)
	errDimensions = errors.New("it is an array that has several dimensions, or does not start at 1")
)

// valueReader reads a column's values, as Postgres prints them, into its field.
type valueReader struct {
	field codec.Field
	// scalar is the field with the type of its elements, if it is an array.
	scalar   codec.Field
	isPadded bool
	element  []byte
}

func newValueReader(field codec.Field, c *upstream.Column) valueReader {
	r := valueReader{field: field, scalar: field, isPadded: c.Base == oidPadded}
	r.scalar.Type.IsArray = false
	return r
}

// append appends a value, which is nil for a null. If the field cannot hold it, it appends nothing and says why.
func (r *valueReader) append(dst *column.Vector, text []byte) error {
	switch {
	case len(text) > maxValueBytes:
		return fmt.Errorf("it is larger than %d MiB", maxValueBytes>>20)
	case text != nil && r.field.Type.IsArray:
		return r.appendArray(dst, text)
	case text != nil:
		return r.appendScalar(dst, text)
	case r.field.Default != nil:
		dst.Append(r.field.Default, 0)
	case r.field.Nullable:
		dst.AppendNull()
	default:
		return errNull
	}
	return nil
}

func (r *valueReader) appendScalar(dst *column.Vector, text []byte) error {
	switch {
	case r.scalar.Type.Kind == column.JSON:
		// In a push, JSON's null is a missing value. Here it is a value like any other.
		data, err := codec.AppendJSONB(dst.Data, text)
		if err == nil {
			dst.AppendSpan(len(dst.Data), len(data))
			dst.Data = data
		}
		return err
	case r.isPadded:
		text = bytes.TrimRight(text, " ")
	}
	err := codec.ParseValue(r.scalar, text, dst)
	if err != nil && r.scalar.Type.Kind != column.Text {
		const shown = 60
		return fmt.Errorf("the type %s cannot hold %.*s", r.scalar.Type, shown, text)
	}
	return err
}

// appendArray reads text such as {a,"b \"c\"",NULL}.
func (r *valueReader) appendArray(dst *column.Vector, text []byte) error {
	if len(text) < len("{}") || text[0] != '{' || text[1] == '{' {
		return errDimensions
	}
	start := dst.Elems.Len()
	for rest := text[1 : len(text)-1]; len(rest) > 0; {
		isQuoted := rest[0] == '"'
		rest = r.cutElement(rest)
		if !isQuoted && string(r.element) == "NULL" {
			dst.Elems.AppendNull()
		} else if err := r.appendScalar(dst.Elems, r.element); err != nil {
			dst.Elems.Truncate(start)
			return err
		}
	}
	dst.AppendSpan(start, dst.Elems.Len())
	return nil
}

// cutElement sets element to the first of a list, and returns those after it.
func (r *valueReader) cutElement(list []byte) (rest []byte) {
	r.element = r.element[:0]
	for i, inQuotes := 0, false; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			inQuotes = !inQuotes
		case c == ',' && !inQuotes:
			return list[i+1:]
		case c == '\\' && i+1 < len(list):
			i++
			fallthrough
		default:
			r.element = append(r.element, list[i])
		}
	}
	return nil
}
