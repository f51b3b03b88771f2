package expr

import "errors"

// "and" and "or" are nodes, since they decide which rows reach their operands.
var logicOperators = []*overload{
	define("not", tBool).gives(tBool, not).total(),
	define("is null", tAny).gives(tBool, isNull).onNulls().total(),
	define("is unknown", tBool).gives(tBool, isNull).onNulls().total(),
	define("is true", tBool).gives(tBool, is(true)).onNulls().total(),
	define("is false", tBool).gives(tBool, is(false)).onNulls().total(),
	define(isOneRow, tInt).gives(tBool, perRow(checkOneRow)),
}

func not(c *call) {
	operands, results := c.args[0].Ints, c.out.Ints
	for _, row := range c.sel {
		results[row] = operands[row] ^ 1
	}
}

func isNull(c *call) {
	for _, row := range c.sel {
		c.out.SetBool(int(row), c.isNull(0, int(row)))
	}
}

func is(value bool) kernel {
	return perRow(func(c *call, row int) error {
		c.out.SetBool(row, !c.isNull(0, row) && c.args[0].Bool(row) == value)
		return nil
	})
}

// isOneRow is an operator that no text can spell. See OnlyRow.
const isOneRow = "is one row"

var errSeveralRows = errors.New("a subquery that is used as a value has more than one row")

func checkOneRow(c *call, row int) error {
	if c.int(0, row) > 1 {
		return errSeveralRows
	}
	c.out.SetBool(row, true)
	return nil
}
