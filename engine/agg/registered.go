package agg

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/box"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/operator"
)

// registered resolves an aggregator written in Go.
func registered(d operator.Definition) (declared, error) {
	var problems []error
	parse := func(spelling string) column.Type {
		t, ok := column.ParseType(spelling)
		if !ok {
			problems = append(problems, fmt.Errorf("is registered with the unknown type %q", spelling))
		}
		return t
	}
	var result declared
	for _, arg := range d.Args {
		result.args = append(result.args, parse(arg))
	}
	switch {
	case d.NewCombiner != nil:
		result.function = goCombiner(parse(d.Type), d.NewCombiner)
	case d.NewReducer != nil:
		result.function = goReducer(parse(d.Type), d.NewReducer)
	case len(d.Emits) == 0:
		problems = append(problems, errors.New("is registered with no field to emit"))
	default:
		var emits column.Schema
		for _, field := range d.Emits {
			emits = append(emits, column.Field{Name: field.Name, Type: parse(field.Type)})
			if emits[len(emits)-1].Type.IsArray {
				problems = append(problems, fmt.Errorf("is registered to emit an array as %q: emit a tuple for each element, or json", field.Name))
			}
		}
		result.function = goAggregator(emits, d.NewAggregator)
	}
	return result, cmp.Or(problems...)
}

func partitionOf(ctx *expr.Context) operator.Partition {
	return operator.Partition{Index: ctx.PartitionIndex, Count: ctx.PartitionCount}
}

func goCombiner(t column.Type, prepare func(operator.Partition) operator.Combiner) *function {
	return customFunction(t, true, func(ctx *expr.Context) formulas {
		combiner := prepare(partitionOf(ctx))
		return formulas{
			zero: rowByRow(t, func(operator.Tuple) (any, error) { return combiner.Zero(), nil }),
			lift: rowByRow(t, combiner.Init),
			step: rowByRow(t, func(pair operator.Tuple) (any, error) { return combiner.Combine(pair[0], pair[1]) }),
		}
	})
}

func goReducer(t column.Type, prepare func(operator.Partition) operator.Reducer) *function {
	return customFunction(t, false, func(ctx *expr.Context) formulas {
		reducer := prepare(partitionOf(ctx))
		return formulas{
			zero: rowByRow(t, func(operator.Tuple) (any, error) { return reducer.Init(), nil }),
			step: rowByRow(t, func(in operator.Tuple) (any, error) { return reducer.Reduce(in[0], in[1:]) }),
		}
	})
}

func rowByRow(t column.Type, compute func(operator.Tuple) (any, error)) formula {
	result := column.NewVector(t)
	return func(rows column.Rows) (_ *column.Vector, ok column.Selection, failures []expr.Failure) {
		result.Reset()
		for _, row := range rows.Sel {
			result.AppendNulls(int(row) - result.Len())
			value, err := compute(box.Tuple(rows.Cols, int(row)))
			if err == nil {
				err = box.Append(result, value)
			}
			if err != nil {
				failures = append(failures, expr.Failure{Row: row, Err: err})
			} else {
				ok = append(ok, row)
			}
		}
		return result, ok, failures
	}
}

func goAggregator(emits column.Schema, prepare func(operator.Partition) operator.Aggregator) *function {
	return &function{emits: emits, ordered: true, followsOrder: true, newAccumulators: func(ctx *expr.Context) accumulators {
		return &general{ctx: ctx, emits: emits, prepare: prepare}
	}}
}

// general runs a general aggregator written in Go. Its state is the operator's own, so it is never stored or merged,
// and the embedded interface, which stands for those methods, stays nil.
type general struct {
	accumulators
	ctx        *expr.Context
	emits      column.Schema
	prepare    func(operator.Partition) operator.Aggregator
	aggregator operator.Aggregator
	groups     []*generalGroup
}

type generalGroup struct {
	state   any
	emitted *column.Table
	emit    operator.Emit
	failure error
}

// run calls the operator for a group that has not failed.
func (g *general) run(group int32, fail failFunc, call func(*generalGroup) error) {
	if target := g.groups[group]; target.failure == nil {
		err := call(target)
		target.failure = cmp.Or(target.failure, err)
		if target.failure != nil {
			fail(group, target.failure)
		}
	}
}

func (g *general) grow(n int) {
	for range n {
		group := &generalGroup{emitted: column.NewTable(g.emits)}
		group.emit = box.Emitter(group.emitted, &group.failure)
		g.groups = append(g.groups, group)
	}
}

func (g *general) reset() { g.groups = nil }

func (g *general) size() int { return 0 }

func (g *general) begin(groups []int32, fail failFunc) {
	if g.aggregator == nil {
		g.aggregator = g.prepare(partitionOf(g.ctx))
	}
	for _, group := range groups {
		g.run(group, fail, func(target *generalGroup) (err error) {
			target.state, err = g.aggregator.Init(int64(g.ctx.BatchID), target.emit)
			return err
		})
	}
}

func (g *general) fold(groupOf []int32, args column.Rows, fail failFunc) {
	for _, row := range args.Sel {
		g.run(groupOf[row], fail, func(target *generalGroup) error {
			return g.aggregator.Aggregate(target.state, box.Tuple(args.Cols, int(row)), target.emit)
		})
	}
}

func (g *general) results(groups []int32, out []*column.Vector, fail failFunc) {
	for _, group := range groups {
		g.run(group, fail, func(target *generalGroup) error { return g.aggregator.Complete(target.state, target.emit) })
		if g.groups[group].failure != nil {
			g.groups[group].emitted.Reset()
		}
		for i, col := range g.groups[group].emitted.Cols {
			start := out[i].Elems.Len()
			out[i].Elems.AppendRange(col, 0, col.Len())
			out[i].AppendSpan(start, out[i].Elems.Len())
		}
	}
}
