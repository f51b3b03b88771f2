package agg

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// formula is one of a user's aggregator's parts, in the topology or in Go. It answers as expr.Evaluator.Eval does.
type formula func(column.Rows) (*column.Vector, column.Selection, []expr.Failure)

// formulas are a combiner's zero, lift and step (a, b), or a reducer's zero, step (acc, args...) and any complete.
type formulas struct{ zero, lift, step, complete formula }

// customFunction returns a user's combiner or reducer with accumulators of this type.
// A combiner also stores whether it has seen a tuple, so that its zero is never combined.
func customFunction(accumulator column.Type, combiner bool, prepare func(*expr.Context) formulas) *function {
	f := &function{result: accumulator, stored: []column.Type{accumulator}, resultIsStored: true, seeded: true, ordered: !combiner, followsOrder: !combiner}
	if combiner {
		f.stored = append(f.stored, column.Bool.Type())
	}
	f.newAccumulators = func(ctx *expr.Context) accumulators {
		return &custom{cells: newCells(f.stored, cellRules{}), prepare: func() formulas { return prepare(ctx) }}
	}
	return f
}

// custom folds with the user's formulas. To stay vectorised it works in rounds: each group's first row,
// then each group's second, and so on.
type custom struct {
	*cells
	formulas
	// prepare runs at the first begin: a state's accumulators only store, and never run the user's code.
	prepare func() formulas

	depth  []int32 // by group: how many rounds it is in so far; 0 between calls
	rounds [][]int32
	groups []int32
	inputs []*column.Vector
	later  column.Selection
}

func (c *custom) begin(groups []int32, fail failFunc) {
	if c.zero == nil {
		c.formulas = c.prepare()
	}
	c.depth = append(c.depth[:groups[0]], make([]int32, len(groups))...)
	c.apply(c.zero, groups, nil, fail)
}

// apply sets each group's accumulator to the formula's result for the row at the same position.
func (c *custom) apply(f formula, groups []int32, inputs []*column.Vector, fail failFunc) {
	result, ok, failures := f(column.Rows{Cols: inputs, Len: len(groups), Sel: column.All(len(groups))})
	for _, row := range ok {
		c.cols[0].Set(int(groups[row]), result, int(row))
	}
	for _, failure := range failures {
		fail(groups[failure.Row], failure.Err)
	}
	c.compact()
}

func (c *custom) fold(groupOf []int32, args column.Rows, fail failFunc) {
	if c.lift == nil {
		c.stepInRounds(groupOf, args, fail)
		return
	}
	lifted, ok, failures := c.lift(args)
	// A group's first failure is the one reported, so the rows before each failure are combined before it.
	for _, failure := range failures {
		before := 0
		for before < len(ok) && ok[before] < failure.Row {
			before++
		}
		c.combine(groupOf, lifted, ok[:before], nil, fail)
		fail(groupOf[failure.Row], failure.Err)
		ok = ok[before:]
	}
	c.combine(groupOf, lifted, ok, nil, fail)
}

func (c *custom) merge(groupOf []int32, stored column.Rows, fail failFunc) {
	c.combine(groupOf, stored.Cols[0], stored.Sel, stored.Cols[1], fail)
}

// combine adds a combiner's results to their groups, but for those where present is given and null.
func (c *custom) combine(groupOf []int32, results *column.Vector, sel column.Selection, present *column.Vector, fail failFunc) {
	started := c.cols[1]
	c.later = c.later[:0]
	for _, row := range sel {
		switch group := int(groupOf[row]); {
		case present != nil && present.IsNull(int(row)):
		case started.IsNull(group):
			c.cols[0].Set(group, results, int(row))
			started.Ints[group], started.Nulls[group] = 1, false
		default:
			c.later = append(c.later, row)
		}
	}
	c.stepInRounds(groupOf, column.Rows{Cols: []*column.Vector{results}, Sel: c.later}, fail)
}

func (c *custom) stepInRounds(groupOf []int32, args column.Rows, fail failFunc) {
	if c.inputs == nil {
		c.inputs = append(c.inputs, column.NewVector(c.cols[0].Type))
		for _, arg := range args.Cols {
			c.inputs = append(c.inputs, column.NewVector(arg.Type))
		}
	}
	for _, rows := range c.splitIntoRounds(groupOf, args.Sel) {
		c.groups = c.groups[:0]
		for _, row := range rows {
			c.groups = append(c.groups, groupOf[row])
		}
		c.inputs[0].View(c.cols[0], c.groups)
		for i, arg := range args.Cols {
			c.inputs[i+1].View(arg, rows)
		}
		c.apply(c.step, c.groups, c.inputs, fail)
	}
}

func (c *custom) splitIntoRounds(groupOf []int32, sel column.Selection) [][]int32 {
	used := 0
	for _, row := range sel {
		round := int(c.depth[groupOf[row]])
		c.depth[groupOf[row]]++
		if round == used {
			if used == len(c.rounds) {
				c.rounds = append(c.rounds, nil)
			}
			c.rounds[round] = c.rounds[round][:0]
			used++
		}
		c.rounds[round] = append(c.rounds[round], row)
	}
	for _, row := range sel {
		c.depth[groupOf[row]] = 0
	}
	return c.rounds[:used]
}

func (c *custom) results(groups []int32, out []*column.Vector, fail failFunc) {
	if c.complete == nil {
		c.cells.results(groups, out, fail)
		return
	}
	acc := column.NewVector(c.cols[0].Type)
	acc.View(c.cols[0], groups)
	result, ok, failures := c.complete(column.Rows{Cols: []*column.Vector{acc}, Len: len(groups), Sel: column.All(len(groups))})
	out[0].AppendNulls(len(groups))
	out[0].SetRows(ok, result, ok)
	for _, failure := range failures {
		fail(groups[failure.Row], failure.Err)
	}
}
