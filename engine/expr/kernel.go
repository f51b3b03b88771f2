package expr

import "github.com/tine-stream/tine/engine/column"

// kernel sets the rows c.sel of c.out from the same rows of c.args, or fails them.
type kernel func(c *call)

// call is the node that runs an overload, and all that its kernel sees.
type call struct {
	*frame
	expr *Expr
	args []*column.Vector
	out  *column.Vector
	sel  column.Selection
	// scratch and state are the kernel's, to keep from one vector to the next.
	scratch []byte
	state   any

	nodes  []node
	buffer column.Selection
	// parsed has, for each argument, what has been made of its recent values.
	parsed []parseCache
}

func newCall(e *Expr, args []node) *call {
	return &call{expr: e, nodes: args, args: make([]*column.Vector, len(args)), out: newVector(e.typ)}
}

func (c *call) eval(f *frame, sel column.Selection) *column.Vector {
	c.out.Prepare(f.len)
	for i, arg := range c.nodes {
		c.args[i] = arg.eval(f, sel)
		sel = f.survivors(sel, &c.buffer)
	}
	if !c.expr.overload.takesNulls {
		for _, arg := range c.args {
			sel = c.passNulls(arg, sel)
		}
	}
	c.frame, c.sel = f, sel
	if len(sel) > 0 {
		c.expr.overload.kernel(c)
		f.endNode(sel)
	}
	clear(c.args) // or an idle partition would keep a large input alive
	return c.out
}

// passNulls makes the result null where the argument is, and returns the other rows.
func (c *call) passNulls(arg *column.Vector, sel column.Selection) column.Selection {
	if len(arg.Nulls) == 0 {
		return sel
	}
	c.buffer = c.buffer[:0]
	for _, row := range sel {
		if arg.Nulls[row] {
			c.out.SetNull(int(row))
		} else {
			c.buffer = append(c.buffer, row)
		}
	}
	return c.buffer
}

func (c *call) text(arg, row int) []byte        { return c.args[arg].Text(row) }
func (c *call) int(arg, row int) int64          { return c.args[arg].Ints[row] }
func (c *call) float(arg, row int) float64      { return c.args[arg].Floats[row] }
func (c *call) decimal(arg, row int) column.Dec { return c.args[arg].Decimals[row] }
func (c *call) isNull(arg, row int) bool        { return c.args[arg].IsNull(row) }
func (c *call) isConstant(arg int) bool         { return c.expr.args[arg].isConstant() }
func (c *call) typeOf(arg int) column.Type      { return c.expr.args[arg].typ }

// hasThird reports whether an optional third argument is given, and is not null.
func (c *call) hasThird(row int) bool { return len(c.args) > 2 && !c.isNull(2, row) }

// elements returns the vector that holds an array argument's elements, and the range of those of one row.
func (c *call) elements(arg, row int) (elems *column.Vector, start, end int) {
	span := c.args[arg].Spans[row]
	return c.args[arg].Elems, int(span.Start), int(span.End)
}

// perRow makes a kernel of a function that sets one row of c.out, and adds no bytes or elements to it.
func perRow(compute func(c *call, row int) error) kernel {
	return func(c *call) {
		for _, row := range c.sel {
			if err := compute(c, int(row)); err != nil {
				c.fail(row, err)
			}
		}
	}
}

// values returns the slice of v that holds values of type T.
func values[T int64 | float64 | column.Dec](v *column.Vector) []T {
	var all []T
	switch all := any(&all).(type) {
	case *[]int64:
		*all = v.Ints
	case *[]float64:
		*all = v.Floats
	case *[]column.Dec:
		*all = v.Decimals
	}
	return all
}

// ofOne makes a kernel of a function on values of fixed size.
func ofOne[A, R int64 | float64 | column.Dec](compute func(A) (R, error)) kernel {
	return func(c *call) {
		as, results := values[A](c.args[0]), values[R](c.out)
		for _, row := range c.sel {
			var err error
			results[row], err = compute(as[row])
			if err != nil {
				c.fail(row, err)
			}
		}
	}
}

// infallible adapts a function that cannot fail.
func infallible[A, R any](compute func(A) R) func(A) (R, error) {
	return func(a A) (R, error) { return compute(a), nil }
}

// ofTwo is ofOne for two arguments.
func ofTwo[A, B, R int64 | float64 | column.Dec](compute func(A, B) (R, error)) kernel {
	return func(c *call) {
		as, bs, results := values[A](c.args[0]), values[B](c.args[1]), values[R](c.out)
		for _, row := range c.sel {
			var err error
			results[row], err = compute(as[row], bs[row])
			if err != nil {
				c.fail(row, err)
			}
		}
	}
}

// ofText is ofOne for a text or JSON argument.
func ofText[R int64 | float64 | column.Dec](compute func([]byte) (R, error)) kernel {
	return func(c *call) {
		results := values[R](c.out)
		for _, row := range c.sel {
			var err error
			results[row], err = compute(c.text(0, int(row)))
			if err != nil {
				c.fail(row, err)
			}
		}
	}
}

// writing makes a kernel of a function that appends one row's text or JSON to dst. Unless the overload is total,
// a result past MaxValueBytes fails; a function that could write many times that much must give up by itself.
func writing(write func(dst []byte, c *call, row int) ([]byte, error)) kernel {
	return func(c *call) {
		out, isLimited := c.out, !c.expr.overload.isTotal
		for _, row := range c.sel {
			start := len(out.Data)
			data, err := write(out.Data, c, int(row))
			if err == nil && isLimited && len(data)-start > MaxValueBytes {
				err = errTooLong
			}
			if err != nil {
				c.fail(row, err)
				continue
			}
			out.Data, out.Spans[row] = data, column.Span{Start: uint32(start), End: uint32(len(data))}
			if c.overfills(len(data)) {
				return
			}
		}
	}
}

// slicing makes a kernel of a function that finds its result inside its first argument, which is not copied.
// The function gives a part of the slice that it gets, with the capacity left as it is.
func slicing(slice func(text []byte, c *call, row int) ([]byte, error)) kernel {
	return func(c *call) {
		source := c.args[0]
		c.out.Borrow(source)
		for _, row := range c.sel {
			part, err := slice(source.Text(int(row)), c, int(row))
			if err != nil {
				c.fail(row, err)
			}
			c.out.Spans[row] = spanOf(part, source.Spans[row])
		}
	}
}

// spanOf locates a part of the text that has this span. Vector.Text ends a slice's capacity where its span ends,
// so the capacity that is left tells where the part starts.
func spanOf(part []byte, whole column.Span) column.Span {
	start := whole.End - uint32(cap(part))
	return column.Span{Start: start, End: start + uint32(len(part))}
}

// collecting makes a kernel of a function that appends one row's elements to elems.
func collecting(collect func(elems *column.Vector, c *call, row int) error) kernel {
	return func(c *call) {
		elems, borrowed := c.out.Elems, heapBytes(c.out)
		for _, row := range c.sel {
			start := elems.Len()
			if err := collect(elems, c, int(row)); err != nil {
				c.fail(row, err)
				elems.Truncate(start)
			}
			c.out.Spans[row] = column.Span{Start: uint32(start), End: uint32(elems.Len())}
			if c.overfills(heapBytes(c.out) - borrowed) {
				return
			}
		}
	}
}

// splitting is collecting for elements that are parts of the first argument. The function adds them with addPart.
func splitting(split func(text []byte, c *call, row int) error) kernel {
	collect := collecting(func(_ *column.Vector, c *call, row int) error {
		if c.isNull(0, row) {
			c.out.SetNull(row)
			return nil
		}
		return split(c.text(0, row), c, row)
	})
	return func(c *call) {
		c.out.Elems.Borrow(c.args[0])
		collect(c)
	}
}

func (c *call) addPart(part []byte, row int) {
	span := spanOf(part, c.args[0].Spans[row])
	c.out.Elems.AppendSpan(int(span.Start), int(span.End))
}
