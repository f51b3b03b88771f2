package agg

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Part is what one value of a stored aggregation owns. No two values share any of it.
type Part struct {
	// Columns are positions in the state: the value's own column if it is shown, then those of its accumulators.
	Columns []int
	// Sets has the numbers of its sets that are kept beside the state.
	Sets []int
	// ReadsKey says that the value depends on the group's fields, and not on its accumulators alone.
	ReadsKey bool
	// IntDivisions counts the divisions of ints outside the value's aggregate calls. They drop fractions that decimals would keep.
	IntDivisions int
}

// Parts returns the part of each value, in order.
func (a *Aggregation) Parts() []Part {
	parts := make([]Part, len(a.values))
	for i, v := range a.values {
		part := &parts[i]
		if a.Use.Shown {
			part.Columns = []int{v.at}
		}
		for _, index := range v.calls {
			part.Columns = append(part.Columns, a.storedAt[index]...)
			if set := slices.Index(a.beside, index); set >= 0 {
				part.Sets = append(part.Sets, set)
			}
		}
		part.Columns = slices.Compact(part.Columns) // A value may be its own first accumulator.
		part.ReadsKey = v.around != nil && slices.ContainsFunc(v.around.Columns(), func(position int) bool { return position < a.inputWidth })
		if v.around != nil {
			part.IntDivisions = countIntDivisions(v.around)
		}
	}
	return parts
}

func countIntDivisions(e *expr.Expr) (count int) {
	part := e.Outermost()
	if part.Name == "/" && e.Type().Is(column.Int) {
		count++
	}
	for _, arg := range part.Args {
		count += countIntDivisions(arg)
	}
	return count
}

// OfNoTuples returns the columns of a state that shows its values, for n groups that have these keys and have seen
// no tuple. A value that fails is null.
func (a *Aggregation) OfNoTuples(keys []*column.Vector, n int) []*column.Vector {
	ctx, all := &expr.Context{BatchID: 1, PartitionCount: 1}, column.All(n)
	batch, rows := a.NewGroups(ctx), a.NewStateGroups()
	batch.Begin(n)
	rows.Grow(n)
	rows.Absorb(all, batch, all)
	values, _ := a.NewResults(ctx).Compute(rows, all, keys)
	cols := slices.Concat(keys, values, column.NewTable(a.Hidden).Cols)
	rows.AppendHidden(all, cols)
	return cols
}

// Call is an aggregate call, as it is written.
type Call struct {
	Name string
	Args []*expr.Expr
	// Filter may be nil.
	Filter *expr.Expr
	// Plain says that it is built in, and has no distinct.
	Plain bool
	// Appended is how many of its last columns in Partials are null for ordinary totals.
	Appended int
}

// Calls returns the calls, in the order of their columns in Partials.
func (a *Aggregation) Calls() []Call {
	calls := make([]Call, len(a.calls))
	for i, c := range a.calls {
		calls[i] = Call{c.name, c.args, c.filter, !c.isDeclared && !c.distinct, c.appended}
	}
	return calls
}
