package agg

import (
	"errors"
	"fmt"
	"math"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Ranked is at least one value, in order.
type Ranked struct {
	Values *column.Vector
	Count  int
	// RowOf returns the row of Values that has the value of a rank, counted from 0. It may append that row first.
	RowOf func(rank int) int
}

// percentileRule appends the value at a fraction of the way through the values.
type percentileRule func(sorted Ranked, fraction float64, out *column.Vector)

// Percentile appends the result of a percentile_cont or a percentile_disc.
type Percentile func(sorted Ranked, out *column.Vector)

// NewPercentile returns the Percentile of a call that has been checked. The values of percentile_cont must be floats.
func NewPercentile(syntax expr.AggregateCall) (Percentile, error) {
	fractions, err := compileFractions(syntax.Args[0], nil)
	if syntax.Name == "percentile_cont" {
		return percentileRule(appendContinuous).at(fractions), err
	}
	return percentileRule(appendDiscrete).at(fractions), err
}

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
	percentile := rule.at(fractions)
	finish := func(kept []*column.Vector, rows []int32, out *column.Vector) error {
		percentile(Ranked{kept[0], len(rows), func(rank int) int { return int(rows[rank]) }}, out)
		return nil
	}
	return sorting{kept: []column.Type{value}, order: order, newFinisher: stateless(finish)}.complete(f), nil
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

// at returns the rule for what compileFractions gives. A null fraction gives null.
func (rule percentileRule) at(fractions *column.Vector) Percentile {
	return func(sorted Ranked, out *column.Vector) {
		if !fractions.Type.IsArray || fractions.IsNull(0) {
			rule.appendEach(sorted, fractions, out)
			return
		}
		start := out.Elems.Len()
		rule.appendEach(sorted, fractions.Elems, out.Elems)
		out.AppendSpan(start, out.Elems.Len())
	}
}

func (rule percentileRule) appendEach(sorted Ranked, fractions, out *column.Vector) {
	for i := range fractions.Len() {
		if fractions.IsNull(i) {
			out.AppendNull()
		} else {
			rule(sorted, fractions.Floats[i], out)
		}
	}
}

// appendDiscrete picks the first value whose rank reaches the fraction.
func appendDiscrete(sorted Ranked, fraction float64, out *column.Vector) {
	rank := max(int(math.Ceil(fraction*float64(sorted.Count))), 1)
	out.Append(sorted.Values, sorted.RowOf(rank-1))
}

// appendContinuous interpolates between the two nearest values.
// The conversions forbid fused multiply-adds, so that every processor gives the same result.
func appendContinuous(sorted Ranked, fraction float64, out *column.Vector) {
	whole, share := math.Modf(float64(fraction * float64(sorted.Count-1)))
	valueOf := func(rank int) float64 {
		row := sorted.RowOf(rank)
		return sorted.Values.Floats[row]
	}
	before := valueOf(int(whole))
	if share == 0 {
		out.AppendFloat(before)
		return
	}
	after := valueOf(int(whole) + 1)
	if distance := after - before; !math.IsInf(distance, 0) {
		out.AppendFloat(before + float64(share*distance))
		return
	}
	// The two are too far apart for a float to hold their distance, but what lies between them is in range.
	out.AppendFloat(float64((1-share)*before) + float64(share*after))
}
