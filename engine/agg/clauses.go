package agg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

var (
	// percentiles are the aggregators that are written with "within group".
	percentiles = []string{"percentile_cont", "percentile_disc"}
	// statistics are those that, with distinct, keep the numbers and go through them for a result.
	statistics = []string{"sum", "avg", "variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"}
	// extremes are those to which distinct makes no difference.
	extremes = []string{"min", "max", "bool_and", "bool_or"}
)

// checkClauses refuses a distinct, an order by or a within group that the aggregator does not take.
func checkClauses(syntax expr.AggregateCall, isDeclared bool) error {
	among := func(names ...string) bool { return !isDeclared && slices.Contains(names, syntax.Name) }
	isPercentile, isListing := among(percentiles...), !isDeclared && listings[syntax.Name] != nil
	switch {
	case syntax.Distinct && !isListing && !among("count") && !among(statistics...) && !among(extremes...):
		return errors.New("does not take distinct")
	case isPercentile && (!syntax.WithinGroup || len(syntax.Order) != 1):
		return fmt.Errorf("is written %s(0.5) within group (order by x), with one value to order by", syntax.Name)
	case !isPercentile && syntax.WithinGroup:
		return errors.New("does not take within group; percentile_cont and percentile_disc do")
	case !isPercentile && !isListing && syntax.Order != nil:
		return errors.New("does not take order by; array_agg and string_agg do")
	default:
		return nil
	}
}

// addOrder compiles the call's order by. It appends to the call's arguments each term that is not one of args.
func (c *call) addOrder(syntax expr.AggregateCall, args []*expr.Syntax, input column.Schema) ([]sortTerm, error) {
	var order []sortTerm
	for _, key := range syntax.Order {
		value, err := expr.Compile(key.Value, input)
		if err != nil {
			return nil, fmt.Errorf("in the order by of %s: %w", c.name, err)
		}
		if t := value.Type(); t.IsArray || !t.HasOrder() {
			return nil, fmt.Errorf("%s cannot order by a value of type %s", c.name, t)
		}
		position := c.findArgument(args, key.Value, value)
		if position < 0 {
			if syntax.Distinct {
				return nil, fmt.Errorf("%s with distinct can order only by its arguments, not by %s", c.name, key.Value)
			}
			position, c.args = len(c.args), append(c.args, value)
		}
		order = append(order, sortTerm{position, key.Descending, key.NullsFirst})
	}
	return order, nil
}

// findArgument returns the position of the argument that is spelled as this expression is, or is the same field; or -1.
func (c *call) findArgument(args []*expr.Syntax, syntax *expr.Syntax, compiled *expr.Expr) int {
	field, isField := compiled.AsColumn()
	for i, arg := range args {
		if other, ok := c.args[i].AsColumn(); arg.String() == syntax.String() || isField && ok && field == other {
			return i
		}
	}
	return -1
}
