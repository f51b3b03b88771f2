package spark

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/views"
)

// Spark runs a view's filters, expressions, unnests and unions, up to totals that only grow. All after those runs in tine
// on the totals' changes, and so does a view of a state or of another view: no tuple of the source goes to either.

// unionColumns returns the columns of one of a union's inputs, in the order of the union's fields.
func unionColumns(union *views.Union, input int, columns []string) ([]string, error) {
	if slices.Min(append([]int{0}, union.From[input]...)) < 0 {
		return nil, needsEachTuple("a union with rows that can be withdrawn")
	}
	return column.Pick(columns, union.From[input]), nil
}

// whyOnlyInTine explains, in the words of SQL, why the source's tuples may not reach one of a view's operators.
func whyOnlyInTine(op plan.Op) error {
	switch op.(type) {
	case *views.Result:
		return errors.New("the view keeps a row for each tuple, and Spark returns only totals; aggregate in this view, or use the local engine")
	case *views.Join:
		return needsEachTuple("a join or a subquery")
	case *views.Aggregate:
		return needsEachTuple("distinct, a set operation, a percentile, or a group by with no aggregate")
	case *views.Top:
		return needsEachTuple("limit, distinct on, or a filter on a rank")
	case *views.Window:
		return needsEachTuple("a window function")
	case *views.Clock:
		return needsEachTuple("a comparison with now()")
	default:
		return needsEachTuple("a part of the view")
	}
}

func needsEachTuple(what string) error {
	return fmt.Errorf("%s needs each tuple, and Spark returns only totals; aggregate the source first, or use the local engine", what)
}
