package expr

import (
	"errors"
	"strconv"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

var jsonBuildFunctions = []*overload{
	define("to_jsonb", tAny).gives(tJSON, writing(toJSON)),
	define("jsonb_build_object", tAny).variadic().gives(tJSON, writing(buildObject)).onNulls(),
	define("||", tJSON, tJSON).gives(tJSON, writing(concatJSON)),
}

var errObjectKey = errors.New("a key of jsonb_build_object cannot be null, an array or json")

func toJSON(dst []byte, c *call, row int) ([]byte, error) { return c.printJSON(dst, 0, row), nil }

func (c *call) printJSON(dst []byte, arg, row int) []byte {
	if c.typeOf(arg) == tInterval && !c.isNull(arg, row) {
		return append(c.print(append(dst, '"'), arg, row), '"')
	}
	return appendJSONValue(dst, c.args[arg], row)
}

// appendJSONValue appends what to_jsonb makes of a value. It stops early once it has written more than a value can hold.
func appendJSONValue(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type {
	case tText:
		return codec.AppendString(dst, v.Text(row))
	case tBool:
		return strconv.AppendBool(dst, v.Bool(row))
	case tFloat:
		var buffer [32]byte
		dst, _ = codec.AppendJSONB(dst, appendFloat(buffer[:0], v.Floats[row])) // Any finite float is valid JSON.
		return dst
	case tTimestamp:
		return utc(v.Ints[row]).AppendFormat(dst, `"2006-01-02T15:04:05.999999+00:00"`)
	case tDate:
		return codec.AppendValue(dst, v, row)
	case tInt, tDecimal, tJSON:
		return appendValue(dst, v, row)
	}
	span, limit := v.Spans[row], len(dst)+MaxValueBytes
	dst = append(dst, '[')
	for at := span.Start; at < span.End && len(dst) <= limit; at++ {
		if at > span.Start {
			dst = append(dst, ", "...)
		}
		dst = appendJSONValue(dst, v.Elems, int(at))
	}
	return append(dst, ']')
}

func buildObject(dst []byte, c *call, row int) ([]byte, error) {
	c.scratch = append(c.scratch[:0], '{')
	for key := 0; key < len(c.args); key += 2 {
		if t := c.typeOf(key); c.isNull(key, row) || t.IsArray || t == tJSON {
			return nil, errObjectKey
		}
		if key > 0 {
			c.scratch = append(c.scratch, ',')
		}
		c.scratch = c.printJSON(append(c.printKey(c.scratch, key, row), ':'), key+1, row)
		if len(c.scratch) > MaxValueBytes {
			return nil, errTooLong
		}
	}
	c.scratch = append(c.scratch, '}')
	return codec.AppendJSONB(dst, c.scratch)
}

// printKey appends a scalar as a JSON string.
func (c *call) printKey(dst []byte, arg, row int) []byte {
	switch t := c.typeOf(arg); {
	case t == tBool:
		return append(c.printJSON(append(dst, '"'), arg, row), '"')
	case t.IsNumber():
		return append(c.print(append(dst, '"'), arg, row), '"')
	default:
		return c.printJSON(dst, arg, row)
	}
}

// concatJSON merges two objects, in which the second's keys win. Anything else is joined into one array.
func concatJSON(dst []byte, c *call, row int) ([]byte, error) {
	a, b, brackets := c.text(0, row), c.text(1, row), "[]"
	if a[0] == '{' && b[0] == '{' {
		brackets = "{}"
	}
	if a[0] == brackets[0] {
		a = contents(a)
	}
	if b[0] == brackets[0] {
		b = contents(b)
	}
	joined := append(append(c.scratch[:0], brackets[0]), a...)
	if len(a) > 0 && len(b) > 0 {
		joined = append(joined, ',')
	}
	c.scratch = append(append(joined, b...), brackets[1])
	return codec.AppendJSONB(dst, c.scratch)
}
