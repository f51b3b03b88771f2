package expr

var concatFunctions = []*overload{
	define("||", tText, tText).gives(tText, writing(concat)),
	define("||", tText, tAsText).gives(tText, writing(concat)),
	define("||", tAsText, tText).gives(tText, writing(concat)),
	define("concat", tAny, tAny).variadic().gives(tText, writing(concat)).onNulls(),
	define("concat_ws", tText, tAny, tAny).variadic().gives(tText, writing(concatWithSeparator)).onNulls(),
	define("array_to_string", tSharedArray, tText).gives(tText, writing(arrayToString)).growing(),
	define("array_to_string", tSharedArray, tText, tText).gives(tText, writing(arrayToString)).onNulls().growing(),
}

func concat(dst []byte, c *call, row int) ([]byte, error) { return c.join(dst, 0, nil, row), nil }

func concatWithSeparator(dst []byte, c *call, row int) ([]byte, error) {
	if c.isNull(0, row) {
		c.out.SetNull(row)
		return dst, nil
	}
	return c.join(dst, 1, c.text(0, row), row), nil
}

// join prints the arguments from first on that are not null. It stops early once it has written too much.
func (c *call) join(dst []byte, first int, separator []byte, row int) []byte {
	var pending []byte
	for arg, limit := first, len(dst)+MaxValueBytes; arg < len(c.args) && len(dst) <= limit; arg++ {
		switch v := c.args[arg]; {
		case v.IsNull(row):
			continue
		case v.Type == tText:
			dst = append(append(dst, pending...), v.Text(row)...)
		default:
			dst = c.print(append(dst, pending...), arg, row)
		}
		pending = separator
	}
	return dst
}

func arrayToString(dst []byte, c *call, row int) ([]byte, error) {
	if c.isNull(0, row) || c.isNull(1, row) {
		c.out.SetNull(row)
		return dst, nil
	}
	var pending []byte
	elems, start, end := c.elements(0, row)
	for at, limit := start, len(dst)+MaxValueBytes; at < end && len(dst) <= limit; at++ {
		switch {
		case !elems.IsNull(at):
			dst = appendValue(append(dst, pending...), elems, at)
		case c.hasThird(row):
			dst = append(append(dst, pending...), c.text(2, row)...)
		default:
			continue
		}
		pending = c.text(1, row)
	}
	return dst, nil
}
