package spark

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/views"
	"github.com/tine-stream/tine/jobs/load"
)

// failuresPerStep is how many of the tuples that failed in a step are kept as dead letters.
const failuresPerStep = 10

// yieldFailing tells each view how many rows it lacks. The dead letters cannot, since they are only a sample.
func (r *run) yieldFailing() error {
	for _, place := range slices.Sorted(maps.Keys(r.failed)) {
		if step := r.flow.failurePoints[place].step; step.View != nil {
			if err := r.yield(engine.PartialGroups{Step: step, Failing: r.failed[place].count}); err != nil {
				return err
			}
		}
	}
	return nil
}

// sampleFailures reads again, for each step that failed, part of one file in which it did.
// The step then runs here on a few of those tuples, which gives the engine's own messages.
func (r *run) sampleFailures(ctx context.Context) error {
	for _, place := range slices.Sorted(maps.Keys(r.failed)) {
		point := r.flow.failurePoints[place]
		schema := point.step.Inputs[0].From.Schema
		table := column.NewTable(schema)
		// One Parquet file may lack columns that the others have.
		if r.format != load.Parquet {
			if err := r.session.DefineView(ctx, "files", exactly("text", []load.File{{Path: r.failed[place].file}})); err != nil {
				return err
			}
		}
		sql := fmt.Sprintf("%sSELECT %s FROM ended WHERE end_place = %d LIMIT %d",
			r.with(r.layout), strings.Join(append(slices.Clone(point.input), "end_place"), ", "), place, failuresPerStep)
		if err := r.session.Query(ctx, sql, func(batch arrow.Record) error { return appendRows(table, batch) }); err != nil {
			return err
		}
		for _, failure := range failures(point.step.Op, table.Rows()) {
			r.DeadLetters = append(r.DeadLetters, engine.DeadLetter{
				Step: point.step.Path, Code: engine.CodeExpression, Error: strings.ToValidUTF8(failure.Err.Error(), "\ufffd"),
				Tuple: codec.AppendTuple(nil, schema, table.Cols, int(failure.Row)), Syntax: codec.Unrepeatable,
			})
		}
	}
	return nil
}

func appendRows(table *column.Table, batch arrow.Record) error {
	for row := range int(batch.NumRows()) {
		for i, dst := range table.Cols {
			if err := appendValue(dst, batch.Column(i), row); err != nil {
				return err
			}
		}
		table.Len++
	}
	return nil
}

// failures returns the first failure of each row in a step.
func failures(op plan.Op, rows column.Rows) (all []expr.Failure) {
	ctx := &expr.Context{PartitionCount: 1}
	var expressions []*expr.Expr
	switch op := op.(type) {
	case *steps.Filter:
		expressions = []*expr.Expr{op.Condition}
	case *steps.Map:
		expressions = op.Computed
	case *steps.Explode:
		expressions = []*expr.Expr{op.Array}
	case *views.Filter:
		expressions = []*expr.Expr{op.Condition}
	case *views.Extend:
		expressions = op.Computed
	case *views.Unnest:
		expressions = []*expr.Expr{op.Array}
	case *steps.Aggregate:
		_, all = op.Aggregation.NewArguments(ctx).Evaluate(rows)
	}
	for _, e := range expressions {
		var failed []expr.Failure
		_, rows.Sel, failed = e.NewEvaluator().Eval(ctx, rows)
		all = append(all, failed...)
	}
	return all
}
