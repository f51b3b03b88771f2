package expr

import (
	"errors"

	"github.com/tine-stream/tine/engine/column"
)

var arrayFunctions = []*overload{
	define("[]", tSharedArray, tInt).gives(tShared, element).total(),
	define("cardinality", tSharedArray).gives(tInt, perRow(cardinality)).total(),
	define("array_length", tSharedArray, tInt).gives(tInt, perRow(arrayLength)).total(),
	define("array_position", tSharedArray, tShared).gives(tInt, perRow(arrayPosition)).onNulls().total(),
	define("array_position", tSharedArray, tShared, tInt).gives(tInt, perRow(arrayPosition)).onNulls(),
	define("array_append", tSharedArray, tShared).gives(tSharedArray, collecting(gather)).onNulls(),
	define("array_cat", tSharedArray, tSharedArray).gives(tSharedArray, collecting(gather)).onNulls(),
	define("||", tSharedArray, tSharedArray).gives(tSharedArray, collecting(gather)).onNulls(),
	define("||", tSharedArray, tShared).gives(tSharedArray, collecting(gather)).onNulls(),
	define("||", tShared, tSharedArray).gives(tSharedArray, collecting(gather)).onNulls(),
}

// arrayConstructor is array[...].
var arrayConstructor = define("array", tShared).variadic().gives(tSharedArray, collecting(gather)).onNulls()

var errNullStart = errors.New("array_position needs a start that is not null")

// gather makes one array of its arguments: the scalars, and the elements of the arrays. It is null if all are null arrays.
func gather(elems *column.Vector, c *call, row int) error {
	count, size, isNull := 0, 0, len(c.args) > 0
	for _, arg := range c.args {
		size += valueBytes(arg, row)
		switch {
		case !arg.Type.IsArray:
			count, isNull = count+1, false
		case !arg.IsNull(row):
			count, isNull = count+arg.Spans[row].Len(), false
		}
	}
	switch {
	case count > MaxElements:
		return errTooManyElements
	case size > MaxValueBytes:
		return errTooLong
	case isNull:
		c.out.SetNull(row)
	}
	for i, arg := range c.args {
		if !arg.Type.IsArray {
			elems.Append(arg, row)
		} else if !arg.IsNull(row) {
			elems.AppendRange(c.elements(i, row))
		}
	}
	return nil
}

func element(c *call) {
	elems := c.args[0].Elems
	inPlace := elems.Type.Layout() == column.InData
	if inPlace {
		c.out.Borrow(elems)
	}
	for _, row := range c.sel {
		span, position := c.args[0].Spans[row], c.int(1, int(row))
		switch at := int(span.Start) + int(position) - 1; {
		case position < 1 || position > int64(span.Len()) || elems.IsNull(at):
			c.out.SetNull(int(row))
		case inPlace:
			c.out.Spans[row] = elems.Spans[at]
		default:
			c.out.Set(int(row), elems, at)
		}
	}
}

func cardinality(c *call, row int) error {
	c.out.Ints[row] = int64(c.args[0].Spans[row].Len())
	return nil
}

// arrayLength is null for a dimension that the array does not have, and an empty array has none.
func arrayLength(c *call, row int) error {
	if c.int(1, row) != 1 || c.args[0].Spans[row].Len() == 0 {
		c.out.SetNull(row)
		return nil
	}
	return cardinality(c, row)
}

func arrayPosition(c *call, row int) error {
	if c.isNull(0, row) {
		c.out.SetNull(row)
		return nil
	}
	elems, start, end := c.elements(0, row)
	first := int64(1)
	if c.hasThird(row) {
		first = c.int(2, row)
	}
	for at := start; at < end; at++ {
		// As in PostgreSQL, a null start fails only a search that could have found something.
		isMatch := column.Compare(elems, at, c.args[1], row) == 0
		if len(c.args) == 3 && c.isNull(2, row) && (isMatch || !c.isNull(1, row)) {
			return errNullStart
		}
		if position := int64(at - start + 1); isMatch && position >= first {
			c.out.Ints[row] = position
			return nil
		}
	}
	c.out.SetNull(row)
	return nil
}
