package agg

import (
	"errors"
	"fmt"
	"math"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// percentileRule appends the value at a fraction of the way through these rows, which are sorted.
type percentileRule func(values *column.Vector, rows []int32, fraction float64, out *column.Vector)

// resolvePercentile resolves percentile_cont or percentile_disc. The call's one argument is what it orders by.
func (c *call) resolvePercentile(syntax expr.AggregateCall, input column.Schema, order []sortTerm) (*function, error) {
	fractions, err := compileFractions(syntax.Args[0], input)
	if err != nil {
		return nil, err
	}
	rule := percentileRule(appendDiscrete)
	if c.name == "percentile_cont" {
		if !c.args[0].Type().IsNumber() {
			return nil, needs("a number to order by", c.args[0].Type())
		}
		c.args[0], rule = expr.Widen(c.args[0], column.Float.Type()), appendContinuous
	}
	value := c.args[0].Type()
	f := function{result: value, skipNull: 1}
	if fractions.Type.IsArray {
		f.result = value.Array()
	}
	return sorting{kept: []column.Type{value}, order: order, newFinisher: stateless(rule.at(fractions))}.complete(f), nil
}

// compileFractions returns a vector whose one row is a float or an array of them.
func compileFractions(syntax *expr.Syntax, input column.Schema) (*column.Vector, error) {
	compiled, err := expr.CompileAs(syntax, input, column.Float.Type())
	if err != nil {
		compiled, err = expr.CompileAs(syntax, input, column.Float.Array())
	}
	if err != nil || compiled.Outermost().Form != expr.FormConstant {
		return nil, errors.New("needs a constant fraction such as 0.5, or an array of them")
	}
	fractions := compiled.Outermost().Value
	each := fractions
	if fractions.Type.IsArray {
		each = fractions.Elems
	}
	for i, fraction := range each.Floats {
		if !each.IsNull(i) && (fraction < 0 || fraction > 1) {
			return nil, fmt.Errorf("needs a fraction from 0 to 1, not %v", fraction)
		}
	}
	return fractions, nil
}

// at returns the finisher for what compileFractions gives. A null fraction gives null.
func (rule percentileRule) at(fractions *column.Vector) finisher {
	return func(kept []*column.Vector, rows []int32, out *column.Vector) error {
		if !fractions.Type.IsArray || fractions.IsNull(0) {
			rule.appendEach(kept[0], rows, fractions, out)
			return nil
		}
		start := out.Elems.Len()
		rule.appendEach(kept[0], rows, fractions.Elems, out.Elems)
		out.AppendSpan(start, out.Elems.Len())
		return nil
	}
}

func (rule percentileRule) appendEach(values *column.Vector, rows []int32, fractions, out *column.Vector) {
	for i := range fractions.Len() {
		if fractions.IsNull(i) {
			out.AppendNull()
		} else {
			rule(values, rows, fractions.Floats[i], out)
		}
	}
}

// appendDiscrete picks the first value whose rank reaches the fraction.
func appendDiscrete(values *column.Vector, rows []int32, fraction float64, out *column.Vector) {
	rank := max(int(math.Ceil(fraction*float64(len(rows)))), 1)
	out.Append(values, int(rows[rank-1]))
}

// appendContinuous interpolates between the two nearest values.
// The conversions forbid fused multiply-adds, so that every processor gives the same result.
func appendContinuous(values *column.Vector, rows []int32, fraction float64, out *column.Vector) {
	whole, share := math.Modf(float64(fraction * float64(len(rows)-1)))
	before := values.Floats[rows[int(whole)]]
	if share == 0 {
		out.AppendFloat(before)
		return
	}
	after := values.Floats[rows[int(whole)+1]]
	if distance := after - before; !math.IsInf(distance, 0) {
		out.AppendFloat(before + float64(share*distance))
		return
	}
	// The two are too far apart for a float to hold their distance, but what lies between them is in range.
	out.AppendFloat(float64((1-share)*before) + float64(share*after))
}
