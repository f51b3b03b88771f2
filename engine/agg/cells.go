package agg

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// kernel adds the selected rows of in to the accumulator columns acc, each at the row that groupOf gives.
// It cannot fail, so a built-in aggregator never costs a group its tuples.
type kernel func(acc []*column.Vector, groupOf []int32, in column.Rows)

// cellRules describes an aggregator whose accumulator is a fixed number of values.
type cellRules struct {
	// zeros is how many of the leading stored columns start at 0. The others start null.
	zeros       int
	fold, merge kernel
	// result appends one group's result, unless it fails. If it is nil, the result is the first stored column.
	result func(acc []*column.Vector, group int, out *column.Vector) error
	// whyNull, if set, makes it a failure that the first stored column is null.
	whyNull error
}

// withCells completes f as an aggregator that follows these rules.
func withCells(f function, rules cellRules) *function {
	f.resultIsStored = rules.result == nil
	f.newAccumulators = func(*expr.Context) accumulators { return newCells(f.stored, rules) }
	return &f
}

// cells keeps accumulators in their stored form: a vector for each column, a row for each group.
type cells struct {
	cols  []*column.Vector
	rules cellRules
}

func newCells(types []column.Type, rules cellRules) *cells {
	return &cells{newVectors(types), rules}
}

func newVectors(types []column.Type) []*column.Vector {
	vectors := make([]*column.Vector, len(types))
	for i, t := range types {
		vectors[i] = column.NewVector(t)
	}
	return vectors
}

func (c *cells) grow(n int) {
	for i, col := range c.cols {
		if i < c.rules.zeros {
			col.AppendZeros(n)
		} else {
			col.AppendNulls(n)
		}
	}
}

func (c *cells) reset() { (&column.Table{Cols: c.cols}).Reset() }

func (c *cells) clear(group int32) {
	empty := newCells(nil, c.rules)
	for _, col := range c.cols {
		empty.cols = append(empty.cols, column.NewVector(col.Type))
	}
	empty.grow(1)
	c.load([]int32{group}, empty.cols, column.All(1))
}

func (c *cells) keep(groups []int32) {
	for _, col := range c.cols {
		col.Keep(groups)
	}
}

func (c *cells) size() int { return (&column.Table{Cols: c.cols}).Size() }

func (c *cells) compact() {
	for _, col := range c.cols {
		col.Compact()
	}
}

func (c *cells) fold(groupOf []int32, args column.Rows, _ failFunc) {
	c.rules.fold(c.cols, groupOf, args)
	c.compact()
}

func (c *cells) merge(groupOf []int32, stored column.Rows, _ failFunc) {
	c.rules.merge(c.cols, groupOf, stored)
	c.compact()
}

func (c *cells) load(groups []int32, stored []*column.Vector, rows []int32) {
	for i, col := range c.cols {
		if !holdsNoWide(col) || !holdsNoWide(stored[i]) {
			col.SetRows(groups, stored[i], rows)
		}
	}
	c.compact()
}

func (c *cells) stored(groups []int32) ([]*column.Vector, []int32) { return c.cols, groups }

func (c *cells) results(groups []int32, out []*column.Vector, fail failFunc) {
	if c.rules.result == nil {
		out[0].AppendRows(c.cols[0], groups)
		c.failNulls(groups, fail)
		return
	}
	for _, group := range groups {
		if err := c.rules.result(c.cols, int(group), out[0]); err != nil {
			out[0].AppendNull()
			fail(group, err)
		}
	}
}

func (c *cells) failNulls(groups []int32, fail failFunc) {
	if c.rules.whyNull == nil || len(c.cols[0].Nulls) == 0 {
		return
	}
	for _, group := range groups {
		if c.cols[0].Nulls[group] {
			fail(group, c.rules.whyNull)
		}
	}
}
