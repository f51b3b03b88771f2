package steps

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// crossProduct emits an aggregation's results. General aggregators give an array for each field, and each group's tuples
// are then the cross product of those arrays, the first outermost.
type crossProduct struct {
	step *exec.Context
	out  exec.Receiver
	// general has the fields that each general aggregator fills.
	general [][]int
	// key has the fields by which a dead letter names a group.
	key  column.Schema
	cols []*column.Vector
	// For the tuples yet to be emitted: their groups' rows, and each general aggregator's elements.
	parents []int32
	elems   [][]int32
	choice  []int32
}

func newCrossProduct(s *exec.Context, a *agg.Aggregation, out exec.Receiver) *crossProduct {
	general := a.General()
	return &crossProduct{
		step: s, out: out, general: general, key: a.Schema[:len(a.Key)], cols: column.NewTable(a.Schema).Cols,
		elems: make([][]int32, len(general)), choice: make([]int32, len(general)),
	}
}

func (c *crossProduct) emit(results column.Rows) error {
	if len(c.general) == 0 {
		return c.out(results)
	}
	for _, row := range results.Sel {
		var err error
		if c.step.ExceedsFanOut(c.count(results, row)) {
			err = c.step.RejectRow(exec.CodeAggregate, c.key, results.Cols[:len(c.key)], expr.Failure{Row: row, Err: c.step.FanOutError()})
		} else {
			err = c.cross(results, row, 0)
		}
		if err != nil {
			return err
		}
	}
	return c.flush(results)
}

// count returns how many tuples a group makes, or the largest uint64 if they are more.
func (c *crossProduct) count(results column.Rows, row int32) uint64 {
	tuples := uint64(1)
	for _, fields := range c.general {
		arrays := results.Cols[fields[0]]
		if arrays.IsNull(int(row)) {
			return 0
		}
		overflow, product := bits.Mul64(tuples, uint64(arrays.Spans[row].End-arrays.Spans[row].Start))
		tuples = product
		if overflow > 0 {
			tuples = math.MaxUint64
		}
	}
	return tuples
}

func (c *crossProduct) cross(results column.Rows, row int32, index int) error {
	if index == len(c.general) {
		c.parents = append(c.parents, row)
		for i, elem := range c.choice {
			c.elems[i] = append(c.elems[i], elem)
		}
		if len(c.parents) < c.step.VectorSize() {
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

func (c *crossProduct) flush(results column.Rows) error {
	n := len(c.parents)
	if err := c.step.CountFanOut(n); err != nil {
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
