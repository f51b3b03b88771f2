package expr

import (
	"bytes"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

var containmentOperators = []*overload{
	define("?", tJSON, tText).gives(tBool, perRow(hasKey)).total(),
	define("?|", tJSON, tTexts).gives(tBool, hasKeys(true)).total(),
	define("?&", tJSON, tTexts).gives(tBool, hasKeys(false)).total(),
	define("@>", tJSON, tJSON).gives(tBool, jsonContainment(0, 1)).total(),
	define("<@", tJSON, tJSON).gives(tBool, jsonContainment(1, 0)).total(),
	define("@>", tSharedArray, tSharedArray).gives(tBool, arrayContainment(0, 1)).total(),
	define("<@", tSharedArray, tSharedArray).gives(tBool, arrayContainment(1, 0)).total(),
}

func hasKey(c *call, row int) error {
	c.out.SetBool(row, c.exists(c.text(0, row), c.text(1, row)))
	return nil
}

// hasKeys looks for an array's keys, but for the nulls, until one gives the decisive answer: true for any, false for all.
func hasKeys(decisive bool) kernel {
	return perRow(func(c *call, row int) error {
		c.out.SetBool(row, !decisive)
		for keys, at, end := c.elements(1, row); at < end; at++ {
			if !keys.IsNull(at) && c.exists(c.text(0, row), keys.Text(at)) == decisive {
				c.out.SetBool(row, decisive)
				break
			}
		}
		return nil
	})
}

// exists reports whether the text is a key of an object, an element of an array, or the whole of a string.
func (c *call) exists(value, text []byte) bool {
	if value[0] == '{' {
		return c.member(value, text) != nil
	}
	c.scratch = codec.AppendString(c.scratch[:0], text)
	return documentContains(value, c.scratch)
}

// jsonContainment makes a kernel that tells whether the argument at one position contains that at the other.
func jsonContainment(whole, part int) kernel {
	return perRow(func(c *call, row int) error {
		c.out.SetBool(row, documentContains(c.text(whole, row), c.text(part, row)))
		return nil
	})
}

// documentContains is jsonContains with the exception that holds only at the top: an array contains its own scalars.
func documentContains(whole, part []byte) bool {
	if whole[0] == '[' && part[0] != '[' && part[0] != '{' {
		return someElementContains(whole, part)
	}
	return jsonContains(whole, part)
}

func jsonContains(whole, part []byte) bool {
	switch part[0] {
	case '{':
		return whole[0] == '{' && objectContains(whole, part)
	case '[':
		return whole[0] == '[' && everyElementIsContained(whole, part)
	default:
		return bytes.Equal(withoutScale(whole), withoutScale(part))
	}
}

// objectContains walks each object once, since both have their keys in the same order.
func objectContains(whole, part []byte) bool {
	rest := contents(whole)
	for key, wanted := range jsonMembers(part) {
		var name, value []byte
		for !bytes.Equal(name, key) {
			if len(rest) == 0 {
				return false
			}
			name, value, rest = cutMember(rest)
		}
		if !jsonContains(value, wanted) {
			return false
		}
	}
	return true
}

func everyElementIsContained(whole, part []byte) bool {
	for wanted := range jsonElements(part) {
		if !someElementContains(whole, wanted) {
			return false
		}
	}
	return true
}

func someElementContains(array, part []byte) bool {
	for element := range jsonElements(array) {
		if jsonContains(element, part) {
			return true
		}
	}
	return false
}

// withoutScale drops the zeros that end a number's fraction, which are the only way that equal scalars differ.
func withoutScale(value []byte) []byte {
	if value[len(value)-1] != '0' || bytes.IndexByte(value, '.') < 0 {
		return value
	}
	return bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
}

// arrayContainment makes a kernel that tells whether the array at one position has every element of that at the other.
// No array has a null in this sense.
func arrayContainment(whole, part int) kernel {
	return perRow(func(c *call, row int) error {
		present, ok := c.state.(*column.KeySet)
		if !ok {
			present = &column.KeySet{}
			c.state = present
		}
		if !ok || !c.isConstant(whole) {
			present.Reset()
			for elems, at, end := c.elements(whole, row); at < end; at++ {
				if !elems.IsNull(at) {
					present.Add(c.memberKey(elems, at))
				}
			}
		}
		found := true
		for elems, at, end := c.elements(part, row); at < end && found; at++ {
			if elems.IsNull(at) {
				found = false
			} else {
				_, found = present.Find(c.memberKey(elems, at))
			}
		}
		c.out.SetBool(row, found)
		return nil
	})
}
