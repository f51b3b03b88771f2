// Package views keeps the rows of a SELECT up to date. Planner turns the logical plan of package sql into nodes, and each
// of their operators has a file of its own.
//
// # Changes
//
// Operators pass each other changes. Where rows can be withdrawn, each has a weight as its last field: the number of
// copies that are added or, if it is negative, removed. Where rows only grow there are no weights.
//
// Every operator keeps two rules, and may rely on them of its input:
//
//   - A row is withdrawn only after it has been added, also within a batch. No count is ever negative.
//   - A withdrawn row is the one that was added to the last digit, so 1.0 is not withdrawn as 1.00. Expressions therefore
//     give the same for both, and fail on both.
//
// # What operators store
//
// An operator has one table of byte strings by key (blobs.go), with rows in the form of encoding.go. On that, a join keeps
// runs of rows for each key (join_bucket.go). Whatever needs an order keeps a B+ tree for each group (tree.go), so that a
// change costs a few pages however large its group is, and one row of Postgres holds many tuples.
//
// An erasure is the one time that an operator drops rows which its input has not withdrawn: see erasure.go.
package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

var weightField = column.Field{Name: "_weight", Type: column.Int.Type()}

// withWeight returns the schema of changes to rows that have these fields.
func withWeight(fields column.Schema, isWeighted bool) column.Schema {
	if isWeighted {
		return append(slices.Clip(fields), weightField)
	}
	return fields
}

// weights has the weight of each row of a vector, or is nil if they only grow.
type weights []int64

func weightsOf(rows column.Rows, isWeighted bool) weights {
	if isWeighted {
		return rows.Cols[len(rows.Cols)-1].Ints
	}
	return nil
}

func (w weights) of(row int32) int64 {
	if w == nil {
		return 1
	}
	return w[row]
}

// EqualWeights makes vectors of weights that are all the same.
type EqualWeights struct {
	Weight int64
	vector column.Vector
}

// For returns a vector of so many, which is valid until the next call.
func (e *EqualWeights) For(rows int) *column.Vector {
	all := e.vector.Ints[:cap(e.vector.Ints)]
	if len(all) < rows {
		all = slices.Clip(slices.Repeat([]int64{e.Weight}, max(rows, exec.DefaultVectorSize)))
	}
	e.vector = column.Vector{Type: column.Int.Type(), Ints: all[:rows]}
	return &e.vector
}

// input is what every op knows of an input: how many fields its rows have, and whether a weight follows those.
type input struct {
	Width      int
	IsWeighted bool
}

// Traits implements plan.Op. No analysis of streams looks into a view.
func (input) Traits(*plan.Node) plan.Traits { return plan.Traits{} }

// read marks these fields, and the weight.
func (in input) read(r *plan.Reads, fields ...[]int) {
	r.Fields(slices.DeleteFunc(slices.Concat(fields...), func(position int) bool { return position == absent })...)
	if in.IsWeighted {
		r.Fields(in.Width)
	}
}

// absent stands for a field that there is none of.
const absent = -1

// broken fails the batch if an operator's input, or what it has stored, is not what the rules above promise. Going on
// would leave a view wrong in silence.
func broken(c *exec.Context) error {
	return c.Fail("the view's tables do not agree with its input; put the topology again with ?rebuild=true, and report this as a bug")
}

// emitter gathers an operator's output, row by row.
type emitter struct {
	*exec.Context
	// cols has the fields that leave, without the weight. The operator appends a value to each, and then calls endRow.
	cols    []*column.Vector
	table   *column.Table
	weights *column.Vector
}

func newEmitter(c *exec.Context, isWeighted bool) *emitter {
	e := &emitter{Context: c, table: column.NewTable(c.Node.Schema)}
	e.cols = e.table.Cols
	if last := len(e.cols) - 1; isWeighted {
		e.cols, e.weights = e.cols[:last:last], e.cols[last]
	}
	return e
}

// emitBytes cuts a vector of wide rows short.
const emitBytes = 1 << 20

func (e *emitter) endRow(weight int64) error {
	if e.weights != nil {
		e.weights.AppendInt(weight)
	}
	e.table.Len++
	const measureEvery = 8
	if e.table.Len < e.VectorSize() && (e.table.Len%measureEvery != 0 || e.table.Size() < emitBytes) {
		return nil
	}
	return e.flush()
}

// emit adds a row whose fields are encoded in these parts, one after the other.
func (e *emitter) emit(weight int64, parts ...[]byte) error {
	copies := int64(1)
	if e.weights == nil {
		copies = weight
	}
	for ; copies > 0 && weight != 0; copies-- {
		rest := e.cols
		for _, part := range parts {
			for ; len(part) > 0; rest = rest[1:] {
				part = readValue(part, rest[0])
			}
		}
		if err := e.endRow(weight); err != nil {
			return err
		}
	}
	return nil
}

func (e *emitter) flush() error {
	defer e.table.Reset()
	if err := e.Ctx().Err(); err != nil {
		return err
	}
	return e.Emit(e.table.Rows())
}
