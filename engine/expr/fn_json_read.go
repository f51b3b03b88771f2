package expr

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/tine-stream/tine/engine/codec"
)

var jsonReadFunctions = []*overload{
	define("->", tJSON, tText).gives(tJSON, asJSON(byKey)).total(),
	define("->", tJSON, tInt).gives(tJSON, asJSON(byPosition)).total(),
	define("#>", tJSON, tTexts).gives(tJSON, asJSON(byPath)).total(),
	define("->>", tJSON, tText).gives(tText, asText(byKey)).total(),
	define("->>", tJSON, tInt).gives(tText, asText(byPosition)).total(),
	define("#>>", tJSON, tTexts).gives(tText, asText(byPath)).total(),
	define("jsonb_typeof", tJSON).gives(tText, rewriting(appendJSONKind)).total(),
	define("jsonb_array_length", tJSON).gives(tInt, ofText(jsonArrayLength)),
}

// finder returns the part of a JSON value that the second argument names, or nil.
type finder func(value []byte, c *call, row int) []byte

func asJSON(find finder) kernel {
	return slicing(func(value []byte, c *call, row int) ([]byte, error) {
		part := find(value, c, row)
		if part == nil {
			c.out.SetNull(row)
		}
		return part, nil
	})
}

func asText(find finder) kernel {
	return writing(func(dst []byte, c *call, row int) ([]byte, error) {
		switch part := find(c.text(0, row), c, row); {
		case part == nil || part[0] == 'n':
			c.out.SetNull(row)
			return dst, nil
		case part[0] == '"':
			return appendUnquoted(dst, part), nil
		default:
			return append(dst, part...), nil
		}
	})
}

func byKey(value []byte, c *call, row int) []byte { return c.member(value, c.text(1, row)) }

func (c *call) member(value, key []byte) []byte {
	if value[0] != '{' {
		return nil
	}
	c.scratch = codec.AppendString(c.scratch[:0], key)
	return jsonMember(value, c.scratch)
}

func byPosition(value []byte, c *call, row int) []byte {
	switch position := c.int(1, row); {
	case value[0] == '[':
		return jsonElement(value, position)
	case value[0] != '{' && (position == 0 || position == -1):
		return value // PostgreSQL stores a scalar as an array of one, and lets that show.
	default:
		return nil
	}
}

func byPath(value []byte, c *call, row int) []byte {
	for steps, at, end := c.elements(1, row); at < end && value != nil; at++ {
		if steps.IsNull(at) {
			return nil
		}
		if value[0] != '[' {
			value = c.member(value, steps.Text(at))
			continue
		}
		position, err := strconv.ParseInt(string(bytes.TrimLeft(steps.Text(at), blanks)), 10, 64)
		if err != nil {
			return nil
		}
		value = jsonElement(value, position)
	}
	return value
}

func appendJSONKind(dst, value []byte) []byte { return append(dst, jsonKind(value)...) }

func checkJSONArray(value []byte) error {
	if value[0] != '[' {
		return fmt.Errorf("expected a JSON array but found a JSON %s", jsonKind(value))
	}
	return nil
}

func jsonArrayLength(value []byte) (int64, error) {
	if err := checkJSONArray(value); err != nil {
		return 0, err
	}
	return jsonLength(value), nil
}
