package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
)

// crosser emits an aggregation's results. General aggregators give an array for each field, and each group's tuples
// are then the cross product of those arrays, the first outermost.
type crosser struct {
	site *site
	out  inlet
	// general has the fields that each general aggregator fills.
	general [][]int
	cols    []*column.Vector
	// For the tuples yet to be emitted: their groups' rows, and each general aggregator's elements.
	parents []int32
	elems   [][]int32
	choice  []int32
}

func newCrosser(s *site, a *agg.Aggregation, out inlet) *crosser {
	general := a.General()
	return &crosser{
		site: s, out: out, general: general, cols: column.NewTable(a.Schema).Cols,
		elems: make([][]int32, len(general)), choice: make([]int32, len(general)),
	}
}

func (c *crosser) emit(results column.Rows) error {
	if len(c.general) == 0 {
		return c.out(results)
	}
	for _, row := range results.Sel {
		if err := c.cross(results, row, 0); err != nil {
			return err
		}
	}
	return c.flush(results)
}

func (c *crosser) cross(results column.Rows, row int32, index int) error {
	if index == len(c.general) {
		c.parents = append(c.parents, row)
		for i, elem := range c.choice {
			c.elems[i] = append(c.elems[i], elem)
		}
		if len(c.parents) < c.site.vectorSize() {
			return nil
		}
		return c.flush(results)
	}
	arrays := results.Cols[c.general[index][0]]
	if arrays.IsNull(int(row)) {
		return nil
	}
	for elem := arrays.Spans[row].Start; elem < arrays.Spans[row].End; elem++ {
		c.choice[index] = int32(elem)
		if err := c.cross(results, row, index+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *crosser) flush(results column.Rows) error {
	n := len(c.parents)
	if err := c.site.fanOut(n); err != nil {
		return err
	}
	for field, col := range c.cols {
		if index := slices.IndexFunc(c.general, func(fields []int) bool { return slices.Contains(fields, field) }); index >= 0 {
			col.View(results.Cols[field].Elems, c.elems[index])
		} else {
			col.View(results.Cols[field], c.parents)
		}
	}
	c.parents = c.parents[:0]
	for i := range c.elems {
		c.elems[i] = c.elems[i][:0]
	}
	return c.out(column.Rows{Cols: c.cols, Len: n, Sel: column.All(n)})
}
