package expr

import (
	"fmt"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// scalarCasts has every cast between scalars.
var scalarCasts = []*overload{
	cast(tInt, tFloat, ofOne(infallible(func(n int64) float64 { return float64(n) }))).total(),
	cast(tInt, tDecimal, ofOne(infallible(func(n int64) column.Dec { return column.NewDec(n, 0) }))).total(),
	cast(tInt, tBool, ofOne(infallible(func(n int64) int64 { return boolInt(n != 0) }))).total(),
	cast(tBool, tInt, ofOne(same[int64])).total(),
	cast(tFloat, tInt, ofOne(floatToInt)),
	cast(tFloat, tDecimal, ofOne(floatToDecimal)),
	cast(tDecimal, tInt, ofOne(decimalToInt)),
	cast(tDecimal, tFloat, ofOne(decimalToFloat)),

	cast(tDate, tTimestamp, ofOne(same[int64])).total(),
	cast(tTimestamp, tDate, ofOne(infallible(column.DateOf))).total(),

	cast(tText, tInt, ofText(parseInt)),
	cast(tText, tFloat, ofText(parseFloat)),
	cast(tText, tDecimal, ofText(parseDecimal)),
	cast(tText, tBool, ofText(parseBool)),
	cast(tText, tTimestamp, ofText(parseTimestamp)),
	cast(tText, tDate, ofText(codec.ParseDate)),
	cast(tText, tInterval, ofText(parseStoredInterval)),
	cast(tText, tJSON, writing(textToJSON)),

	cast(tJSON, tInt, ofText(jsonToInt)),
	cast(tJSON, tFloat, ofText(fromJSON("number", parseFloat))),
	cast(tJSON, tDecimal, ofText(fromJSON("number", parseDecimal))),
	cast(tJSON, tBool, ofText(fromJSON("boolean", parseBool))),

	cast(tJSON, tText, slicing(func(text []byte, _ *call, _ int) ([]byte, error) { return text, nil })).total(),
	cast(tBool, tText, writing(boolToText)).total(),
	cast(tInt, tText, writing(printFirst)).total(),
	cast(tFloat, tText, writing(printFirst)).total(),
	cast(tDecimal, tText, writing(printFirst)).total(),
	cast(tTimestamp, tText, writing(printFirst)).total(),
	cast(tDate, tText, writing(printFirst)).total(),
	cast(tInterval, tText, writing(printFirst)).total(),
}

func cast(from, to column.Type, k kernel) *overload { return define("cast", from).gives(to, k) }

// castExpr converts e to another type. It returns nil if there is no such cast.
func castExpr(e *Expr, to column.Type) *Expr {
	if e.typ == tText && to.IsArray && to != tTexts {
		return castExpr(castExpr(e, tTexts), to)
	}
	if o := findCast(e.typ, to); o != nil {
		return apply(o, to, e)
	}
	return nil
}

func findCast(from, to column.Type) *overload {
	switch {
	case from.IsArray && to == tText:
		return cast(from, to, writing(printFirst))
	case from == tText && to == tTexts:
		return cast(from, to, collecting(parseArray))
	case from.IsArray && to.IsArray:
		if element := findCast(from.Kind.Type(), to.Kind.Type()); element != nil {
			return eachElement(element)
		}
	}
	at := slices.IndexFunc(scalarCasts, func(o *overload) bool { return o.params[0] == from && o.result == to })
	if at < 0 {
		return nil
	}
	return scalarCasts[at]
}

// eachElement makes the cast between arrays from that between their elements.
func eachElement(element *overload) *overload {
	from, to := element.params[0], element.result
	o := cast(from.Kind.Array(), to.Kind.Array(), collecting(func(elems *column.Vector, c *call, row int) error {
		converter, ok := c.state.(*elementConverter)
		if !ok {
			converter = &elementConverter{evaluator: apply(element, to, Column(0, from)).NewEvaluator()}
			c.state = converter
		}
		source, start, end := c.elements(0, row)
		return converter.convert(elems, source, start, end)
	}))
	o.isTotal = element.isTotal && to.Layout() != column.InData
	return o
}

type elementConverter struct {
	evaluator *Evaluator
	part      column.Vector
	cols      [1]*column.Vector
}

// convert appends the converted elements [start, end) of source to dst.
func (e *elementConverter) convert(dst, source *column.Vector, start, end int) error {
	const atOnce = 32
	limit := len(dst.Data) + MaxValueBytes
	for ; start < end; start += atOnce {
		count := min(atOnce, end-start)
		e.part, e.cols[0] = source.Slice(start, start+count), &e.part
		result, _, failures := e.evaluator.Eval(nil, column.Rows{Cols: e.cols[:], Len: count, Sel: column.All(count)})
		if len(failures) > 0 {
			return failures[0].Err
		}
		dst.AppendRange(result, 0, count)
		if len(dst.Data) > limit {
			return errTooLong
		}
	}
	return nil
}

// fitDecimals is the cast from a decimal, or an array of them, to one with a precision and a scale.
func fitDecimals(target typeName) *overload {
	o := cast(tDecimal, tDecimal, ofOne(func(d column.Dec) (column.Dec, error) { return fitDecimal(d, target) }))
	if target.IsArray {
		o = eachElement(o)
	}
	o.target = target
	return o
}

func floatToInt(f float64) (int64, error) {
	if whole := math.RoundToEven(f); -1<<63 <= whole && whole < 1<<63 {
		return int64(whole), nil
	}
	return 0, errIntRange
}

func decimalToFloat(d column.Dec) (float64, error) { return checkFloat(d.Float64(), d.Sign() == 0) }

func boolToText(dst []byte, c *call, row int) ([]byte, error) {
	return appendJSONValue(dst, c.args[0], row), nil
}

func printFirst(dst []byte, c *call, row int) ([]byte, error) { return c.print(dst, 0, row), nil }

func textToJSON(dst []byte, c *call, row int) ([]byte, error) {
	dst, err := codec.AppendJSONB(dst, c.text(0, row))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON: %w", quote(c.text(0, row)), err)
	}
	return dst, nil
}

// fromJSON parses a JSON value's text if it is of the wanted kind.
func fromJSON[T any](want string, parse func([]byte) (T, error)) func([]byte) (T, error) {
	return func(value []byte) (result T, err error) {
		if kind := jsonKind(value); kind != want {
			return result, fmt.Errorf("cannot cast a JSON %s to a %s", kind, want)
		}
		return parse(value)
	}
}

var jsonToInt = fromJSON("number", func(text []byte) (int64, error) {
	d, err := column.ParseDec(text)
	if err != nil {
		return 0, errIntRange
	}
	return decimalToInt(d)
})
