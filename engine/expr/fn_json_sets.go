package expr

import (
	"fmt"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// jsonSetFunctions give as an array what PostgreSQL gives as rows. A row of two columns is an object, as to_jsonb makes it.
var jsonSetFunctions = []*overload{
	define("jsonb_array_elements", tJSON).gives(column.JSON.Array(), splitting(jsonArrayElements)),
	define("jsonb_array_elements_text", tJSON).gives(tTexts, collecting(jsonArrayTexts)),
	define("jsonb_object_keys", tJSON).gives(tTexts, perMember(appendMemberKey)),
	define("jsonb_each", tJSON).gives(column.JSON.Array(), perMember(appendPair)),
	define("jsonb_each_text", tJSON).gives(column.JSON.Array(), perMember(appendTextPair)),
}

func jsonArrayElements(value []byte, c *call, row int) error {
	if err := checkJSONArray(value); err != nil {
		return err
	}
	for element := range jsonElements(value) {
		c.addPart(element, row)
	}
	return nil
}

func jsonArrayTexts(elems *column.Vector, c *call, row int) error {
	if err := checkJSONArray(c.text(0, row)); err != nil {
		return err
	}
	for element := range jsonElements(c.text(0, row)) {
		switch element[0] {
		case 'n':
			elems.AppendNull()
		case '"':
			c.scratch = appendUnquoted(c.scratch[:0], element)
			elems.AppendText(c.scratch)
		default:
			elems.AppendText(element)
		}
	}
	return nil
}

// perMember makes a kernel of a function that writes one element for a member of an object. The key is a JSON string.
func perMember(write func(dst, key, value []byte) []byte) kernel {
	return collecting(func(elems *column.Vector, c *call, row int) error {
		object, size := c.text(0, row), 0
		if object[0] != '{' {
			return fmt.Errorf("expected a JSON object but found a JSON %s", jsonKind(object))
		}
		for key, value := range jsonMembers(object) {
			c.scratch = write(c.scratch[:0], key, value)
			size += len(c.scratch)
			if size > MaxValueBytes {
				return errTooLong
			}
			elems.AppendText(c.scratch)
		}
		return nil
	})
}

func appendMemberKey(dst, key, _ []byte) []byte { return appendUnquoted(dst, key) }

func appendPair(dst, key, value []byte) []byte {
	return append(append(openPair(dst, key), value...), '}')
}

func appendTextPair(dst, key, value []byte) []byte {
	if value[0] == '"' || value[0] == 'n' {
		return appendPair(dst, key, value)
	}
	return append(codec.AppendString(openPair(dst, key), value), '}')
}

func openPair(dst, key []byte) []byte {
	return append(append(append(dst, `{"key": `...), key...), `, "value": `...)
}
