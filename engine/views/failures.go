package views

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// failures takes the rows on which an operator's expressions fail. It nets them until the batch ends, since a join can
// make a row and withdraw it again within one batch, and such a row deserves no dead letter.
type failures struct {
	c  *exec.Context
	in input

	rows    column.KeySet
	weights []int64
	causes  []error
	row     []byte
}

// add is exec.Context.Reject for changes.
func (f *failures) add(rows column.Rows, failed []expr.Failure) error {
	if !f.in.IsWeighted || len(failed) == 0 || exec.AnyVectorFull(failed) {
		return f.c.Reject(exec.CodeExpression, rows, failed)
	}
	fields, weights := exec.Positions(f.in.Width), weightsOf(rows, true)
	for _, failure := range failed {
		f.row = appendRow(f.row[:0], rows.Cols, fields, failure.Row)
		id, isNew := f.rows.Add(f.row)
		if isNew {
			f.weights, f.causes = append(f.weights, 0), append(f.causes, failure.Err)
		}
		f.weights[id] += weights[failure.Row]
	}
	if f.rows.Size() >= mostGatheredBytes {
		return f.flush()
	}
	return nil
}

func (f *failures) flush() error {
	if len(f.weights) == 0 {
		return nil
	}
	schema := f.c.InputSchema()[:f.in.Width]
	table := column.NewTable(schema)
	for id, weight := range f.weights {
		table.Reset()
		readRow(f.rows.Key(int32(id)), table.Cols)
		if err := f.c.FailRow(exec.CodeExpression, schema, table.Cols, expr.Failure{Err: f.causes[id]}, weight); err != nil {
			return err
		}
	}
	*f = failures{c: f.c, in: f.in}
	return nil
}

// evaluating is the base of an operator that has expressions.
type evaluating struct {
	*exec.Context
	failures failures
}

func newEvaluating(c *exec.Context, in input) evaluating {
	return evaluating{c, failures{c: c, in: in}}
}

func (e *evaluating) Finish() error { return e.failures.flush() }
