// Package agg holds the aggregators: the built-in ones, those written in a topology, and those written in Go.
package agg

import (
	"fmt"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// function is an aggregator, resolved for its arguments' types.
type function struct {
	// result is the type of the value, unless emits is set.
	result column.Type
	// emits has the fields of a general aggregator's tuples. Its results are an array for each.
	emits column.Schema
	// stored are the columns that hold an accumulator in Postgres, and between partitions.
	stored []column.Type
	// appended is how many of the last stored columns came with wideFormat.
	appended int
	// resultIsStored says that the first stored column is the result, so a state keeps it once.
	resultIsStored bool
	// resultCanFail says that computing the result can fail, other than by a total that has overflowed.
	resultCanFail bool
	// skipNull is the argument, counted from 1, whose nulls leave a tuple out; 0 for none.
	skipNull int
	// ordered marks a reducer: its accumulators cannot be merged.
	ordered bool
	// followsOrder says that the result depends on the order of tuples by more than ties.
	followsOrder bool
	// keeps says how an erasure finds a value in the accumulator.
	keeps keeping
	// isList says that the accumulator is the result, and only grows at its end.
	isList bool
	// placed says that the function takes one more argument, the tuple's position in the stream. With it, a function
	// such as first gives the same result in whatever order its accumulators are merged.
	placed bool
	// byPlace, if set, is the placed form of a function that depends on order.
	byPlace *function
	// inBatch, if set, is the function that a batch runs instead. This one then only holds a state's stored rows.
	inBatch *function
	// seeded says that a batch starts from a copy of the stored accumulator, and replaces it at its end. A failure then
	// leaves the state untouched, and floats are added in order. Otherwise a batch starts from an empty accumulator, which
	// is merged into the stored one; that merge must never fail.
	seeded bool

	newAccumulators func(ctx *expr.Context) accumulators
}

// accumulators holds one aggregate call's running results for groups numbered from 0.
// Slices of groups and rows that are passed together pair up by position.
type accumulators interface {
	// grow adds n groups that have seen no tuple.
	grow(n int)
	// reset drops every group.
	reset()
	// clear empties one group.
	clear(group int32)
	size() int
	// fold adds the selected rows of args, in order, each to the group that groupOf has at that row.
	fold(groupOf []int32, args column.Rows, fail failFunc)
	// merge adds stored accumulators of later tuples. groupOf is indexed by row, as in fold.
	merge(groupOf []int32, stored column.Rows, fail failFunc)
	// load sets groups from rows of stored columns. Unless the function is seeded, the groups are empty.
	load(groups []int32, stored []*column.Vector, rows []int32)
	// stored returns the groups' accumulators as rows of stored columns, valid until the next call.
	stored(groups []int32) (cols []*column.Vector, rows []int32)
	// results appends each group's result to out. One that fails is null.
	results(groups []int32, out []*column.Vector, fail failFunc)
}

// beginner is implemented by accumulators whose empty value comes from the user's code, which may run only inside a batch.
type beginner interface {
	begin(groups []int32, fail failFunc)
}

type failFunc func(group int32, err error)

// builtin resolves a built-in aggregator for arguments of these types.
type builtin struct {
	arity   int
	resolve func(args []column.Type) (*function, error)
}

var builtins = map[string]builtin{
	"count":     {1, count},
	"sum":       {1, sum},
	"avg":       {1, avg},
	"min":       {1, extreme(-1)},
	"max":       {1, extreme(1)},
	"bool_and":  {1, boolExtreme(-1)},
	"bool_or":   {1, boolExtreme(1)},
	"min_by":    {2, extremeBy(-1)},
	"max_by":    {2, extremeBy(1)},
	"first":     {1, first},
	"last":      {1, last},
	"array_agg": {1, arrayAgg},

	"variance":    {1, spreads["variance"].resolve},
	"var_samp":    {1, spreads["var_samp"].resolve},
	"var_pop":     {1, spreads["var_pop"].resolve},
	"stddev":      {1, spreads["stddev"].resolve},
	"stddev_samp": {1, spreads["stddev_samp"].resolve},
	"stddev_pop":  {1, spreads["stddev_pop"].resolve},

	// These need more than their arguments' types: see listings and percentiles.
	"string_agg":      {arity: 2},
	"percentile_cont": {arity: 1},
	"percentile_disc": {arity: 1},

	"approx_count_distinct": {1, approxCountDistinct},
}

// replaceable has the built-in aggregators whose names a topology may use for its own, which it then calls in their place.
// Stored topologies may have these names, so every further built-in one belongs here.
var replaceable = []string{"var_samp", "var_pop", "stddev_samp", "stddev_pop", "string_agg", "percentile_cont", "percentile_disc"}

// tuned has the built-in aggregators that take a value and a constant.
var tuned = map[string]func(value column.Type, setting float64) (*function, error){
	"approx_percentile": approxPercentile,
	"approx_top_k":      approxTopK,
}

func needs(what string, got column.Type) error {
	return fmt.Errorf("needs %s, not %s", what, got)
}
